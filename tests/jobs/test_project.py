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

import hoggfit as api

MANAGERS = [["--env-manager", "local"], pytest.param([], marks=pytest.mark.slow, id="bare")]
# Between them, these steps use every library that pyproject.toml gives a floor.
ON_THE_LOWEST_VERSIONS = """
import sys
import distributed, mlflow, pandas as pd
import hoggfit
from hoggfit.cli import main

if __name__ == "__main__":
    rows, formula = pd.read_csv(sys.argv[1]), "log(amount) ~ log(value) + (1 | line)"
    hoggfit.train(rows[:700], formula, models="hierarchical", no_plots=True, register="claims")
    result = hoggfit.train(rows, formula, models="ols,normal,hierarchical", register="claims")
    assert not result.is_held
    assert "report.html" in [file.path for file in mlflow.MlflowClient().list_artifacts(result.run_id)]
    assert "log_likelihood" in result.model.to_arviz(rows, log_likelihood=True)
    served = mlflow.pyfunc.load_model("models:/claims@champion").predict(rows)
    assert served.equals(result.predict(rows))

    rows.assign(at=pd.Timestamp("2024-01-01 12:00", tz="Europe/Oslo")).to_parquet("zoned.parquet")
    assert main(["predict", "--data", "zoned.parquet", "--output", "scored.csv"]) == 0
    assert (pd.read_csv("scored.csv")["pred_status"] == "ok").all()

    quick = {"models": "normal", "no_plots": True}
    assert hoggfit.train(rows, formula, sampler="pymc", **quick).best
    tries = hoggfit.train(rows, formula, draws=10, **quick).summary["models"]["normal"]["tries"]
    assert tries[-1]["sampler"] == "nuts"
    assert hoggfit.train(rows, "amount ~ value", by="line", **quick).best
    with distributed.LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as dask:
        address = dask.scheduler_address
        assert hoggfit.train(rows, "log(amount) ~ value", by="line", scheduler=address, **quick).best
"""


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
        "-P",
        "missing=-999,unknown",
    ]
    child = launch(*manager, "-e", "train", *words)
    assert child.data.params["formula"] == f"y ~ `{name}`"
    assert api.load().encoding.missing == ("-999", "unknown")
    assert not Path("ran").exists()

    launch(*manager, "-e", "plots")
    assert (artifacts(child.info.run_id) / "plots" / "ppc.png").is_file()
    assert {found.info.status for found in all_runs()} == {"FINISHED"}


@pytest.mark.parametrize("manager", MANAGERS)
@pytest.mark.slow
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
def test_the_lowest_allowed_versions_train_and_score(scratch):
    python = scratch / "env" / "bin" / "python"
    assert run(uv(), "venv", "--python", sys.executable, "env").status == 0
    install = [uv(), "pip", "install", "--python", python, "--only-binary", ":all:"]
    lowest = ["--resolution", "lowest-direct", "-r", ROOT / "pyproject.toml", "--extra", "dask"]
    installed = run(*install, *lowest, timeout=1800)
    assert installed.status == 0, installed.err
    Path("job.py").write_text(ON_THE_LOWEST_VERSIONS)
    env = environment(PYTHONPATH=str(ROOT / "src"))
    done = run(python, "job.py", CLAIMS, env=env)
    assert done.status == 0, done.err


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
