"""The unbounded coordinate behind a bounded parameter; `compiled.priors.bounded` goes the other way."""

import math

from hoggfit.distributions.prior import Prior
from hoggfit.kernels.priors import ABOVE, BETWEEN, FOLDED, SHAPES, UNBOUNDED

type Bound = tuple[float, float, float]


def bound_of(prior: Prior, fold_width: float | None = None) -> Bound:
    if fold_width is not None and prior.is_positive_at_zero:
        return FOLDED, 0.0, fold_width
    if math.isfinite(prior.upper):
        return BETWEEN, prior.lower, prior.upper - prior.lower
    return (ABOVE, prior.lower, 1.0) if prior.is_bounded else (UNBOUNDED, 0.0, 1.0)


def prior_row(prior: Prior) -> tuple[float, ...]:
    shape, *numbers = prior.canonical()
    return SHAPES.index(shape), *numbers


def unbounded(bound: Bound, value: float) -> tuple[float, float]:
    """Return the coordinate of `value`, and the value's derivative by it."""
    kind, lower, width = bound
    above = max(value - lower, 1e-300)
    if kind == ABOVE:
        return math.log(above), above
    if kind == BETWEEN:
        share = min(max(above / width, 1e-14), 1 - 1e-14)
        return math.log(share / (1 - share)), width * share * (1 - share)
    if kind == FOLDED:
        return math.asinh(value / width), math.hypot(value, width)
    return value, 1.0
