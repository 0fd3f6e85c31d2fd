"""A stored fit as an MLflow pyfunc model. MLflow loads it through this module in the model's own code."""

import logging
import math
import sys
import tempfile
from decimal import Decimal
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import numpy as np
import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput, LoggedModelStatus
from mlflow.exceptions import MlflowException
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

from hoggfit.errors import InputError
from hoggfit.tracking.serving import is_serving, pass_requests_unchanged, unenforced
from hoggfit.tracking.settings import time_to_transfer
from hoggfit.tracking.shipping import copy_code

MODEL_NAME = "model"
# What scoring imports. The sampler and the plots are not needed, and this package ships as code.
REQUIREMENTS = ("mlflow", "numpy", "pandas", "scipy", "pyarrow", "h5py", "threadpoolctl")


def log_model(
    client: MlflowClient, experiment_id: str, run_id: str, folder: Path, columns: list[dict[str, Any]]
) -> str:
    """Log an exported folder as the run's model, and return the model's id."""
    logged = client.create_logged_model(experiment_id, MODEL_NAME, run_id)
    logging.getLogger("mlflow.utils.environment").addFilter(_not_about_pip)
    with tempfile.TemporaryDirectory() as scratch:
        saved, code = Path(scratch, MODEL_NAME), copy_code(Path(scratch))
        mlflow.pyfunc.save_model(
            saved,
            loader_module=f"{code.name}.{__name__.partition('.')[2]}",
            data_path=folder,
            code_paths=[str(code)],
            pip_requirements=[f"{name}=={version(name)}" for name in REQUIREMENTS],
            mlflow_model=Model(
                logged.artifact_location, run_id, model_id=logged.model_id, signature=_signature(columns)
            ),
            uv_project_path=scratch,  # or a uv.lock in the working directory is taken for ours
        )
        with time_to_transfer(max(file.stat().st_size for file in folder.rglob("*"))):
            client.log_model_artifacts(logged.model_id, str(saved))
    client.finalize_logged_model(logged.model_id, LoggedModelStatus.READY)
    client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
    return logged.model_id


def _signature(columns: list[dict[str, Any]]) -> ModelSignature:
    numbers = ("mean", "mean_low", "mean_high", "median", "low", "high")
    inputs: list[Any] = [ColSpec(each["type"], each["name"], each.get("required", True)) for each in columns]
    outputs: list[Any] = [
        *(ColSpec("double", f"pred_{name}") for name in numbers),
        ColSpec("string", "pred_status"),
    ]
    params = ParamSchema([ParamSpec("prob", "double", None)])
    return unenforced(ModelSignature(Schema(inputs) if inputs else None, Schema(outputs), params))


def _not_about_pip(record: logging.LogRecord) -> bool:
    """An environment made by uv has no pip, which does the model no harm."""
    return "installed pip version" not in record.getMessage()


class Served:
    def __init__(self, folder: Path) -> None:
        from hoggfit.bundle import Bundle  # logging a model does not need it

        self.model = Bundle.read(folder).load()

    def predict(self, rows: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        try:
            scored = self.model.predict(_as_frame(rows), prob=(params or {}).get("prob"))
        except InputError as error:  # the server hides the text of any other exception
            raise MlflowException.invalid_parameter_value(str(error)) from error
        return _for_json(scored) if is_serving() else scored


def _load_pyfunc(folder: str) -> Served:
    # The model's code is loaded by now. If it bears hoggfit's own name, our workers would import it too.
    sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(folder).parents[1] / "code"]
    pass_requests_unchanged()
    return Served(Path(folder))


def _as_frame(rows: Any) -> pd.DataFrame:
    if isinstance(rows, pd.DataFrame):
        return rows
    try:
        if isinstance(rows, dict):
            # MLflow wraps each cell of a column with a null in an array of its own.
            rows = {
                name: [np.asarray(cell).item() for cell in np.atleast_1d(cells)]
                for name, cells in rows.items()
            }
        return pd.DataFrame(rows)
    except ValueError as error:
        raise InputError(f"The request is not a table of named columns: {error}") from error


def _for_json(frame: pd.DataFrame) -> pd.DataFrame:
    """MLflow would write NaN and Infinity, which are not JSON, and fail on a Parquet request's decimals."""
    values = frame.to_numpy(dtype=object, na_value=None, copy=True)
    values = np.frompyfunc(_json_cell, 1, 1)(values)
    return pd.DataFrame(values, index=frame.index, columns=frame.columns, dtype=object)


def _json_cell(cell: Any) -> Any:
    if isinstance(cell, float | Decimal):
        return float(cell) if math.isfinite(cell) else None
    return cell
