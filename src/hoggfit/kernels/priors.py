"""One parameter's bound and prior. Log densities here leave out their normalising constants."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from hoggfit.kernels.jit import inner

# FOLDED is width * |sinh x|: linear through zero, where the data often put a group scale and a logarithm
# would make a funnel, and logarithmic further out.
UNBOUNDED, ABOVE, BETWEEN, FOLDED = range(4)
SHAPES = ("normal", "student", "laplace", "gamma", "inverse_gamma", "lognormal", "beta", "lkj", "flat")
_NORMAL, _STUDENT, _LAPLACE, _GAMMA, _INVERSE_GAMMA, _LOGNORMAL, _BETA, _LKJ, _FLAT = range(len(SHAPES))


@dataclass(frozen=True)
class Bound:
    kind: int
    lower: float = 0.0
    width: float = 1.0


@dataclass(frozen=True)
class ShapedPrior:
    """`Prior.canonical`, with the shape as its place in `SHAPES`."""

    shape: int
    location: float
    scale: float
    index: float
    second_index: float


class Bounded(NamedTuple):
    """Derivatives are by the unbounded coordinate."""

    value: float
    derivative: float
    log_jacobian: float
    log_jacobian_derivative: float


@inner
def bounded(bound: Bound, x: float) -> Bounded:
    lower, width = bound.lower, bound.width
    if bound.kind == ABOVE:
        excess = math.exp(x)
        return Bounded(lower + excess, excess, x, 1.0)
    if bound.kind == BETWEEN:
        share, rest = 1.0 / (1.0 + math.exp(-x)), 1.0 / (1.0 + math.exp(x))
        return Bounded(lower + width * share, width * share * rest, math.log(share * rest), rest - share)
    if bound.kind == FOLDED:
        cosh = math.cosh(x)
        return Bounded(
            width * abs(math.sinh(x)), math.copysign(width * cosh, x), math.log(cosh), math.tanh(x)
        )
    return Bounded(x, 1.0, 0.0, 0.0)


@inner
def log_prior(prior: ShapedPrior, value: float) -> tuple[float, float]:
    """Return the log density and its derivative."""
    shape, index, z = prior.shape, prior.index, (value - prior.location) / prior.scale
    density, by_z = 0.0, 0.0
    if shape == _NORMAL:
        density, by_z = -0.5 * z * z, -z
    elif shape == _STUDENT:
        density = -0.5 * (index + 1.0) * math.log1p(z * z / index)
        by_z = -(index + 1.0) * z / (index + z * z)
    elif shape == _LAPLACE:
        density, by_z = -abs(z), -math.copysign(1.0, z)
    elif shape == _GAMMA:
        density, by_z = (index - 1.0) * math.log(z) - z, (index - 1.0) / z - 1.0
    elif shape == _INVERSE_GAMMA:
        density, by_z = -(index + 1.0) * math.log(z) - 1.0 / z, (1.0 / z - index - 1.0) / z
    elif shape == _LOGNORMAL:
        standard = math.log(z) / index
        density, by_z = -0.5 * standard * standard - math.log(z), -(standard / index + 1.0) / z
    elif shape == _BETA:
        density = (index - 1.0) * math.log(z) + (prior.second_index - 1.0) * math.log1p(-z)
        by_z = (index - 1.0) / z - (prior.second_index - 1.0) / (1.0 - z)
    elif shape == _LKJ:
        density, by_z = (index - 1.0) * math.log1p(-z * z), -2.0 * (index - 1.0) * z / (1.0 - z * z)
    return density, by_z / prior.scale
