"""A response that is recorded in steps is scored by the probability of its step, divided by the step.

That is a density wherever the step is small, and a probability for whole numbers, so discrete and
continuous likelihoods compare, and none can gain by closing in on tied values. A censored row, and a
value that has a probability of its own, are scored by their probabilities.
"""

import numpy as np

from hoggfit.arrays import Bools, Floats
from hoggfit.distributions.family import Values
from hoggfit.distributions.limits import CENSORED, EXACT, HIGH, LOW
from hoggfit.distributions.parameter import LOCATION
from hoggfit.model.likelihood import Likelihood

_FINE = 0.02  # of the spread. Within seven spreads, the density then gives a step's score to 0.001
_LEAST_PROBABILITY = 1e-12  # a smaller difference between two CDFs is rounding error


def _is_probability(likelihood: Likelihood, values: Values, y: Floats) -> Bools:
    censored = values[CENSORED].reshape(len(y), -1)[:, 0] if CENSORED in values else EXACT
    return np.isin(y, likelihood.atoms) | (censored != EXACT)


def is_coarse(likelihood: Likelihood, values: Values, y: Floats) -> Bools:
    """Whether each row's density changes too much within its step to stand for the step's probability."""
    family, (low, high) = likelihood.family, likelihood.cell(y)
    if family.is_discrete:
        return np.zeros(len(y), dtype=bool)
    spread = np.broadcast_to(family.spread(values), values[LOCATION].shape).min(axis=1)
    room = np.minimum(high - family.support.lower, family.support.upper - low)
    return (high - low > _FINE * np.minimum(spread, room)) & ~_is_probability(likelihood, values, y)


def cdf_range(likelihood: Likelihood, values: Values, y: Floats) -> Floats:
    """Return the CDF at both ends of each row's cell or censored range, on a new first axis.

    It is that of the values that could have been recorded. Fine cells count as points.
    """
    family, limits, ends = likelihood.family, likelihood.limits, likelihood.cell(y)[..., None]
    if limits.is_censored:
        ends = np.where(values[CENSORED] == EXACT, ends, [values[LOW], values[HIGH]])
    is_wide = is_coarse(likelihood, values, y) | _is_probability(likelihood, values, y) | family.is_discrete
    if not is_wide.any():
        return np.array([limits.cdf(family, values, ends.mean(axis=0))] * 2)
    return np.array(
        [limits.cdf(family, values, end) for end in np.where(is_wide[:, None], ends, ends.mean(axis=0))]
    )


def plain_offsets(likelihood: Likelihood, values: Values, y: Floats) -> Floats:
    """Return what turns each row's log-likelihood into a score of y as recorded, if its cell is fine."""
    offsets = likelihood.log_jacobian(y) + likelihood.log_widths(y)
    return np.where(_is_probability(likelihood, values, y), 0.0, offsets)


def to_own_scale(
    likelihood: Likelihood, values: Values, log_density: Floats, y: Floats, cdfs: Floats | None = None
) -> Floats:
    """Return what turns `log_density`, (rows, draws) on the modelled scale, into scores of y as recorded.

    `cdfs` are those at the ends of each row's cell, if the caller has them already.
    """
    offsets = np.broadcast_to(plain_offsets(likelihood, values, y)[:, None], log_density.shape)
    if not (coarse := is_coarse(likelihood, values, y)).any():
        return offsets
    cdfs = cdf_range(likelihood, values, y) if cdfs is None else cdfs
    probability = cdfs[1] - cdfs[0]
    by_step = np.log(np.maximum(probability, 1e-300) / (likelihood.step or 1.0)) - log_density
    by_step += likelihood.log_widths(y)[:, None]
    # At the edge of a transform's domain, as for the root of 0, there is no density to fall back on.
    is_known = (probability > _LEAST_PROBABILITY) | ~np.isfinite(offsets)
    return np.where(coarse[:, None] & is_known & np.isfinite(by_step), by_step, offsets)


def log_mean_exp(logs: Floats) -> Floats:
    """Along the last axis."""
    top = np.nan_to_num(logs.max(axis=-1), neginf=0.0)
    return top + np.log(np.exp(logs - top[..., None]).mean(axis=-1))
