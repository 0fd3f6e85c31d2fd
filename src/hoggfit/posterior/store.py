"""The stored fit: fit.json, idata.nc and, optionally, rows.parquet. No pickle, and no code."""

import hashlib
import io
import json
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from hoggfit.errors import InputError
from hoggfit.files import atomic_file, read_json, write_json
from hoggfit.posterior import netcdf
from hoggfit.posterior.draws import Draws
from hoggfit.posterior.record import Recorded
from hoggfit.version import __version__

FORMAT_VERSION = 2
_DOCUMENT, _DRAWS, _ROWS = "fit.json", "idata.nc", "rows.parquet"


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def document_digest(document: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()


def save(folder: Path, fit: Recorded, draws: Draws | None = None, more: dict[str, Any] | None = None) -> None:
    """fit.json is written last, so a folder that has it is whole."""
    document = {"format_version": FORMAT_VERSION, "hoggfit": __version__, "name": fit.name, "prob": fit.prob}
    document |= {
        "encoding": fit.encoding.to_json(),
        "priors": fit.priors,
        "record": fit.record,
        **(more or {}),
    }
    files = {}
    if draws is not None:
        document["draws"] = netcdf.write(content := io.BytesIO(), draws)
        with atomic_file(folder / _DRAWS) as partial:
            partial.write_bytes(content.getbuffer())  # HDF5 itself can crash on a full disk
            files[_DRAWS] = _file_digest(partial)
    if fit.rows is not None:
        with atomic_file(folder / _ROWS) as partial:
            pq.write_table(
                pa.Table.from_pandas(fit.rows, preserve_index=False), partial, use_dictionary=False
            )
            files[_ROWS] = _file_digest(partial)
    document["files"] = files
    write_json(folder / _DOCUMENT, document | {"sha256": document_digest(document)})


def load(folder: Path) -> tuple[dict[str, Any], Draws | None, pd.DataFrame | None]:
    def damaged(name: str, how: str) -> InputError:
        return InputError(
            f"The stored fit in {folder} is damaged: {name} {how}. Restore it from a copy, or train again."
        )

    try:
        document = read_json(folder / _DOCUMENT)
        version = int(document["format_version"])
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{folder} holds no stored fit: it has no {_DOCUMENT}.") from None
    except (ValueError, KeyError, TypeError):
        raise damaged(_DOCUMENT, "cannot be read") from None
    if version > FORMAT_VERSION:
        raise InputError(
            f"The fit in {folder} has format version {version}, and hoggfit {__version__} reads up to "
            f"{FORMAT_VERSION}. Upgrade hoggfit."
        )
    if document.pop("sha256", None) != document_digest(document):
        raise damaged(_DOCUMENT, "does not match its checksum")
    present = [name for name in document["files"] if (folder / name).is_file()]
    if _DRAWS in document["files"] and _DRAWS not in present:
        raise damaged(_DRAWS, "is missing")
    for name in present:
        if _file_digest(folder / name) != document["files"][name]:
            raise damaged(name, "does not match its checksum")
    if version == 1:
        _migrate(document)
    draws = netcdf.read(folder / _DRAWS, document["draws"]) if _DRAWS in present else None
    rows = pq.ParquetFile(folder / _ROWS).read().to_pandas() if _ROWS in present else None
    return document, draws, rows


def _migrate(document: dict[str, Any]) -> None:
    """Format 1 took every response as exact, had no ranks, rates or absent combinations of labels, and gave
    group scales only at x = 0. It described the checks that failed without naming them.
    """
    document["encoding"] |= {"ranks": [], "step": 0.0, "is_rate": False, "cells": {}}
    document["sigma_floor"] = 0.0
    for term in document.get("draws", {}).get("effects", []):
        term["means"] = []
    if checks := document["record"].get("checks"):
        checks["failed"] = ["unnamed"] * bool(checks["problems"])
