"""A Poisson number of Gamma amounts, added up: variance = phi mu^power, with the power between 1 and 2.

The density above 0 has a sum over the number of amounts, j, of z^j / (j! Gamma(j alpha)), where alpha is
each amount's shape (Dunn & Smyth 2005). Its largest term is near j = `peak`.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

from hoggfit.arrays import Floats
from hoggfit.distributions.family import UNIT, Case, Family, Values, Violation, tensors
from hoggfit.distributions.links.log import LOG
from hoggfit.distributions.links.logitm1 import LOGITM1
from hoggfit.distributions.parameter import Parameter
from hoggfit.distributions.prior import Prior
from hoggfit.distributions.prior_scale import PriorScale
from hoggfit.distributions.response import Response
from hoggfit.distributions.support import Support

# Up to this peak, the sum is a polynomial of so many terms. Its coefficients overflow for a larger alpha.
_LAST_PEAK, _TERMS, _LAST_ALPHA = 12.0, 36, 40.0
_LEAST_LOG_RATIO = -300.0  # here only the first term counts, and a ratio of 0 would have no slope
_STRIDES = np.arange(-7.0, 8.0)  # about the peak, in standard deviations of j
_REACH, _NEGLIGIBLE = 7.0, 1e-10  # for the CDF: in standard deviations of j, and in probability
_LARGEST_RATE = 1e18  # NumPy's generator refuses more

PHI = Parameter(
    "phi",
    lambda scales: Prior("LogNormal", (math.log(scales.weight), 4)),
    own_prior_scale=lambda scales: PriorScale.held_in(
        math.log(scales.weight), Prior("Normal", (math.log(scales.weight), 4)), unit=2.0
    ),
    meaning="The dispersion of {}: the larger phi, the more scatter",
)
POWER = Parameter(
    "power",
    lambda _: Prior("Uniform", (1.01, 1.99)),
    LOGITM1,
    own_prior_scale=lambda _: PriorScale.held_in(0.0, Prior("Normal", (0, 1.5))),  # much as that Uniform
    meaning="The power of the mean in the variance of {}",
)


def _log_dispersion(p: Values, xp: Any) -> Any:
    """Of the response itself. Per unit of exposure it is phi over the exposure, and over the weight."""
    log_phi = xp.log(p["phi"]) + (2 - p["power"]) * xp.log(p.get(UNIT, 1.0))
    return log_phi - xp.log(p.get("weights", 1.0)) + (1 - p["power"]) * xp.log(p.get("exposure", 1.0))


def _log_count(p: Values, size: Any, xp: Any) -> Any:
    """Of the expected number of amounts if the mean were `size`."""
    return (2 - p["power"]) * xp.log(size) - _log_dispersion(p, xp) - xp.log(2 - p["power"])


def _alpha(p: Values) -> Any:
    return (2 - p["power"]) / (p["power"] - 1)


def _log_coefficient(j: Any, alpha: Any, log_peak: Any, pt: Any) -> Any:
    log_z = (1 + alpha) * log_peak + alpha * pt.log(alpha)
    return j * log_z - pt.gammaln(j + 1) - pt.gammaln(j * alpha)


def _log_polynomial(alpha: Any, log_peak: Any, pt: Any) -> Any:
    """Its coefficients are for the last peak, so all rows can share them."""
    alpha = pt.minimum(alpha, _LAST_ALPHA)
    log_ratio = (1 + alpha) * pt.minimum(log_peak - np.log(_LAST_PEAK), 0)
    powers = np.arange(float(_TERMS))
    coefficients = pt.exp(_log_coefficient(powers + 1, alpha[..., None], np.log(_LAST_PEAK), pt))
    ratio = pt.exp(pt.maximum(log_ratio, _LEAST_LOG_RATIO))
    return log_ratio + pt.log((coefficients * ratio[..., None] ** powers).sum(axis=-1))


def _log_strided_sum(alpha: Any, log_peak: Any, pt: Any) -> Any:
    """Where many terms matter they vary smoothly, so one in each standard deviation stands for the rest."""
    from pytensor.gradient import disconnected_grad

    peak = disconnected_grad(pt.exp(log_peak))
    stride = pt.maximum(disconnected_grad(pt.sqrt(peak / (1 + alpha))), 1)
    middle = pt.maximum(pt.floor(peak + 0.5), 1)
    j = middle[..., None] + stride[..., None] * _STRIDES
    logs = _log_coefficient(
        pt.where(j > 0.5, j, middle[..., None]), alpha[..., None], log_peak[..., None], pt
    )
    top = disconnected_grad(_log_coefficient(middle, alpha, log_peak, pt))
    return top + pt.log(stride * (pt.exp(logs - top[..., None]) * (j > 0.5)).sum(axis=-1))


class Tweedie(Family):
    name = "tweedie"
    title = "Tweedie"
    reading = "The mean is mu. Per unit of any exposure, the variance is phi mu^power over that exposure."
    link = LOG
    dispersion = PHI
    parameters = (PHI, POWER)
    roles = ("exposure", "weights")
    support = Support(0.0, atoms=(0.0,))
    has_unit = True

    def suits(self, response: Response) -> bool:
        return response.is_amount_with_zeros

    def log_density(self, pm: Any, p: Values, y: Any) -> Any:
        pt = tensors()
        return -pt.exp(_log_count(p, p["mu"], pt))

    def special_cases(self, p: Values, y: Any) -> list[Case]:
        pt = tensors()
        amount, alpha = pt.where(y > 0, y, 1.0), _alpha(p)
        log_peak = _log_count(p, amount, pt)
        rest = -pt.exp(_log_count(p, p["mu"], pt)) * (1 + alpha * amount / p["mu"]) - pt.log(amount)
        is_short = (log_peak <= np.log(_LAST_PEAK)) & (alpha <= _LAST_ALPHA)
        return [
            ((y > 0) & is_short, rest + _log_polynomial(alpha, log_peak, pt)),
            ((y > 0) & ~is_short, rest + _log_strided_sum(alpha, log_peak, pt)),
        ]

    @np.errstate(all="ignore")
    def cdf(self, p: Values, y: Any) -> Floats:
        rate, alpha = np.exp(_log_count(p, p["mu"], np)), _alpha(p)
        rate, alpha, x = np.broadcast_arrays(rate, alpha, y * rate * alpha / p["mu"])
        found, is_inner = (
            np.where(y < 0, 0.0, np.where(x == np.inf, 1.0, np.exp(-rate))),
            (x > 0) & (x < np.inf),
        )
        found[is_inner] += _chance_of_amounts_up_to(x[is_inner], rate[is_inner], alpha[is_inner])
        return np.minimum(found, 1)

    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        rate, alpha = np.exp(_log_count(p, p["mu"], np)), _alpha(p)
        return rng.gamma(rng.poisson(np.fmin(rate, _LARGEST_RATE)) * alpha, p["mu"] / (rate * alpha))

    def spread(self, p: Values) -> Floats:
        return np.exp(_log_dispersion(p, np) / 2) * p["mu"] ** (p["power"] / 2)

    def information(self, p: Values) -> dict[str, Any]:
        # About that of the number of amounts while they are rare, and of a Gamma's shape once they are many.
        rate = np.exp(_log_count(p, p["mu"], np))
        about_log_phi = np.minimum(rate * (1 + _alpha(p)), 0.7)
        about_power = (
            about_log_phi * (1 / ((p["power"] - 1) * (2 - p["power"])) + np.log(rate) ** 2) / (1 + rate / 2)
        )
        return {"mu": self.spread(p) ** -2, "phi": about_log_phi / p["phi"] ** 2, "power": about_power}

    def own_location(self, p: Values, y: Any) -> Any:
        return y + p["mu"] / np.exp(_log_count(p, p["mu"], np)) / 2

    def unit_factor(self, p: Values) -> Any:
        return p[UNIT] ** (2 - p["power"])

    def start(self, p: Values, y: Floats) -> dict[str, float]:
        """Phi is the mean deviance for the power in the middle."""
        middle, mu = {**p, "phi": 1.0, "power": 1.5}, p["mu"]
        deviances = 4 * (np.sqrt(y) - np.sqrt(mu)) ** 2 / np.sqrt(mu) / np.exp(_log_dispersion(middle, np))
        return {"phi": float(np.sum(deviances) / np.count_nonzero(y)) / 2, "power": 1.5}

    def violations(self, y: Floats, data: Values) -> Iterator[Violation]:
        yield y < 0, "y", "below 0, which a Tweedie model cannot fit", "Correct or remove those rows."


def _chance_of_amounts_up_to(x: Floats, rate: Floats, alpha: Floats) -> Floats:
    """Return that of one amount or more with a total of at most x, in units of their scale."""
    totals, items = np.zeros(len(x)), np.arange(len(x))
    j = np.maximum(np.floor(rate - _REACH * np.sqrt(rate)), 1)
    stride = np.where(j > 1, np.maximum(np.floor(np.sqrt(rate / (1 + alpha))), 1), 1)
    while len(items):
        terms = stride * np.exp(j * np.log(rate) - rate - special.gammaln(j + 1))
        below = special.gammainc(j * alpha, x)
        totals[items] += terms * below
        going = (below > _NEGLIGIBLE) & ((j < rate) | (terms * below > _NEGLIGIBLE)) & (j + stride > j)
        items, x, rate, alpha, stride, j = (
            each[going] for each in (items, x, rate, alpha, stride, j + stride)
        )
    return totals


FAMILY = Tweedie()
