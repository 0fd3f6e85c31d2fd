"""The expected response on its own scale, when the model is of a transform of it."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from hoggfit.arrays import Bools, Floats
from hoggfit.distributions.family import Values
from hoggfit.distributions.location_scale import LocationScale, total_scale
from hoggfit.distributions.parameter import LOCATION
from hoggfit.formula.transform import Transform
from hoggfit.model.likelihood import Likelihood

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
_FAR = 10  # times the mean, both measured from the draws' near end
_SLACK = 0.1  # of a standard deviation, so that the cap does not bind by chance
# Past both of these, 4,000 draws leave an error of over 3%: a log-Normal's sigma, a coefficient of variation.
_WIDEST, _ROUGHEST = 1.25, 2.5
_PARTS = [0.03, 0.3, 0.7, 0.97]  # shares that bound the lower, middle and upper parts of the draws


@dataclass(frozen=True)
class Means:
    values: Floats
    is_capped: Bools
    is_unknown: Bools  # the draws span so many powers of ten that another seed would give another value


def steady_means(likelihood: Likelihood, draws: Floats) -> Means:
    """Average each row of (rows, draws) of an expected response.

    The exponential of an uncertain scale has a mean that is infinite, or that rests on a few draws. So where
    any draw is far out, the upper draws are capped at the quantiles of a log-Normal that fits their body.
    """
    means = draws.mean(axis=1)
    found = Means(means, *np.zeros((2, len(means)), dtype=bool))
    if likelihood.is_straight or np.isfinite(likelihood.family.support.upper):
        return found
    low, high = draws.min(axis=1), draws.max(axis=1)
    scores = special.ndtri((np.arange(draws.shape[1]) + 0.5) / draws.shape[1])
    for row in np.flatnonzero((high - low > _FAR * np.minimum(means - low, high - means)) | np.isinf(means)):
        sign = -1.0 if np.isinf(low[row]) or means[row] - low[row] > high[row] - means[row] else 1.0
        sizes = np.sort(sign * draws[row])
        sizes -= (origin := min(0.0, sizes[0]))
        centre, width = _log_normal_body(np.log(sizes), scores)
        caps = np.exp(centre + width * (np.maximum(scores, 0) + _SLACK))
        size, plain = np.fmin(sizes, caps).mean(), sizes.mean()
        means[row], found.is_capped[row] = sign * (origin + size), size < 0.98 * plain
        found.is_unknown[row] = width > _WIDEST and not sizes.std() < _ROUGHEST * plain
    return found


def _log_normal_body(logs: Floats, normal_scores: Floats) -> tuple[float, float]:
    """Return the middle of sorted logs, and the standard deviation that their narrower half implies."""
    ends = np.multiply(_PARTS, len(logs)).astype(int)
    lower, middle, upper = (part.mean() for part in np.split(logs, ends)[1:-1])
    return middle, np.fmin(middle - lower, upper - middle) / normal_scores[ends[2] : ends[3]].mean()


def expected_response(likelihood: Likelihood, p: Values) -> Floats | None:
    """Return None where the tails are too heavy for it to exist."""
    family, transform = likelihood.family, likelihood.transform
    if transform.is_affine:
        return transform.inverse(family.mean(p))
    steps = [
        part for s in transform.steps for part in ((("add", 1.0), ("log", 0.0)) if s[0] == "log1p" else (s,))
    ]
    bends = [index for index, (name, _) in enumerate(steps) if name not in ("add", "multiply")]
    if len(bends) == 1 and steps[bends[0]][0] == "log":
        before, after = Transform(tuple(steps[: bends[0]])), Transform(tuple(steps[bends[0] + 1 :]))
        shift, moved = after.inverse(np.array([0.0, 1.0]))
        mean = family.mean_of_exp(p, moved - shift)
        return None if mean is None else before.inverse(np.exp(shift) * mean)
    only_roots = all(steps[index][0] == "power" and steps[index][1] > 0 for index in bends)
    if not (only_roots and isinstance(family, LocationScale) and family.has_all_moments):
        return None
    noises, scale = family.noise_quantile(p, special.ndtr(_NODES)), total_scale(p)
    terms = (w * transform.inverse(p[LOCATION] + scale * e) for w, e in zip(_WEIGHTS, noises, strict=True))
    return np.divide(sum(terms), _WEIGHTS.sum())


def typical_response(likelihood: Likelihood, p: Values, has_mean: bool) -> Floats:
    """Return the expected response or, where there is none, the median."""
    mean = expected_response(likelihood, p) if has_mean else None
    return likelihood.transform.inverse(likelihood.family.median(p)) if mean is None else mean
