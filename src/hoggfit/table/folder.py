"""A folder of Parquet files, as Spark, Dask and Arrow write them."""

import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from hoggfit.errors import InputError

INT96_UNIT = "us"  # Spark's timestamps. In nanoseconds, 9999-12-31 would wrap round to 1816
# These keep deleted and replaced rows in their files, and only their logs say which.
_LOGGED_TABLES = {"_delta_log": "a Delta Lake", ".hoodie": "a Hudi", "metadata/*.metadata.json": "an Iceberg"}


def list_parts(folder: Path) -> list[Path]:
    """The Parquet files under a folder, with part.2 before part.10."""

    def is_part(path: Path) -> bool:
        hidden = any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
        return path.is_file() and not hidden and path.suffix.lower() in (".parquet", ".parq", ".pq", "")

    parts = [path for path in folder.rglob("*") if is_part(path)]
    _refuse_logged_table(folder, {above for part in parts for above in part.parents})
    if not parts:
        raise InputError(f"{folder} is a folder with no Parquet files. Name a file in it.")
    return sorted(parts, key=lambda path: re.sub("[0-9]+", lambda digits: digits[0].zfill(20), str(path)))


def _refuse_logged_table(folder: Path, places: set[Path]) -> None:
    for marker, kind in _LOGGED_TABLES.items():
        if any(any(place.glob(marker)) for place in places):
            raise InputError(
                f"{folder} holds files of {kind} table, which include its deleted rows. Write the table's "
                "current rows as plain Parquet, or pass them as a DataFrame."
            )


def folder_batches(folder: Path) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """Subfolders named key=value give a text column, so that 007 keeps its zeros."""
    import pyarrow.dataset as ds

    parts = list_parts(folder)
    folders = [name for part in parts for name in part.relative_to(folder).parts[:-1]]
    keys = dict.fromkeys(name.partition("=")[0] for name in folders if "=" in name)
    parquet = ds.ParquetFileFormat(coerce_int96_timestamp_unit=INT96_UNIT)
    schemas = [ds.dataset(str(part), format=parquet).schema for part in parts]
    try:
        stored = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowTypeError as error:
        raise InputError(f"{folder.name}: its files disagree on a column's type ({error}).") from None
    partitions = pa.schema([(key, pa.string()) for key in keys if key not in stored.names])
    schema = pa.schema([*stored, *partitions])
    dataset = ds.dataset(
        [str(part) for part in parts],
        schema,
        parquet,
        partitioning=ds.partitioning(partitions, flavor="hive"),
        partition_base_dir=str(folder),
    )
    return schema, dataset.to_batches(batch_readahead=1, fragment_readahead=1)
