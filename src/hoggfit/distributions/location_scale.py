"""What the likelihoods of the form y = mu + scale * noise share."""

from abc import abstractmethod
from typing import Any

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.distributions.family import Family, Values
from hoggfit.distributions.link import Link
from hoggfit.distributions.links.identity import IDENTITY
from hoggfit.distributions.parameter import Parameter
from hoggfit.distributions.prior import Prior
from hoggfit.distributions.prior_scale import PriorScale, ResponseScales


def _log_sigma_scale(scales: ResponseScales) -> PriorScale:
    """A near-perfect fit may put sigma far below the response's spread, hence the intercept's heavy tails."""
    centre = float(np.log(scales.spread * scales.weight**0.5))
    return PriorScale.held_in(centre, Prior("StudentT", (3, centre, 2.5)))


SIGMA = Parameter(
    "sigma",
    lambda scales: Prior("HalfStudentT", (3, 2.5 * scales.spread * scales.weight**0.5)),
    kind="scale",
    own_prior_scale=_log_sigma_scale,
    meaning="The scale of the scatter of {}",
    needs_trait=True,
)


def total_scale(p: Values, scatter: str = "sigma") -> Any:
    """Weights divide the variance of the scatter, and a known error adds to it."""
    scale = p[scatter] / p["weights"] ** 0.5 if "weights" in p else p[scatter]
    return (scale**2 + p["se"] ** 2) ** 0.5 if "se" in p else scale


def sigma_information(p: Values, about_log_scale: Any) -> Any:
    """Turn information about the log of the total scale into information about sigma."""
    return about_log_scale * (p["sigma"] / p.get("weights", 1.0) / total_scale(p) ** 2) ** 2


def start_sigma(p: Values, y: Floats, robust: bool) -> float:
    residuals = np.abs(y - p["mu"]) * np.sqrt(p.get("weights", 1.0))
    plain = float(np.sqrt(np.mean(residuals**2)))
    return (1.48 * float(np.median(residuals)) if robust else plain) or plain or float(np.mean(p["se"]))


class LocationScale(Family):
    link: Link = IDENTITY
    parameters: tuple[Parameter, ...] = (SIGMA,)
    dispersion = SIGMA
    roles = ("weights", "se")
    has_all_moments = True

    @abstractmethod
    def noise_quantile(self, p: Values, probability: Any) -> Floats: ...

    def quantile(self, p: Values, probability: Any) -> Floats:
        return p["mu"] + total_scale(p) * self.noise_quantile(p, probability)

    def spread(self, p: Values) -> Floats:
        return total_scale(p)

    def start(self, p: Values, y: Floats) -> dict[str, float]:
        return {"sigma": start_sigma(p, y, self.is_robust)}
