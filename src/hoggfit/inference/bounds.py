"""The unbounded coordinate behind a bounded parameter; `kernels.priors.bounded` goes the other way."""

import math

from hoggfit.distributions.prior import Prior
from hoggfit.kernels.priors import ABOVE, BETWEEN, FOLDED, UNBOUNDED, Bound

# These keep the coordinate of a value that lies on its bound finite.
_LEAST_EXCESS, _LEAST_SHARE = 1e-300, 1e-14


def bound_of(prior: Prior, fold_width: float | None = None) -> Bound:
    if fold_width is not None and prior.is_positive_at_zero:
        return Bound(FOLDED, width=fold_width)
    if math.isfinite(prior.upper):
        return Bound(BETWEEN, prior.lower, prior.upper - prior.lower)
    return Bound(ABOVE, prior.lower) if prior.is_bounded else Bound(UNBOUNDED)


def unbounded(bound: Bound, value: float) -> tuple[float, float]:
    """Return the coordinate of `value`, and the value's derivative by it."""
    excess = max(value - bound.lower, _LEAST_EXCESS)
    if bound.kind == ABOVE:
        return math.log(excess), excess
    if bound.kind == BETWEEN:
        share = min(max(excess / bound.width, _LEAST_SHARE), 1 - _LEAST_SHARE)
        return math.log(share / (1 - share)), bound.width * share * (1 - share)
    if bound.kind == FOLDED:
        return math.asinh(value / bound.width), math.hypot(value, bound.width)
    return value, 1.0
