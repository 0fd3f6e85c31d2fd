"""Interactions of labels in which some combinations never occur."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hoggfit.arrays import Floats, Ints
from hoggfit.errors import InputError
from hoggfit.formula.factors import Factor
from hoggfit.formula.limits import MAX_COLUMNS
from hoggfit.formula.matrices import Block, Cell, Layout, distinct_cells
from hoggfit.formula.variables import Values


@dataclass(frozen=True)
class Combinations:
    """For one layout, by the number of the block: the combinations that occur, and those with a column."""

    seen: dict[int, tuple[Cell, ...]]
    kept: dict[int, tuple[Cell, ...]]

    def applied_to(self, layout: Layout) -> Layout:
        blocks = [
            replace(block, seen=self.seen.get(number), kept=self.kept.get(number))
            for number, block in enumerate(layout.blocks)
        ]
        return replace(layout, blocks=blocks)

    def to_json(self) -> list[dict[str, Any]]:
        return [
            {"block": number, "seen": seen, "kept": self.kept[number]} for number, seen in self.seen.items()
        ]

    @classmethod
    def from_json(cls, stored: list[dict[str, Any]]) -> Self:
        return cls(
            *({each["block"]: tuple(map(tuple, each[key])) for each in stored} for key in ("seen", "kept"))
        )


def learn_combinations(layout: Layout, values: Values, source: str) -> Combinations:
    """As in R, a column goes if the cells that occur cannot tell it from the columns before it."""
    cells = Combinations({}, {})
    for number, block in enumerate(layout.blocks):
        if len(block.levels) < 2:
            continue
        seen = distinct_cells(block, values)[0]
        if len(seen) == np.prod([len(values.levels[f.column]) for f in block.levels], dtype=float):
            continue
        if len(seen) > MAX_COLUMNS:
            raise InputError(
                f'{source}: "{block.term}" has {len(seen):,} combinations, each with a coefficient; the '
                f"limit is {MAX_COLUMNS:,}. Make it a group term, as in (1 | a:b)."
            )
        codes = dict(zip(block.levels, seen.T, strict=True))
        margins = [
            _indicators(earlier, earlier.cells, codes)
            for earlier in cells.applied_to(layout).blocks[:number]
            if earlier.numbers == block.numbers and earlier.levels.keys() <= codes.keys()
        ]
        cells.seen[number] = tuple(map(tuple, seen.tolist()))
        coded = [set(levels) for levels in block.levels.values()]
        own = [cell for cell in cells.seen[number] if all(c in ok for c, ok in zip(cell, coded, strict=True))]
        own.sort(key=lambda cell: cell[::-1])
        is_new = _adds_a_direction(np.vstack([*margins, _indicators(block, own, codes)]))
        cells.kept[number] = tuple(
            cell for cell, new in zip(own, is_new[len(is_new) - len(own) :], strict=True) if new
        )
    return cells


def _indicators(block: Block, cells: list[Cell], codes: dict[Factor, Ints]) -> Floats:
    """Return, for each of the block's cells, which of the combinations in `codes` fall in it."""
    inside = np.ones((len(cells), len(next(iter(codes.values())))), dtype=bool)
    for place, factor in enumerate(block.levels):
        inside &= np.array([cell[place] for cell in cells], dtype=np.int64)[:, None] == codes[factor]
    return inside.astype(float)


def _adds_a_direction(vectors: Floats) -> list[bool]:
    basis, count, found = np.empty((min(vectors.shape), vectors.shape[1])), 0, []
    for vector in vectors:
        rest = vector - (basis[:count] @ vector) @ basis[:count]
        found.append(bool(rest @ rest > 1e-9))
        if found[-1]:
            basis[count], count = rest / np.linalg.norm(rest), count + 1
    return found
