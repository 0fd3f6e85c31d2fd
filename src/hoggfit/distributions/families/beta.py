"""Proportions strictly between 0 and 1: variance = mu (1 - mu) / (1 + phi)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

from hoggfit.arrays import Floats
from hoggfit.distributions.family import Family, Values, Violation
from hoggfit.distributions.links.logit import LOGIT
from hoggfit.distributions.parameter import precision
from hoggfit.distributions.response import Response
from hoggfit.distributions.support import SHARES
from hoggfit.distributions.tails import beta_tail


def _shapes(p: Values) -> tuple[Any, Any]:
    precision = p["phi"] * p["weights"] if "weights" in p else p["phi"]
    return p["mu"] * precision, (1 - p["mu"]) * precision


class Beta(Family):
    name = "beta"
    title = "Beta"
    reading = "The mean is mu and the variance is mu (1 − mu) / (1 + phi)."
    link = LOGIT
    dispersion = precision("phi", 3, 4, grows_with_weight=True)
    parameters = (dispersion,)
    support = SHARES

    def suits(self, response: Response) -> bool:
        return response.is_share

    def distribution(self, pm: Any, p: Values) -> Any:
        return pm.Beta.dist(*_shapes(p))

    def cdf(self, p: Values, y: Any) -> Floats:
        return special.betainc(*_shapes(p), np.clip(y, 0, 1))

    def log_tail(self, p: Values, y: Any, is_upper: bool, xp: Any) -> Any:
        return beta_tail(*_shapes(p), y, 1 - y, is_upper, xp)

    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        return rng.beta(*_shapes(p))

    def spread(self, p: Values) -> Floats:
        return np.sqrt(p["mu"] * (1 - p["mu"]) / (1 + sum(_shapes(p))))

    def information(self, p: Values) -> dict[str, Any]:
        a, b = _shapes(p)
        trigamma = [(1 + 2 * x * (1 + x)) / (x**2 * (1 + 2 * x)) for x in (a, b)]  # to within 5%
        return {"mu": (a + b) ** 2 * sum(trigamma), "phi": 0.6 / p["phi"] ** 2}

    def start(self, p: Values, y: Floats) -> dict[str, float]:
        ratio = np.mean(p.get("weights", 1.0) * (y - p["mu"]) ** 2 / (p["mu"] * (1 - p["mu"])))
        return {"phi": float(1 / ratio)}

    def violations(self, y: Floats, data: Values) -> Iterator[Violation]:
        remedy = "Give shares, with beta+hurdle if any is 0 or 1, or counts with --trials."
        yield (y <= 0) | (y >= 1), "y", "of 0 or less or 1 or more, which a Beta model cannot fit", remedy


FAMILY = Beta()
