"""Weak priors that follow the data's scale."""

from dataclasses import dataclass

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.distributions.prior import Prior


@dataclass(frozen=True)
class ResponseScales:
    """Where the response lies and how far it spreads, on its modelled scale and unmoved by a wild value."""

    centre: float
    spread: float
    weight: float  # the mean weight, by which a row's variance is divided


@dataclass(frozen=True)
class PriorScale:
    """How far a linear predictor may plausibly go. The widths are in units."""

    centre: float
    unit: float
    level: float = 2.5  # for the intercept and for an indicator's effect
    slope: float = 2.5  # for one standard deviation of a numeric column
    farthest: float = np.inf  # for the distance from a column's middle to its farthest value
    # Heavy tails let the data overrule the scale. Under a log they would predict absurd amounts.
    heavy_tails: bool = False
    own_intercept: Prior | None = None

    @classmethod
    def held_in(cls, centre: float, intercept: Prior, unit: float = 1.0) -> "PriorScale":
        """For any parameter but the location: a row with a scatter of its own could shrink it to 0."""
        return cls(centre, unit, level=1.25, slope=1.0, farthest=3.0, own_intercept=intercept)

    def _prior(self, centre: float, scale: float) -> Prior:
        return Prior("StudentT", (3, centre, scale)) if self.heavy_tails else Prior("Normal", (centre, scale))

    def intercept(self) -> Prior:
        return self.own_intercept or self._prior(self.centre, self.level * self.unit)

    def coefficient(self, column: Floats, indicator: bool, inflation: float, carries_centre: bool) -> Prior:
        """`column` is centred where the model has a free intercept."""
        size, extent = (1.0, 1.0) if indicator else (np.sqrt(np.mean(column**2)), np.abs(column).max())
        scale = min((self.level if indicator else self.slope) / size, self.farthest / extent) * self.unit
        return self._prior(0, inflation * (scale + carries_centre * abs(self.centre) / size))

    def group_sd(self, size: float) -> Prior:
        if np.isfinite(self.farthest):
            return Prior("HalfNormal", (self.unit / size,))
        return Prior("HalfStudentT", (3, (1.5 if self.heavy_tails else 1) * self.unit / size))
