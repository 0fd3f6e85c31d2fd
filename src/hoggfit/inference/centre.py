"""Find the middle of the posterior, and whiten around it.

The joint mode of a hierarchy has its scales at zero. So the density is averaged over a fixed pair of
opposite draws of the group effects, which integrates them out if the likelihood is Gaussian.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import hadamard
from scipy.optimize import minimize

from hoggfit.arrays import Floats
from hoggfit.distributions.prior import Prior
from hoggfit.inference.arrangement import Arrangement
from hoggfit.inference.density import Density
from hoggfit.inference.whitening import Point, inverse_root, whiten

_ROUNDS, _STEPS = 40, 25  # whitenings at most, and steps of L-BFGS under each
_SETTLED = 0.5  # a move that ends the search, in posterior standard deviations
_FIRST_SD = 0.3  # of a grouping, as a share of its prior's scale
_JITTER_BUDGET = 300_000  # nanoseconds
_STRETCHES = 24  # the most directions to lengthen between crossed groupings
_PROBE = 3  # how far along each of them the curvature is measured
_SOFT = 0.5  # the curvature, in whitened coordinates, below which a direction is lengthened
_TRUSTED = (0.1, 10)  # how far a measured curvature may correct the expected one


class NoFiniteStart(ArithmeticError):
    """The likelihood is zero at the starting values."""


@dataclass(frozen=True)
class Centre:
    density: Density  # its origin is the centre
    log_mass: float  # a Laplace estimate, to weigh one mode against another
    scales: Floats  # of the sampler's coordinates


def first_point(arrangement: Arrangement, population: Floats) -> Point:
    hypers = [
        hyper.prior if not isinstance(hyper.prior, Prior)
        else hyper.prior.inside(_FIRST_SD * hyper.prior.canonical().scale if len(hyper.slots) else 0.0)
        for hyper in arrangement.hypers
    ]  # fmt: skip
    return Point(population, np.zeros(arrangement.size), np.zeros(arrangement.size), np.array(hypers))


@np.errstate(all="ignore")
def find_centre(arrangement: Arrangement, point: Point) -> Centre:
    jitter, scales = _jitter(arrangement), np.ones(arrangement.dimension)
    scales[arrangement.size :] = [(1 + arrangement.hypers[i].levels) ** -0.5 for i in arrangement.free_hypers]
    if (density := _density_at(arrangement, point)) is None:
        raise NoFiniteStart
    for _ in range(_ROUNDS):
        position, moved = _climb(density, jitter, scales)
        if (better := _density_at(arrangement, density.point(position))) is None:
            break  # the density has a spike, and the gate will judge what the sampler makes of it
        density = better
        if moved < _SETTLED:
            break
    log_mass = _average(density, density.origin, jitter)[0] + density.log_volume
    return Centre(density, log_mass, scales)


def _density_at(arrangement: Arrangement, point: Point) -> Density | None:
    try:
        density = Density(arrangement, whiten(arrangement, point))
    except (np.linalg.LinAlgError, OverflowError, ZeroDivisionError):
        return None
    return density if np.isfinite(density(density.origin)[0]) else None


def _jitter(a: Arrangement) -> Floats:
    """Return the draws to average over, one per row; each is used with both signs."""
    model, rng = a.model, np.random.default_rng(0)
    # A scatter that varies would shrink to nothing at a row that the mean can pass through.
    after_locations = min((model.slots[name].start for name in model.likelihood.modelled), default=0)
    located = int(np.sum(model.free < after_locations))
    if located * a.cost > _JITTER_BUDGET:
        located = 0
    count = 2 ** int(np.ceil(np.log2(max(located, 1))))
    jitter = np.zeros((count, a.dimension))
    jitter[:, : a.size] = rng.choice([-1.0, 1.0], (count, a.size))
    jitter[:, a.small : a.core] = 0
    jitter[:, a.small : a.small + located] = hadamard(count)[:, :located]
    return jitter


def _average(density: Density, position: Floats, jitter: Floats) -> tuple[float, Floats]:
    values, gradients = zip(
        *map(density, position + (np.vstack([jitter, -jitter]) if jitter.any() else jitter)), strict=True
    )
    return sum(values) / len(values), np.mean(gradients, axis=0)


def _climb(density: Density, jitter: Floats, scales: Floats) -> tuple[Floats, float]:
    """Return a better position, and how far from the origin it is."""
    origin, folded = density.origin, density.folded
    while not np.isfinite(height := _average(density, origin, jitter)[0]):
        jitter = jitter / 4  # ends, as the density is finite at the origin

    def place(steps: Floats) -> Floats:
        return np.where(folded, origin * np.exp(np.where(folded, steps * scales, 0)), origin + steps * scales)

    def loss(steps: Floats) -> tuple[float, Floats]:
        # Folded scales are optimised as logarithms, which keeps them off zero.
        position = place(steps)
        value, gradient = _average(density, position, jitter)
        value, gradient = (
            value + (steps * scales)[folded].sum(),
            np.where(folded, gradient * position + 1, gradient) * scales,
        )
        if not (np.isfinite(value) and np.abs(gradient).max() < 1e100):
            return 1e3 * (1 + np.abs(steps).sum()), np.sign(steps)  # worse than the origin, and not a cliff
        return height - value, -gradient

    options = {"maxiter": _STEPS, "gtol": 0.05, "ftol": 1e-9}
    steps = minimize(loss, np.zeros(len(origin)), jac=True, method="L-BFGS-B", options=options).x
    return place(steps), float(np.abs(steps).max())


def refine(centre: Centre) -> Centre:
    """Correct the expected curvature with the density's own, measured a standard deviation each way."""
    density, arrangement = centre.density, centre.density.arrangement
    size, dimension, own = arrangement.size, arrangement.dimension, slice(arrangement.small, arrangement.core)
    base = density.origin.copy()
    if arrangement.model.varying:
        base[:size] = np.random.default_rng(0).standard_normal(size)
        base[own] = 0

    def curvature_times(direction: Floats) -> Floats:
        with np.errstate(all="ignore"):
            change = (density(base - direction)[1] - density(base + direction)[1]) / 2
        return change if np.isfinite(change).all() else direction

    def along(index: int, length: float) -> Floats:
        return curvature_times(np.where(np.arange(dimension) == index, length, 0.0)) / length

    def among_whitened(direction: Floats) -> Floats:
        return curvature_times(np.pad(_PROBE * direction, (0, dimension - size)))[:size] / _PROBE

    scales = centre.scales.copy()
    for index in [*range(size, dimension)] * 2:
        scales[index] = max(along(index, scales[index])[index], 1.0) ** -0.5
    measured = np.array([along(index, 1.0)[own] for index in range(own.start, own.stop)])
    measured = measured.reshape(arrangement.free, arrangement.free)
    sizes, directions = np.linalg.eigh((measured + measured.T) / 2)
    core_map = density.whitening.core_map.copy()
    core_map[:, own] = core_map[:, own] @ inverse_root(
        (directions * np.clip(sizes, *_TRUSTED)) @ directions.T
    )
    whitening = replace(density.whitening, core_map=core_map)
    density = Density(arrangement, whitening)
    if whitening.is_crossed:
        vectors, gains = _soft_directions(among_whitened, size)
        density = Density(arrangement, replace(whitening, stretch_vectors=vectors, stretch_gains=gains))
    return Centre(density, centre.log_mass, scales)


def _soft_directions(curvature_times: Callable[[Floats], Floats], size: int) -> tuple[Floats, Floats]:
    """Crossed groupings can trade a shift in one for the opposite shift in the other, at little cost."""
    from scipy.sparse.linalg import lobpcg

    guesses = np.random.default_rng(0).standard_normal((size, min(_STRETCHES, size // 6)))

    def apply(vectors: Floats) -> Floats:
        lengths = np.linalg.norm(vectors, axis=0) + 1e-300
        return np.column_stack([curvature_times(vector) for vector in (vectors / lengths).T]) * lengths

    with warnings.catch_warnings(action="ignore"):  # rough directions will do
        sizes, vectors = lobpcg(apply, guesses, largest=False, maxiter=12, tol=1e-4)
    soft = sizes < _SOFT
    directions = np.ascontiguousarray(np.linalg.qr(vectors[:, soft])[0].T)
    return directions, np.maximum(sizes[soft], 1e-8) ** -0.5 - 1
