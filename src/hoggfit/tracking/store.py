"""Opening the MLflow store, choosing an experiment, and MLflow's failures in plain words."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from hoggfit.errors import InputError
from hoggfit.tracking.credentials import check_address, guard_mlflow_log, without_credentials
from hoggfit.tracking.keys import safe_file_name
from hoggfit.tracking.settings import mlflow_settings

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment

DEFAULT_EXPERIMENT = "hoggfit"
ABSENT = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")  # the second is for an unknown alias
_OPENS_ON_RUNS = {"mlflow.experimentKind": "custom_model_development"}  # in the UI, and not on traces
_LONGEST_CAUSE = 800
_checked_files: set[Path] = set()


class StoreError(OSError):
    """The MLflow store could not be read or written. The command line exits 1."""


@contextmanager
def store_errors() -> Iterator[None]:
    """Surround all use of the store, which then waits briefly for a server and fails in plain words."""
    with plain_errors(), mlflow_settings():
        yield


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn whatever MLflow, its database driver or its HTTP client raises into one short StoreError."""
    try:
        yield
    except (InputError, StoreError):
        raise
    except Exception as error:
        cause = " ".join(without_credentials(str(error)).split())[:_LONGEST_CAUSE] or type(error).__name__
        failure = StoreError(f"The MLflow store failed: {cause}")
        try:
            raise failure from None
        finally:
            failure.__context__ = None  # error reporters follow it, and it may hold the password


def quieten() -> None:
    """Set MLflow up for a command line."""
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "CRITICAL")
    logging.getLogger("urllib3").setLevel(logging.ERROR)


def import_mlflow() -> None:
    """Do the slow imports, touching no file."""
    import mlflow

    if mlflow.get_tracking_uri().startswith("sqlite:"):
        import mlflow.store.tracking.sqlalchemy_store


def open_client(create: bool = True) -> "MlflowClient":
    """Return a client of the store that MLflow itself would use here."""
    import mlflow

    from hoggfit.tracking import database

    guard_mlflow_log()
    for address in (mlflow.get_tracking_uri(), os.environ.get("MLFLOW_REGISTRY_URI", "")):
        check_address(address)
    file = database.database_file(mlflow.get_tracking_uri())
    if file and not file.exists():
        if not create:
            raise InputError(
                f"There is no MLflow store at {file}. Train a model first, work in the folder where you "
                "trained it, or set MLFLOW_TRACKING_URI."
            )
        database.create_database(file)
    client = mlflow.MlflowClient()
    if file and file not in _checked_files:
        database.follow_move(file)
        _checked_files.add(file)
    return client


def unless_absent[T](get: Callable[..., T], *arguments: str) -> T | None:
    """Return what one of the client's getters finds, or None where there is no such thing."""
    from mlflow.exceptions import MlflowException

    try:
        return get(*arguments)
    except MlflowException as error:
        if error.error_code in ABSENT:
            return None
        raise


def can_write(client: "MlflowClient", location: str) -> bool:
    """An experiment made through a server keeps its artifacts where only that server can write."""
    return not location.startswith("mlflow-artifacts:/") or client.tracking_uri.startswith("http")


def choose_experiment(client: "MlflowClient", name: str | None) -> str:
    """Return the id of the named experiment, else of the one in MLflow's variables, else of our own."""
    if not name and (inherited := os.environ.get("MLFLOW_EXPERIMENT_ID")):
        experiment = unless_absent(client.get_experiment, inherited)
        if experiment and can_write(client, experiment.artifact_location):
            name = experiment.name
    name = name or os.environ.get("MLFLOW_EXPERIMENT_NAME") or DEFAULT_EXPERIMENT
    experiment = client.get_experiment_by_name(name) or _create_experiment(client, name)
    if experiment.lifecycle_stage != "active":
        raise InputError(
            f'The experiment "{name}" was deleted. Choose another with --experiment, or bring it back: '
            f"mlflow experiments restore --experiment-id {experiment.experiment_id}"
        )
    if not can_write(client, experiment.artifact_location):
        raise InputError(
            f'The experiment "{name}" was made through an MLflow server, and only that server can write '
            "its files. Set MLFLOW_TRACKING_URI to the server, or choose a new name with --experiment."
        )
    return experiment.experiment_id


def _create_experiment(client: "MlflowClient", name: str) -> "Experiment":
    from mlflow.exceptions import MlflowException

    from hoggfit.tracking import database

    # Beside the database, not under the working directory, which `mlflow run` may make and remove.
    file = database.database_file(client.tracking_uri)
    location = database.file_uri(file.parent / database.ARTIFACTS / safe_file_name(name)) if file else None
    try:
        return client.get_experiment(client.create_experiment(name, location, _OPENS_ON_RUNS))
    except MlflowException as error:
        if experiment := client.get_experiment_by_name(name):  # another process was quicker
            return experiment
        if error.error_code == "INVALID_PARAMETER_VALUE":
            raise InputError(f"--experiment: {error.message}") from None
        raise
