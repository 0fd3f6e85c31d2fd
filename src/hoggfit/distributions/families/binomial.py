"""Successes out of a known number of trials."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

from hoggfit.arrays import Floats
from hoggfit.distributions.family import Family, Values, Violation, not_whole
from hoggfit.distributions.links.logit import LOGIT
from hoggfit.distributions.support import COUNTS
from hoggfit.distributions.tails import beta_tail


class Binomial(Family):
    name = "binomial"
    title = "binomial"
    link = LOGIT
    roles: tuple[str, ...] = ("trials", "weights")
    reserves: tuple[str, ...] = ("beta_binomial",)
    support = COUNTS

    def distribution(self, pm: Any, p: Values) -> Any:
        return pm.Binomial.dist(n=p["trials"], p=p["mu"])

    def cdf(self, p: Values, y: Any) -> Floats:
        trials = p.get("trials", 1.0)
        inner = special.betainc(np.maximum(trials - y, 1), np.maximum(y, 0) + 1, 1 - p["mu"])
        return np.where(y < 0, 0.0, np.where(y >= trials, 1.0, inner))

    def log_tail(self, p: Values, y: Any, is_upper: bool, xp: Any) -> Any:
        count = xp.floor(y)
        return beta_tail(self.highest(p) - count, count + 1, 1 - p["mu"], p["mu"], is_upper, xp)

    def log_zero(self, p: Values, xp: Any) -> Any:
        return self.highest(p) * xp.log1p(-p["mu"])

    def highest(self, p: Values) -> Any:
        return p.get("trials", 1.0)

    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        return rng.binomial(np.asarray(p.get("trials", 1), dtype=np.int64), p["mu"]).astype(float)

    def simulate_average(self, p: Values, count: float, rng: np.random.Generator) -> Floats:
        trials = np.floor(count * p.get("trials", 1.0) + rng.random(p["mu"].shape))  # right on average
        return self.simulate({"mu": p["mu"], "trials": trials}, rng) / count

    def mean(self, p: Values) -> Floats:
        return p["mu"] * p["trials"] if "trials" in p else p["mu"]

    def spread(self, p: Values) -> Floats:
        return np.sqrt(self.mean(p) * (1 - p["mu"]))

    def information(self, p: Values) -> dict[str, Any]:
        return {"mu": p.get("weights", 1.0) * p.get("trials", 1.0) / (p["mu"] * (1 - p["mu"]))}

    def violations(self, y: Floats, data: Values) -> Iterator[Violation]:
        fault = "below 0 or not whole, which a binomial model cannot fit"
        yield not_whole(data["trials"]), "trials", fault, "Give the number of trials in each row."
        yield not_whole(y), "y", fault, "Give the number of successes, not their share."
        yield y > data["trials"], "y", "above the number of trials", "Correct or remove those rows."


FAMILY = Binomial()
