"""Writes that leave a whole file or none."""

import glob
import json
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

_PROCESS = uuid.uuid4().hex[:8]
_REPLACE_TRIES, _REPLACE_PAUSE = 20, 0.05


def _beside(path: Path) -> Path:
    """Return a hidden, unused name on the same file system, with the same suffix."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".partial-{_PROCESS}{uuid.uuid4().hex[:8]}{''.join(path.suffixes[-2:])[-40:]}")


def partial_pattern(path: str | Path) -> str:
    """Return a glob for what this process writes on its way to `path`."""
    return os.path.join(glob.escape(str(Path(path).resolve().parent)), f".partial-{_PROCESS}*")


def _replace(partial: Path, path: Path) -> None:
    """Windows replaces no file that is open. A reader of ours, or a virus scanner, soon lets go."""
    for _ in range(_REPLACE_TRIES):
        with suppress(PermissionError):
            partial.replace(path)
            return
        time.sleep(_REPLACE_PAUSE)
    raise PermissionError(
        f"{path} cannot be replaced. Close any program that has it open, or check its owner."
    )


@contextmanager
def atomic_file(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path to write to. It becomes `path` only if the block ends without an error."""
    path = Path(path)
    if path.exists() and not path.is_file() and not path.is_dir():  # a pipe or device cannot be replaced
        yield path
        return
    path = path.resolve()  # write through a link, not over it
    partial = _beside(path)
    try:
        yield partial
        if not path.is_relative_to(tempfile.gettempdir()):  # what lies there need not outlast a power cut
            with partial.open("r+b") as written:
                os.fsync(written.fileno())
        if path.is_file():
            shutil.copymode(path, partial)
        _replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: str | Path) -> Iterator[Path]:
    """Yield a temporary folder to fill. It becomes `path`, which must be absent or empty."""
    path = Path(path).resolve()
    partial = _beside(path)
    partial.mkdir()
    try:
        yield partial
        if path.is_dir():  # Windows replaces not even an empty folder
            path.rmdir()
        _replace(partial, path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def write_text(path: str | Path, text: str) -> None:
    with atomic_file(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: str | Path, document: Any) -> None:
    """Write strict JSON: a NaN or an infinity is an error."""
    write_text(path, json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: str | Path) -> Any:
    return json.loads(Path(path).read_text(encoding="utf-8"))
