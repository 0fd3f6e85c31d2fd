"""Finding stored runs and fetching their files."""

import logging
import re
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hoggfit.documents import Json
from hoggfit.errors import InputError
from hoggfit.files import read_json
from hoggfit.tracking.credentials import without_credentials
from hoggfit.tracking.outbox import ALIAS, BEST, FINGERPRINT, KIND, LADDER, PARENT, POSTERIOR, SUMMARY
from hoggfit.tracking.settings import time_to_transfer
from hoggfit.tracking.store import ABSENT, can_write, choose_experiment, open_client, unless_absent

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import FileInfo, Run
    from mlflow.store.artifact.artifact_repo import ArtifactRepository

log = logging.getLogger("hoggfit")

_RUN = re.compile(r"(?:runs:/+)?([0-9a-f]{32})(?:/model|/posterior)?/?")
_REFERENCES = "latest, a run's id, a runs:/ or models:/ URI, or an exported folder"


@dataclass(frozen=True)
class StoredRun:
    run_id: str
    name: str
    kind: str
    experiment: str
    parent_id: str | None


@dataclass(frozen=True)
class StoredSegment:
    summary: Json
    best_fit: Path


def find_run(reference: str, experiment: str | None = None, allow_failed: bool = False) -> StoredRun:
    """Return the whole, stored run that `latest`, a run's id, or a runs:/ or models:/ URI stands for."""
    if reference != "latest" and not reference.startswith("models:/") and not _RUN.fullmatch(reference):
        raise InputError(
            f'There is no model or folder "{without_credentials(reference)}". Give {_REFERENCES}.'
        )
    client = open_client(create=False)
    if reference == "latest":
        run = _latest(client, experiment, allow_failed)
    else:
        found = _RUN.fullmatch(reference)
        run = _whole_run(client, found[1] if found else _registered(client, reference)[0])
    tags = run.data.tags
    name = client.get_experiment(run.info.experiment_id).name
    return StoredRun(run.info.run_id, run.info.run_name, tags[KIND], name, tags.get(PARENT))


def fetch(run_id: str, path: str, scratch: Path) -> Path:
    """Return a local path to one of a run's artifacts, downloading it into `scratch` if need be."""
    client = open_client(create=False)
    return _local(client, _run(client, run_id).info.artifact_uri, path, scratch)


def fetch_model(uri: str, scratch: Path) -> Path:
    """Return a local path to the stored fit inside the MLflow model at a models:/ URI."""
    client = open_client(create=False)
    return _local(client, _registered(client, uri)[1], "data", scratch)


def _local(client: "MlflowClient", location: str, path: str, scratch: Path) -> Path:
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
    from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository

    if not can_write(client, location):
        raise InputError(
            "This run's files are held by an MLflow server. Set MLFLOW_TRACKING_URI to its address."
        )
    files = get_artifact_repository(location, tracking_uri=client.tracking_uri)
    if isinstance(files, LocalArtifactRepository):
        if (local := Path(files.artifact_dir, path)).exists():
            return local
    elif listed := [entry for entry in files.list_artifacts(None) if entry.path == path]:
        with time_to_transfer(_largest_file(files, listed)):
            return Path(files.download_artifacts(path, tempfile.mkdtemp(dir=scratch)))
    missing = without_credentials(f"{location}/{path}")
    raise InputError(f"The store has lost a file: {missing} is missing. Restore it, or train again.")


def _largest_file(files: "ArtifactRepository", listed: list["FileInfo"]) -> int:
    sizes = (_largest_file(files, files.list_artifacts(e.path)) if e.is_dir else e.file_size for e in listed)
    return max(filter(None, sizes), default=0)


def read_summary(run_id: str) -> Json:
    with tempfile.TemporaryDirectory() as scratch:
        return read_json(fetch(run_id, SUMMARY, Path(scratch)))


