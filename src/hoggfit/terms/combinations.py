"""Interactions of labels in which some combinations never occur."""

from dataclasses import dataclass, replace
from itertools import islice, product
from math import prod

import numpy as np

from hoggfit.arrays import Floats, Ints
from hoggfit.errors import InputError
from hoggfit.formula.limits import MAX_COLUMNS
from hoggfit.table.labels import quote_some
from hoggfit.terms.blocks import Block, Cell
from hoggfit.terms.factor import Factor
from hoggfit.terms.training import Training

_MOST_NAMED = 4


@dataclass(frozen=True)
class Combinations:
    """Those of one block that occur, and those of them that get a column."""

    seen: tuple[Cell, ...]
    kept: tuple[Cell, ...]


def restricted(blocks: list[Block], incomplete: dict[int, Combinations]) -> list[Block]:
    return [
        replace(block, seen=found.seen, kept=found.kept) if (found := incomplete.get(number)) else block
        for number, block in enumerate(blocks)
    ]


def learn_combinations(blocks: list[Block], training: Training) -> dict[int, Combinations]:
    """Return them by the number of the block, where some are absent.

    As in R, a column goes if the cells that occur cannot tell it from the columns before it.
    """
    incomplete: dict[int, Combinations] = {}
    for number, block in enumerate(blocks):
        if len(block.levels) < 2:
            continue
        cells = block.distinct_cells(training.inputs)[0]
        if len(cells) == prod(len(factor.levels) for factor in block.levels):
            continue
        if len(cells) > MAX_COLUMNS:
            raise InputError(
                f'{training.table.name}: "{block.term}" has {len(cells):,} combinations, each with a '
                f"coefficient; the limit is {MAX_COLUMNS:,}. Make it a group term, as in (1 | a:b)."
            )
        codes = dict(zip(block.levels, cells.T, strict=True))
        margins = [
            _indicators(earlier, earlier.cells, codes)
            for earlier in restricted(blocks[:number], incomplete)
            if earlier.numbers == block.numbers and earlier.levels.keys() <= codes.keys()
        ]
        seen, coded = tuple(map(tuple, cells.tolist())), [set(levels) for levels in block.levels.values()]
        own = [cell for cell in seen if all(code in ok for code, ok in zip(cell, coded, strict=True))]
        own.sort(key=lambda cell: cell[::-1])
        is_new = _adds_a_direction(np.vstack([*margins, _indicators(block, own, codes)]))
        kept = tuple(cell for cell, new in zip(own, is_new[len(is_new) - len(own) :], strict=True) if new)
        incomplete[number] = Combinations(seen, kept)
        training.table.notice(_absent_in_words(block, incomplete[number]))
    return incomplete


def _absent_in_words(block: Block, found: Combinations) -> str:
    counts, seen = [len(factor.levels) for factor in block.levels], set(found.seen)
    absent = (cell for cell in product(*map(range, counts)) if cell not in seen)
    names = [
        ":".join(f"{f.name}[{f.levels[code]}]" for f, code in zip(block.levels, cell, strict=True))
        for cell in islice(absent, _MOST_NAMED)
    ]
    more = prod(counts) - len(seen) - len(names)
    dropped = prod(map(len, block.levels.values())) - len(found.kept)
    return (
        f"no row has {quote_some(names)}{f' or {more:,} more combinations' * (more > 0)}, so "
        f'{dropped:,} coefficient{"s" * (dropped != 1)} of "{block.term}" had to be dropped. Only '
        "combinations that occur can be predicted."
    )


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
