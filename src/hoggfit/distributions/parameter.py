"""A parameter of a likelihood. Each is shared by all rows, or follows a linear predictor through its link."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from hoggfit.distributions.link import Link
from hoggfit.distributions.links.log import LOG
from hoggfit.distributions.links.logit import LOGIT
from hoggfit.distributions.prior import Prior
from hoggfit.distributions.prior_scale import PriorScale, ResponseScales

LOCATION = "mu"  # every family has it, and the formula's first statement gives it
# A column with one of these names keeps back-quotes in its coefficient's name. To add one would rename
# coefficients that users rely on, so any other clash is refused.
QUOTED_NAMES = frozenset(
    ("sigma", "nu", "alpha", "shape", "phi", "Intercept", "outlier_share", "outlier_mean", "outlier_sd")
)


@dataclass(frozen=True)
class Parameter:
    name: str
    default_prior: Callable[[ResponseScales], Prior]  # when all rows share it
    link: Link = LOG
    # A place or a scale is in the response's units. A scale is never finer than the response was recorded.
    kind: Literal["place", "scale", "shape"] = "shape"
    own_prior_scale: Callable[[ResponseScales], PriorScale] | None = None
    meaning: str = ""  # for a plot of it, with {} for the response
    needs_trait: bool = False  # its statement is used only by heteroscedastic models

    def prior_scale(self, scales: ResponseScales) -> PriorScale:
        """For its linear predictor: by default, about a value that the shared prior finds ordinary."""
        if self.own_prior_scale:
            return self.own_prior_scale(scales)
        prior = self.default_prior(scales)
        middle = prior.canonical().location + prior.is_bounded * min(prior.canonical().scale, prior.upper / 2)
        centre = float(self.link.forward(middle))
        unit = scales.spread if self.kind == "place" else 1.0
        return PriorScale.held_in(centre, Prior("Normal", (centre, unit)), unit)


def chance(name: str, meaning: str) -> Parameter:
    """Return a probability, with the priors of a logistic regression."""
    return Parameter(
        name,
        lambda _: Prior("Beta", (1, 1)),
        LOGIT,
        own_prior_scale=lambda _: LOGIT.prior_scale(0.0, 1.0),
        meaning=meaning,
    )


def precision(name: str, centre: float, width: float, grows_with_weight: bool) -> Parameter:
    """Return a parameter that divides a variance, with a log-Normal prior whether it is shared or not."""

    def log_centre(scales: ResponseScales) -> float:
        return centre - grows_with_weight * math.log(scales.weight)

    def prior_scale(scales: ResponseScales) -> PriorScale:
        # The log of a variance moves twice as far as that of a standard deviation.
        return PriorScale.held_in(log_centre(scales), Prior("Normal", (log_centre(scales), width)), unit=2.0)

    return Parameter(
        name,
        lambda scales: Prior("LogNormal", (log_centre(scales), width)),
        own_prior_scale=prior_scale,
        meaning=f"How closely {{}} keeps to its mean: the larger {name}, the less scatter",
    )
