"""The arrays that a model is fitted to, or predicts from."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hoggfit.arrays import Bools, Floats, Ints
from hoggfit.design.encoding import Encoding
from hoggfit.design.new_rows import read_new_numbers, read_new_rows
from hoggfit.table import Table
from hoggfit.table.table import bad_values
from hoggfit.terms.predictor import Predictor, Rows, take_rows
from hoggfit.terms.status import Status, merge_status, number_status

_NEEDED_TO_PREDICT = ("exposure", "trials")


@dataclass(frozen=True)
class Design:
    """`y` is on its own scale. `common_status` concerns what every model reads: exposure, trials, a curve."""

    encoding: Encoding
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
    ranges: Floats | None = None  # where each censored row's true value lies; see `StatedLimits`
    window: Floats | None = None  # the values that could have been recorded

    @property
    def n_rows(self) -> int:
        return len(self.lines)

    @property
    def sizes(self) -> Floats:
        """Each row's exposure or trials, or 1."""
        return self.data.get("exposure", self.data.get("trials", np.ones(self.n_rows)))

    @property
    def is_limited(self) -> bool:
        return self.ranges is not None or self.window is not None

    @property
    def is_exact(self) -> Bools:
        return np.ones(self.n_rows, dtype=bool) if self.ranges is None else np.isnan(self.ranges[:, 0])

    @property
    def locations(self) -> dict[str, Predictor]:
        return {name: self.predictors[name] for name in self.encoding.formula.locations}

    def labels(self, predictors: Iterable[Predictor]) -> dict[str, pd.Categorical]:
        """Return the columns of labels that have coefficients in these."""
        names = [name for predictor in predictors for name in predictor.inputs]
        return {name: column for name in names if isinstance(column := self.columns[name], pd.Categorical)}

    @property
    def is_informative(self) -> Bools:
        """A row with no exposure, trials or weight says nothing."""
        sizes = [values != 0 for role, values in self.data.items() if role != "se"]
        return np.logical_and.reduce([np.ones(self.n_rows, dtype=bool), *sizes])

    @property
    def status(self) -> Status:
        """The flags of each new row, for a model that uses the whole formula."""
        return self.status_for(self.predictors.values())

    def status_for(self, predictors: Iterable[Predictor]) -> Status:
        """The flags for a model that uses only these."""
        parts = [self.common_status]
        for predictor in predictors:
            parts += [predictor.status, *(group.status for group in predictor.groups)]
        return merge_status(parts, self.n_rows)

    def take(self, rows: Rows) -> "Design":
        return replace(
            self,
            lines=self.lines[rows],
            rows=self.rows[rows],
            y=None if self.y is None else self.y[rows],
            data=take_rows(self.data, rows),
            columns=take_rows(self.columns, rows),
            predictors={name: predictor.take(rows) for name, predictor in self.predictors.items()},
            common_status=take_rows(self.common_status, rows),
            ranges=None if self.ranges is None else self.ranges[rows],
            window=None if self.window is None else self.window[rows],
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
        if self.y is not None:
            limits = [ends for each in (self.ranges, self.window) if each is not None for ends in each.T]
            used += [(values, 0.0) for values in (self.y, *limits)]
        for values, origin in used:
            if isinstance(values, pd.Categorical):
                levels = np.append(values.categories.to_numpy(dtype=object), "")
                keys ^= pd.util.hash_array(levels, categorize=False)[values.codes]
            else:
                keys ^= (values + origin).view(np.uint64)  # adding also turns -0.0 into 0.0
            keys = pd.util.hash_array(keys + np.uint64(1))
        return keys


def encode_new_rows(encoding: Encoding, table: Table) -> Design:
    """Every row is kept; those that cannot be scored are flagged."""
    table = table.with_missing(encoding.missing)
    inputs = read_new_rows(table, encoding.variables)
    data = {
        role: read_new_numbers(table, column, habit=encoding.measures[column].habit)
        for role, column in encoding.roles.given.items()
        if table.has(column) or (role in _NEEDED_TO_PREDICT and not encoding.is_rate)
    }
    y = encoding.observed(table)
    if encoding.is_rate:  # a rate is known whatever the exposure, which is then taken as 1
        exposure = data.get("exposure", np.zeros(table.n_rows))
        data["exposure"] = np.where(np.isnan(exposure) | (exposure == 0), 1.0, exposure)
        y = None if y is None else np.round(y * np.where(exposure > 0, exposure, np.nan))
    flags: list[Status] = [{"missing_input": np.isnan(data[r])} for r in _NEEDED_TO_PREDICT if r in data]
    flags += [number_status(inputs, name) for name in encoding.formula.curve_columns]
    rows, limits = np.arange(table.n_rows), encoding.limits
    return Design(
        encoding=encoding,
        source=table.name,
        lines=table.lines,
        rows=rows,
        dropped_lines=table.lines[:0],
        y=y,
        data=data,
        columns=inputs.columns(),
        predictors=encoding.predictors(inputs, flagged=True),
        common_status=merge_status(flags, table.n_rows),
        line_unit=table.line_unit,
        ranges=None if y is None else limits.ranges(table, rows, y, is_training=False),
        window=None if y is None else limits.window(table, rows, is_training=False),
    )
