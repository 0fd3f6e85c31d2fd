"""What training saw of each column, and how new rows are read to match."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pandas as pd

from hoggfit.arrays import Bools, Floats, Ints
from hoggfit.formula.design import Status
from hoggfit.table import Table
from hoggfit.table.labels import match_labels

EXTRAPOLATION_MARGIN = 0.1  # of the training range, on either side


@dataclass(frozen=True)
class Variable:
    """`kind` is "number", "date" or "label". A number that also serves as a group has levels too.

    A date's values are days since `origin`, itself in days since 1970. `habit` is the decimal mark or
    date order of the training file, which settles a new cell that its own file cannot.
    """

    kind: str
    reading: str
    typical: float | str
    low: float | None = None
    high: float | None = None
    levels: tuple[str, ...] = ()
    origin: float = 0.0
    habit: str | None = None


@dataclass
class Values:
    """Columns as a formula uses them. Each label column lists the training levels first, then new ones."""

    n_rows: int
    numbers: dict[str, Floats] = field(default_factory=dict)
    codes: dict[str, Ints] = field(default_factory=dict)
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def columns(self, variables: dict[str, Variable]) -> dict[str, Floats | pd.Categorical]:
        return {
            name: pd.Categorical.from_codes(self.codes[name], dtype=_dtype(self.levels[name]), validate=False)
            if variable.kind == "label"
            else self.numbers[name]
            for name, variable in variables.items()
        }


@lru_cache(maxsize=64)
def _dtype(levels: tuple[str, ...]) -> pd.CategoricalDtype:
    """Cached, as indexing thousands of levels would be most of the cost of scoring one row."""
    return pd.CategoricalDtype(levels)


def read_new_rows(table: Table, variables: dict[str, Variable]) -> Values:
    """Read each column as the kind that it was in training, whatever it looks like here."""
    values = Values(table.n_rows)
    for name, variable in variables.items():
        if variable.kind != "label":
            values.numbers[name] = read_new_numbers(table, name, variable.kind, variable.habit)
            values.numbers[name] -= variable.origin
        if variable.levels:
            values.codes[name], values.levels[name] = read_new_labels(table, name, variable.levels)
    return values


def read_new_numbers(table: Table, name: str, kind: str = "number", habit: str | None = None) -> Floats:
    numbers = table.lenient(name, kind, habit)
    numbers[np.isinf(numbers)] = np.nan
    return numbers


def read_new_labels(table: Table, name: str, known: tuple[str, ...]) -> tuple[Ints, tuple[str, ...]]:
    codes, found = table.label_codes(name)
    positions, levels, lookalikes = match_labels(found, known)
    if lookalikes:
        label, level = lookalikes[0]
        table.notice(f'column "{name}" has "{label}", which is taken as new although training had "{level}".')
    return np.append(positions, -1)[codes], levels


def far_outside(x: Floats, low: float | Floats, high: float | Floats) -> Bools:
    margin = EXTRAPOLATION_MARGIN * (high - low)
    return (x < low - margin) | (x > high + margin)


def number_status(x: Floats, variable: Variable) -> Status:
    assert variable.low is not None and variable.high is not None
    return {"missing_input": np.isnan(x), "extrapolated": far_outside(x, variable.low, variable.high)}
