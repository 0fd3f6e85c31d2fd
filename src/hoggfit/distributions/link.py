"""What every link provides."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from hoggfit.discovery import defined_in, look_up
from hoggfit.distributions.prior_scale import PriorScale
from hoggfit.documents import StoredByName


@dataclass(frozen=True)
class Ratio:
    """What the exponential of a coefficient is."""

    key: str  # in the summary
    title: str
    multiplies: str


RELATIVITY = Ratio("relativities", "relativity", "mean")
MEDIAN_RATIO = Ratio("median_ratios", "ratio of medians", "median")


class Link(StoredByName, ABC):
    """Maps a parameter that lies between `lower` and `upper` to its linear predictor."""

    lower, upper = -math.inf, math.inf
    scale_of: str  # what a coefficient is a change in, with {} for the response
    ratio: Ratio | None = None

    @classmethod
    def named(cls, name: str) -> "Link":
        return look_up(links(), name, "link")

    @abstractmethod
    def forward(self, value: Any) -> Any: ...

    @abstractmethod
    def inverse(self, linear: Any, xp: Any = np) -> Any:
        """Compute with `xp`: NumPy or pytensor.tensor."""

    @abstractmethod
    def slope(self, value: Any) -> Any:
        """Return the derivative of the parameter by its linear predictor."""

    def prior_scale(self, centre: float, spread: float) -> PriorScale:
        """For the location, given where the response lies on this scale and how far it spreads."""
        return PriorScale(centre, max(1.0, spread))

    def written(self, parameter: str) -> str:
        return f"{self.name}({parameter})"

    @property
    def is_of_shares(self) -> bool:
        return self.upper == 1


def links() -> dict[str, Link]:
    return defined_in(f"{__package__}.links", "LINK", "name")


def ratios() -> list[Ratio]:
    return list(
        dict.fromkeys([RELATIVITY, MEDIAN_RATIO, *(each.ratio for each in links().values() if each.ratio)])
    )
