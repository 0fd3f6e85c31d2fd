"""A response with two values."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.distributions.families.binomial import Binomial
from hoggfit.distributions.family import Values, Violation
from hoggfit.distributions.support import YES_OR_NO


class Bernoulli(Binomial):
    name = "bernoulli"
    title = "Bernoulli"
    roles = ("weights",)
    reserves = ()
    support = YES_OR_NO

    def distribution(self, pm: Any, p: Values) -> Any:
        return pm.Bernoulli.dist(p=p["mu"])

    def cdf(self, p: Values, y: Any) -> Floats:
        return np.where(y < 0, 0.0, np.where(y >= 1, 1.0, 1 - p["mu"]))

    def violations(self, y: Floats, data: Values) -> Iterator[Violation]:
        remedy = "Use --trials for counts of successes, or --family beta for proportions."
        yield (y != 0) & (y != 1), "y", "other than 0 and 1, which a Bernoulli model cannot fit", remedy


FAMILY = Bernoulli()
