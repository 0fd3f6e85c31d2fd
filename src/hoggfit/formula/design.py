"""The arrays that a model is fitted to, or predicts from."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hoggfit.arrays import Bools, Floats, Ints
from hoggfit.table.table import bad_values

if TYPE_CHECKING:
    from hoggfit.formula.encoding import Encoding

STATUSES = ("missing_input", "unknown_level", "extrapolated", "new_group")

type Status = dict[str, Bools]
type Rows = Ints | Bools | slice


def merge_status(parts: Iterable[Status], n_rows: int) -> Status:
    merged = {name: np.zeros(n_rows, dtype=bool) for name in STATUSES}
    for part in parts:
        for name, flagged in part.items():
            merged[name] |= flagged
    return merged


def _take[T: (Floats, Bools, Floats | pd.Categorical)](arrays: dict[str, T], rows: Rows) -> dict[str, T]:
    return {name: values[rows] for name, values in arrays.items()}


@dataclass(frozen=True)
class GroupTerm:
    """Effects that vary by group.

    In new rows, code len(levels) + i stands for new_levels[i], and -1 for a row whose label or slope
    cannot be used. `by_codes` gives the class of each level and then of each new level.
    """

    factor: str
    levels: tuple[str, ...]
    codes: Ints
    Z: Floats
    names: tuple[str, ...]
    correlated: bool = True
    new_levels: tuple[str, ...] = ()
    by: str | None = None
    by_levels: tuple[str, ...] = ()
    by_codes: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    status: Status = field(default_factory=dict)

    def take(self, rows: Rows) -> "GroupTerm":
        return replace(self, codes=self.codes[rows], Z=self.Z[rows], status=_take(self.status, rows))


@dataclass(frozen=True)
class Predictor:
    """One parameter's linear predictor. X is in the user's units; `status` concerns X alone."""

    X: Floats
    names: tuple[str, ...]
    terms: tuple[str, ...]
    groups: tuple[GroupTerm, ...]
    unusable: Bools
    status: Status = field(default_factory=dict)

    def take(self, rows: Rows) -> "Predictor":
        groups = tuple(group.take(rows) for group in self.groups)
        status = _take(self.status, rows)
        return Predictor(self.X[rows], self.names, self.terms, groups, self.unusable[rows], status)


@dataclass(frozen=True)
class Design:
    """`y` is on its own scale. `common_status` concerns what every model reads: exposure, trials, a curve."""

    encoding: "Encoding"
    source: str
    lines: Ints
    rows: Ints
    dropped_lines: Ints
    y: Floats | None
    data: dict[str, Floats]
    columns: dict[str, Floats | pd.Categorical]
    predictors: dict[str, Predictor]
    common_status: Status = field(default_factory=dict)
    line_unit: str = "line"

    @property
    def n_rows(self) -> int:
        return len(self.lines)

    @property
    def is_informative(self) -> Bools:
        """A row with no exposure, trials or weight says nothing."""
        sizes = [values != 0 for role, values in self.data.items() if role != "se"]
        return np.logical_and.reduce([np.ones(self.n_rows, dtype=bool), *sizes])

    @property
    def status(self) -> Status:
        """The flags of each new row, for a model that uses the whole formula."""
        return self.status_for(self.predictors, grouped=True)

    def status_for(self, predictors: Iterable[str], grouped: bool) -> Status:
        """The flags for a model that uses only these predictors, with or without their group terms."""
        used = [self.predictors[name] for name in predictors]
        groups = [group for predictor in used for group in predictor.groups] if grouped else []
        parts = [self.common_status, *(p.status for p in used), *(group.status for group in groups)]
        return merge_status(parts, self.n_rows)

    def take(self, rows: Rows) -> "Design":
        return replace(
            self,
            lines=self.lines[rows],
            rows=self.rows[rows],
            y=None if self.y is None else self.y[rows],
            data=_take(self.data, rows),
            columns=_take(self.columns, rows),
            predictors={name: predictor.take(rows) for name, predictor in self.predictors.items()},
            common_status=_take(self.common_status, rows),
        )

    def refuse(self, bad: Bools, column: str, what: str, remedy: str) -> None:
        """Raise an InputError that names the lines of the `bad` rows, if there are any."""
        if bad.any():
            raise bad_values(self.source, column, self.lines[bad], self.line_unit, what, remedy)

    def data_hash(self) -> str:
        """A digest of the values used, in row order, whatever file format held them."""
        return hashlib.sha256(self.row_keys().astype("<u8").tobytes()).hexdigest()

    def row_keys(self) -> NDArray[np.uint64]:
        """A hash of each row's values that does not depend on the other rows."""
        return self._keys

    @cached_property
    def _keys(self) -> NDArray[np.uint64]:
        keys = np.zeros(self.n_rows, dtype=np.uint64)
        used = [(self.columns[name], self.encoding.variables[name].origin) for name in sorted(self.columns)]
        used += [(self.data[role], 0.0) for role in sorted(self.data)]
        used += [] if self.y is None else [(self.y, 0.0)]
        for values, origin in used:
            if isinstance(values, pd.Categorical):
                levels = np.append(values.categories.to_numpy(dtype=object), "")
                keys ^= pd.util.hash_array(levels, categorize=False)[values.codes]
            else:
                keys ^= (values + origin).view(np.uint64)  # adding also turns -0.0 into 0.0
            keys = pd.util.hash_array(keys + np.uint64(1))
        return keys
