"""Care of the embedded SQLite store: creating it safely, and following its folder when that moves."""

import logging
import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path, PurePath
from urllib.parse import quote

from filelock import FileLock

from hoggfit.files import atomic_file

log = logging.getLogger("hoggfit")

ARTIFACTS = "mlruns"
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("model_versions", "source"),
)


def database_file(tracking_uri: str) -> Path | None:
    """Return the SQLite file behind a tracking URI, or None for any other kind of store."""
    if not tracking_uri.startswith("sqlite:"):
        return None
    from sqlalchemy.engine import make_url

    name = make_url(tracking_uri).database
    return Path(name).absolute() if name and name != ":memory:" else None


def file_uri(folder: PurePath) -> str:
    """A Windows share is written with an empty host, as MLflow refuses file://server/share."""
    path = folder.as_posix()
    return "file://" + ("" if path.startswith("/") else "/") + quote(os.fsencode(path), safe="/:")


def create_database(file: Path) -> None:
    """Build the store aside and move it into place: MLflow's own way survives neither a race nor a kill."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
    from mlflow.utils.file_utils import path_to_local_sqlite_uri

    artifacts = file.parent / ARTIFACTS
    artifacts.mkdir(parents=True, exist_ok=True)
    with FileLock(artifacts / ".lock"):
        if not file.exists():
            with atomic_file(file) as partial:
                SqlAlchemyStore(path_to_local_sqlite_uri(str(partial)), file_uri(artifacts)).engine.dispose()


def follow_move(file: Path) -> None:
    """Point MLflow's absolute artifact paths at the folder where the store and its files now lie."""
    here = file.parent / ARTIFACTS
    with closing(sqlite3.connect(file, timeout=60)) as database:
        for old in _former_roots(database, here):
            new = file_uri(here) if old.startswith("file:") else here.as_posix()
            with database:
                for table, column in _PATH_COLUMNS:
                    database.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column}, 1, length(:old) + 1) = :old || '/'",
                        {"old": old, "new": new},
                    )
            log.warning("The store has moved from %s. Its runs now point at %s.", old, here)


def _former_roots(database: sqlite3.Connection, here: Path) -> set[str]:
    from mlflow.utils.file_utils import local_file_uri_to_path
    from mlflow.utils.uri import is_local_uri

    roots = set()
    for experiment, location in database.execute("SELECT experiment_id, artifact_location FROM experiments"):
        found = re.fullmatch(rf"(.*/{ARTIFACTS})/([^/]+)", location or "")
        if not found or not is_local_uri(location, is_tracking_or_registry_uri=False):
            continue
        root = Path(local_file_uri_to_path(found[1]))
        if root.resolve() == here.resolve():
            continue
        query = "SELECT run_uuid, status FROM runs WHERE experiment_id = ?"
        runs = dict(database.execute(query, [experiment]))
        # The runs' own folders prove a move or a copy. Artifacts kept elsewhere on purpose are left alone.
        files_are_here = any((here / found[2] / run).is_dir() for run in runs)
        is_unused_default = experiment == 0 and set(runs.values()) <= {"RUNNING"}
        if files_are_here or (is_unused_default and not os.path.exists(root.parent)):
            roots.add(found[1])
    return roots
