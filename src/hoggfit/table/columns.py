"""Decide whether a column holds numbers, dates or labels, and read it so."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hoggfit.arrays import Bools, Floats
from hoggfit.errors import InputError
from hoggfit.table.cells import is_text
from hoggfit.table.dates import DateCells, days_of
from hoggfit.table.labels import distinct_cells, quote_some
from hoggfit.table.numbers import NumberCells, matches, plain_numbers, shows_decimal_point
from hoggfit.table.spellings import MISSING_WORDS, PADDING, TRUTHS

if TYPE_CHECKING:
    from hoggfit.table.table import Table

_CODE = r"^0[0-9]+$"
_HABIT_WORDS = {",": " with a decimal comma", "dmy": ", day first", "mdy": ", month first"}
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


class ColumnReader:
    def __init__(self, table: "Table", name: str) -> None:
        self.table, self.name = table, name
        self.cells = table.cells_of(name)

    def infer(self, quantity: bool, labels_ok: bool) -> Column:
        """With `quantity`, 007 is a number and no code. Without `labels_ok`, text is refused."""
        if pa.types.is_boolean(self.cells.type) and labels_ok:
            return self._labels()
        if not is_text(self.cells.type):
            return self._typed()
        if (plain := self._plain()) is not None:
            return self._labels() if not quantity and self._has_codes(plain.values) else plain
        present = ~self.missing
        if self._is_truth():
            return self._labels() if labels_ok else self._read("number", None, strict=True)
        for kind in ("number", "date"):
            valid = self._parsed(kind).valid | (self._infinite & (kind == "number"))
            if self._mostly(valid, present):
                if kind == "number" and not quantity and self._are_categories(valid, present):
                    return self._labels()
                return self._read(kind, None, strict=True)
        return self._labels() if labels_ok else self._read("number", None, strict=True)

    def lenient(self, kind: str, habit: str | None) -> Floats:
        """Read as `kind`, with NaN and a notice for cells that are something else."""
        if not is_text(self.cells.type):
            column = self._typed()
            if column.kind == kind:
                return column.values
            self.cells = self.cells.cast(pa.string())
        column = (self._plain() if kind == "number" else None) or self._read(kind, habit, strict=False)
        return column.values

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

    def _plain(self) -> Column | None:
        if self.table.options.decimal == "," or (values := plain_numbers(self.cells)) is None:
            return None
        if shows_decimal_point(self.cells):
            return Column("number", values, "numbers", ".")
        return None if matches(self.cells, r"\.").any() else Column("number", values, "numbers")

    def _has_codes(self, values: Floats) -> bool:
        return (
            not (values[:1000] % 1 > 0).any()
            and not (values % 1 > 0).any()
            and matches(self.cells, _CODE).any()
        )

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

    def _mostly(self, valid: Bools, present: Bools) -> bool:
        by_rows = 2 * self._rows(valid).sum() >= self._rows(present).sum()
        return bool(by_rows or (valid.sum() >= 10 and 2 * valid.sum() > present.sum()))

    def _are_categories(self, valid: Bools, present: Bools) -> bool:
        """Codes with leading zeros, or a short scale such as 1, 2, 3, 4+."""
        if not matches(self.texts.filter(valid), r"^[0-9]+$").all():
            return False
        words = present & ~valid
        if matches(self.texts, _CODE).any():
            return True
        bands = matches(self.texts.filter(words), r"^([<>≤≥]=? ?[0-9]+|[0-9]+ ?(\+|- ?[0-9]+|(or )?more))$")
        return bool(words.any() and bands.all() and present.sum() <= 12)

    def _read(self, kind: str, habit: str | None, strict: bool) -> Column:
        parsed = self._parsed(kind)
        given = self.table.options.decimal if kind == "number" else self.table.options.date_order
        mark = given or self._settle(kind, habit)
        values = parsed.values(mark or ("." if kind == "number" else "dmy"), only=given is not None)
        reading = f"{kind}s{_HABIT_WORDS.get(str(mark), '')}"
        if kind == "number":
            reading += self._units(values)
            values[self._infinite] = np.where(matches(self.texts, "^-"), -np.inf, np.inf)[self._infinite]
            if not strict or self._is_truth():
                for truth in (True, False):
                    values[self._among(word for word in TRUTHS if TRUTHS[word] == truth)] = truth
        if (stray := np.isnan(values) & ~self.missing).any():
            remedy = "They are taken as missing."
            if strict:
                spelling = self.name if self.name.isidentifier() else f"`{self.name}`"
                remedy = f"Correct them, name them as --missing, or, for categories, write C({spelling})."
            error = self._error(stray, f"not readable as a {kind}", remedy)
            if strict:
                raise error
            self.table.notice(str(error).removeprefix(f"{self.table.name}: "))
        return Column(kind, np.append(values, np.nan)[self._distinct[0]], reading, mark)

    def _units(self, values: Floats) -> str:
        units = self._numbers.units
        counted = ~np.isnan(values) & (values != 0)
        found = units.filter(counted).unique().to_pylist()
        signs = [unit for unit in found if unit]
        if len(signs) > 1 or ("%" in signs and len(found) > 1):
            counts = {unit: self._rows(counted & (np.asarray(units) == unit)).sum() for unit in found}
            odd = counted & (np.asarray(units) != max(found, key=counts.__getitem__))
            raise self._error(odd, "in another unit than the rest", "Write the whole column in one unit.")
        return "" if not signs else ", percentages as fractions" if signs == ["%"] else f", in {signs[0]}"

    def _settle(self, kind: str, trained: str | None) -> str | None:
        """Choose the decimal mark or date order, from the column, its file or training, or refuse."""
        parsed, habits = self._parsed(kind), self.table.habits
        if not parsed.ambiguous.any():
            return next(iter(parsed.marks)) if len(parsed.marks) == 1 else None
        choices = {".", ","} if kind == "number" else {"dmy", "mdy"}
        marks = parsed.marks | (habits.marks(self.table.position(self.name)) & choices)
        if not marks and kind == "number":
            marks = self._marks_from_file(habits.all_marks() & choices, trained)
        elif not marks and trained is not None and habits.all_marks() & choices <= {trained}:
            marks = {trained}
            self.table.notice(
                f'column "{self.name}" is read as dates{_HABIT_WORDS[trained]}, as in training.'
            )
        if len(marks) != 1:
            raise self._error(parsed.ambiguous, "that can be read in two ways", _SETTLED_BY[kind])
        return marks.pop()

    def _marks_from_file(self, elsewhere: set[str], trained: str | None) -> set[str]:
        numbers, semicolons = self._numbers, self.table.habits.semicolons
        if matches(numbers.digits.filter(numbers.ambiguous), ",").any() or semicolons:
            return elsewhere or ({trained} if trained == "," and semicolons else set())
        # A bare 1.234 is a decimal unless something speaks against it. 950 beside 1.200 does: a program
        # that writes decimals either pads them all or pads none.
        padded = matches(numbers.digits.filter(numbers.ambiguous), "0$").any()
        bare = matches(numbers.digits.filter(numbers.valid), "^[1-9][0-9]*$").any()
        money = matches(numbers.units, "[^%]").any()
        doubt = (padded and bare) or money or trained == "," or "," in elsewhere
        return {"."} if elsewhere == {"."} or not doubt else set()

    def _error(self, chosen: Bools, what: str, remedy: str) -> InputError:
        shown = quote_some(self.texts.filter(chosen)[:4].to_pylist(), 3).removesuffix(" and 1 more")
        return self.table.bad_values(
            self.name, np.flatnonzero(self._rows(chosen)), f"{what}: {shown}", remedy
        )
