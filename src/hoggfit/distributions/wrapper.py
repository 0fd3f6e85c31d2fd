"""What the families that wrap another share."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.distributions.family import Family, Values, Violation, values_where
from hoggfit.distributions.parameter import Parameter
from hoggfit.documents import Json

_AS_THE_BASE = (
    *("link", "dispersion", "degrees_of_freedom", "roles", "support", "is_count"),
    *("is_robust", "outlier_discount", "outlier_label", "discount_is_probability"),
)


class Wrapper(Family):
    """Its name is a trait of a model. "mu" and the other parameters of its base keep their meaning."""

    offered: ClassVar[tuple[Parameter, ...]]  # a statement for one of these implies it
    adjective: ClassVar[str]

    def __init__(self, base: Family, own: tuple[Parameter, ...]) -> None:
        self.base, self.parameters, self.zero_parameter = base, (*base.parameters, *own), own[0]
        self.title = f"{self.adjective} {base.title}"
        for name in _AS_THE_BASE:
            setattr(self, name, getattr(base, name))

    @classmethod
    def fault(cls, base: Family, takes_log: bool) -> str | None:
        """Return why it cannot wrap this family, if it cannot."""
        raise NotImplementedError

    @property
    def stored(self) -> Json:
        own = [each.name for each in self.parameters[len(self.base.parameters) :]]
        return {"name": self.name, "base": self.base.stored, "own": own}

    @classmethod
    def restored(cls, stored: Json) -> Family:
        return cls(Family.named(stored["base"]), tuple(p for p in cls.offered if p.name in stored["own"]))

    @property
    def has_tails(self) -> bool:
        return self.base.has_tails

    def highest(self, p: Values) -> Any:
        return self.base.highest(p)

    def own_location(self, p: Values, y: Any) -> Any:
        return self.base.own_location(p, y)

    def violations(self, y: Floats, data: Values) -> Iterator[Violation]:
        for bad, role, fault, remedy in self.base.violations(y, data):
            yield bad & ~(self.support.is_atom(y) & (role == "y")), role, fault, remedy

    def _start_of_base(self, p: Values, y: Floats, is_its_own: Any) -> dict[str, float]:
        return self.base.start(values_where(p, is_its_own), y[is_its_own])

    def row_notes(self, p: Values, y: Any) -> dict[str, Floats]:
        return self.base.row_notes(p, np.where(self.support.is_atom(y), p["mu"], y))

    def discount(self, notes: Values) -> Any:
        return self.base.discount(notes)
