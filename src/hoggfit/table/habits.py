"""The decimal marks and date orders that a whole file shows.

A batch, a segment or a single row consults these, so that it is read as it would be in the whole file.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hoggfit.table.cells import Cells, is_text
from hoggfit.table.dates import DateCells
from hoggfit.table.numbers import NumberCells, plain_numbers, shows_decimal_point
from hoggfit.table.spellings import PADDING


class Habits:
    """Scans the file once, and only if a cell is ambiguous."""

    def __init__(self, scan: Callable[[], Iterable[Cells]], semicolons: bool = False) -> None:
        self._scan: Callable[[], Iterable[Cells]] | None = scan
        self._marks: dict[int, set[str]] = defaultdict(set)
        self.semicolons = semicolons

    def __getstate__(self) -> dict[str, Any]:
        self._gather()
        return vars(self)

    def marks(self, position: int) -> set[str]:
        """What one column proves: any of ".", ",", "dmy" and "mdy"."""
        self._gather()
        return self._marks[position]

    def all_marks(self) -> set[str]:
        self._gather()
        return set().union(*self._marks.values())

    def _gather(self) -> None:
        if self._scan is None:
            return
        for cells in self._scan():
            for position in cells.text_positions():
                if is_text((column := cells.column(position)).type):
                    self._marks[position] |= _marks_in(column)
        self._scan = None


def _marks_in(column: pa.Array) -> set[str]:
    if plain_numbers(column) is not None:
        return {"."} if shows_decimal_point(column) else set()
    texts = pc.utf8_trim(column.unique().drop_null(), PADDING)
    for reader in (NumberCells, DateCells):
        read = reader.of(texts)
        if 2 * read.valid.sum() >= len(texts):
            return read.marks
    return set()
