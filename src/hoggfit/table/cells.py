"""Where a table's cells are held. Each holder gives any one column as a flat Arrow array."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from typing import Any, Protocol

import pandas as pd
import pyarrow as pa

from hoggfit.arrays import Ints
from hoggfit.errors import InputError


class Cells(Protocol):
    def column(self, position: int) -> pa.Array: ...
    def declared_order(self, position: int) -> pa.Array | None: ...
    def text_positions(self) -> list[int]: ...
    def take(self, rows: Ints) -> "Cells": ...
    def frame(self) -> pd.DataFrame: ...


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def _flat(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_null(column.type) or pa.types.is_string_view(column.type):
        column = column.cast(pa.large_string())
    if pa.types.is_float16(column.type):
        column = column.cast(pa.float32())
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def _declared_order(column: pa.ChunkedArray) -> pa.Array | None:
    """Return the levels of an ordered categorical, lowest first."""
    is_ordered = pa.types.is_dictionary(column.type) and column.type.ordered
    return column.combine_chunks().dictionary if is_ordered else None


def _may_be_text(schema: pa.Schema) -> list[int]:
    return [position for position, kind in enumerate(schema.types) if not pa.types.is_primitive(kind)]


@dataclass(frozen=True)
class ArrowCells:
    table: pa.Table

    def column(self, position: int) -> pa.Array:
        return _flat(self.table.column(position))

    def declared_order(self, position: int) -> pa.Array | None:
        return _declared_order(self.table.column(position))

    def text_positions(self) -> list[int]:
        return _may_be_text(self.table.schema)

    def take(self, rows: Ints) -> "ArrowCells":
        return ArrowCells(self.table.take(rows))

    def frame(self) -> pd.DataFrame:
        def keep(kind: pa.DataType) -> pd.ArrowDtype | None:
            """NumPy would turn whole numbers with gaps into floats, and the rest into objects."""
            usual = pa.types.is_floating(kind) or pa.types.is_timestamp(kind) or is_text(kind)
            whole = (pa.types.is_integer(kind) or pa.types.is_boolean(kind)) and kind not in with_gaps
            return None if usual or whole or pa.types.is_dictionary(kind) else pd.ArrowDtype(kind)

        with_gaps = {column.type for column in self.table.columns if column.null_count}
        numbered = self.table.rename_columns([str(n) for n in range(self.table.num_columns)])
        frame = numbered.to_pandas(ignore_metadata=True, types_mapper=keep)
        return frame.set_axis(self.table.column_names, axis="columns")


@contextmanager
def parquet_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"{name} cannot be read as Parquet: it is damaged, cut short or of another format. "
            f"Export it again. ({str(error).splitlines()[0]})"
        ) from None


class ParquetCells:
    """An open Parquet file. Columns are read when asked for and not kept."""

    def __init__(self, file: Any, name: str) -> None:
        self._file, self._name = file, name
        self._loaded: ArrowCells | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return ArrowCells, (self._whole().table,)

    def _whole(self) -> ArrowCells:
        if self._loaded is None:
            with parquet_errors(self._name):
                self._loaded = ArrowCells(self._file.read())
        return self._loaded

    def _read(self, position: int) -> pa.ChunkedArray:
        names = self._file.schema_arrow.names
        if self._loaded is not None or names.count(names[position]) > 1:
            return self._whole().table.column(position)
        with parquet_errors(self._name):
            return self._file.read([names[position]], use_threads=False).column(names[position])

    def column(self, position: int) -> pa.Array:
        return _flat(self._read(position))

    def declared_order(self, position: int) -> pa.Array | None:
        is_categorical = pa.types.is_dictionary(self._file.schema_arrow.types[position])
        return _declared_order(self._read(position)) if is_categorical else None

    def text_positions(self) -> list[int]:
        return _may_be_text(self._file.schema_arrow)

    def take(self, rows: Ints) -> ArrowCells:
        return self._whole().take(rows)

    def frame(self) -> pd.DataFrame:
        return self._whole().frame()


@dataclass(frozen=True)
class FrameCells:
    data: pd.DataFrame

    def column(self, position: int) -> pa.Array:
        name = self.data.columns[position]
        series = self.data[name] if self.data.columns.is_unique else self.data.iloc[:, position]
        is_period = isinstance(series.dtype, pd.PeriodDtype)
        return pa.array(series) if is_period else series_to_arrow(series, mark_decimals=True)

    def declared_order(self, position: int) -> pa.Array | None:
        kind = self.data.dtypes.iloc[position]
        is_ordered = isinstance(kind, pd.CategoricalDtype) and kind.ordered
        return series_to_arrow(pd.Series(kind.categories), mark_decimals=True) if is_ordered else None

    def text_positions(self) -> list[int]:
        return [position for position, kind in enumerate(self.data.dtypes) if kind.kind in "OU"]

    def take(self, rows: Ints) -> "FrameCells":
        return FrameCells(self.data.iloc[rows])

    def frame(self) -> pd.DataFrame:
        return self.data.copy(deep=False)


def series_to_arrow(series: pd.Series, mark_decimals: bool = False) -> pa.Array:
    """A column of mixed types becomes text. `mark_decimals` writes 1.234 as 1.2340, which is unambiguous."""
    kind = series.dtype.categories.dtype if isinstance(series.dtype, pd.CategoricalDtype) else series.dtype
    mixed = pd.api.types.is_object_dtype(kind) and _is_mixed(series.dropna().tolist())
    if not mixed and not isinstance(kind, pd.PeriodDtype | pd.IntervalDtype):
        try:
            return _flat(pa.array(series, from_pandas=True))
        except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
            pass
    texts = [_as_text(value, mark_decimals) for value in series.astype(object)]
    return pa.array(texts, pa.large_string(), mask=series.isna().to_numpy())


def _is_mixed(values: list[Any]) -> bool:
    """Arrow would force these to one type, cutting the time off a timestamp that follows a date."""
    kinds = set(map(type, values))
    return len(kinds) > 1 and not all(issubclass(k, Real) and k is not bool for k in kinds)


def _as_text(value: Any, mark_decimals: bool) -> str:
    text = str(value).encode(errors="replace").decode()
    return f"{text}0" if mark_decimals and isinstance(value, float) and text[-4:-3] == "." else text
