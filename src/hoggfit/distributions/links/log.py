"""Coefficients multiply a positive parameter."""

from typing import Any

import numpy as np

from hoggfit.distributions.link import RELATIVITY, Link
from hoggfit.distributions.prior_scale import PriorScale


class Log(Link):
    name = "log"
    lower = 0.0
    scale_of = "the log of expected {}"
    ratio = RELATIVITY

    def forward(self, value: Any) -> Any:
        return np.log(value)

    def inverse(self, linear: Any, xp: Any = np) -> Any:
        return xp.exp(linear)

    def slope(self, value: Any) -> Any:
        return value

    def prior_scale(self, centre: float, spread: float) -> PriorScale:
        return PriorScale(centre, max(1.0, spread), level=2.0, slope=1.0)


LINK = LOG = Log()
