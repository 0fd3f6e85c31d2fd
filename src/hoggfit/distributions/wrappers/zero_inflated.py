"""Counts with extra zeros: with the chance `zi`, a row is 0 whatever its mean."""

from typing import Any

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.distributions.family import Family, Values, tensors
from hoggfit.distributions.parameter import chance
from hoggfit.distributions.support import COUNTS
from hoggfit.distributions.tails import log_add
from hoggfit.distributions.wrapper import Wrapper


class ZeroInflated(Wrapper):
    name, adjective = "zero_inflated", "zero-inflated"
    offered = (chance("zi", "The chance that {} is 0 whatever its mean"),)

    @property
    def reading(self) -> str:  # type: ignore[override]
        return (
            f"With the chance zi a row is 0. Otherwise it is {self.base.title}. {self.base.reading}".strip()
        )

    @classmethod
    def fault(cls, base: Family, takes_log: bool) -> str | None:
        return None if base.support == COUNTS else "is for counts. For amounts or shares, use hurdle"

    def log_density(self, pm: Any, p: Values, y: Any) -> Any:
        pt = tensors()
        counted = pt.log1p(-p["zi"]) + self.base.log_density(pm, p, y)
        return pt.where(pt.eq(y, 0), log_add(pt.log(p["zi"]), counted, pt), counted)

    def cdf(self, p: Values, y: Any) -> Floats:
        return p["zi"] * (y >= 0) + (1 - p["zi"]) * self.base.cdf(p, y)

    def log_tail(self, p: Values, y: Any, is_upper: bool, xp: Any) -> Any:
        counted = xp.log1p(-p["zi"]) + self.base.log_tail(p, y, is_upper, xp)
        return counted if is_upper else log_add(xp.log(p["zi"]), counted, xp)

    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        return self.base.simulate(p, rng) * (rng.random(p["mu"].shape) >= p["zi"])

    def mean(self, p: Values) -> Floats:
        return (1 - p["zi"]) * self.base.mean(p)

    def spread(self, p: Values) -> Floats:
        return np.sqrt((1 - p["zi"]) * (self.base.spread(p) ** 2 + p["zi"] * self.base.mean(p) ** 2))

    def information(self, p: Values) -> dict[str, Any]:
        above = -np.expm1(self.base.log_zero(p, np))
        about_zi = above**2 / (1 - (1 - p["zi"]) * above) + above / (1 - p["zi"])
        return self.base.information(p) | {"zi": p.get("weights", 1.0) * about_zi}

    def share_informed(self, p: Values, y: Any) -> Any:
        counted = (1 - p["zi"]) * np.exp(self.base.log_zero(p, np))
        return np.where(y == 0, (counted / (counted + p["zi"])) ** 2, 1.0)

    def start(self, p: Values, y: Floats) -> dict[str, float]:
        return self.base.start(p, y) | {"zi": float(np.clip(np.mean(y == 0) / 2, 0.02, 0.5))}


WRAPPER = ZeroInflated
