"""C(zone, ref="north"): labels, even if they are numbers."""

from typing import Self

from hoggfit.formula.arguments import bind_arguments, of_columns
from hoggfit.formula.syntax import Node
from hoggfit.table.labels import tidy_label
from hoggfit.terms.factors.column import Plain


class Labels(Plain):
    kind = "category"
    functions = ("C", "factor")
    reads = "labels"

    @classmethod
    def read(cls, node: Node) -> Self:
        baseline = bind_arguments(node, ("ref",)).get("ref")
        column = of_columns(node.children[0].unwrapped())
        if not column.node.is_name:
            raise column.node.error("C() takes a column name.")
        if baseline and baseline.kind not in ("string", "number", "name", "quoted"):
            raise baseline.error('expected a level, as in ref="north".')
        return cls(
            key=node.text, expression=column, baseline=tidy_label(baseline.value) if baseline else None
        )

    @property
    def name(self) -> str:
        return f"C({self.expression.node.text})"


FACTOR = Labels
