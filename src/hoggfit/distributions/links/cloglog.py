"""The complementary log-log: the chance of at least one event, where coefficients multiply their rate."""

from typing import Any

import numpy as np

from hoggfit.distributions.link import Link, Ratio
from hoggfit.distributions.links.log import LOG
from hoggfit.distributions.prior_scale import PriorScale


class ComplementaryLogLog(Link):
    name = "cloglog"
    lower, upper = 0.0, 1.0
    scale_of = "the log of the hazard of {}"
    ratio = Ratio("hazard_ratios", "hazard ratio", "hazard")

    def forward(self, value: Any) -> Any:
        return np.log(-np.log1p(-value))

    def inverse(self, linear: Any, xp: Any = np) -> Any:
        rate = xp.exp(linear)
        share = -xp.expm1(-rate)
        # By way of the log-odds, from which PyTensor takes both log(p) and log(1 - p) without rounding.
        return share if xp is np else xp.sigmoid(rate + xp.log(share))

    def slope(self, value: Any) -> Any:
        return -(1 - value) * np.log1p(-value)

    def prior_scale(self, centre: float, spread: float) -> PriorScale:
        return LOG.prior_scale(centre, spread)


LINK = ComplementaryLogLog()
