"""Normal noise."""

from typing import Any

import numpy as np
from scipy import special

from hoggfit.arrays import Floats
from hoggfit.distributions.family import Values
from hoggfit.distributions.location_scale import LocationScale, sigma_information, total_scale
from hoggfit.distributions.tails import normal_tail


class Normal(LocationScale):
    name = "normal"
    title = "Normal"
    rivals = ("student_t",)

    def distribution(self, pm: Any, p: Values) -> Any:
        return pm.Normal.dist(p["mu"], total_scale(p))

    def cdf(self, p: Values, y: Any) -> Floats:
        return special.ndtr((y - p["mu"]) / total_scale(p))

    def log_tail(self, p: Values, y: Any, is_upper: bool, xp: Any) -> Any:
        return normal_tail((y - p["mu"]) / total_scale(p), is_upper, xp)

    def noise_quantile(self, p: Values, probability: Any) -> Floats:
        return special.ndtri(probability)

    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        return p["mu"] + total_scale(p) * rng.standard_normal(p["mu"].shape)

    def information(self, p: Values) -> dict[str, Any]:
        return {"mu": total_scale(p) ** -2, "sigma": sigma_information(p, 2)}

    def mean_of_exp(self, p: Values, rate: float) -> Floats:
        return np.exp(rate * p["mu"] + 0.5 * (rate * total_scale(p)) ** 2)


FAMILY = Normal()
