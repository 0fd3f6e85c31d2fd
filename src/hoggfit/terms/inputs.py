"""A table's columns as terms read them, and what training saw of each."""

from dataclasses import dataclass, field
from functools import lru_cache

import pandas as pd

from hoggfit.arrays import Floats, Ints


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
class Inputs:
    """Columns as a formula uses them. Each label column lists the training levels first, then new ones."""

    n_rows: int
    variables: dict[str, Variable]
    numbers: dict[str, Floats] = field(default_factory=dict)
    codes: dict[str, Ints] = field(default_factory=dict)
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def columns(self) -> dict[str, Floats | pd.Categorical]:
        return {
            name: pd.Categorical.from_codes(self.codes[name], dtype=_dtype(self.levels[name]), validate=False)
            if variable.kind == "label"
            else self.numbers[name]
            for name, variable in self.variables.items()
        }


@lru_cache(maxsize=64)
def _dtype(levels: tuple[str, ...]) -> pd.CategoricalDtype:
    """Cached, as indexing thousands of levels would be most of the cost of scoring one row."""
    return pd.CategoricalDtype(levels)
