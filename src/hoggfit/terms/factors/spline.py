"""bs(x, df=5): a B-spline, by default cubic with knots at quantiles."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.formula.arguments import bind_arguments, distinct_numbers, of_columns, whole_number
from hoggfit.formula.limits import MAX_COLUMNS, MAX_DEGREE
from hoggfit.formula.syntax import Node
from hoggfit.terms.factor import Factor


@dataclass(frozen=True, eq=False, kw_only=True)
class Spline(Factor):
    kind = "spline"
    functions = ("bs",)
    is_basis = True

    degree: int
    knots: tuple[float, ...] = ()  # those that the formula states

    @classmethod
    def read(cls, node: Node) -> Self:
        given = bind_arguments(node, ("df", "knots", "degree"))
        expression = of_columns(node.children[0].unwrapped())
        if "df" in given and "knots" in given:
            raise node.error("give bs() either df or knots.")
        degree = whole_number(given["degree"], 1, MAX_DEGREE) if "degree" in given else 3
        knots = distinct_numbers(given["knots"], "knots=[30, 50]") if "knots" in given else ()
        width = whole_number(given["df"], degree, MAX_COLUMNS) if "df" in given else degree + len(knots)
        return cls(key=node.text, expression=expression, width=width, degree=degree, knots=knots)

    def constants(self, x: Floats) -> list[float]:
        """Return the inner knots."""
        self.require_distinct_values(x)
        if self.knots:
            if not x.min() < self.knots[0] <= self.knots[-1] < x.max():
                raise self.expression.node.error(
                    f"the knots must lie inside the data's range, {x.min():g} to {x.max():g}."
                )
            return list(self.knots)
        shares = np.linspace(0, 1, self.width - self.degree + 2)
        knots = np.quantile(x, shares)
        if (np.diff(knots) == 0).any():  # heavy ties would put knots on top of each other
            knots = np.quantile(np.unique(x), shares)
        return knots[1:-1].tolist()

    def expand(self, x: Floats) -> list[Floats]:
        from scipy.interpolate import BSpline

        low, high, *inner = self.learnt
        knots = np.array([low] * (self.degree + 1) + inner + [high] * (self.degree + 1))
        spline = BSpline(knots, np.eye(self.width + 1)[:, 1:], self.degree)
        inside = np.clip(x, low, high)
        basis = spline(inside)
        # Past the training range a straight line continues the curve: a cubic would run away.
        beyond = np.flatnonzero(x != inside)
        basis[beyond] += (x - inside)[beyond, None] * spline(inside[beyond], nu=1)
        return list(basis.T)


FACTOR = Spline
