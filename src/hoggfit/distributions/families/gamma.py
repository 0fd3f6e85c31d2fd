"""Positive amounts with a constant coefficient of variation: variance = mu² / shape."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

from hoggfit.arrays import Floats
from hoggfit.distributions.family import Family, Values, Violation, not_amounts
from hoggfit.distributions.links.log import LOG
from hoggfit.distributions.parameter import precision
from hoggfit.distributions.response import Response
from hoggfit.distributions.support import AMOUNTS
from hoggfit.distributions.tails import gamma_tail


def _shape(p: Values) -> Any:
    return p["shape"] * p["weights"] if "weights" in p else p["shape"]


class Gamma(Family):
    name = "gamma"
    title = "Gamma"
    reading = "The mean is mu and the variance is mu² / shape."
    link = LOG
    dispersion = precision("shape", 1, 4, grows_with_weight=True)
    parameters = (dispersion,)
    rivals = ("log_y", "student_t+log_y")
    reserves = ("weibull", "pareto")
    support = AMOUNTS

    def suits(self, response: Response) -> bool:
        return response.is_amount

    def distribution(self, pm: Any, p: Values) -> Any:
        return pm.Gamma.dist(alpha=_shape(p), beta=_shape(p) / p["mu"])

    def cdf(self, p: Values, y: Any) -> Floats:
        return special.gammainc(_shape(p), np.maximum(y, 0) * _shape(p) / p["mu"])

    def log_tail(self, p: Values, y: Any, is_upper: bool, xp: Any) -> Any:
        return gamma_tail(_shape(p), y * _shape(p) / p["mu"], is_upper, xp)

    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        return rng.gamma(_shape(p), p["mu"] / _shape(p))

    def spread(self, p: Values) -> Floats:
        return p["mu"] / np.sqrt(_shape(p))

    def information(self, p: Values) -> dict[str, Any]:
        about_log_shape = (0.5 * _shape(p) + 0.3) / (_shape(p) + 0.3)
        return {"mu": _shape(p) / p["mu"] ** 2, "shape": about_log_shape / p["shape"] ** 2}

    def start(self, p: Values, y: Floats) -> dict[str, float]:
        ratio = y / p["mu"]
        return {"shape": float(0.5 / np.mean(p.get("weights", 1.0) * (ratio - 1 - np.log(ratio))))}

    def violations(self, y: Floats, data: Values) -> Iterator[Violation]:
        yield from not_amounts(self, y)


FAMILY = Gamma()
