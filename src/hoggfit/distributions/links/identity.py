"""No link: coefficients add to the parameter itself."""

from typing import Any

import numpy as np

from hoggfit.distributions.link import Link
from hoggfit.distributions.prior_scale import PriorScale


class Identity(Link):
    name = "identity"
    scale_of = "{}"

    def forward(self, value: Any) -> Any:
        return value

    def inverse(self, linear: Any, xp: Any = np) -> Any:
        return linear

    def slope(self, value: Any) -> Any:
        return 1.0

    def prior_scale(self, centre: float, spread: float) -> PriorScale:
        return PriorScale(centre, spread, heavy_tails=True)

    def written(self, parameter: str) -> str:
        return parameter


LINK = IDENTITY = Identity()
