"""The model registry: versions, and the aliases @champion and @challenger."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hoggfit.tracking.keys import safe_file_name
from hoggfit.tracking.store import open_client, unless_absent

if TYPE_CHECKING:
    from mlflow import MlflowClient

CHAMPION = "champion"
CHALLENGER = "challenger"
# Tags of a version. Unity Catalog allows no dot in them.
_FINGERPRINT, _NIGHTS_HELD = "hoggfit_fingerprint", "hoggfit_nights_held"
_LONGEST_DESCRIPTION = 5000


@dataclass(frozen=True)
class Version:
    number: int
    run_id: str
    fingerprint: str | None
    nights_held: int


@dataclass(frozen=True)
class Entrant:
    """A logged model that has been judged, and is to become a version."""

    model_uri: str
    run_id: str
    fingerprint: str
    alias: str
    reason: str
    nights_held: int


def standing(name: str) -> dict[str, Version]:
    """Return the champion and, if there is a newer one, the challenger."""
    client = open_client()
    found = {}
    for alias in (CHAMPION, CHALLENGER):
        if version := unless_absent(client.get_model_version_by_alias, name, alias):
            fingerprint, nights = version.tags.get(_FINGERPRINT), int(version.tags.get(_NIGHTS_HELD, 1))
            found[alias] = Version(int(version.version), version.run_id or "", fingerprint, nights)
    if len(found) == 2 and found[CHALLENGER].number <= found[CHAMPION].number:
        del found[CHALLENGER]
    return found


def add_version(name: str, entrant: Entrant, judged_against: Version | None) -> int | None:
    """Return the new version's number, or None if another job has changed the champion meanwhile."""
    from filelock import FileLock

    client = open_client()
    lock = Path(tempfile.gettempdir(), safe_file_name(f"hoggfit {os.path.expanduser('~')} {name}") + ".lock")
    with FileLock(lock):
        now = standing(name)
        if now.get(CHAMPION) != judged_against:
            return None
        number = _create_version(client, name, entrant)
        client.set_registered_model_alias(name, entrant.alias, number)
        outcome = "Promoted" if entrant.alias == CHAMPION else "Held"
        rival = f" against version {judged_against.number}" if judged_against else ""
        client.update_model_version(
            name, number, f"{outcome}{rival}. {entrant.reason}"[:_LONGEST_DESCRIPTION]
        )
        if entrant.alias == CHAMPION and CHALLENGER in now:
            client.delete_registered_model_alias(name, CHALLENGER)
    return int(number)


def end_run_of_holds(name: str, held: Version) -> None:
    open_client().set_model_version_tag(name, str(held.number), _NIGHTS_HELD, "0")


def _create_version(client: "MlflowClient", name: str, entrant: Entrant) -> str:
    from mlflow.exceptions import MlflowException

    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_ALREADY_EXISTS", "ALREADY_EXISTS"):
            raise
    # It is born with a reason, as the job may be stopped at any moment.
    unfinished = f"The job was stopped as it made this version @{entrant.alias}. {entrant.reason}"
    version = client.create_model_version(
        name,
        entrant.model_uri,
        entrant.run_id,
        {_FINGERPRINT: entrant.fingerprint, _NIGHTS_HELD: str(entrant.nights_held)},
        description=unfinished[:_LONGEST_DESCRIPTION],
        model_id=entrant.model_uri.removeprefix("models:/"),
    )
    return str(version.version)
