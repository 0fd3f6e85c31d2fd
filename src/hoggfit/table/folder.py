"""A folder of Parquet files, as Spark, Dask and Arrow write them."""

import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from hoggfit.errors import InputError


def list_parts(folder: Path) -> list[Path]:
    """The Parquet files under a folder, with part.2 before part.10."""

    def is_part(path: Path) -> bool:
        hidden = any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
        return path.is_file() and not hidden and path.suffix.lower() in (".parquet", ".parq", ".pq", "")

    parts = [path for path in folder.rglob("*") if is_part(path)]
    if not parts:
        raise InputError(f"{folder} is a folder with no Parquet files. Name a file in it.")
    return sorted(parts, key=lambda path: re.sub("[0-9]+", lambda digits: digits[0].zfill(20), str(path)))


def folder_batches(folder: Path) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """Subfolders named key=value give a text column, so that 007 keeps its zeros."""
    import pyarrow.dataset as ds
    import pyarrow.parquet as pq

    parts = list_parts(folder)
    folders = [name for part in parts for name in part.relative_to(folder).parts[:-1]]
    keys = dict.fromkeys(name.partition("=")[0] for name in folders if "=" in name)
    try:
        stored = pa.unify_schemas([pq.read_schema(part) for part in parts], promote_options="permissive")
    except pa.ArrowTypeError as error:
        raise InputError(f"{folder.name}: its files disagree on a column's type ({error}).") from None
    partitions = pa.schema([(key, pa.string()) for key in keys if key not in stored.names])
    schema = pa.schema([*stored, *partitions])
    dataset = ds.dataset(
        [str(part) for part in parts],
        schema,
        "parquet",
        partitioning=ds.partitioning(partitions, flavor="hive"),
        partition_base_dir=str(folder),
    )
    return schema, dataset.to_batches(batch_readahead=1, fragment_readahead=1)
