"""Counts whose variance equals their mean."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

from hoggfit.arrays import Floats
from hoggfit.distributions.family import Family, Values, Violation, not_whole
from hoggfit.distributions.links.log import LOG
from hoggfit.distributions.response import Response
from hoggfit.distributions.support import COUNTS
from hoggfit.distributions.tails import gamma_tail

_LARGEST_RATE = 1e18  # NumPy's generator refuses more


class Poisson(Family):
    name = "poisson"
    title = "Poisson"
    link = LOG
    roles = ("exposure", "weights")
    rivals: tuple[str, ...] = ("negative_binomial",)
    support = COUNTS
    is_count = True

    def suits(self, response: Response) -> bool:
        """A weight, or a censored range, means one thing to a count and another to a measurement."""
        is_dear = response.is_limited and not response.is_small  # and no different from a Gamma
        return response.may_be_counts and not ("weights" in response.roles or response.is_censored or is_dear)

    def distribution(self, pm: Any, p: Values) -> Any:
        return pm.Poisson.dist(p["mu"])

    def cdf(self, p: Values, y: Any) -> Floats:
        return np.where(y < 0, 0.0, special.pdtr(np.maximum(y, 0), p["mu"]))

    def log_tail(self, p: Values, y: Any, is_upper: bool, xp: Any) -> Any:
        return gamma_tail(xp.floor(y) + 1, p["mu"], not is_upper, xp)

    def log_zero(self, p: Values, xp: Any) -> Any:
        return -p["mu"]

    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        return np.asarray(rng.poisson(np.minimum(p["mu"], _LARGEST_RATE)), dtype=float)

    def simulate_average(self, p: Values, count: float, rng: np.random.Generator) -> Floats:
        """Over independent counts the means add up, and so do the negative binomial's alphas."""
        return self.simulate({name: count * values for name, values in p.items()}, rng) / count

    def spread(self, p: Values) -> Floats:
        return np.sqrt(p["mu"])

    def violations(self, y: Floats, data: Values) -> Iterator[Violation]:
        remedy = "Give the counts themselves, with --exposure for a rate, or choose another --family."
        yield not_whole(y), "y", f"below 0 or not whole, which a {self.title} model cannot fit", remedy


FAMILY = Poisson()
