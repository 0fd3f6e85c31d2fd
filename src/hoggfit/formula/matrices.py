"""Terms and values become a matrix, with treatment contrasts as in R."""

from dataclasses import dataclass
from itertools import combinations, product
from math import prod

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.formula.bases import expand_basis
from hoggfit.formula.design import Status, merge_status
from hoggfit.formula.factors import Factor
from hoggfit.formula.terms import Term, term_name
from hoggfit.formula.variables import Values, Variable, far_outside, number_status


@dataclass(frozen=True)
class Block:
    """Adjacent columns of one term. `levels` lists, for each label factor, the levels that get a column."""

    term: str
    factors: Term
    levels: dict[Factor, list[int]]

    @property
    def width(self) -> int:
        return prod(len(self.levels[f]) if f in self.levels else f.width for f in self.factors)


@dataclass(frozen=True)
class Layout:
    """The columns of one matrix, known before any is computed."""

    blocks: list[Block]
    variables: dict[str, Variable]

    @property
    def width(self) -> int:
        return sum(block.width for block in self.blocks)

    @property
    def terms(self) -> tuple[str, ...]:
        return tuple(block.term for block in self.blocks for _ in range(block.width))

    def names(self, intercept: str = "Intercept") -> tuple[str, ...]:
        return tuple(
            ":".join(reversed(parts)) or intercept
            for block in self.blocks
            for parts in product(*(self._part_names(block, factor) for factor in reversed(block.factors)))
        )

    def _part_names(self, block: Block, factor: Factor) -> list[str]:
        if factor in block.levels:
            levels = self.variables[factor.column].levels
            return [f"{factor.name}[{levels[code]}]" for code in block.levels[factor]]
        if factor.kind in ("poly", "bs"):
            return [f"{factor.name}[{index + 1}]" for index in range(factor.width)]
        return [factor.name]

    @np.errstate(all="ignore")
    def matrix(self, values: Values, bases: dict[str, list[float]]) -> Floats:
        """Column-major, and the first factor of an interaction varies fastest."""
        matrix = np.empty((values.n_rows, self.width), order="F")
        columns = iter(matrix.T)
        for block in self.blocks:
            parts: list[list] = [
                block.levels[factor]
                if factor in block.levels
                else expand_basis(factor, factor.expression.evaluate(values.numbers), bases[factor.key])
                for factor in block.factors
            ]
            for choice in product(*reversed(parts)):
                column = next(columns)
                column[:] = 1.0
                for factor, part in zip(block.factors, reversed(choice), strict=True):
                    column *= values.codes[factor.column] == part if factor in block.levels else part
        return matrix

    def flagged_matrix(self, values: Values, bases: dict[str, list[float]]) -> tuple[Floats, Status]:
        """The matrix of new rows, with zeros in those that cannot be computed, and each row's flags."""
        parts: list[Status] = []
        for factor in dict.fromkeys(factor for block in self.blocks for factor in block.factors):
            if is_label(factor, self.variables):
                codes, known = values.codes[factor.column], len(self.variables[factor.column].levels)
                parts.append({"missing_input": codes < 0, "unknown_level": codes >= known})
                continue
            parts += [number_status(values.numbers[n], self.variables[n]) for n in factor.expression.names]
            if factor.kind != "column":
                x = factor.expression.evaluate(values.numbers)
                parts.append({"extrapolated": far_outside(x, *bases[factor.key][:2])})
        matrix = self.matrix(values, bases)
        status = merge_status([*parts, {"missing_input": ~np.isfinite(matrix).all(axis=1)}], values.n_rows)
        unusable = status["missing_input"] | status["unknown_level"]
        status["extrapolated"] &= ~unusable
        matrix[unusable] = 0.0
        return matrix, status


def is_label(factor: Factor, variables: dict[str, Variable]) -> bool:
    return factor.kind == "C" or (factor.kind == "column" and variables[factor.column].kind == "label")


def lay_out(terms: tuple[Term, ...], variables: dict[str, Variable]) -> Layout:
    """Give each term the columns that earlier terms do not already span."""
    blocks = []
    spanned: set[frozenset[Factor]] = set()
    for term in terms:
        labels = [factor for factor in term if is_label(factor, variables)]
        numbers = frozenset(term) - frozenset(labels)
        subsets = [subset for size in range(len(labels) + 1) for subset in combinations(labels, size)]
        fresh = [subset for subset in subsets if numbers.union(subset) not in spanned]
        spanned.update(numbers.union(subset) for subset in fresh)
        for coding in _merge_codings(fresh):
            levels = {f: _coded_levels(f, variables[f.column].levels, full) for f, full in coding.items()}
            factors = tuple(factor for factor in term if factor in numbers or factor in coding)
            blocks.append(Block(term_name(term), factors, levels))
    return Layout(blocks, variables)


def _merge_codings(subsets: list[tuple[Factor, ...]]) -> list[dict[Factor, bool]]:
    """Map label factors to whether they keep their baseline: A and A:b without it make A:b with it."""
    codings: list[dict[Factor, bool]] = []
    for subset in subsets:
        coding = dict.fromkeys(subset, False)
        while smaller := [
            (other, extra)
            for other in codings
            if len(other) + 1 == len(coding) and other.items() <= coding.items()
            for extra in coding.keys() - other.keys()
            if not coding[extra]
        ]:
            other, extra = smaller[0]
            codings.remove(other)
            coding[extra] = True
        codings.append(coding)
    return codings


def _coded_levels(factor: Factor, levels: tuple[str, ...], full: bool) -> list[int]:
    baseline = 0 if factor.baseline is None else levels.index(factor.baseline)
    return [code for code in range(len(levels)) if full or code != baseline]
