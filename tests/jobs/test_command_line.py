import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import CLAIMS, QUICK, all_runs, hoggfit, line_table, run, saved, scored, train

import hoggfit as api

HEAVY = {"numpy", "pandas", "scipy", "pyarrow", "mlflow", "pymc", "numba", "matplotlib", "sqlalchemy"}


def imported(stderr):
    return {line.split("|")[-1].strip() for line in stderr.splitlines() if line.startswith("import time:")}


@pytest.mark.parametrize("script", ["train", "predict", "plots"])
@pytest.mark.parametrize(("word", "status"), [("--help", 0), ("--no-such-option", 2)])
def test_help_and_usage_errors_import_nothing_heavy(root, scratch, script, word, status):
    done = run(sys.executable, "-X", "importtime", root / "src" / f"{script}.py", word)
    assert done.status == status
    assert "hoggfit.cli" in imported(done.err)
    assert not imported(done.err) & HEAVY


def test_training_starts_without_numpy_so_that_mlflow_loads_on_another_core():
    done = run(sys.executable, "-X", "importtime", "-c", "import hoggfit.cli, hoggfit.jobs.train")
    assert "hoggfit.tracking.tracker" in imported(done.err) and "numpy" not in imported(done.err)


def test_predict_imports_no_sampler_and_an_exported_folder_no_mlflow(root, scratch):
    table = saved(line_table())
    train(table, "y ~ x", *QUICK)
    hoggfit("export", "--output", "exported")
    command = [sys.executable, "-X", "importtime", root / "src" / "predict.py", "--data", table]
    done = run(*command, "--model", "exported")
    assert done.status == 0
    assert not imported(done.err) & {
        "pymc",
        "numba",
        "matplotlib",
        "xarray",
        "arviz",
        "scipy.stats",
        "mlflow",
    }


@pytest.mark.parametrize(
    ("data", "formula", "words"),
    [
        ("absent.csv", "amount ~ value", ["absent.csv", "no such file"]),
        (CLAIMS, "amount ~ valeu", ['"valeu"', 'Did you mean "value"']),
        (CLAIMS, "amount ~ value + (1 | line", ["^"]),
    ],
)
def test_bad_input_exits_2_before_any_run_or_store_exists(root, scratch, data, formula, words):
    run(sys.executable, root / "src" / "train.py", "--data", data, "--formula", formula).refused(*words)
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "COMMAND"),
        (["train", "--formula", "y ~ x"], "--data is required"),
        (["train", "--data", CLAIMS], "--formula is required"),
        (
            ["train", "--data", CLAIMS, "--formula", "y ~ x", "--draws", "many"],
            "--draws must be a whole number",
        ),
        (["train", "--data", CLAIMS, "--formula", "y ~ x", "--register", "a/b"], "models:/ URI"),
        (["train", "--data", CLAIMS, "--formula", "y ~ x", "--scheduler", "unused"], "--by"),
        (["train", "--config", "absent.toml"], "cannot read absent.toml"),
        (["predict", "--data", CLAIMS], "no MLflow store"),
        (["predict", "--data", CLAIMS, "--model", "nothing"], 'no model or folder "nothing"'),
        (["predict", "--data", CLAIMS, "--model", "."], "holds no stored fit"),
        (["predict", "--data", CLAIMS, "--prob", "94"], "between 0 and 1"),
        (["predict", "--data", CLAIMS, "--output", "out.docx"], ".csv"),
        (["predict", "--data", CLAIMS, "--totals-output", CLAIMS], "would change the input"),
        (["log", "."], "no finished fit"),
    ],
)
def test_usage_errors(scratch, words, message):
    hoggfit(*words).refused(message)
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("text", "message"),
    [("drawz = 5", 'Did you mean "draws"'), ("draws = ", "not valid TOML"), ("draws = 1.5", "whole number")],
)
def test_a_bad_config_file_is_refused(scratch, text, message):
    Path("job.toml").write_text(text)
    hoggfit("train", "--config", "job.toml").refused(message)


def test_config_finds_its_table_and_yields_to_the_command(scratch):
    Path("jobs").mkdir()
    saved(line_table(), "jobs/table.csv")
    lines = ['data = "table.csv"', 'formula = "y ~ x"', 'models = ["ols", "normal"]', "no-plots = true"]
    Path("jobs/job.toml").write_text("\n".join([*lines, "seed = 5", "prob = 0.8"]))
    summary = hoggfit("train", "--config", "jobs/job.toml", "--seed", "7", "--family", "", "--json").json
    assert list(summary["models"]) == ["ols", "normal"]
    assert (summary["options"]["seed"], summary["options"]["prob"]) == (7, 0.8)


