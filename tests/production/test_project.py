"""The project as it is handed over: its entry points, its notebook and its installs."""

import os
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from harness import (
    CLAIMS,
    QUICK,
    ROOT,
    all_runs,
    artifacts,
    client,
    copy_project,
    environment,
    hoggfit,
    http_server,
    line_table,
    run,
    saved,
    scored,
    uv,
)

MANAGERS = [["--env-manager", "local"], pytest.param([], marks=pytest.mark.slow, id="bare")]


@pytest.fixture(scope="module")
def env_root(tmp_path_factory):
    return tmp_path_factory.mktemp("environments")


@pytest.fixture
def launch(scratch, env_root):
    copy_project(scratch)

    def launch(*words):
        done = run("mlflow", "run", ".", *words, env=environment(MLFLOW_ENV_ROOT=str(env_root)), timeout=1800)
        assert done.status == 0, done.err
        return all_runs()[-1]

    return launch


def launchers():
    return [found for found in all_runs() if "mlflow.project.entryPoint" in found.data.tags]


@pytest.mark.parametrize("manager", MANAGERS)
def test_every_entry_point(launch, manager):
    launch(*manager)
    (ladder,) = all_runs(kind="ladder")
    assert [ladder.info.run_id] == [found.info.run_id for found in launchers()]
    assert ladder.data.tags["best_model"] == "student_t+heteroscedastic+hierarchical"

    prediction = launch(*manager, "-e", "predict")
    assert len(pd.read_csv("scored.csv")) == prediction.data.metrics["rows"] == 850

    name = "a'b\" $(touch ran); {c}"
    saved(line_table().rename(columns={"x": name}), "$HOME; t.csv")
    words = [
        "-P",
        "data=$HOME; t.csv",
        "-P",
        f"formula=y ~ `{name}`",
        "-P",
        "models=normal",
        "-P",
        "no_plots=true",
    ]
    child = launch(*manager, "-e", "train", *words)
    assert child.data.params["formula"] == f"y ~ `{name}`"
    assert not Path("ran").exists()

    launch(*manager, "-e", "plots")
    assert (artifacts(child.info.run_id) / "plots" / "ppc.png").is_file()
    assert {found.info.status for found in all_runs()} == {"FINISHED"}


@pytest.mark.parametrize("manager", MANAGERS)
def test_the_ui_was_started_first(launch, scratch, manager):
    with http_server("mlflow", "ui", cwd=scratch):
        launch(*manager, "-P", "models=normal", "-P", "no_plots=true")
        launch(*manager, "-e", "predict")
        launch(*manager, "-e", "plots")
    (ladder,) = all_runs(kind="ladder")
    assert client().get_experiment(ladder.info.experiment_id).name == "hoggfit"
    assert (artifacts(ladder.info.run_id) / "report.html").is_file()
    assert {found.info.status for found in all_runs()} == {"FINISHED"}
    pd.testing.assert_frame_equal(scored(launchers()[0].info.run_id, CLAIMS), scored("latest", CLAIMS))
    words = ["--config", "data/claims.toml", *QUICK, "--experiment", "Default"]
    hoggfit("train", *words).refused("MLFLOW_TRACKING_URI")


@pytest.mark.parametrize("sandbox", ["--no-sandbox", pytest.param("--sandbox", marks=pytest.mark.slow)])
def test_the_notebook_runs(scratch, sandbox):
    copy_project(scratch)
    env = environment()
    if sandbox == "--sandbox":
        env["PATH"] += os.pathsep + str(Path(uv()).parent)
    done = run("marimo", "export", "html", sandbox, "notebooks/demo.py", "-o", "demo.html", env=env)
    assert done.status == 0, done.err
    page = Path("demo.html").read_text()
    assert "The best model is student_t+heteroscedastic+hierarchical" in page
    assert "new_group" in page


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_outside_the_checkout(scratch, source):
    if source == "wheel":
        assert run(uv(), "build", "--wheel", "--out-dir", scratch / "dist", ROOT).status == 0
        (target,) = (scratch / "dist").glob("*.whl")
    else:
        target = f"git+{ROOT.as_uri()}"
    assert run(sys.executable, "-m", "venv", "env").status == 0
    installed = run("env/bin/pip", "install", target, timeout=1800)
    assert installed.status == 0, installed.err
    shutil.copy(ROOT / "data" / "grunfeld.csv", scratch)
    words = ["--data", "grunfeld.csv", "--json"]
    summary = run(
        "env/bin/hoggfit", "train", *words, "--formula", "invest ~ value + capital + (1 | firm)"
    ).json
    assert (artifacts(summary["run_id"]) / "report.html").is_file()
    assert run("env/bin/hoggfit", "predict", *words, "--output", "scored.csv").json["status"] == {"ok": 220}
    run("env/bin/hoggfit", "predict", *words, "--scheduler", "unused").refused("needs Dask")
