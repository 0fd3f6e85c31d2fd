"""cut(age, [25, 35]): a level for each band. As in R and pandas, a break belongs to the band below it."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from hoggfit.arrays import Ints
from hoggfit.formula.arguments import bind_arguments, distinct_numbers, of_columns, truth
from hoggfit.formula.syntax import Node
from hoggfit.table.labels import quote_some
from hoggfit.terms.factor import Factor
from hoggfit.terms.inputs import Inputs
from hoggfit.terms.status import Status
from hoggfit.terms.training import Training


@dataclass(frozen=True, eq=False, kw_only=True)
class Bands(Factor):
    kind = "bands"
    functions = ("cut",)

    breaks: tuple[float, ...]
    holds_upper_end: bool

    @classmethod
    def read(cls, node: Node) -> Self:
        given = bind_arguments(node, ("breaks", "right"))
        expression = of_columns(node.children[0].unwrapped())
        # R would read a bare number as how many bands to make.
        if "breaks" not in given or not (given["breaks"].kind == "list" or given["breaks"].is_call("c")):
            raise node.error(
                "cut() takes the values between its bands in brackets, as in cut(age, [25, 35])."
            )
        breaks = distinct_numbers(given["breaks"], "cut(age, [25, 35])")
        right = "right" not in given or truth(given["right"])
        first, inner, last = ("<={}", "({}, {}]", ">{}") if right else ("<{}", "[{}, {})", ">={}")
        ends = [f"{end:.15g}" for end in breaks]
        levels = (
            first.format(ends[0]),
            *(inner.format(*pair) for pair in pairwise(ends)),
            last.format(ends[-1]),
        )
        return cls(key=node.text, expression=expression, levels=levels, breaks=breaks, holds_upper_end=right)

    @property
    def name(self) -> str:
        return f"cut({self.expression.node.text})"

    def learn(self, training: Training) -> Self:
        learnt = super().learn(training)
        counts = np.bincount(self.codes(training.inputs), minlength=len(self.levels))
        if empty := [level for level, count in zip(self.levels, counts, strict=True) if not count]:
            low, high = learnt.learnt
            raise self.expression.node.error(
                f"no row of {training.table.name} lies in {quote_some(empty)}, as {self.expression.text} "
                f"runs from {low:g} to {high:g}. Give only breaks with rows on both sides: the outer bands "
                "are open."
            )
        return learnt

    def codes(self, inputs: Inputs) -> Ints:
        x = self.expression.evaluate(inputs.numbers)
        return np.where(np.isfinite(x), np.digitize(x, self.breaks, right=self.holds_upper_end), -1)

    def flags(self, inputs: Inputs) -> list[Status]:
        return [*super().flags(inputs), {"missing_input": self.codes(inputs) < 0}]


FACTOR = Bands