def find_segments(experiment: str | None, fingerprints: set[str], scratch: Path) -> dict[str, StoredSegment]:
    """Return the newest finished segment for each fingerprint that has one."""
    client = open_client()
    experiments = [choose_experiment(client, experiment)]
    finished = f"tags.`{KIND}` = 'segment' AND status = 'FINISHED'"
    found = {}
    for fingerprint in fingerprints if client.search_runs(experiments, finished, max_results=1) else ():
        query = f"tags.`{FINGERPRINT}` = '{fingerprint}' AND {finished}"
        for run in client.search_runs(experiments, query, max_results=1, order_by=["end_time DESC"]):
            with suppress(InputError):  # one whose runs or files are gone is fitted again
                summary = read_summary(run.info.run_id)
                best = _whole_run(client, summary["models"][summary["best"]]["run_id"])
                found[fingerprint] = StoredSegment(
                    summary, _local(client, best.info.artifact_uri, POSTERIOR, scratch)
                )
    return found


def _latest(client: "MlflowClient", experiment: str | None, allow_failed: bool) -> "Run":
    """Return the ladder that finished last with a model that passed the gate."""
    experiments = [
        found.experiment_id for found in client.search_experiments() if experiment in (None, found.name)
    ]
    # A ladder gets this tag when it is complete, with the value "none" if no model passed.
    query = f"tags.`{BEST}` != 'ols' AND tags.`{KIND}` != 'segment' AND status != 'RUNNING'"
    for run in client.search_runs(experiments, query, max_results=50, order_by=["end_time DESC"]):
        if is_finished(run) or (allow_failed and _has_no_winner(run)):
            return run
        if _has_no_winner(run):
            log.warning(
                "Passing over run %s: none of its models passed the convergence gate.", run.info.run_id
            )
    where = f' in the experiment "{experiment}"' if experiment else ""
    raise InputError(f"There is no finished run with a model that passed the gate{where}. Train one first.")


def is_finished(run: "Run") -> bool:
    """`mlflow run` marks its run as failed on any exit status but 0, even that of a held night."""
    return run.info.status == "FINISHED" or (run.info.status == "FAILED" and ALIAS in run.data.tags)


def _has_no_winner(run: "Run") -> bool:
    return run.info.status == "FAILED" and run.data.tags.get(BEST) == "none"


def _whole_run(client: "MlflowClient", run_id: str) -> "Run":
    run = _run(client, run_id)
    if LADDER in run.data.tags:
        return _whole_run(client, run.data.tags[LADDER])
    if run.info.lifecycle_stage != "active":
        raise InputError(
            f"Run {run_id} was deleted. Choose another, or bring it back: "
            f"mlflow runs restore --run-id {run_id}"
        )
    if run.data.tags.get(KIND, "predict") == "predict":
        raise InputError(f"Run {run_id} holds no fit. Give the id of a run that hoggfit train made.")
    if not is_finished(run) and not _has_no_winner(run):
        raise InputError(
            f"Run {run_id} did not finish: it is {run.info.status}. "
            "Its finished child runs can be used by their own ids."
        )
    return run


def _run(client: "MlflowClient", run_id: str) -> "Run":
    if run := unless_absent(client.get_run, run_id):
        return run
    raise InputError(f"The MLflow store has no run {run_id}. Give {_REFERENCES}.")


def _registered(client: "MlflowClient", uri: str) -> tuple[str, str]:
    """Return the id of the run that logged the model at a models:/ URI, and where its files are."""
    from mlflow.exceptions import MlflowException
    from mlflow.store.artifact.utils.models import get_model_name_and_version

    try:
        found = get_model_name_and_version(client, uri)
        if len(found) == 1:
            model = client.get_logged_model(*found)
            return model.source_run_id or "", model.artifact_location
        return client.get_model_version(*found).run_id or "", client.get_model_version_download_uri(*found)
    except MlflowException as error:
        if error.error_code not in ABSENT and "Not a proper" not in error.message:
            raise
    raise InputError(f"The registry has no {uri}. Write it as models:/NAME@champion or models:/NAME/VERSION.")
