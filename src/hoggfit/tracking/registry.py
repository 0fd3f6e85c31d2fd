"""The model registry: versions, and the aliases @champion and @challenger."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from hoggfit.tracking.keys import safe_file_name
from hoggfit.tracking.store import open_client, unless_absent

CHAMPION = "champion"
CHALLENGER = "challenger"


@dataclass(frozen=True)
class Version:
    number: int
    run_id: str
    tags: dict[str, str]


def standing(name: str) -> dict[str, Version]:
    """Return the champion and, if there is a newer one, the challenger."""
    client = open_client()
    found = {}
    for alias in (CHAMPION, CHALLENGER):
        if version := unless_absent(client.get_model_version_by_alias, name, alias):
            found[alias] = Version(int(version.version), version.run_id or "", dict(version.tags))
    if len(found) == 2 and found[CHALLENGER].number <= found[CHAMPION].number:
        del found[CHALLENGER]
    return found


def add_version(name: str, model_uri: str, run_id: str, tags: dict[str, str]) -> int:
    from mlflow.exceptions import MlflowException

    client = open_client()
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    model_id = model_uri.removeprefix("models:/")
    return int(client.create_model_version(name, model_uri, run_id, tags, model_id=model_id).version)


def set_alias(name: str, version: int, alias: str, reason: str, judged_against: Version | None) -> bool:
    """Give a version its alias, unless the champion is no longer the one that it was judged against."""
    from filelock import FileLock

    client = open_client()
    lock = Path(tempfile.gettempdir(), safe_file_name(f"hoggfit {os.path.expanduser('~')} {name}") + ".lock")
    with FileLock(lock):
        now = standing(name)
        if now.get(CHAMPION) != judged_against:
            return False
        client.update_model_version(name, str(version), description=reason)
        client.set_registered_model_alias(name, alias, str(version))
        if alias == CHAMPION and CHALLENGER in now:
            client.delete_registered_model_alias(name, CHALLENGER)
    return True
