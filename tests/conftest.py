import os
import signal
from pathlib import Path

import numpy as np
import pytest

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
for inherited in ("TRACKING_URI", "REGISTRY_URI", "RUN_ID", "EXPERIMENT_ID", "EXPERIMENT_NAME"):
    os.environ.pop(f"MLFLOW_{inherited}", None)  # tests never touch the developer's own store
# A shell starts background jobs with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def root():
    """The top of the checkout."""
    return ROOT


@pytest.fixture(scope="session")
def reference():
    """The folder of public reference cases. Their licences vary, so it is not part of the project."""
    folder = Path(os.environ.get("HOGGFIT_REFERENCE", ROOT.parent / "shared" / "reference"))
    if not (folder / "cases.json").is_file():
        pytest.skip("the reference cases are absent; set HOGGFIT_REFERENCE to their folder")
    return folder


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """An empty working directory, and so an empty default MLflow store."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
