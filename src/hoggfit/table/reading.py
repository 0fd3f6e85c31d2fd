"""Open any source as a Table, whole or in batches. The format is told by content, not by suffix."""

import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hoggfit.arrays import Ints
from hoggfit.errors import InputError
from hoggfit.table.cells import ArrowCells, Cells, FrameCells, ParquetCells, parquet_errors
from hoggfit.table.folder import INT96_UNIT, folder_batches
from hoggfit.table.habits import Habits
from hoggfit.table.notices import Tell, tell
from hoggfit.table.options import ReadOptions
from hoggfit.table.table import Table

type Source = str | os.PathLike[str] | pd.DataFrame
type Block = tuple[pa.Table, Ints]

_DEFAULTS = ReadOptions()
_SIGNATURES = {b"PAR1": "parquet", b"PK\x03\x04": "workbook", b"\xd0\xcf\x11\xe0": "workbook"}


def read_table(source: Source, options: ReadOptions = _DEFAULTS) -> Table:
    told: list[str] = []
    cells: Cells
    path, kind = (Path("DataFrame"), "frame") if isinstance(source, pd.DataFrame) else _identify(source)
    name = path.name
    unit, delimiter = "row", None
    if isinstance(source, pd.DataFrame):
        cells, names, lines = FrameCells(source), source.columns, np.arange(1, len(source) + 1)
    elif kind == "workbook":
        from hoggfit.table.workbook import read_sheet

        frame, lines = read_sheet(path, options, partial(tell, told, name))
        cells, names = FrameCells(frame), frame.columns
    elif kind == "parquet":
        file = _open_parquet(path)
        cells, names = ParquetCells(file, name), file.schema_arrow.names
        lines = np.arange(1, file.metadata.num_rows + 1)
    else:
        blocks, unit, delimiter = _streamed(path, kind, options)
        whole, lines = _join(list(blocks(partial(tell, told, name))))
        cells, names = ArrowCells(whole), whole.column_names
    habits = Habits(lambda: [cells], delimiter)
    return Table(name, tuple(map(str, names)), lines, unit, cells, habits, options, told)


def read_batches(source: Source, options: ReadOptions = _DEFAULTS, rows: int = 100_000) -> Iterator[Table]:
    """Yield at least one table, each of at most `rows` rows, that together read as the whole would."""
    if isinstance(source, pd.DataFrame) or (found := _identify(source))[1] == "workbook":
        table = read_table(source, options)
        for start in range(0, max(table.n_rows, 1), rows):
            yield table if table.n_rows <= rows else table.take(slice(start, start + rows))
        return
    name = found[0].name
    blocks, unit, delimiter = _streamed(*found, options)
    habits = Habits(lambda: (ArrowCells(cells) for cells, _ in blocks(lambda text: None)), delimiter)
    told: list[str] = []
    for cells, lines in _resized(blocks(partial(tell, told, name)), rows):
        yield Table(name, tuple(cells.column_names), lines, unit, ArrowCells(cells), habits, options, told)


def _identify(source: Any) -> tuple[Path, str]:
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"The data must be a path or a pandas DataFrame, not {type(source).__name__}.")
    if not str(source) or "\0" in str(source):
        raise InputError(f"{str(source)!r} is not a path.")
    if address := re.match(r"([a-zA-Z][\w+.-]+)://", str(source)):  # not quoted, as it may hold a password
        raise InputError(
            f"The data is a {address[1]}:// address, not a path. Save the table to a file first."
        )
    path = Path(os.path.expanduser(source))
    try:
        if path.is_dir():
            return path.resolve(), "folder"
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a pipe or device. Save the data to a file first.")
        with path.open("rb") as file:
            start = file.read(4)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file (looked from {Path.cwd()}).") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if not start:
        raise InputError(f"{path.name} is empty.")
    return path, _SIGNATURES.get(start, "parquet" if path.suffix.lower() == ".parquet" else "text")


def _open_parquet(path: Path) -> Any:
    from pyarrow.parquet import ParquetFile

    with parquet_errors(path.name):
        return ParquetFile(path, page_checksum_verification=True, coerce_int96_timestamp_unit=INT96_UNIT)


def _streamed(
    path: Path, kind: str, options: ReadOptions
) -> tuple[Callable[[Tell], Iterator[Block]], str, str | None]:
    """Return a way to go through the file, what its lines are called, and its delimiter."""
    if kind != "text":
        return lambda _: _parquet_blocks(path), "row", None
    from hoggfit.table.delimited import DelimitedFile

    file = DelimitedFile(path, options)
    return file.blocks, "line", file.delimiter


def _parquet_blocks(path: Path) -> Iterator[Block]:
    done = 0
    with parquet_errors(path.name):
        if path.is_dir():
            schema, batches = folder_batches(path)
        else:
            file = _open_parquet(path)
            schema, batches = file.schema_arrow, file.iter_batches()
        yield schema.empty_table(), np.zeros(0, dtype=np.int64)
        for batch in batches:
            yield pa.Table.from_batches([batch]), np.arange(done + 1, done + 1 + batch.num_rows)
            done += batch.num_rows


def _join(blocks: list[Block]) -> Block:
    cells, lines = zip(*blocks, strict=True)
    return pa.concat_tables(cells), np.concatenate(lines)


def _resized(blocks: Iterator[Block], rows: int) -> Iterator[Block]:
    cells, lines = next(blocks)
    while True:
        while len(lines) > rows:
            yield cells.slice(0, rows), lines[:rows]
            cells, lines = cells.slice(rows), lines[rows:]
        if (block := next(blocks, None)) is None:
            yield cells, lines
            return
        cells, lines = _join([(cells, lines), block])
