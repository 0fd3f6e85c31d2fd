"""The stored fit: fit.json, idata.nc and, optionally, rows.parquet. No pickle, and no code."""

import hashlib
import io
import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from hoggfit.documents import Json, to_json
from hoggfit.errors import InputError
from hoggfit.files import atomic_file, read_json, write_json
from hoggfit.posterior import netcdf, version_1
from hoggfit.posterior.draws import Draws
from hoggfit.posterior.estimated import Estimated
from hoggfit.version import __version__

FORMAT_VERSION = 2
DOCUMENT, DRAWS, _ROWS = "fit.json", "idata.nc", "rows.parquet"


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _document_digest(document: Json) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()


def save(folder: Path, fit: Estimated, draws: Draws | None = None, more: Json | None = None) -> None:
    """fit.json is written last, so a folder that has it is whole."""
    document = {"format_version": FORMAT_VERSION, "hoggfit": __version__, "name": fit.name, "prob": fit.prob}
    document |= {
        "encoding": to_json(fit.encoding),
        "specification": to_json(fit.spec),
        "priors": fit.priors,
        "record": to_json(fit.record),
        **(more or {}),
    }
    files = {}
    if draws is not None:
        document["draws"] = netcdf.write(content := io.BytesIO(), draws)
        with atomic_file(folder / DRAWS) as partial:
            partial.write_bytes(content.getbuffer())  # HDF5 itself can crash on a full disk
            files[DRAWS] = _file_digest(partial)
    if fit.rows is not None:
        with atomic_file(folder / _ROWS) as partial:
            pq.write_table(
                pa.Table.from_pandas(fit.rows, preserve_index=False), partial, use_dictionary=False
            )
            files[_ROWS] = _file_digest(partial)
    write_document(folder, document | {"files": files})


def _damaged(folder: Path, name: str, how: str) -> InputError:
    return InputError(
        f"The stored fit in {folder} is damaged: {name} {how}. Restore it from a copy, or train again."
    )


def read_document(folder: Path) -> Json:
    """Return fit.json, verified and in today's format."""
    try:
        document = read_json(folder / DOCUMENT)
        version = int(document["format_version"])
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{folder} holds no stored fit: it has no {DOCUMENT}.") from None
    except (ValueError, KeyError, TypeError):
        raise _damaged(folder, DOCUMENT, "cannot be read") from None
    if version > FORMAT_VERSION:
        raise InputError(
            f"The fit in {folder} has format version {version}, and hoggfit {__version__} reads up to "
            f"{FORMAT_VERSION}. Upgrade hoggfit."
        )
    if document.pop("sha256", None) != _document_digest(document):
        raise _damaged(folder, DOCUMENT, "does not match its checksum")
    return version_1.migrate(document) if version == 1 else document


def write_document(folder: Path, document: Json) -> None:
    write_json(folder / DOCUMENT, document | {"sha256": _document_digest(document)})


def load(folder: Path) -> tuple[Json, Draws | None, pd.DataFrame | None]:
    document = read_document(folder)
    present = [name for name in document["files"] if (folder / name).is_file()]
    if DRAWS in document["files"] and DRAWS not in present:
        raise _damaged(folder, DRAWS, "is missing")
    for name in present:
        if _file_digest(folder / name) != document["files"][name]:
            raise _damaged(folder, name, "does not match its checksum")
    draws = netcdf.read(folder / DRAWS, document["draws"]) if DRAWS in present else None
    rows = pq.ParquetFile(folder / _ROWS).read().to_pandas() if _ROWS in present else None
    return document, draws, rows
