"""A disk cache for derived and compiled code. Losing it, or any damage to it, costs only time."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from hoggfit.files import atomic_file

_DIGEST_BYTES = 32


def folder() -> Path:
    if chosen := os.environ.get("HOGGFIT_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "hoggfit"


def _path(key: str) -> Path:
    return folder() / hashlib.sha256(key.encode()).hexdigest()[:40]


def _seal(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).digest()


def load(key: str) -> bytes | None:
    """Return what was stored under `key`, or None if it is absent or not intact."""
    try:
        content = _path(key).read_bytes()
    except OSError:
        return None
    payload = content[_DIGEST_BYTES:]
    return payload if content[:_DIGEST_BYTES] == _seal(key, payload) else None


def store(key: str, payload: bytes) -> None:
    with suppress(OSError):
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_file(_path(key)) as partial:
            partial.write_bytes(_seal(key, payload) + payload)


def source_hash(*files: str | Path) -> str:
    """Return a key part that changes when any of the files does."""
    return hashlib.sha256(b"".join(Path(file).read_bytes() for file in files)).hexdigest()
