"""Times to failure, whose hazard rises if the shape is above 1. The location is the mean, as in brms."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

from hoggfit.arrays import Floats
from hoggfit.distributions.family import Family, Misfit, Values, Violation, not_amounts, tensors
from hoggfit.distributions.links.log import LOG
from hoggfit.distributions.parameter import precision
from hoggfit.distributions.support import AMOUNTS
from hoggfit.distributions.tails import log_complement, special_functions


def _log_hazard(p: Values, y: Any, xp: Any) -> Any:
    """Of the cumulative hazard."""
    log_scale = xp.log(p["mu"]) - special_functions(xp).gammaln(1 + 1 / p["shape"])
    return p["shape"] * (xp.log(y) - log_scale)


class Weibull(Family):
    name = "weibull"
    title = "Weibull"
    reading = "The mean is mu. The hazard goes as the response to the power of shape − 1."
    link = LOG
    dispersion = precision("shape", 0.5, 2, grows_with_weight=False)
    parameters = (dispersion,)
    roles = ()
    support = AMOUNTS

    def mends(self, misfit: Misfit) -> str | None:
        if misfit.skew == (1 if misfit.variation > 1 else -1):
            return "its residuals are skewed"
        return "a limit hides part of the shape" if misfit.is_limited else None

    def log_density(self, pm: Any, p: Values, y: Any) -> Any:
        pt = tensors()
        log_hazard = _log_hazard(p, y, pt)
        return pt.log(p["shape"]) - pt.log(y) + log_hazard - pt.exp(log_hazard)

    @np.errstate(divide="ignore", over="ignore")
    def cdf(self, p: Values, y: Any) -> Floats:
        return -np.expm1(-np.exp(_log_hazard(p, np.maximum(y, 0), np)))

    def log_tail(self, p: Values, y: Any, is_upper: bool, xp: Any) -> Any:
        log_hazard = _log_hazard(p, y, xp)
        if is_upper:
            return -xp.exp(log_hazard)
        # Beyond these ends the CDF is the hazard itself, or 1.
        inner = log_complement(-xp.exp(xp.minimum(log_hazard, 5.0)), xp)
        return xp.where(log_hazard < -40, log_hazard, inner)

    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        noise = rng.standard_exponential(p["mu"].shape) ** (1 / p["shape"])
        return p["mu"] * noise / special.gamma(1 + 1 / p["shape"])

    def spread(self, p: Values) -> Floats:
        log_ratio = special.gammaln(1 + 2 / p["shape"]) - 2 * special.gammaln(1 + 1 / p["shape"])
        return p["mu"] * np.sqrt(np.expm1(log_ratio))

    def information(self, p: Values) -> dict[str, Any]:
        about_log_shape = np.pi**2 / 6 + (1 - np.euler_gamma - special.digamma(1 + 1 / p["shape"])) ** 2
        return {"mu": (p["shape"] / p["mu"]) ** 2, "shape": about_log_shape / p["shape"] ** 2}

    def start(self, p: Values, y: Floats) -> dict[str, float]:
        return {"shape": float(1 / np.std(np.log(y / p["mu"])))}

    def violations(self, y: Floats, data: Values) -> Iterator[Violation]:
        yield from not_amounts(self, y)


FAMILY = Weibull()
