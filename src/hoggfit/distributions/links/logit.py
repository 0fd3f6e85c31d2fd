"""Coefficients multiply the odds."""

from typing import Any

import numpy as np

from hoggfit.distributions.link import Link, Ratio


class Logit(Link):
    name = "logit"
    lower, upper = 0.0, 1.0
    scale_of = "the log-odds of {}"
    ratio = Ratio("odds_ratios", "odds ratio", "odds")

    def forward(self, value: Any) -> Any:
        return np.log(value) - np.log1p(-value)

    def inverse(self, linear: Any, xp: Any = np) -> Any:
        return 1 / (1 + np.exp(-linear)) if xp is np else xp.sigmoid(linear)

    def slope(self, value: Any) -> Any:
        return value * (1 - value)


LINK = LOGIT = Logit()
