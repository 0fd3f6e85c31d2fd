"""Laplace noise: median regression. Its sigma is the scale b, the mean absolute error."""

from typing import Any

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.distributions.family import Values
from hoggfit.distributions.location_scale import LocationScale, sigma_information, total_scale
from hoggfit.distributions.tails import symmetric_tail


class Laplace(LocationScale):
    name = "laplace"
    title = "Laplace"
    reading = "Here mu is the median and sigma is the mean absolute error."
    location_is_median = True

    def distribution(self, pm: Any, p: Values) -> Any:
        return pm.Laplace.dist(p["mu"], total_scale(p))

    def cdf(self, p: Values, y: Any) -> Floats:
        z = (y - p["mu"]) / total_scale(p)
        tail = 0.5 * np.exp(-np.abs(z))
        return np.where(z < 0, tail, 1 - tail)

    def log_tail(self, p: Values, y: Any, is_upper: bool, xp: Any) -> Any:
        z = (y - p["mu"]) / total_scale(p)
        return symmetric_tail(z, is_upper, lambda distance: np.log(0.5) - distance, xp)

    def noise_quantile(self, p: Values, probability: Any) -> Floats:
        return -np.sign(probability - 0.5) * np.log(2 * np.minimum(probability, 1 - probability))

    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        return p["mu"] + total_scale(p) * rng.laplace(size=p["mu"].shape)

    def spread(self, p: Values) -> Floats:
        return np.sqrt(2) * total_scale(p)

    def information(self, p: Values) -> dict[str, Any]:
        return {"mu": total_scale(p) ** -2, "sigma": sigma_information(p, 1)}

    def start(self, p: Values, y: Floats) -> dict[str, float]:
        return {"sigma": float(np.mean(np.abs(y - p["mu"]) * np.sqrt(p.get("weights", 1.0))))}

    def mean_of_exp(self, p: Values, rate: float) -> Floats:
        slack = 1 - (rate * total_scale(p)) ** 2
        return np.exp(rate * p["mu"]) / np.where(slack > 0, slack, np.nan)


FAMILY = Laplace()
