"""Zeros by a chance of their own, `hu`, and all other values from the family, which then gives no zeros.

Shares with ones have `zoi`, the chance of a zero or a one, and `coi`, that of a one among those, as in brms.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.distributions.family import Family, Values, tensors, values_where
from hoggfit.distributions.limits import simulate_between
from hoggfit.distributions.link import Link
from hoggfit.distributions.parameter import Parameter, chance
from hoggfit.distributions.response import Response
from hoggfit.distributions.support import AMOUNTS, COUNTS, SHARES
from hoggfit.distributions.tails import LOG_ZERO, log_add, log_complement
from hoggfit.distributions.wrapper import Wrapper

HU = chance("hu", "The chance that {} is 0")
ZOI, COI = (
    chance("zoi", "The chance that {} is 0 or 1"),
    chance("coi", "The chance that {} is 1, if it is 0 or 1"),
)
_LOG_OF_ZERO = -1000.0  # finite, and its exponential is 0


class Hurdle(Wrapper):
    name = adjective = "hurdle"
    offered = (HU, ZOI, COI)

    def __init__(self, base: Family, own: tuple[Parameter, ...]) -> None:
        super().__init__(base, own)
        self._has_ones, self._zero = COI in own, _LOG_OF_ZERO if base.scale else 0.0
        self._ends = (self._zero, 1.0)[: 1 + self._has_ones]
        if not base.is_discrete:
            self.support = replace(base.support, lower=self._zero, atoms=self._ends)
        ends = (
            "zoi a row is 0 or 1, and then with the chance coi it is 1" if self._has_ones else "hu a row is 0"
        )
        others = f"{base.title}, without its zeros" if base.is_discrete else base.title
        self.reading = f"With the chance {ends}. Otherwise it is {others}. {base.reading}".strip()

    @classmethod
    def fault(cls, base: Family, takes_log: bool) -> str | None:
        if (takes_log and not base.discount_is_probability) or base.support in (COUNTS, AMOUNTS, SHARES):
            return None
        return "is for counts, amounts and shares, such as poisson, gamma, log_y or beta"

    def fitted_to(self, response: Response, link: Link, stated: tuple[str, ...]) -> Family:
        has_ones = response.has_ones or not {ZOI.name, COI.name}.isdisjoint(stated)
        return Hurdle(self.base, (ZOI, COI)) if has_ones and self.base.support == SHARES else self

    def _apart(self, p: Values) -> Any:
        """The chance of a value that is not the family's."""
        return p["zoi" if self._has_ones else "hu"]

    def _chances(self, p: Values) -> tuple[Any, Any]:
        """Of a zero and of a one."""
        return (p["zoi"] * (1 - p["coi"]), p["zoi"] * p["coi"]) if self._has_ones else (p["hu"], 0.0)

    def _log_share(self, p: Values, xp: Any) -> Any:
        """Of what multiplies the family's own probabilities."""
        share = xp.log1p(-self._apart(p))
        return share - log_complement(self.base.log_zero(p, xp), xp) if self.is_discrete else share

    def log_density(self, pm: Any, p: Values, y: Any) -> Any:
        pt = tensors()
        is_zero, is_one = pt.eq(y, self._zero), pt.eq(y, self._ends[-1])
        inner = pt.where(is_zero | is_one, self.base.support.inner_point, y)
        at_an_end = pt.log(self._apart(p))
        if self._has_ones:
            at_an_end += pt.where(is_one, pt.log(p["coi"]), pt.log1p(-p["coi"]))
        return pt.where(
            is_zero | is_one, at_an_end, self._log_share(p, pt) + self.base.log_density(pm, p, inner)
        )

    def cdf(self, p: Values, y: Any) -> Floats:
        zero, one = self._chances(p)
        if self.is_discrete:
            with np.errstate(all="ignore"):
                above = np.exp(self.log_tail(p, np.clip(y, 0, self.highest(p) - 1), True, np))
            return np.where(y < 0, 0.0, np.where(y >= self.highest(p), 1.0, 1 - above))
        return (y >= self._zero) * (
            zero + (1 - zero - one) * (y > self._zero) * self.base.cdf(p, y) + one * (y >= 1)
        )

    def log_tail(self, p: Values, y: Any, is_upper: bool, xp: Any) -> Any:
        zero, one = self._chances(p)
        if self.is_discrete:
            above = self._log_share(p, xp) + self.base.log_tail(p, y, True, xp)
            return above if is_upper else log_complement(above, xp)
        is_inner = y > self._zero
        tail = self.base.log_tail(p, xp.where(is_inner, y, self.base.support.inner_point), is_upper, xp)
        tail = self._log_share(p, xp) + xp.where(is_inner, tail, 0.0 if is_upper else LOG_ZERO)
        if is_upper and not self._has_ones:
            return tail
        return log_add(tail, xp.log(one if is_upper else zero), xp)

    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        (zero, one), shares = self._chances(p), rng.random(p["mu"].shape)
        values, is_inner = np.where(shares < zero, self._zero, 1.0), shares >= zero + one
        own = values_where(p, is_inner)
        values[is_inner] = (
            simulate_between(self.base, own, 0.0, np.inf, rng)
            if self.is_discrete
            else self.base.simulate(own, rng)
        )
        return values

    def mean(self, p: Values) -> Floats:
        return np.exp(self._log_share(p, np)) * self.base.mean(p) + self._chances(p)[1]

    def mean_of_exp(self, p: Values, rate: float) -> Floats | None:
        mean = self.base.mean_of_exp(p, rate)
        return None if mean is None else (1 - p["hu"]) * mean

    def centre(self, p: Values) -> Floats:
        """For a continuous family, that of the values between the ends. So is the spread."""
        return self.mean(p) if self.is_discrete else self.base.centre(p)

    def median(self, p: Values) -> Floats:
        share = (0.5 - p["hu"]) / (1 - p["hu"])
        return np.where(share > 0, self.base.quantile(p, np.maximum(share, 1e-9)), self._zero)

    def spread(self, p: Values) -> Floats:
        if not self.is_discrete:
            return self.base.spread(p)
        squares = np.exp(self._log_share(p, np)) * (self.base.spread(p) ** 2 + self.base.mean(p) ** 2)
        return np.sqrt(squares - self.mean(p) ** 2)

    def information(self, p: Values) -> dict[str, Any]:
        apart, weights = self._apart(p), p.get("weights", 1.0) if self.is_discrete else 1.0
        about = {self.parameters[len(self.base.parameters)].name: weights / (apart * (1 - apart))}
        if self._has_ones:
            about["coi"] = apart / (p["coi"] * (1 - p["coi"]))
        return self.base.information(p) | about

    def share_informed(self, p: Values, y: Any) -> Any:
        is_inner = ~np.isin(y, self._ends)
        # A count that is at least 1 has half the variance of a small one, and all that of a large one.
        return is_inner * (1 - np.exp(self.base.log_zero(p, np)) / 2 if self.is_discrete else 1.0)

    def start(self, p: Values, y: Floats) -> dict[str, float]:
        is_inner = ~np.isin(y, self._ends)
        apart, ones = np.count_nonzero(~is_inner), np.count_nonzero(y == 1)
        share = (apart + 0.5) / (len(y) + 1)
        own = {"zoi": share, "coi": (ones + 0.5) / (apart + 1)} if self._has_ones else {"hu": share}
        return self._start_of_base(p, y, is_inner) | own


WRAPPER = Hurdle
