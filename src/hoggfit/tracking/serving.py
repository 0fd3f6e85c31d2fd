"""Our dealings with MLflow's private parts for serving, which pyproject.toml caps its version for.

Unity Catalog wants a signature that names the columns. MLflow would enforce it by dropping all others and by
casting silently, where hoggfit reads a request as it reads any table. So the signature informs, and no more.
"""

import io
import sys
from functools import cache
from types import ModuleType
from typing import Any

import pandas as pd
from mlflow.environment_variables import _MLFLOW_IS_IN_SERVING_ENVIRONMENT
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature


def is_serving() -> bool:
    return bool(_MLFLOW_IS_IN_SERVING_ENVIRONMENT.get())


def unenforced(signature: ModelSignature) -> ModelSignature:
    """Mark a signature as one that the model checks for itself."""
    signature._is_signature_from_type_hint = True
    return signature


@cache
def _patch(server: ModuleType) -> None:
    parse_json, parse_csv = server._parse_json_data, server.parse_csv_input

    def json_unchanged(data: Any, metadata: Any, schema: Any) -> Any:
        is_ours = metadata.flavors["python_function"]["loader_module"].startswith(f"{__package__}.")
        return parse_json(data, None, None) if is_ours else parse_json(data, metadata, schema)

    def csv_unchanged(csv_input: io.StringIO | str, schema: Any = None) -> pd.DataFrame:
        return _csv_as_text(csv_input) if is_serving() else parse_csv(csv_input, schema)

    vars(server).update(_parse_json_data=json_unchanged, parse_csv_input=csv_unchanged)


def pass_requests_unchanged() -> None:
    """Have MLflow's server parse every form of request to this model with no schema."""
    if server := sys.modules.get("mlflow.pyfunc.scoring_server"):
        _patch(server)


def _csv_as_text(csv_input: io.StringIO | str) -> pd.DataFrame:
    """The server's own would read the label 007 as 7, and NA as missing."""
    try:
        # With a header, pandas would take a row's surplus cells for an index and shift the rest.
        cells = pd.read_csv(csv_input, header=None, dtype=str, keep_default_na=False, na_values=[""])
    except ValueError as error:
        raise MlflowException.invalid_parameter_value(f"The request is not a CSV table: {error}") from error
    return cells[1:].set_axis(list(cells.iloc[0].fillna("")), axis=1)