def test_the_printed_commands_work(scratch):
    table = saved(line_table().rename(columns={"x": "it's x"}), "my table.csv")
    shown = hoggfit("train", "--data", table, "--formula", "y ~ `it's x`", "--seed", "3", *QUICK)
    assert "elpd_loo" in shown.out
    assert "Read it's x" in shown.err
    Path("new.csv").write_text("it's x\n0.5\n")
    assert run("bash", "-c", shown.out.splitlines()[-1]).status == 0
    assert pd.read_csv("scored.csv")["pred_mean"].item() == pytest.approx(11.2, abs=0.4)

    first = train(table, "y ~ `it's x`", "--seed", "3", *QUICK)
    again = run("bash", "-c", first["command"] + " --no-plots --json").json
    assert again["models"]["normal"]["parameters"] == first["models"]["normal"]["parameters"]


def test_when_no_model_passes_the_gate(scratch):
    table = saved(line_table())
    good = train(table, "y ~ x", *QUICK)
    done = hoggfit(
        "train",
        "--data",
        table,
        "--formula",
        "y ~ x",
        "--draws",
        "10",
        "--chains",
        "1",
        *QUICK,
        "--json",
        "--register",
        "line",
    )
    failed = json.loads(done.out)
    assert (done.status, failed["best"], failed["registry"]["version"]) == (3, None, None)
    assert [found.info.status for found in all_runs(kind="ladder")] == ["FINISHED", "FAILED"]

    latest = hoggfit("predict", "--data", table, "--json")
    assert latest.json["model_run_id"] == good["run_id"]
    assert f"Passing over run {failed['run_id']}" in latest.err
    for model in (failed["run_id"], failed["models"]["normal"]["run_id"]):
        hoggfit("predict", "--model", model, "--data", table).refused("convergence gate", "--allow-failed")
        assert scored(model, table, "--allow-failed")["pred_median"].notna().all()


def test_a_label_cannot_drive_the_terminal(scratch):
    table = saved(line_table(groups=("a", "b\x1b[2Jc")))
    done = hoggfit("train", "--data", table, "--formula", "y ~ x + g", *QUICK)
    assert "g[b [2Jc]" in done.out
    assert "\x1b" not in done.out + done.err


def test_the_python_api_gives_the_numbers_of_the_command_line(scratch):
    frame = line_table()
    result = api.train(frame, "y ~ x", models=["normal"], no_plots=True)
    from_file = train(saved(frame), "y ~ x", *QUICK)
    assert result.best == "normal"
    assert result.summary["models"]["normal"]["parameters"] == from_file["models"]["normal"]["parameters"]
    assert "elpd_loo" in repr(result)
    pd.testing.assert_frame_equal(api.load(result.run_id).predict(frame), result.predict(frame))
    np.testing.assert_array_equal(
        result.predict(frame)["pred_high"], scored("latest", "table.csv")["pred_high"]
    )
    with pytest.raises(api.InputError, match='Did you mean "draws"'):
        api.train(frame, "y ~ x", drows=5)


def test_the_claims_table_is_what_its_generator_makes(root):
    made = runpy.run_path(root / "data" / "make_claims.py")["make_claims"]()
    pd.testing.assert_frame_equal(made, pd.read_csv(CLAIMS))
    assert made["line"].value_counts().to_dict() == {"Auto": 500, "Home": 300, "Commercial": 50}


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        pytest.param("grunfeld.csv", "invest ~ value + capital + (1 | firm)", marks=pytest.mark.slow),
        pytest.param("radon.csv", "log_radon ~ floor + (1 | county)", marks=pytest.mark.slow),
        ("sleepstudy.csv", "Reaction ~ Days + (1 + Days | Subject)"),
    ],
)
def test_the_ladder_runs_on_real_tables(request, root, scratch, name, formula):
    folder = root / "data" if name == "grunfeld.csv" else request.getfixturevalue("reference")
    summary = train(folder / name, formula, "--no-plots")
    assert list(summary["models"])[:5] == ["ols", "normal", "heteroscedastic", "student_t", "hierarchical"]
    assert summary["best"].endswith("hierarchical")
    assert set(scored("latest", folder / name)["pred_status"]) == {"ok"}
