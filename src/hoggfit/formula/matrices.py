"""Terms and values become a matrix, with treatment contrasts as in R."""

from dataclasses import dataclass
from itertools import combinations, product
from math import prod

import numpy as np

from hoggfit.arrays import Floats, Ints
from hoggfit.formula.bases import expand_basis
from hoggfit.formula.design import Status, merge_status
from hoggfit.formula.factors import Factor
from hoggfit.formula.terms import Term, term_name
from hoggfit.formula.variables import Values, Variable, far_outside, number_status

type Cell = tuple[int, ...]  # a level of each of a block's label factors


@dataclass(frozen=True)
class Block:
    """Adjacent columns of one term. `levels` lists, for each label factor, the levels that get a column.

    Where training lacked some combinations of levels, `seen` has those that it had, and `kept` those of
    them that get a column.
    """

    term: str
    factors: Term
    levels: dict[Factor, list[int]]
    seen: tuple[Cell, ...] | None = None
    kept: tuple[Cell, ...] | None = None

    @property
    def numbers(self) -> frozenset[Factor]:
        return frozenset(self.factors) - self.levels.keys()

    @property
    def cells(self) -> list[Cell]:
        if self.kept is not None:
            return list(self.kept)
        return [cell[::-1] for cell in product(*reversed(self.levels.values()))]

    @property
    def width(self) -> int:
        cells = prod(map(len, self.levels.values())) if self.kept is None else len(self.kept)
        return cells * prod(factor.width for factor in self.numbers)

    def columns(self) -> list[tuple[int, ...]]:
        """For each column, each factor's level or its place in a basis. The first factor varies fastest."""
        numbers = [factor for factor in self.factors if factor not in self.levels]
        places = [[*self.levels, *numbers].index(factor) for factor in self.factors]
        parts = product(self.cells, product(*(range(factor.width) for factor in numbers)))
        return sorted((tuple((a + b)[place] for place in places) for a, b in parts), key=lambda c: c[::-1])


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
        return tuple(self.name(block, c) or intercept for block in self.blocks for c in block.columns())

    def name(self, block: Block, column: tuple[int, ...]) -> str:
        def part(factor: Factor, index: int) -> str:
            if factor in block.levels:
                return f"{factor.name}[{self.variables[factor.column].levels[index]}]"
            return f"{factor.name}[{index + 1}]" if factor.is_basis else factor.name

        return ":".join(map(part, block.factors, column))

    @np.errstate(all="ignore")
    def matrix(self, values: Values, bases: dict[str, list[float]]) -> Floats:
        """Column-major."""
        matrix = np.empty((values.n_rows, self.width), order="F")
        columns = iter(matrix.T)
        for block in self.blocks:
            expanded = {
                factor: expand_basis(factor, factor.expression.evaluate(values.numbers), bases[factor.key])
                for factor in block.numbers
            }
            for choice in block.columns():
                column = next(columns)
                column[:] = 1.0
                for factor, index in zip(block.factors, choice, strict=True):
                    is_number = factor in expanded
                    column *= expanded[factor][index] if is_number else values.codes[factor.column] == index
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
        for block in self.blocks:
            if block.seen is not None:
                cells, places = distinct_cells(block, values)
                seen = set(block.seen)
                absent = [min(cell) >= 0 and tuple(cell) not in seen for cell in cells.tolist()]
                parts.append({"unknown_level": np.array(absent, dtype=bool)[places]})
        matrix = self.matrix(values, bases)
        status = merge_status([*parts, {"missing_input": ~np.isfinite(matrix).all(axis=1)}], values.n_rows)
        unusable = status["missing_input"] | status["unknown_level"]
        status["extrapolated"] &= ~unusable
        matrix[unusable] = 0.0
        return matrix, status


def distinct_cells(block: Block, values: Values) -> tuple[Ints, Ints]:
    """Return the combinations of the block's labels in these rows, and each row's place among them."""
    codes = np.column_stack([values.codes[factor.column] for factor in block.levels]).astype(np.int64)
    places = np.zeros(len(codes), dtype=np.int64)
    for column in codes.T:
        places = np.unique(places * (column.max(initial=0) + 2) + column + 1, return_inverse=True)[1]
    return codes[np.unique(places, return_index=True)[1]], places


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
            levels = {f: _coded_levels(f, variables[f.column].levels, coding[f]) for f in term if f in coding}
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
