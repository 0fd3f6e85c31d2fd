"""Running the product as a user does, and the servers that it talks to."""

import contextlib
import io
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

ROOT = Path(__file__).resolve().parents[1]
BIN = Path(sys.executable).parent
CLAIMS = ROOT / "data" / "claims.csv"
QUICK = ["--no-plots", "--models", "normal"]
SERVER_FILES = "HOGGFIT_TEST_SERVER_FILES"
SLOW_ON_A_SERVER = pytest.mark.parametrize(
    "store", ["embedded", pytest.param("server", marks=pytest.mark.slow)], indirect=True
)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def registered(self):
        """The summary of a night, which exits 4 exactly when it is held."""
        assert self.status in (0, 4), self.err
        summary = json.loads(self.out)
        assert summary["registry"]["alias"] == {0: "champion", 4: "challenger"}[self.status]
        return summary

    def refused(self, *words):
        """Exit 2 with one message that has these words."""
        messages = [line for line in self.err.splitlines() if line.startswith("error: ")]
        assert (self.status, self.out, len(messages)) == (2, "", 1), self.err
        assert "Traceback" not in self.err
        assert all(word in self.err for word in words), self.err


def hoggfit(*words):
    """Run a command in this process, which saves its imports."""
    from hoggfit.cli import main

    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        status = main([str(word) for word in words])
    return Outcome(status, out.getvalue(), err.getvalue())


def train(data, formula, *words):
    return hoggfit("train", "--data", data, "--formula", formula, "--json", *words).json


def scored(model, data, *words):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "scored.parquet")
        done = hoggfit("predict", "--model", model, "--data", data, "--output", output, *words)
        assert done.status == 0, done.err
        return pd.read_parquet(output)


def environment(**more):
    """As in an activated virtual environment."""
    return os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", **more}


def run(*words, env=None, timeout=600, **settings):
    done = subprocess.run(
        [str(word) for word in words],
        env=env or environment(),
        capture_output=True,
        text=True,
        timeout=timeout,
        **settings,
    )
    return Outcome(done.returncode, done.stdout, done.stderr)


@contextlib.contextmanager
def started(*words, env=None, **settings):
    """A command in a process group of its own, which is gone afterwards. `process.said()` is its output."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        process = subprocess.Popen(
            [str(word) for word in words],
            env=env or environment(),
            stdout=log,
            stderr=log,
            start_new_session=True,
            **settings,
        )
        process.said = Path(log.name).read_text
        try:
            yield process
        finally:
            kill_group(process)


def kill_group(process, how=signal.SIGKILL):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, how)
    process.wait(120)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def kept_folder(message):
    return re.search(r"hoggfit log (\S+)", message)[1]


def wait_until(condition, process=None, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, process and process.said()
        assert process is None or process.poll() is None or condition(), process.said()
        time.sleep(0.05)
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def answers(url):
    try:
        with urllib.request.urlopen(url, timeout=5) as response:
            return response.status == 200
    except OSError:
        return False


@contextlib.contextmanager
def http_server(*words, cwd, port=None, env=None):
    port = port or free_port()
    env = (env or environment()) | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with started(*words, "--host", "127.0.0.1", "--port", port, "--workers", 1, cwd=cwd, env=env) as process:
        process.url, process.port = f"http://127.0.0.1:{port}", port
        wait_until(lambda: answers(f"{process.url}/health"), process)
        yield process


@contextlib.contextmanager
def frozen(process):
    """A server that takes connections and never answers."""
    os.killpg(process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGCONT)


def model_server(uri, cwd):
    return http_server("mlflow", "models", "serve", "-m", uri, "--env-manager", "local", cwd=cwd)


def client():
    from mlflow import MlflowClient

    return MlflowClient()


def all_runs(**tags):
    """Oldest first."""
    store = client()
    found = store.search_runs(
        [each.experiment_id for each in store.search_experiments()], order_by=["start_time"]
    )
    return [run for run in found if all(run.data.tags.get(f"hoggfit.{k}") == v for k, v in tags.items())]


def artifacts(run_id):
    """The run's own folder, also where the tests' server holds it."""
    from mlflow.utils.file_utils import local_file_uri_to_path

    location = client().get_run(run_id).info.artifact_uri
    if location.startswith("mlflow-artifacts:"):
        return Path(os.environ[SERVER_FILES], location.partition(":/")[2])
    return Path(local_file_uri_to_path(location))


def collect_garbage():
    """Remove deleted runs for good."""
    address = client().tracking_uri
    home = Path(os.environ[SERVER_FILES]).parent if address.startswith("http") else Path.cwd()
    done = run(
        "mlflow", "gc", "--tracking-uri", address, "--backend-store-uri", f"sqlite:///{home}/mlflow.db"
    )
    assert done.status == 0, done.err


def aliases(name):
    found = client().search_registered_models(f"name = '{name}'")
    return {alias: int(version) for alias, version in found[0].aliases.items()} if found else {}


def line_table(rows=200, seed=0, groups=("a", "b", "c", "d")):
    """y = 10 + 2x + a group effect + Normal(0, 1) noise."""
    rng = np.random.default_rng(seed)
    x, code = rng.normal(size=rows).round(4), np.arange(rows) % len(groups)
    y = 10 + 2 * x + 1.5 * np.sin(code * 2.0) + rng.normal(size=rows)
    return pd.DataFrame({"x": x, "g": np.array(groups)[code], "y": y.round(4)})


def saved(frame, name="table.csv"):
    frame.to_parquet(name) if str(name).endswith(".parquet") else frame.to_csv(name, index=False)
    return Path(name).absolute()


def copy_project(folder):
    """The files of a new clone, with the working tree's changes."""
    for name in ("src", "data", "notebooks", "docs", "benchmarks"):
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("*.egg-info"))
    for name in ("pyproject.toml", "uv.lock", "README.md", "MLproject", "python_env.yaml", "Makefile"):
        shutil.copy(ROOT / name, folder)
    return folder


def post(server, body, kind="application/json"):
    """Return the status and the body of a scoring request, which must be strict JSON."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    payload = body.encode() if isinstance(body, str) else json.dumps(body).encode()
    request = urllib.request.Request(f"{server.url}/invocations", payload, {"Content-Type": kind})
    try:
        with urllib.request.urlopen(request, timeout=60) as response:
            status, text = response.status, response.read()
    except urllib.error.HTTPError as error:
        status, text = error.code, error.read()
    return status, json.loads(text, parse_constant=refuse)


def uv():
    found = shutil.which("uv") or shutil.which("uv", path=ROOT / ".tools" / "bin")
    assert found, "uv is missing; run make setup"
    return found
