"""Decide whether a column holds numbers, dates or labels, and read it so."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hoggfit.arrays import Bools, Floats, Ints
from hoggfit.errors import InputError
from hoggfit.table.cells import is_text
from hoggfit.table.dates import DateCells, days_of
from hoggfit.table.habits import Habits
from hoggfit.table.labels import backquoted, distinct_cells, quote_some
from hoggfit.table.numbers import NumberCells, matches, plain_numbers, shows_decimal_point
from hoggfit.table.options import ReadOptions
from hoggfit.table.spellings import MISSING_WORDS, PADDING, TRUTHS

_CODE = r"^0[0-9]+$"
_HABIT_WORDS = {
    ".": " with thousands commas",
    ",": " with a decimal comma",
    "dmy": ", day first",
    "mdy": ", month first",
}
_BAND = r"^([<>≤≥]=? ?[0-9]+|[0-9]+ ?(\+|- ?[0-9]+|(or )?more))$"
_PAST_A_LIMIT = r"(?i)^([<>≤≥].*|bdl|bql|lod|loq|n\.?d\.?)$"
_WITH_UNIT = r"^[-+]?[0-9][0-9.,' ]*(?P<unit>[^0-9.,' ][^0-9]{0,11})$"
_SETTLED_BY = {
    "number": 'Give the decimal mark: --decimal "." or --decimal ",".',
    "date": "Give --date-order dmy (day first) or --date-order mdy (month first).",
}


@dataclass(frozen=True)
class Column:
    """`values` are floats (for a date, days since 1970) or, for kind "label", a Categorical."""

    kind: str
    values: Any
    reading: str = ""
    habit: str | None = None


class ColumnSource(Protocol):
    """What a reader asks of the table that holds its column."""

    @property
    def name(self) -> str: ...
    @property
    def options(self) -> ReadOptions: ...
    @property
    def habits(self) -> Habits: ...
    def position(self, name: str) -> int: ...
    def cells_of(self, name: str) -> pa.Array: ...
    def labels(self, name: str) -> pd.Categorical: ...
    def notice(self, text: str) -> None: ...
    def bad_values(self, column: str, rows: Ints, what: str, remedy: str) -> InputError: ...


class ColumnReader:
    def __init__(self, table: ColumnSource, name: str) -> None:
        self.table, self.name = table, name
        self.cells = table.cells_of(name)

    def infer(self, quantity: bool, labels_ok: bool) -> Column:
        """With `quantity`, 007 is a number and no code. Without `labels_ok`, text is refused."""
        if pa.types.is_boolean(self.cells.type) and labels_ok:
            return self._labels()
        if not is_text(self.cells.type):
            return self._typed()
        if (plain := self._plain(None)) is not None:
            return self._codes() if not quantity and self._has_codes(plain.values) else plain
        remedy = "Correct them, or name them as --missing."
        if not quantity:
            remedy += f" If the column holds categories, write C({backquoted(self.name)})."
        elif matches(self.texts, _PAST_A_LIMIT).any():
            remedy = (
                "If the response lies past a limit there, write the limit, as in <0.5. It is not missing."
            )
        if self._is_truth():
            return self._labels() if labels_ok else self._read("number", None, remedy)
        if self._mostly(self._numbers.valid | self._infinite):
            if not quantity and matches(self.texts.filter(self._numbers.valid), "^[0-9]+$").all():
                if matches(self.texts, _CODE).any():
                    return self._codes()
                if self._is_scale():
                    return self._labels()
            return self._read("number", None, remedy)
        if self._mostly(self._dates.shaped):
            return self._read("date", None, remedy)
        if labels_ok and not self._has_units():
            return self._labels()
        return self._read("number", None, remedy)

    def lenient(self, kind: str, habit: str | None) -> Floats:
        """Read as `kind`, with NaN and a notice for cells that are something else."""
        if not is_text(self.cells.type):
            column = self._typed()
            if column.kind == kind:
                return column.values
            self.cells = self.cells.cast(pa.string())
        column = (self._plain(habit) if kind == "number" else None) or self._read(kind, habit, None)
        return column.values

    def _codes(self) -> Column:
        self.table.notice(
            f'column "{self.name}" has leading zeros and is read as codes. '
            f"For a slope, write I({backquoted(self.name)})."
        )
        return self._labels()

    def _labels(self) -> Column:
        return Column("label", self.table.labels(self.name))

    def _typed(self) -> Column:
        cells, kind = self.cells, self.cells.type
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            return Column("date", days_of(cells), "dates")
        if pa.types.is_duration(kind) or pa.types.is_time(kind):
            ticks = cells.cast(pa.time64("us") if pa.types.is_time(kind) else pa.duration("us"), safe=False)
            days = ticks.cast(pa.int64()).to_numpy(zero_copy_only=False) / 86_400e6
            return Column("number", days, "lengths of time, in days")
        if pa.types.is_decimal(kind):  # by way of text, which rounds to the nearest float
            cells = cells.cast(pa.string())
        if kind != pa.float64():
            cells = cells.cast(pa.float64(), safe=False)
        return Column("number", cells.to_numpy(zero_copy_only=False, writable=True), "numbers")

    def _plain(self, trained: str | None) -> Column | None:
        """The fast path, for numbers as programs write them."""
        if self.table.options.decimal == "," or (values := plain_numbers(self.cells)) is None:
            return None
        settled = self.table.options.decimal or shows_decimal_point(self.cells)
        if settled or not matches(self.cells, r"[0-9]\.").any():
            return Column("number", values, "numbers")
        habits = self.table.habits
        doubt = trained == "," or habits.delimiter == ";" or matches(self.cells, "^[-+]?[0-9]+$").any()
        return None if doubt or "," in habits.all_marks() else Column("number", values, "numbers")

    def _has_codes(self, values: Floats) -> bool:
        return not (np.floor(values) < values).any() and bool(matches(self.cells, _CODE).any())

    @cached_property
    def _distinct(self) -> tuple[Any, pa.Array]:
        codes, texts = distinct_cells(self.cells)
        return codes, pc.utf8_trim(texts, PADDING)

    @property
    def texts(self) -> pa.Array:
        return self._distinct[1]

    def _rows(self, chosen: Bools) -> Bools:
        """From a flag for each distinct text to a flag for each row."""
        return np.append(chosen, False)[self._distinct[0]]

    def _among(self, words: Any) -> Bools:
        return pc.is_in(pc.utf8_lower(self.texts), pa.array(list(words))).to_numpy(zero_copy_only=False)

    @cached_property
    def missing(self) -> Bools:
        return self._among(MISSING_WORDS)

    @cached_property
    def _infinite(self) -> Bools:
        return matches(self.texts, r"(?i)^[-+]?(inf|infinity|∞)$")

    @cached_property
    def _numbers(self) -> NumberCells:
        return NumberCells.of(self.texts)

    @cached_property
    def _dates(self) -> DateCells:
        return DateCells.of(self.texts)

    def _parsed(self, kind: str) -> NumberCells | DateCells:
        return self._numbers if kind == "number" else self._dates

    def _is_truth(self) -> bool:
        return bool((~self.missing).any() and (self._among(TRUTHS) | self.missing).all())

    def _mostly(self, chosen: Bools) -> bool:
        """Whether these texts fill half the cells, or are most of many distinct ones."""
        present = ~self.missing
        by_rows = 2 * self._rows(chosen).sum() >= self._rows(present).sum()
        return bool(by_rows or (chosen.sum() >= 10 and 2 * chosen.sum() > present.sum()))

    def _is_scale(self) -> bool:
        """A short scale such as 1, 2, 3, 4+."""
        words = self.texts.filter(~self.missing & ~self._numbers.valid)
        return bool(len(words) and matches(words, _BAND).all() and (~self.missing).sum() <= 12)

    def _has_units(self) -> bool:
        """Many values such as "12 kg", which are not meant as categories."""
        units = pc.struct_field(pc.extract_regex(self.texts, _WITH_UNIT), "unit").drop_null()
        commonest = max(units.value_counts().field("counts").to_pylist(), default=0)
        return commonest > max(12, len(self.texts) / 2)

    def _read(self, kind: str, trained: str | None, remedy: str | None) -> Column:
        """Stray cells are refused with `remedy` or, if there is none, left as NaN with a notice."""
        parsed = self._parsed(kind)
        given = self.table.options.decimal if kind == "number" else self.table.options.date_order
        habit = given or self._settle(kind, trained)
        values = parsed.values(habit or ("." if kind == "number" else "dmy"), only=given is not None)
        units = ""
        if kind == "number":
            units = self._units(values, strict=remedy is not None)
            if habit == "." and not matches(self._numbers.digits, ",").any():
                habit = None
            values[self._infinite] = np.where(
                matches(self.texts.filter(self._infinite), "^-"), -np.inf, np.inf
            )
            if remedy is None or self._is_truth():
                for truth in (True, False):
                    values[self._among(word for word in TRUTHS if TRUTHS[word] == truth)] = truth
        elif len(short := np.flatnonzero(self._dates.short_year & ~np.isnan(values))):
            self.table.notice(
                f'column "{self.name}" has two-digit years: "{self.texts[short[0]]}" is read as '
                f"{np.datetime64(int(values[short[0]] // 1), 'D')}."
            )
        if (stray := np.isnan(values) & ~self.missing).any():
            error = self._error(stray, f"not readable as a {kind}", remedy or "They are taken as missing.")
            self._complain(error, strict=remedy is not None)
        reading = f"{kind}s{_HABIT_WORDS.get(str(habit), '')}{units}"
        return Column(kind, np.append(values, np.nan)[self._distinct[0]], reading, habit)

    def _complain(self, error: InputError, strict: bool) -> None:
        if strict:
            raise error
        self.table.notice(str(error).removeprefix(f"{self.table.name}: "))

    def _units(self, values: Floats, strict: bool) -> str:
        units = self._numbers.units
        counted = ~np.isnan(values) & (values != 0)
        found = {
            unit: counted & np.asarray(pc.equal(units, unit))
            for unit in units.filter(counted).unique().to_pylist()
        }
        signs = [unit for unit in found if unit]
        if len(signs) > 1 or ("%" in signs and len(found) > 1):
            odd = counted & ~max(found.values(), key=lambda chosen: self._rows(chosen).sum())
            error = self._error(odd, "in another unit than the rest", "Write the whole column in one unit.")
            self._complain(error, strict)
        if "%" in signs and not strict:
            self.table.notice(f'column "{self.name}" has percentages, read as fractions: 5% is 0.05.')
        return "" if not signs else ", percentages as fractions" if signs == ["%"] else f", in {signs[0]}"

    def _settle(self, kind: str, trained: str | None) -> str | None:
        """Choose the decimal mark or date order: by the column, then its file, then training."""
        parsed, habits = self._parsed(kind), self.table.habits
        marks = parsed.marks
        if not parsed.ambiguous.any():
            return marks.pop() if len(marks) == 1 else None
        choices = {".", ","} if kind == "number" else {"dmy", "mdy"}
        marks = marks or habits.marks(self.table.position(self.name)) & choices
        if not marks:
            elsewhere = habits.all_marks() & choices
            marks = self._marks_from_file(elsewhere, trained) if kind == "number" else set()
            unlike_file = (trained, habits.delimiter) in ((",", ","), (".", ";"))
            if not marks and trained is not None and elsewhere <= {trained} and not unlike_file:
                marks = {trained}
                self.table.notice(
                    f'column "{self.name}" is read as {kind}s{_HABIT_WORDS[trained]}, as in training.'
                )
        if len(marks) != 1:
            raise self._error(parsed.ambiguous, "that can be read in two ways", _SETTLED_BY[kind])
        return marks.pop()

    def _marks_from_file(self, elsewhere: set[str], trained: str | None) -> set[str]:
        numbers, delimiter = self._numbers, self.table.habits.delimiter
        doubtful = numbers.digits.filter(numbers.ambiguous)
        if matches(doubtful, ",").any() or delimiter == ";" or (elsewhere and delimiter != ","):
            return elsewhere
        # A bare 1.234 is a decimal unless something speaks against it. 950 beside 1.200 does: a program
        # that writes decimals either pads them all or pads none.
        bare = matches(numbers.digits.filter(numbers.valid), "^[1-9][0-9]*$").any()
        money = matches(numbers.units, "[^%]").any()
        doubt = (bare and matches(doubtful, "0$").any()) or money or trained == "," or "," in elsewhere
        return {"."} if elsewhere == {"."} or not doubt else set()

    def _error(self, chosen: Bools, what: str, remedy: str) -> InputError:
        shown = quote_some(self.texts.filter(chosen)[:4].to_pylist(), 3).removesuffix(" and 1 more")
        return self.table.bad_values(
            self.name, np.flatnonzero(self._rows(chosen)), f"{what}: {shown}", remedy
        )
