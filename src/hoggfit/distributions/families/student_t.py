"""Student-t noise: heavy tails that discount far points."""

from typing import Any

import numpy as np
from scipy import special

from hoggfit.arrays import Floats
from hoggfit.distributions.family import Values
from hoggfit.distributions.links.logm1 import LOGM1
from hoggfit.distributions.location_scale import SIGMA, LocationScale, sigma_information, total_scale
from hoggfit.distributions.parameter import Parameter
from hoggfit.distributions.prior import Prior
from hoggfit.distributions.prior_scale import PriorScale
from hoggfit.distributions.tails import beta_tail, symmetric_tail

_NEAR_THE_CENTRE = 1e-3
NU = Parameter(
    "nu",
    lambda _: Prior("Gamma", (2, 0.1)),
    LOGM1,
    own_prior_scale=lambda _: PriorScale.held_in(2.5, Prior("Normal", (2.5, 1.25))),  # much as that Gamma
    meaning="The degrees of freedom of {}: the fewer, the heavier its tails",
)


class StudentT(LocationScale):
    name = "student_t"
    title = "Student-t"
    reading = "Here sigma is the scale, not the standard deviation, and nu is the degrees of freedom."
    parameters = (SIGMA, NU)
    degrees_of_freedom = NU
    is_robust = True
    outlier_discount = 0.75
    outlier_label = "far out: weight under ¼"
    has_all_moments = False

    def distribution(self, pm: Any, p: Values) -> Any:
        return pm.StudentT.dist(nu=p["nu"], mu=p["mu"], sigma=total_scale(p))

    def cdf(self, p: Values, y: Any) -> Floats:
        return special.stdtr(p["nu"], (y - p["mu"]) / total_scale(p))

    def log_tail(self, p: Values, y: Any, is_upper: bool, xp: Any) -> Any:
        def log_beyond(distance: Any) -> Any:
            # The gradient through a square is lost near 0, where the CDF is a straight line.
            nu, least = p["nu"], xp.maximum(distance, _NEAR_THE_CENTRE)
            both = beta_tail(nu / 2, 0.5, nu / (nu + least**2), least**2 / (nu + least**2), False, xp)
            near = xp.log1p(xp.expm1(both) * xp.minimum(distance / _NEAR_THE_CENTRE, 1 - 1e-9))
            return xp.where(distance < _NEAR_THE_CENTRE, near, both) + np.log(0.5)

        return symmetric_tail((y - p["mu"]) / total_scale(p), is_upper, log_beyond, xp)

    def noise_quantile(self, p: Values, probability: Any) -> Floats:
        return special.stdtrit(p["nu"], probability)

    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        return p["mu"] + total_scale(p) * rng.standard_t(p["nu"], p["mu"].shape)

    def information(self, p: Values) -> dict[str, Any]:
        """Lange, Little & Taylor (1989); that about nu is a rational approximation."""
        nu = p["nu"]
        return {
            "mu": (nu + 1) / (nu + 3) / total_scale(p) ** 2,
            "sigma": sigma_information(p, 2 * nu / (nu + 3)),
            "nu": 3.5 / (nu**2 * (nu + 1) * (nu + 2.5)),
        }

    def start(self, p: Values, y: Floats) -> dict[str, float]:
        return super().start(p, y) | {"nu": 4.0}

    def row_notes(self, p: Values, y: Any) -> dict[str, Floats]:
        return {"t_weight": (p["nu"] + 1) / (p["nu"] + ((y - p["mu"]) / total_scale(p)) ** 2)}

    def discount(self, notes: Values) -> Floats:
        return 1 - notes["t_weight"]


FAMILY = StudentT()
