"""center(x) and scale(x): less the training mean, and that over the standard deviation."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.formula.arguments import bind_arguments, of_columns
from hoggfit.formula.syntax import Node
from hoggfit.terms.factor import Factor


@dataclass(frozen=True, eq=False, kw_only=True)
class Standardised(Factor):
    kind = "standardised"
    functions = ("scale", "center")

    divides: bool

    @classmethod
    def read(cls, node: Node) -> Self:
        bind_arguments(node, ())
        return cls(
            key=node.text, expression=of_columns(node.children[0].unwrapped()), divides=node.is_call("scale")
        )

    def constants(self, x: Floats) -> list[float]:
        return [float(x.mean()), float(x.std(ddof=1)) if self.divides and np.ptp(x) else 1.0]

    def expand(self, x: Floats) -> list[Floats]:
        _, _, mean, sd = self.learnt
        return [(x - mean) / sd]


FACTOR = Standardised
