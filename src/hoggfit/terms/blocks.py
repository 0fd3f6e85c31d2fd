"""Which columns each product of factors gets, with treatment contrasts as in R."""

from dataclasses import dataclass
from itertools import combinations, product
from math import prod

import numpy as np

from hoggfit.arrays import Ints
from hoggfit.terms.factor import Factor
from hoggfit.terms.inputs import Inputs
from hoggfit.terms.products import Product, product_name

type Cell = tuple[int, ...]  # a level of each of a block's label factors


@dataclass(frozen=True)
class Block:
    """Adjacent columns of one term. `levels` lists, for each label factor, the levels that get a column.

    Where training lacked some combinations of levels, `seen` has those that it had, and `kept` those of
    them that get a column.
    """

    term: str
    factors: Product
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

    def column_name(self, column: tuple[int, ...]) -> str:
        def part(factor: Factor, index: int) -> str:
            if factor.levels:
                return f"{factor.name}[{factor.levels[index]}]"
            return f"{factor.name}[{index + 1}]" if factor.is_basis else factor.name

        return ":".join(map(part, self.factors, column))

    def distinct_cells(self, inputs: Inputs) -> tuple[Ints, Ints]:
        """Return the combinations of its labels in these rows, and each row's place among them."""
        codes = np.column_stack([factor.codes(inputs) for factor in self.levels]).astype(np.int64)
        places = np.zeros(len(codes), dtype=np.int64)
        for column in codes.T:
            places = np.unique(places * (column.max(initial=0) + 2) + column + 1, return_inverse=True)[1]
        return codes[np.unique(places, return_index=True)[1]], places


def lay_out(products: tuple[Product, ...]) -> list[Block]:
    """Give each product the columns that earlier ones do not already span."""
    blocks = []
    spanned: set[frozenset[Factor]] = set()
    for term in products:
        labels = [factor for factor in term if factor.levels]
        numbers = frozenset(term) - frozenset(labels)
        subsets = [subset for size in range(len(labels) + 1) for subset in combinations(labels, size)]
        fresh = [subset for subset in subsets if numbers.union(subset) not in spanned]
        spanned.update(numbers.union(subset) for subset in fresh)
        for coding in _merge_codings(fresh):
            levels = {factor: _coded_levels(factor, coding[factor]) for factor in term if factor in coding}
            factors = tuple(factor for factor in term if factor in numbers or factor in coding)
            blocks.append(Block(product_name(term), factors, levels))
    return blocks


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


def _coded_levels(factor: Factor, keeps_baseline: bool) -> list[int]:
    baseline = 0 if factor.baseline is None else factor.levels.index(factor.baseline)
    return [code for code in range(len(factor.levels)) if keeps_baseline or code != baseline]
