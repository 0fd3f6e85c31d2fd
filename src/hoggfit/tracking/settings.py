"""MLflow's settings while hoggfit uses it. They are environment variables, which it reads at each request."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from pathlib import Path

_TIMEOUT = "MLFLOW_HTTP_REQUEST_TIMEOUT"
_SECONDS = 12
_SLOWEST_BYTES_A_SECOND = 2_000_000
# Three tries, and about 40 seconds in all. MLflow's own settings would wait for a quarter of an hour.
_DEFAULTS = {
    _TIMEOUT: str(_SECONDS),
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
_NO_LINKS = {"MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true"}  # a link holds the address, with any password

_lock, _in_force, _users = threading.Lock(), ExitStack(), 0


@contextmanager
def mlflow_settings() -> Iterator[None]:
    """Apply them until the last thread is done, and then leave the program's own use of MLflow as it was."""
    global _users
    with _lock:
        if not _users:
            unchosen = {name: value for name, value in _DEFAULTS.items() if name not in os.environ}
            _in_force.enter_context(_variables(unchosen | _NO_LINKS | _past_an_old_store()))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _in_force.close()


def request_seconds() -> int:
    chosen = os.environ.get(_TIMEOUT, "")
    return int(chosen) if chosen.isdigit() else _SECONDS


def time_to_transfer(size: int) -> AbstractContextManager[None]:
    """A server is silent while it passes a file to or from its own storage."""
    return _variables({_TIMEOUT: str(request_seconds() + size // _SLOWEST_BYTES_A_SECOND)})


@contextmanager
def _variables(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values.keys() - before.keys():
            os.environ.pop(name, None)
        os.environ.update(before)


def _past_an_old_store() -> dict[str, str]:
    """MLflow chooses a file store of its earlier versions where it finds one, and then refuses it."""
    is_allowed = os.environ.get("MLFLOW_ALLOW_FILE_STORE", "").lower() in ("true", "1")
    if (
        is_allowed
        or os.environ.get("MLFLOW_TRACKING_URI")
        or not any(Path("mlruns").glob("[0-9]*/meta.yaml"))
    ):
        return {}
    from mlflow.utils.file_utils import path_to_local_sqlite_uri

    _say_old_store(Path.cwd())
    return {"MLFLOW_TRACKING_URI": path_to_local_sqlite_uri("mlflow.db")}


@cache
def _say_old_store(folder: Path) -> None:
    logging.getLogger("hoggfit").warning(
        "%s holds an old file store, which MLflow no longer opens, so runs go to mlflow.db. For MLflow's own "
        "commands, set MLFLOW_TRACKING_URI=sqlite:///mlflow.db or move the old store away.",
        folder / "mlruns",
    )
