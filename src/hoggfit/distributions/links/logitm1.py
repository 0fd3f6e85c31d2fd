"""The log-odds of what lies above 1, for a power between 1 and 2."""

from typing import Any

import numpy as np

from hoggfit.distributions.link import Link
from hoggfit.distributions.links.logit import LOGIT


class LogitAboveOne(Link):
    name = "logitm1"
    lower, upper = 1.0, 2.0
    scale_of = "the log-odds of {} less 1"

    def forward(self, value: Any) -> Any:
        return LOGIT.forward(value - 1)

    def inverse(self, linear: Any, xp: Any = np) -> Any:
        return 1 + LOGIT.inverse(linear, xp)

    def slope(self, value: Any) -> Any:
        return LOGIT.slope(value - 1)

    def written(self, parameter: str) -> str:
        return f"logit({parameter} − 1)"


LINK = LOGITM1 = LogitAboveOne()
