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
from hoggfit.table.numbers import NumberCells, matches, plain_numbers, shows_decimal_point
from hoggfit.table.spellings import PADDING


class Habits:
    """Scans the file once, and only if a cell is ambiguous."""

    def __init__(self, scan: Callable[[], Iterable[Cells]], delimiter: str | None) -> None:
        self._scan: Callable[[], Iterable[Cells]] | None = scan
        self._marks: dict[int, set[str]] = defaultdict(set)
        self.delimiter = delimiter

    def __getstate__(self) -> dict[str, Any]:
        self._gather()
        return vars(self)

    def marks(self, position: int) -> set[str]:
        """What one column proves: any of ".", ",", "dmy" and "mdy", and "text" or "fractions"."""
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
        if shows_decimal_point(column):
            return {".", "fractions"}
        if matches(column, "^0[0-9]|^-?[0-9]{16}").any():
            return {"text"}
        return {"fractions"} if matches(column, "[^-0-9]").any() else set()
    texts = pc.utf8_trim(column.filter(matches(column, "[0-9][-.,/][0-9]")).unique(), PADDING)
    filled = len(column) - column.null_count
    for reader in (NumberCells, DateCells):
        if 2 * reader.of(pc.utf8_trim(column.drop_null()[:200], PADDING)).valid.sum() >= min(filled, 200) / 2:
            return reader.of(texts).marks | {"text"}
    return {"text"}
