"""Overdispersed counts: variance = mu + mu² / alpha."""

from typing import Any

import numpy as np
from scipy import special

from hoggfit.arrays import Floats
from hoggfit.distributions.families.poisson import Poisson
from hoggfit.distributions.family import Values
from hoggfit.distributions.parameter import precision
from hoggfit.distributions.tails import beta_tail


class NegativeBinomial(Poisson):
    name = "negative_binomial"
    title = "negative binomial"
    reading = "The variance is mu + mu² / alpha."
    # Broad on the log scale, so that it reaches both wild counts and nearly Poisson ones.
    dispersion = precision("alpha", 1.5, 2.5, grows_with_weight=False)
    parameters = (dispersion,)
    rivals = ()

    def distribution(self, pm: Any, p: Values) -> Any:
        return pm.NegativeBinomial.dist(mu=p["mu"], alpha=p["alpha"])

    def cdf(self, p: Values, y: Any) -> Floats:
        success = p["alpha"] / (p["alpha"] + p["mu"])
        return np.where(y < 0, 0.0, special.betainc(p["alpha"], np.maximum(y, 0) + 1, success))

    def log_tail(self, p: Values, y: Any, is_upper: bool, xp: Any) -> Any:
        total = p["alpha"] + p["mu"]
        return beta_tail(p["alpha"], xp.floor(y) + 1, p["alpha"] / total, p["mu"] / total, is_upper, xp)

    def log_zero(self, p: Values, xp: Any) -> Any:
        return -p["alpha"] * xp.log1p(p["mu"] / p["alpha"])

    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        return super().simulate({"mu": rng.gamma(p["alpha"], p["mu"] / p["alpha"])}, rng)

    def spread(self, p: Values) -> Floats:
        return np.sqrt(p["mu"] + p["mu"] ** 2 / p["alpha"])

    def information(self, p: Values) -> dict[str, Any]:
        excess = p["mu"] / (p["mu"] + p["alpha"])
        about_alpha = p.get("weights", 1.0) * 0.5 * excess**2 / (p["alpha"] * (p["alpha"] + 0.5))
        return super().information(p) | {"alpha": about_alpha}

    def start(self, p: Values, y: Floats) -> dict[str, float]:
        excess = np.sum((y - p["mu"]) ** 2 - p["mu"]) / np.sum(p["mu"] ** 2)
        return {"alpha": float(1 / np.clip(excess, 0.05, 5))}


FAMILY = NegativeBinomial()
