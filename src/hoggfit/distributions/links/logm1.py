"""The log of what lies above 1, as brms has it for degrees of freedom."""

from typing import Any

import numpy as np

from hoggfit.distributions.link import Link


class LogAboveOne(Link):
    name = "logm1"
    lower = 1.0
    scale_of = "the log of {} less 1"

    def forward(self, value: Any) -> Any:
        return np.log(value - 1)

    def inverse(self, linear: Any, xp: Any = np) -> Any:
        return 1 + xp.exp(linear)

    def slope(self, value: Any) -> Any:
        return value - 1

    def written(self, parameter: str) -> str:
        return f"log({parameter} − 1)"


LINK = LOGM1 = LogAboveOne()
