"""Ordered levels, by a cumulative model: link(P(Y <= k)) = threshold k - mu, where mu is a latent score."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.distributions.family import Family, Values, Violation, tensors
from hoggfit.distributions.link import Link, Ratio
from hoggfit.distributions.links.identity import IDENTITY
from hoggfit.distributions.links.logit import LOGIT
from hoggfit.distributions.parameter import Parameter
from hoggfit.distributions.prior import Prior
from hoggfit.distributions.response import MOST_LEVELS, Response
from hoggfit.distributions.support import Support
from hoggfit.distributions.tails import log_complement
from hoggfit.documents import Json

_ODDS_OF_HIGHER = Ratio("odds_ratios", "odds ratio", "odds of a higher level")


class Ordinal(Family):
    name = "ordinal"
    title = "ordinal"
    support = Support(step=1.0)  # until it has levels

    def __init__(self, levels: dict[str, float], step: float = 1.0, link: Link = LOGIT) -> None:
        self.levels, self.link, self._values = levels, link, list(levels.values())
        self.parameters = self.thresholds = tuple(
            Parameter(f"threshold[{low}|{high}]", lambda _: Prior("StudentT", (3, 0, 5)), IDENTITY)
            for low, high in pairwise(levels)
        )
        if levels:
            self.support = Support(self._values[0], self._values[-1], step)
        self.reading = (
            f"{link.written('P(a level, or a lower one)')} is the threshold above that level, less mu."
        )

    @property
    def stored(self) -> Json:
        levels = [list(each) for each in self.levels.items()]
        return {"name": self.name, "levels": levels, "step": self.support.step, "link": self.link.name}

    def restored(self, stored: Json) -> Family:
        return Ordinal(dict(stored["levels"]), stored["step"], Link.named(stored["link"]))

    def fitted_to(self, response: Response, link: Link, stated: tuple[str, ...]) -> Family:
        if len(response.levels) < 2:
            return self
        return Ordinal(response.levels, response.support.step, link)

    def accepts(self, link: Link) -> bool:
        return link.is_of_shares

    def ratio(self, link: Link) -> Ratio | None:
        return _ODDS_OF_HIGHER if link == LOGIT else None

    def suits(self, response: Response) -> bool:
        return response.is_rating and "weights" not in response.roles

    def _threshold_above(self, p: Values, y: Any) -> Any:
        """The first and the last stand in beyond the ends."""
        edges = [-np.inf, *self._values[1:-1], np.inf]
        return sum(
            ((low <= y) & (y < high) if high < np.inf else low <= y) * p[each.name]
            for each, (low, high) in zip(self.thresholds, pairwise(edges), strict=True)
        )

    def log_density(self, pm: Any, p: Values, y: Any) -> Any:
        pt, under = tensors(), y - self.support.step / 2
        is_first, is_last = y <= self.support.lower, y >= self.support.upper
        # F(b) - F(a) = F(b) (1 - F(a)) (1 - odds(a) / odds(b)), whose factors all keep their digits.
        (below_a, above_a), (below_b, above_b) = (
            [self.log_tail(p, end, is_upper, pt) for is_upper in (False, True)] for end in (under, y)
        )
        log_ratio = pt.where(is_first | is_last, -50.0, below_a - above_a - below_b + above_b)
        return (
            pt.where(is_last, 0.0, below_b) + pt.where(is_first, 0.0, above_a) + log_complement(log_ratio, pt)
        )

    def log_tail(self, p: Values, y: Any, is_upper: bool, xp: Any) -> Any:
        below = self.link.inverse(self._threshold_above(p, y) - p["mu"], xp)
        return xp.log(1 - below if is_upper else below)

    def cdf(self, p: Values, y: Any) -> Floats:
        below = self.link.inverse(self._threshold_above(p, y) - p["mu"])
        return np.where(y < self.support.lower, 0.0, np.where(y >= self.support.upper, 1.0, below))

    def _cumulative(self, p: Values) -> Iterator[Floats]:
        return (self.link.inverse(p[each.name] - p["mu"]) for each in self.thresholds)

    def _expected(self, p: Values, of_levels: Any) -> Floats:
        drops = zip(np.diff(of_levels), self._cumulative(p), strict=True)
        return of_levels[-1] - sum(drop * below for drop, below in drops)

    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        shares = rng.random(p["mu"].shape)
        return np.array(self._values)[sum(shares > below for below in self._cumulative(p))]

    def mean(self, p: Values) -> Floats:
        return self._expected(p, self._values)

    def spread(self, p: Values) -> Floats:
        above_first = np.subtract(self._values, self._values[0])
        variance = self._expected(p, above_first**2) - self._expected(p, above_first) ** 2
        return np.sqrt(np.maximum(variance, 1e-300))

    def information(self, p: Values) -> dict[str, Any]:
        """That about a threshold is for moving it and all above it together, as the samplers do."""
        cumulative: list[Any] = list(self._cumulative(p))
        weights = p.get("weights", 1.0)
        slopes: list[Any] = [0.0, *map(self.link.slope, cumulative), 0.0]
        chances = [np.maximum(high - low, 1e-300) for low, high in pairwise([0.0, *cumulative, 1.0])]
        parts = [
            (high - low) ** 2 / chance for (low, high), chance in zip(pairwise(slopes), chances, strict=True)
        ]
        about = {
            each.name: weights * (slopes[k + 1] ** 2 / chances[k] + sum(parts[k + 1 :]))
            for k, each in enumerate(self.thresholds)
        }
        return about | {"mu": weights * sum(parts)}

    def own_location(self, p: Values, y: Any) -> Any:
        beyond = 1.0 * (y >= self.support.upper) - (y <= self.support.lower)
        return (
            self._threshold_above(p, y) + self._threshold_above(p, y - self.support.step / 2)
        ) / 2 + beyond

    def start(self, p: Values, y: Floats) -> dict[str, float]:
        counts = np.bincount(np.searchsorted(self._values[:-1], y), p.get("weights"), len(self._values)) + 0.5
        thresholds = self.link.forward(np.cumsum(counts)[:-1] / counts.sum())
        return {each.name: float(value) for each, value in zip(self.thresholds, thresholds, strict=True)}

    def violations(self, y: Floats, data: Values) -> Iterator[Violation]:
        remedy = f"An ordinal response has from 2 to {MOST_LEVELS} levels. Band it, or choose another model."
        yield ~np.isin(y, self._values), "y", "that cannot be taken as levels", remedy


FAMILY = Ordinal({})
