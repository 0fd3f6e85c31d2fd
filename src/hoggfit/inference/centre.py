"""Find the middle of the posterior, and whiten around it.

The joint mode of a hierarchy has its scales at zero. So the density is averaged over a fixed pair of
opposite draws of the group effects, which integrates them out if the likelihood is Gaussian.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from hoggfit.arrays import Floats
from hoggfit.families.prior import Prior
from hoggfit.inference.arrangement import Arrangement
from hoggfit.inference.density import Density
from hoggfit.inference.whitening import Point, inverse_root, whiten

_ROUNDS, _STEPS = 40, 25
_SETTLED = 0.5  # in posterior standard deviations
_STRETCHES = 24


class NoFiniteStart(ArithmeticError):
    pass


@dataclass(frozen=True)
class Centre:
    density: Density  # its origin is the centre
    log_mass: float  # a Laplace estimate, to weigh one mode against another
    scales: Floats  # of the sampler's coordinates


def first_point(arrangement: Arrangement, population: Floats) -> Point:
    hypers = [
        hyper.belief if not isinstance(hyper.belief, Prior)
        else hyper.belief.inside(0.3 * hyper.belief.canonical()[2] if len(hyper.slots) else 0.0)
        for hyper in arrangement.hypers
    ]  # fmt: skip
    return Point(population, np.zeros(arrangement.size), np.zeros(arrangement.size), np.array(hypers))


def find_centre(arrangement: Arrangement, point: Point) -> Centre:
    jitter = np.zeros(arrangement.dimension)
    jitter[: arrangement.size] = np.random.default_rng(0).choice([-1.0, 1.0], arrangement.size)
    jitter[arrangement.small : arrangement.core] = 0
    scales = np.ones(arrangement.dimension)
    scales[arrangement.size :] = [(1 + arrangement.hypers[i].levels) ** -0.5 for i in arrangement.free_hypers]
    density = Density(arrangement, whiten(arrangement, point))
    for _ in range(_ROUNDS):
        position, moved = _climb(density, jitter, scales)
        density = Density(arrangement, whiten(arrangement, density.point(position)))
        if moved < _SETTLED:
            break
    log_mass = _average(density, density.origin, jitter)[0] + density.log_volume
    return Centre(density, log_mass, scales)


def _average(density: Density, position: Floats, jitter: Floats) -> tuple[float, Floats]:
    if not jitter.any():
        return density(position)
    (first, first_slope), (second, second_slope) = density(position + jitter), density(position - jitter)
    return (first + second) / 2, (first_slope + second_slope) / 2


def _climb(density: Density, jitter: Floats, scales: Floats) -> tuple[Floats, float]:
    """Return a better position, and how far from the origin it is."""
    origin, folded = density.origin, density.folded
    while not np.isfinite(height := _average(density, origin, jitter)[0]):
        if np.abs(jitter).max(initial=0) < 1e-3:
            raise NoFiniteStart("the likelihood is zero at the starting values")
        jitter = jitter / 4

    def place(steps: Floats) -> Floats:
        return np.where(folded, origin * np.exp(np.where(folded, steps * scales, 0)), origin + steps * scales)

    def loss(steps: Floats) -> tuple[float, Floats]:
        # Folded scales are optimised as logarithms, which keeps them off zero.
        position = place(steps)
        value, slope = _average(density, position, jitter)
        value, slope = (
            value + (steps * scales)[folded].sum(),
            np.where(folded, slope * position + 1, slope) * scales,
        )
        if not (np.isfinite(value) and np.abs(slope).max() < 1e100):
            return 1e3 * (1 + np.abs(steps).sum()), np.sign(steps)  # worse than the origin, and not a cliff
        return height - value, -slope

    with np.errstate(all="ignore"):
        options = {"maxiter": _STEPS, "gtol": 0.05, "ftol": 1e-9}
        steps = minimize(loss, np.zeros(len(origin)), jac=True, method="L-BFGS-B", options=options).x
        return place(steps), float(np.abs(steps).max())


def refine(centre: Centre) -> Centre:
    """Correct the expected curvature with the density's own, measured a standard deviation each way."""
    density, a = centre.density, centre.density.arrangement
    base = density.origin.copy()
    if a.model.terms:
        base[: a.size] = np.random.default_rng(0).standard_normal(a.size)
        base[a.small : a.core] = 0

    def bend(direction: Floats) -> Floats:
        with np.errstate(all="ignore"):
            change = (density(base - direction)[1] - density(base + direction)[1]) / 2
        return change if np.isfinite(change).all() else direction

    def along(index: int, length: float) -> Floats:
        return bend(np.where(np.arange(a.dimension) == index, length, 0.0)) / length

    scales = centre.scales.copy()
    for index in [*range(a.size, a.dimension)] * 2:
        scales[index] = max(along(index, scales[index])[index], 1.0) ** -0.5
    own = slice(a.small, a.core)
    measured = np.array([along(index, 1.0)[own] for index in range(a.small, a.core)]).reshape(a.free, a.free)
    sizes, directions = np.linalg.eigh((measured + measured.T) / 2)
    core_map = density.whitening.core_map.copy()
    core_map[:, own] = core_map[:, own] @ inverse_root((directions * np.clip(sizes, 0.1, 10)) @ directions.T)
    whitening = replace(density.whitening, core_map=core_map)
    density = Density(a, whitening)
    if whitening.is_crossed:
        vectors, gains = _soft_directions(
            lambda v: bend(np.pad(3 * v, (0, a.dimension - a.size)))[: a.size] / 3, a.size
        )
        density = Density(a, replace(whitening, stretch_vectors=vectors, stretch_gains=gains))
    return Centre(density, centre.log_mass, scales)


def _soft_directions(bend: Callable[[Floats], Floats], size: int) -> tuple[Floats, Floats]:
    """Crossed groupings can trade a shift in one for the opposite shift in the other, at little cost."""
    from scipy.sparse.linalg import lobpcg

    guesses = np.random.default_rng(0).standard_normal((size, min(_STRETCHES, size // 6)))

    def apply(vectors: Floats) -> Floats:
        lengths = np.linalg.norm(vectors, axis=0) + 1e-300
        return np.column_stack([bend(vector) for vector in (vectors / lengths).T]) * lengths

    with warnings.catch_warnings(action="ignore"):  # rough directions will do
        sizes, vectors = lobpcg(apply, guesses, largest=False, maxiter=12, tol=1e-4)
    soft = sizes < 0.5
    return np.ascontiguousarray(np.linalg.qr(vectors[:, soft])[0].T), np.maximum(
        sizes[soft], 1e-8
    ) ** -0.5 - 1
