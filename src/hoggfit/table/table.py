"""Rows and named columns, with the line that each row came from."""

import difflib
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hoggfit.arrays import Bools, Floats, Ints
from hoggfit.errors import InputError, name_lines
from hoggfit.table.cells import Cells, is_text, series_to_arrow
from hoggfit.table.columns import Column, ColumnReader
from hoggfit.table.habits import Habits
from hoggfit.table.labels import backquoted, encode_labels, quote_some, settle_labels, tidy_text
from hoggfit.table.notices import tell
from hoggfit.table.numbers import matches, plain_numbers
from hoggfit.table.options import ReadOptions

_SIGN = r"^\s*(?P<sign>[<>]=?|[≤≥＜＞])\s*(?P<start>[-+−.,0-9\p{Sc}])"


def bad_values(source: str, column: str, lines: Ints, unit: str, what: str, remedy: str) -> InputError:
    count = len(lines)
    return InputError(
        f'{source}: column "{column}" has {count:,} value{"s" * (count > 1)} {what} '
        f"({name_lines(lines, count, unit)}). {remedy}"
    )


def _without(cells: pa.Array, words: list[str]) -> pa.Array:
    spellings = "|".join(re.escape(word).replace("\\ ", " ") for word in words)
    named = matches(cells.cast(pa.large_string()), rf"^\s*({spellings})([.,]0+)?\s*$")
    return pc.if_else(named, None, cells)


def _loosely(name: str) -> str:
    return " ".join(tidy_text(name).casefold().split())


