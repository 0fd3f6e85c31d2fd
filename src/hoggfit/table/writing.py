"""Write rows as CSV, TSV or Parquet: the whole file or none of it."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hoggfit.errors import InputError
from hoggfit.files import atomic_file
from hoggfit.table.cells import is_text, series_to_arrow
from hoggfit.table.labels import quote_some
from hoggfit.table.numbers import matches
from hoggfit.table.spellings import FORMULA_START

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".csv.gz": ",", ".tsv.gz": "\t"}
_SIGNED_NUMBER = r"^ *[-+][\p{Sc} ]*[0-9.,' \x{a0}\x{202f}]*([0-9][eE][-+]?[0-9]+)?[\p{Sc}% ]*$"
_CHUNK_ROWS = 50_000


def output_format(path: str | os.PathLike[str]) -> str:
    """The suffix that `write_table` will go by. Call it early, to refuse a bad path before any work."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {path / 'scored.csv'}.")
    for suffix in (*_DELIMITERS, ".parquet"):
        if path.name.lower().endswith(suffix):
            return suffix
    if path.exists() and not path.is_file():  # a pipe or device
        return ".csv"
    raise InputError(f"{path}: the output's name must end in .csv, .tsv, .csv.gz, .tsv.gz or .parquet.")


def write_table(batches: Iterable[pd.DataFrame], path: str | os.PathLike[str]) -> None:
    suffix = output_format(path)
    tables = map(_to_arrow, batches)
    first = next(tables, pa.table({}))
    with atomic_file(Path(path)) as partial:
        if suffix == ".parquet":
            _write_parquet(first, tables, partial)
            return
        with (
            partial.open("wb") as file,
            pa.output_stream(file, "gzip" if suffix.endswith(".gz") else None) as out,
        ):
            out.write(_lines([pa.array([name]) for name in first.column_names], _DELIMITERS[suffix]))
            for table in chain([first], tables):
                for batch in table.to_batches(_CHUNK_ROWS):
                    out.write(_lines(batch.columns, _DELIMITERS[suffix]))


def _to_arrow(frame: pd.DataFrame) -> pa.Table:
    return pa.table(
        [series_to_arrow(column) for _, column in frame.items()], names=[*map(str, frame.columns)]
    )


def _write_parquet(first: pa.Table, rest: Iterator[pa.Table], path: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    given = first.column_names
    # Parquet's readers refuse repeated names, so later ones are numbered as pandas would.
    names = [f"{name}.{n}" if (n := given[:at].count(name)) else name for at, name in enumerate(given)]
    schema = first.rename_columns(names).schema
    texts = [field.name for field in schema if is_text(field.type)]
    with ParquetWriter(path, schema, use_dictionary=texts) as writer:
        for table in chain([first], rest):
            try:
                writer.write_table(table.rename_columns(names).cast(schema))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
                kinds = zip(names, schema.types, table.schema.types, strict=True)
                mixed = quote_some([name for name, was, now in kinds if was != now])
                raise InputError(
                    f"Parquet cannot hold the mixed types in {mixed}. Write CSV instead."
                ) from None


def _lines(columns: list[pa.Array], delimiter: str) -> pa.Buffer | bytes:
    if not columns or not len(columns[0]):
        return b""
    rows = pc.binary_join_element_wise(*map(_cells, columns), delimiter)
    lines = pc.binary_join_element_wise(rows, "", "\n")
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def _cells(column: pa.Array) -> pa.Array:
    kind = column.type
    if pa.types.is_timestamp(kind):
        return pc.replace_substring_regex(column.cast(pa.string()), r"( 00:00:00)?(\.0+)?$", "").fill_null("")
    if (pa.types.is_primitive(kind) and not pa.types.is_duration(kind)) or pa.types.is_decimal(kind):
        return column.cast(pa.string()).fill_null("")
    if not is_text(kind):
        column = pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], pa.string())
    texts = column.cast(pa.string()).fill_null("")
    if (runnable := matches(texts, f"^[ ']*{FORMULA_START}")).any():
        runnable &= ~matches(texts, _SIGNED_NUMBER)
        texts = pc.if_else(runnable, pc.binary_join_element_wise("'", texts, ""), texts)
    if (special := matches(texts, '[",;\t\r\n]')).any():
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
        texts = pc.if_else(special, quoted, texts)
    return texts
