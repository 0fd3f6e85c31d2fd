"""A column as it is: numbers or labels, as the table decides."""

from dataclasses import replace
from typing import ClassVar, Self

from hoggfit.arrays import Ints
from hoggfit.distributions.parameter import QUOTED_NAMES
from hoggfit.formula.expression import Expression
from hoggfit.formula.syntax import Node
from hoggfit.table.labels import quote_some
from hoggfit.terms.factor import Factor, Reads
from hoggfit.terms.inputs import Inputs
from hoggfit.terms.status import Status, number_status
from hoggfit.terms.training import Training


class Plain(Factor):
    kind = "column"
    reads: ClassVar[Reads] = "either"

    @classmethod
    def read(cls, node: Node) -> Self:
        return cls(key=node.text, expression=Expression(node))

    @property
    def name(self) -> str:
        return f"`{self.column}`" if self.column in QUOTED_NAMES else self.column

    def learn(self, training: Training) -> Self:
        variable = training.inputs.variables[self.column]
        if self.is_plain and variable.kind != "label":
            return super().learn(training)
        if self.baseline is not None and self.baseline not in variable.levels:
            raise self.expression.node.error(
                f'"{self.baseline}" is not among this column\'s levels: {quote_some(variable.levels)}.'
            )
        return replace(self, levels=variable.levels)

    def codes(self, inputs: Inputs) -> Ints:
        return inputs.codes[self.column]

    def flags(self, inputs: Inputs) -> list[Status]:
        if not self.levels:
            return [number_status(inputs, self.column)]
        codes = self.codes(inputs)
        return [{"missing_input": codes < 0, "unknown_level": codes >= len(self.levels)}]


FACTOR = Plain