@dataclass(frozen=True, eq=False)
class Table:
    """`name` is for messages. `lines` count lines of a text file and rows of anything else, from 1."""

    name: str
    names: tuple[str, ...]
    lines: Ints
    line_unit: str
    cells: Cells
    habits: Habits
    options: ReadOptions
    notices: list[str] = field(default_factory=list)
    unsigned: int | None = None  # the position of a column whose < and > are not read
    is_part: bool = False  # of a larger one, so it may lack labels that the options name

    @property
    def n_rows(self) -> int:
        return len(self.lines)

    def take(self, rows: Ints | Bools | slice) -> "Table":
        chosen = np.arange(self.n_rows)[rows]
        return replace(
            self,
            lines=self.lines[chosen],
            cells=self.cells.take(chosen),
            notices=[*self.notices],
            is_part=True,
        )

    def with_missing(self, words: tuple[str, ...]) -> "Table":
        """The same table, with further spellings of a missing value."""
        if not words:
            return self
        missing = ",".join([*self.options.missing_words, *words])
        return replace(self, options=replace(self.options, missing=missing))

    def without_signs(self, name: str) -> tuple["Table", np.ndarray]:
        """Return the table with a column's <200 read as 200, and each row's sign, such as ">=", if any."""
        cells = self.cells_of(name)
        if not is_text(cells.type) or not matches(cells, _SIGN).any():
            return self, np.full(self.n_rows, "")
        found = pc.struct_field(pc.extract_regex(cells, _SIGN), "sign").fill_null("")
        for sign, plain in (("≤", "<="), ("≥", ">="), ("＜", "<"), ("＞", ">")):
            found = pc.replace_substring(found, sign, plain)
        return replace(self, unsigned=self.position(name)), found.to_numpy(zero_copy_only=False).astype(str)

    def to_frame(self, typed: bool = False) -> pd.DataFrame:
        """The rows and columns as they came, so a text file's cells stay text.

        With `typed`, a column that is plain numbers throughout its file becomes numbers.
        """
        frame = self.cells.frame()
        if typed and self.habits.delimiter is not None:
            points = "," not in self.habits.all_marks() and self.options.decimal != ","
            for position in range(len(self.names)):
                marks = self.habits.marks(position)
                numbers = None if "text" in marks else plain_numbers(self.cells.column(position))
                if numbers is not None and (points or "fractions" not in marks):
                    frame.isetitem(position, numbers if "fractions" in marks else pd.array(numbers, "Int64"))
        return frame

    def has(self, name: str) -> bool:
        return bool(self._candidates(name))

    def position(self, name: str, hint: str = "") -> int:
        """Find a column by its exact name or, failing that, without regard to case and stray spaces."""
        found = self._candidates(name)
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(
                f'{self.name}: {len(found)} columns match "{name}" (columns '
                f"{', '.join(str(position + 1) for position in found[:10])}). Rename or remove all but one."
            )
        named = {_loosely(each): tidy_text(each) for each in self.names if _loosely(each)}
        near = [named[each] for each in difflib.get_close_matches(_loosely(name), named, 1)]
        near = near or [named[each] for each in named if _loosely(name) in re.split(r"\W+", each)][:1]
        advice = f"Its columns are {quote_some(list(named.values()), 20)}."
        if near:
            quoting = f" In a formula, write `{near[0]}`." * (backquoted(near[0]) != near[0])
            advice = f"Did you mean {quote_some(near)}?{quoting}"
        elif self.line_unit == "line":
            advice += " If those are not its names, give --header-line or --delimiter."
        raise InputError(f'{self.name} has no column "{name}". {advice}{hint}')

    def _candidates(self, name: str) -> list[int]:
        close = self._by_loose_name.get(_loosely(name), [])
        exact = [position for position in close if tidy_text(self.names[position]) == tidy_text(name)]
        return exact or close

    @cached_property
    def _by_loose_name(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for position, name in enumerate(self.names):
            positions[_loosely(name)].append(position)
        return positions

    def cells_of(self, name: str, as_labels: bool = False) -> pa.Array:
        """One column, with the spellings named as --missing made null. A period is its first date."""
        cells = self.cells.column(self.position(name))
        if getattr(cells.type, "extension_name", None) == "pandas.period":
            periods = cells.to_pandas()
            cells = series_to_arrow(periods if as_labels else periods.dt.start_time)
        if pa.types.is_binary(cells.type):  # some SQL engines write text so
            with suppress(pa.ArrowInvalid):
                cells = cells.cast(pa.string())
        kind = cells.type
        if not (is_text(kind) or pa.types.is_primitive(kind) or pa.types.is_decimal(kind)):
            raise InputError(f'{self.name}: column "{name}" holds {kind}, not numbers, dates or text.')
        cells = _without(cells, words) if (words := self.options.missing_words) else cells
        is_unsigned = self.unsigned is not None and self.unsigned == self.position(name)
        return pc.replace_substring_regex(cells, _SIGN, r"\2") if is_unsigned else cells

    def column(self, name: str, quantity: bool = False, labels_ok: bool = True) -> Column:
        """Read a training column as what it holds, refusing stray and ambiguous cells."""
        return ColumnReader(self, name).infer(quantity, labels_ok)

    def lenient(self, name: str, kind: str, habit: str | None = None) -> Floats:
        """Read a column of new rows as numbers or dates. A cell that is neither gives NaN."""
        return ColumnReader(self, name).lenient(kind, habit)

    def label_codes(self, name: str) -> tuple[Ints, list[str]]:
        """Each row's label, whatever the other rows hold: codes (-1 if missing) and sorted levels."""
        cells = self.cells_of(name, as_labels=True)
        if is_text(cells.type) and (self.options.decimal == "," or self.habits.delimiter == ";"):
            cells = pc.replace_substring_regex(cells, r"^ *(-?[0-9]+),([0-9]+) *$", r"\1.\2")
        return encode_labels(cells)

    def labels(self, name: str) -> pd.Categorical:
        """The levels are sorted, unless the column is an ordered categorical."""
        codes, levels = settle_labels(*self.label_codes(name))
        labels = pd.Categorical.from_codes(codes, pd.Index(levels, dtype="str"), validate=False)
        if (declared := self.cells.declared_order(self.position(name))) is None:
            return labels
        places, spellings = encode_labels(declared)
        ranks = {spellings[place]: rank for rank, place in enumerate(places) if place >= 0}
        return labels.reorder_categories(sorted(levels, key=lambda level: ranks.get(level, 0)), ordered=True)

    def bad_values(self, column: str, rows: Ints, what: str, remedy: str) -> InputError:
        return bad_values(self.name, column, self.lines[rows], self.line_unit, what, remedy)

    def notice(self, text: str) -> None:
        tell(self.notices, self.name, text)
