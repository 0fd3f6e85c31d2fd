"""poly(x, 3): polynomials that are orthonormal on the training rows, as in R, or plain powers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.formula.arguments import bind_arguments, of_columns, truth, whole_number
from hoggfit.formula.limits import MAX_DEGREE
from hoggfit.formula.syntax import Node
from hoggfit.terms.factor import Factor


@dataclass(frozen=True, eq=False, kw_only=True)
class Polynomial(Factor):
    kind = "polynomial"
    functions = ("poly",)
    is_basis = True

    raw: bool

    @classmethod
    def read(cls, node: Node) -> Self:
        given = bind_arguments(node, ("degree", "raw"))
        return cls(
            key=node.text,
            expression=of_columns(node.children[0].unwrapped()),
            width=whole_number(given["degree"], 1, MAX_DEGREE) if "degree" in given else 1,
            raw="raw" in given and truth(given["raw"]),
        )

    def constants(self, x: Floats) -> list[float]:
        """Return the first value of the three-term recurrence, then its shift and norm for each degree."""
        self.require_distinct_values(x)
        if self.raw:
            return []
        unit, constants = (x - x.min()) / np.ptp(x), [len(x) ** -0.5]
        previous, current, norm = np.zeros_like(x), np.full_like(x, constants[0]), 0.0
        for _ in range(self.width):
            shift = float(unit @ current**2)
            following = (unit - shift) * current - norm * previous
            norm = float(np.linalg.norm(following))
            previous, current = current, following / norm
            constants += [shift, norm]
        return constants

    def expand(self, x: Floats) -> list[Floats]:
        if self.raw:
            return [x**power for power in range(1, self.width + 1)]
        low, high, first, *recurrence = self.learnt
        unit = (x - low) / (high - low)
        columns, previous_norm = [np.zeros_like(x), np.full_like(x, first)], 0.0
        for shift, norm in zip(recurrence[::2], recurrence[1::2], strict=True):
            columns.append(((unit - shift) * columns[-1] - previous_norm * columns[-2]) / norm)
            previous_norm = norm
        return columns[2:]


FACTOR = Polynomial
