"""Which responses were censored, and which could not have been recorded at all.

A range is (rows, 2), open below and closed above. One that includes its lower end starts just under it.
"""

from dataclasses import dataclass, replace

import numpy as np

from hoggfit.arrays import Bools, Floats, Ints
from hoggfit.design.conditions import Condition
from hoggfit.errors import InputError
from hoggfit.table import Table
from hoggfit.table.labels import quote_some
from hoggfit.table.spellings import truth_of


@dataclass(frozen=True)
class StatedLimits:
    right_censored: Condition | None = None
    left_censored: Condition | None = None
    interval_end: str | None = None
    truncated_below: str | float | None = None  # a column or a number
    truncated_above: str | float | None = None
    signed: str | None = None  # the response's column, if it has cells such as <200

    @classmethod
    def read(
        cls,
        table: Table,
        right_censored: str | None = None,
        left_censored: str | None = None,
        interval_end: str | None = None,
        truncated_below: str | None = None,
        truncated_above: str | None = None,
    ) -> "StatedLimits":
        flags = [Condition.read(table, text) if text else None for text in (right_censored, left_censored)]
        for flag, option in zip(flags, ("--right-censored", "--left-censored"), strict=True):
            if flag and flag.edge is not None:
                flag.rows(table, option, is_strict=not table.is_part)
        bounds = [_column_or_number(table, text) for text in (truncated_below, truncated_above)]
        return cls(flags[0], flags[1], interval_end, bounds[0], bounds[1])

    def with_signs_of(self, table: Table, response: str) -> "StatedLimits":
        """A column with nothing but signs, such as <50 and >=50, holds labels."""
        plain, signs = table.without_signs(response)
        if plain is table or not ((signs == "") & (table.label_codes(response)[0] >= 0)).any():
            return self
        is_numeric = plain.column(response, quantity=True).kind == "number"
        return replace(self, signed=response) if is_numeric else self

    @property
    def is_censored(self) -> bool:
        return any((self.right_censored, self.left_censored, self.interval_end, self.signed))

    @property
    def is_truncated(self) -> bool:
        return self.truncated_below is not None or self.truncated_above is not None

    @property
    def columns(self) -> list[str]:
        flags = [name for each in (self.right_censored, self.left_censored) if each for name in each.columns]
        bounds = (self.interval_end, self.truncated_below, self.truncated_above)
        return [*flags, *(each for each in bounds if isinstance(each, str))]

    def plain(self, table: Table) -> Table:
        """Return the table with the response's cells as numbers."""
        return table.without_signs(self.signed)[0] if self.signed and table.has(self.signed) else table

    def ranges(self, table: Table, rows: Ints, y: Floats, is_training: bool) -> Floats | None:
        """Return where the true value of each of these rows lies, or NaN if it is y."""
        if not self.is_censored:
            return None
        reader = _Reader(self.plain(table), rows, is_training)
        signs = table.without_signs(self.signed)[1][rows] if self.signed else np.full(len(y), "")
        is_above = reader.flags(self.right_censored, "--right-censored") | (signs == ">") | (signs == ">=")
        is_below = reader.flags(self.left_censored, "--left-censored") | (signs == "<") | (signs == "<=")
        ends = reader.numbers(self.interval_end, np.nan)
        is_between, under = (ends > y) & ~(is_above & np.isinf(ends)), np.nextafter(y, -np.inf)
        low = np.select([is_between | (signs == ">="), is_above, is_below], [under, y, -np.inf], np.nan)
        high = np.select([is_between, signs == "<", is_below, is_above], [ends, under, y, np.inf], np.nan)
        if is_training:
            column = self.interval_end or self.signed or self.columns[0]
            reader.refuse(
                ends < y, column, "below the response", "An interval runs from the response up to it."
            )
            is_twice = is_above.astype(int) + is_below + is_between > 1
            reader.refuse(is_twice, column, "censored in two ways at once", "Mark each row in one way.")
        return np.column_stack([low, high])

    def window(self, table: Table, rows: Ints, is_training: bool) -> Floats | None:
        """Return the values that could have been recorded. An empty cell sets no bound."""
        if not self.is_truncated:
            return None
        reader = _Reader(table, rows, is_training)
        low, high = (
            reader.numbers(self.truncated_below, -np.inf),
            reader.numbers(self.truncated_above, np.inf),
        )
        return np.column_stack([np.nextafter(low, -np.inf), high])


def _column_or_number(table: Table, text: str | None) -> str | float | None:
    if text is None or table.has(text):
        return text
    try:
        return float(text) if np.isfinite(float(text)) else None
    except ValueError:
        return text.strip("`")


@dataclass(frozen=True)
class _Reader:
    """New rows may lack a column, and a stray cell among them is not refused."""

    table: Table
    rows: Ints
    is_training: bool

    def refuse(self, bad: Bools, column: str, what: str, remedy: str) -> None:
        if bad.any():
            raise self.table.bad_values(column, self.rows[bad], what, remedy)

    def _lacks(self, *columns: str) -> bool:
        absent = [] if self.is_training else [name for name in columns if not self.table.has(name)]
        for name in absent:
            self.table.notice(f'has no column "{name}", so its responses are scored as if that set no limit.')
        return bool(absent)

    def numbers(self, source: str | float | None, otherwise: float) -> Floats:
        if source is None or (isinstance(source, str) and self._lacks(source)):
            return np.full(len(self.rows), otherwise)
        if not isinstance(source, str):
            return np.full(len(self.rows), source)
        if not self.is_training:
            values = self.table.lenient(source, "number")
        elif (column := self.table.column(source, quantity=True, labels_ok=False)).kind == "number":
            values = column.values
        else:
            raise InputError(
                f'{self.table.name}: column "{source}" holds dates, and not values of the response.'
            )
        return np.where(np.isnan(values), otherwise, values)[self.rows]

    def flags(self, condition: Condition | None, option: str) -> Bools:
        if condition is None or self._lacks(*condition.columns):
            return np.zeros(len(self.rows), dtype=bool)
        if condition.edge is not None:
            return condition.rows(self.table, option, is_strict=False)[self.rows]
        name, (codes, labels) = condition.column, self.table.label_codes(condition.column)
        truths = [truth_of({"1": "yes", "0": "no"}.get(label, label)) for label in labels]
        if self.is_training and None in truths:
            raise InputError(
                f'{option}: column "{name}" of {self.table.name} is no flag: it has {quote_some(labels)}. '
                f'Give yes and no, 1 and 0, or a condition such as "{name}={labels[-1]}".'
            )
        if self.is_training and False in truths:
            remedy = "Say whether those rows were censored, or remove them."
            self.refuse(codes[self.rows] < 0, name, "missing", remedy)
        return np.array([*map(bool, truths), False])[codes[self.rows]]
