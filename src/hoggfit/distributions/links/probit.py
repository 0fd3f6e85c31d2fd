"""The share is the standard Normal CDF of the linear predictor."""

from typing import Any

import numpy as np
from scipy import special

from hoggfit.distributions.link import Link


class Probit(Link):
    name = "probit"
    lower, upper = 0.0, 1.0
    scale_of = "the Normal score of the chance of {}"

    def forward(self, value: Any) -> Any:
        return special.ndtri(value)

    def inverse(self, linear: Any, xp: Any = np) -> Any:
        if xp is np:
            return special.ndtr(linear)
        # By way of the log-odds, from which PyTensor takes both log(p) and log(1 - p) without rounding.
        sign = xp.where(linear < 0, -1.0, 1.0)
        distance = sign * linear * 0.5**0.5
        log_tail = xp.log(xp.erfcx(distance) / 2) - distance**2
        return xp.sigmoid(sign * (xp.log1p(-xp.exp(log_tail)) - log_tail))

    def slope(self, value: Any) -> Any:
        return np.exp(-0.5 * special.ndtri(value) ** 2) / np.sqrt(2 * np.pi)


LINK = Probit()
