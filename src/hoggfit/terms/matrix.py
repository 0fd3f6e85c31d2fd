"""Products of factors as a matrix."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.errors import InputError
from hoggfit.terms.blocks import Block, lay_out
from hoggfit.terms.combinations import Combinations, learn_combinations, restricted
from hoggfit.terms.factor import Factor
from hoggfit.terms.inputs import Inputs
from hoggfit.terms.predictor import INTERCEPT, Column
from hoggfit.terms.products import Product, product_name
from hoggfit.terms.status import Status, is_unusable, merge_status
from hoggfit.terms.training import Training


@dataclass(frozen=True)
class Matrix:
    """Once learnt, its columns are known before any is computed."""

    products: tuple[Product, ...]
    incomplete: dict[int, Combinations] = field(default_factory=dict)

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
        return tuple(dict.fromkeys(factor for product in self.products for factor in product))

    def learn(self, training: Training) -> "Matrix":
        learnt = {factor: factor.learn(training) for factor in self.factors}
        for factor in learnt.values():
            if len(factor.levels) == 1:
                raise InputError(
                    f'{training.table.name}: column "{factor.column}" is constant ("{factor.levels[0]}" in '
                    "every row used), so its effect cannot be estimated. Remove it from the formula."
                )
        products = tuple(tuple(learnt[factor] for factor in product) for product in self.products)
        return Matrix(products, learn_combinations(lay_out(products), training))

    @cached_property
    def blocks(self) -> list[Block]:
        return restricted(lay_out(self.products), self.incomplete)

    @property
    def width(self) -> int:
        return sum(block.width for block in self.blocks)

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        widths = self._prior_widths()
        return tuple(
            Column(
                block.column_name(choice),
                block.term,
                inputs=tuple(name for factor in block.factors for name in factor.expression.names),
                is_input=len(block.factors) == 1 and block.factors[0].is_plain and not block.levels,
                is_basis=any(factor.is_basis for factor in block.factors),
                prior_width=widths[block.term],
            )
            if block.factors
            else INTERCEPT
            for block in self.blocks
            for choice in block.columns()
        )

    def _prior_widths(self) -> dict[str, float]:
        """Against a baseline, an interaction of k factors is a contrast of 2^k cells, and the terms within it
        are contrasts of single cells. Priors that were no wider would add up to strong ones on the far cells.
        """
        interactions = [frozenset(product) for product in self.products if len(product) > 1]
        return {
            product_name(product): 2.0
            ** (max((len(other) for other in interactions if other.issuperset(product)), default=1) - 1)
            for product in self.products
        }

    def encode(self, inputs: Inputs, flagged: bool) -> tuple[Floats, Status]:
        """With `flagged`, a row that cannot be computed gets zeros and a flag."""
        matrix = self._values(inputs)
        if not flagged:
            return matrix, merge_status([], inputs.n_rows)
        parts = [flags for factor in self.factors for flags in factor.flags(inputs)]
        for block in self.blocks:
            if block.seen is not None:
                (cells, places), seen = block.distinct_cells(inputs), set(block.seen)
                absent = [min(cell) >= 0 and tuple(cell) not in seen for cell in cells.tolist()]
                parts.append({"unknown_level": np.array(absent, dtype=bool)[places]})
        status = merge_status([*parts, {"missing_input": ~np.isfinite(matrix).all(axis=1)}], inputs.n_rows)
        status["extrapolated"] &= ~is_unusable(status)
        matrix[is_unusable(status)] = 0.0
        return matrix, status

    @np.errstate(all="ignore")
    def _values(self, inputs: Inputs) -> Floats:
        matrix = np.empty((inputs.n_rows, self.width), order="F")
        columns = iter(matrix.T)
        for block in self.blocks:
            codes = {factor: factor.codes(inputs) for factor in block.levels}
            numbers = {f: f.expand(f.expression.evaluate(inputs.numbers)) for f in block.numbers}
            for choice in block.columns():
                column = next(columns)
                column[:] = 1.0
                for factor, index in zip(block.factors, choice, strict=True):
                    column *= codes[factor] == index if factor.levels else numbers[factor][index]
        return matrix
