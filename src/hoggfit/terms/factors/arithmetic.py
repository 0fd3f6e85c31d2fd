"""Arithmetic on columns: log(x), I(x^2), min(x, 5000)."""

from typing import Self

from hoggfit.formula.arguments import of_columns
from hoggfit.formula.syntax import Node
from hoggfit.terms.factor import Factor


class Arithmetic(Factor):
    kind = "arithmetic"

    @classmethod
    def read(cls, node: Node) -> Self:
        return cls(key=node.text, expression=of_columns(node))


FACTOR = Arithmetic
