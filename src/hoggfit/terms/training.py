"""The rows that terms learn from."""

from dataclasses import dataclass

import numpy as np

from hoggfit.arrays import Bools, Floats, Ints
from hoggfit.errors import InputError
from hoggfit.formula.expression import Expression
from hoggfit.table import Table
from hoggfit.terms.inputs import Inputs

_OUT_OF_DOMAIN = {
    **dict.fromkeys(("log", "log2", "log10"), "of 0 or less"),
    "log1p": "of -1 or less",
    "sqrt": "below 0",
}


@dataclass(frozen=True)
class Training:
    table: Table
    rows: Ints  # those of the table that `inputs` holds
    inputs: Inputs

    def bad_values(self, bad: Bools, column: str, what: str, remedy: str) -> InputError:
        return self.table.bad_values(column, self.rows[bad], what, remedy)

    def evaluate(self, expression: Expression) -> Floats:
        """Blame the innermost step that has no finite value."""
        numbers = self.inputs.numbers
        result = expression.evaluate(numbers)
        if np.isfinite(result).all():
            return result
        for node in reversed(list(expression.node.walk())):
            step = Expression(node)
            if node.is_name or not step.names or not (bad := ~np.isfinite(step.evaluate(numbers))).any():
                continue
            column, what = step.names[0], f"for which {node.text} is not a finite number"
            remedy = "Correct or remove those rows, or change the formula."
            if node.kind == "call" and node.value in _OUT_OF_DOMAIN:
                column, what = Expression(node.children[0]).text, _OUT_OF_DOMAIN[node.value]
                remedy = f"{node.text} is not defined there. {remedy}"
            elif len(step.names) > 1:
                column, what = step.text, "with no finite result"
            raise self.bad_values(bad, column, what, remedy)
        raise expression.node.error("this is not a finite number.")
