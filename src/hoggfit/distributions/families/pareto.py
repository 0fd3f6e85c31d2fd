"""Amounts with a power-law tail, in the Lomax form: P(Y > y) = (1 + y / scale)^-shape.

The location is the mean, scale / (shape - 1), so the shape is kept above 1.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.distributions.family import Family, Misfit, Values, Violation, not_amounts, tensors
from hoggfit.distributions.links.log import LOG
from hoggfit.distributions.links.logm1 import LOGM1
from hoggfit.distributions.parameter import Parameter
from hoggfit.distributions.prior import Prior
from hoggfit.distributions.prior_scale import PriorScale
from hoggfit.distributions.support import AMOUNTS
from hoggfit.distributions.tails import log_complement

SHAPE = Parameter(
    "shape",
    lambda _: Prior("LogNormal", (1, 1.25)),
    LOGM1,
    own_prior_scale=lambda _: PriorScale.held_in(0.5, Prior("Normal", (0.5, 1.25))),
    meaning="The tail index of {}: the smaller, the heavier its tail",
)
_LEAST_VARIATION = 0.8  # its own is above 1, which a Gamma fit understates


def _scale(p: Values) -> Any:
    return p["mu"] * (p["shape"] - 1)


class Pareto(Family):
    name = "pareto"
    title = "Pareto"
    reading = "The mean is mu, and P(Y > y) = (1 + y / (mu (shape − 1)))^−shape."
    link = LOG
    dispersion = SHAPE
    parameters = (SHAPE,)
    roles = ()
    support = AMOUNTS

    def mends(self, misfit: Misfit) -> str | None:
        if misfit.variation < _LEAST_VARIATION:
            return None
        return (
            "its upper tail is too light"
            if misfit.skew > 0
            else "a limit hides part of the shape"
            if misfit.is_limited
            else None
        )

    def log_density(self, pm: Any, p: Values, y: Any) -> Any:
        pt = tensors()
        level = pt.log(p["shape"] / (p["shape"] - 1)) - pt.log(p["mu"])
        return level - (p["shape"] + 1) * pt.log1p(y / _scale(p))

    def cdf(self, p: Values, y: Any) -> Floats:
        return -np.expm1(self.log_tail(p, np.maximum(y, 0), True, np))

    def log_tail(self, p: Values, y: Any, is_upper: bool, xp: Any) -> Any:
        above = -p["shape"] * xp.log1p(y / _scale(p))
        return above if is_upper else log_complement(above, xp)

    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        return _scale(p) * np.expm1(rng.standard_exponential(p["mu"].shape) / p["shape"])

    def spread(self, p: Values) -> Floats:
        return p["mu"]

    def information(self, p: Values) -> dict[str, Any]:
        shape = p["shape"]
        about_log_scale = shape / (shape + 2)
        about_shape = shape**-2 - 2 / (shape**2 - 1) + about_log_scale / (shape - 1) ** 2
        return {"mu": about_log_scale / p["mu"] ** 2, "shape": about_shape}

    def start(self, p: Values, y: Floats) -> dict[str, float]:
        return {"shape": 3.0}

    def violations(self, y: Floats, data: Values) -> Iterator[Violation]:
        yield from not_amounts(self, y)


FAMILY = Pareto()
