import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from harness import (
    CLAIMS,
    QUICK,
    aliases,
    all_runs,
    artifacts,
    client,
    hoggfit,
    line_table,
    run,
    saved,
    scored,
    train,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from hoggfit.tracking.keys import safe_file_name, safe_keys


@pytest.fixture(scope="module")
def demo_folder(tmp_path_factory, root):
    folder = tmp_path_factory.mktemp("demo")
    summary = run("hoggfit", "train", "--config", root / "data" / "claims.toml", "--json", cwd=folder).json
    return folder, summary


@pytest.fixture
def demo(demo_folder, monkeypatch):
    monkeypatch.chdir(demo_folder[0])
    return demo_folder[1]


def pictures(folder):
    return {
        file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.suffix in (".png", ".html")
    }


def test_the_parent_run_holds_the_ladder(demo):
    assert demo["best"] == "student_t+heteroscedastic+hierarchical"
    parent, files = client().get_run(demo["run_id"]), artifacts(demo["run_id"])
    assert parent.info.status == "FINISHED"
    assert json.loads((files / "summary.json").read_text()) == demo
    assert list(pd.read_csv(files / "comparison.csv")["model"]) == list(demo["models"])
    assert {"plots/loo_comparison.png", "report.html"} <= pictures(files)
    (used,) = parent.inputs.dataset_inputs
    assert (used.dataset.name, used.dataset.digest) == ("claims.csv", parent.data.tags["data_hash"][:32])
    assert json.loads(used.dataset.source) == {"uri": str(CLAIMS)}


def test_child_runs_can_be_compared(demo):
    for name, model in demo["models"].items():
        child = client().get_run(model["run_id"])
        params, metrics, tags = child.data.params, child.data.metrics, child.data.tags
        assert (child.info.status, child.info.run_name, params["model_type"]) == ("FINISHED", name, name)
        assert (tags["mlflow.parentRunId"], tags["data_hash"]) == (demo["run_id"], demo["data"]["hash"])
        assert metrics["log_value_mean"] == model["parameters"]["log(value)"]["mean"]
        if name == "ols":
            continue
        assert {"n_features", "draws", "tune", "chains", "seed", "centering", "formula", "priors"} <= set(
            params
        )
        assert {"sigma", "pareto_k_max", "log_value_hdi_low", "log_value_hdi_high"} <= set(metrics)
        for key in ("elpd_loo", "p_loo", "rhat_max", "ess_min", "divergences", "weight", "elpd_diff"):
            assert metrics[key] == model[key]
        assert ("nu" in metrics) == (tags["model_family"] == "student_t")
        assert (artifacts(model["run_id"]) / "posterior" / "idata.nc").is_file()
    best = artifacts(demo["models"][demo["best"]]["run_id"])
    names = ("coefficients", "residuals", "ppc", "sigma_x", "trace", "shrinkage")
    assert {f"plots/{name}.png" for name in names} <= pictures(best)
    assert len(pd.read_csv(best / "groups.csv")) >= 3


def test_plots_redraws_every_picture_from_the_same_values_in_any_format(demo):
    folders = [artifacts(each["run_id"]) for each in (demo, *demo["models"].values())]
    before = [pictures(folder) for folder in folders]
    for folder in folders:
        shutil.rmtree(folder / "plots", ignore_errors=True)
    (folders[0] / "report.html").unlink()
    same = saved(pd.read_csv(CLAIMS).drop(columns="claim"), "claims.parquet")
    assert hoggfit("plots", "--run", demo["models"]["normal"]["run_id"], "--data", same).status == 0
    assert [pictures(folder) for folder in folders] == before


def test_plots_refuses_another_table(demo):
    other = pd.read_csv(CLAIMS)
    other.loc[5, "amount"] += 0.01
    hoggfit("plots", "--data", saved(other)).refused("not the table", "data_hash")


def test_awkward_names_are_logged_and_scored(scratch):
    frame = line_table(groups=("Auto, fleet [EU]", "a|b", "../up", "a_b"))
    frame = frame.rename(columns={"x": "km/h", "y": "größe"}).assign(sigma=line_table(seed=1)["x"])
    summary = train(saved(frame), "größe ~ `km/h` + sigma + g", *QUICK, "--experiment", "../größe 100%/#1")
    model = summary["models"]["normal"]
    logged = client().get_run(model["run_id"]).data.metrics.values()
    assert all(figures["mean"] in logged for figures in model["parameters"].values())
    assert artifacts(summary["run_id"]).parents[2] == scratch / "mlruns"
    assert set(scored("latest", "table.csv")["pred_status"]) == {"ok"}


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sets(st.text() | st.text("aA_[]|/. ~:") | st.text("xy", min_size=249, max_size=260), max_size=8))
def test_any_names_get_distinct_keys_that_mlflow_takes(names):
    from mlflow.utils.validation import _validate_metric

    keys = safe_keys(names)
    assert len({key.casefold() for key in keys.values()}) == len(names)
    for key in keys.values():
        _validate_metric(key, 1.0, 0, 0)
    files = {safe_file_name(name) for name in names}
    assert len(files) == len(names)
    assert all(Path(name).name == name and name.isascii() and len(name) < 100 for name in files)


def test_a_deleted_experiment_is_refused_with_the_remedy(scratch):
    table = saved(line_table())
    summary = train(table, "y ~ x", *QUICK)
    client().delete_experiment(client().get_run(summary["run_id"]).info.experiment_id)
    hoggfit("train", "--data", table, "--formula", "y ~ x", *QUICK).refused("mlflow experiments restore")
    assert not Path("unlogged").exists()


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_runs_follow_their_folder(tmp_path, monkeypatch, relocate):
    import mlflow

    old, new = tmp_path / "old 100%", tmp_path / "new é"
    old.mkdir()
    monkeypatch.chdir(old)
    first = train(saved(line_table(300)[:200]), "y ~ x", *QUICK, "--register", "line")
    before = scored("latest", "table.csv")
    monkeypatch.chdir(tmp_path)
    relocate(old, new)
    files_at_old = set(old.rglob("*"))
    monkeypatch.chdir(new)

    assert "has moved" in hoggfit("repair").err
    for model in (first["run_id"], "models:/line@champion"):
        pd.testing.assert_frame_equal(scored(model, "table.csv"), before)
    served = mlflow.pyfunc.load_model("models:/line@champion").predict(line_table(300)[:200])
    assert list(served["pred_mean"]) == list(before["pred_mean"])
    second = train(saved(line_table(300)), "y ~ x", *QUICK, "--register", "line")
    assert all(artifacts(found.info.run_id).is_relative_to(new) for found in all_runs())
    assert aliases("line")["champion"] == second["registry"]["version"] == 2
    assert set(old.rglob("*")) == files_at_old


def test_artifacts_kept_elsewhere_on_purpose_stay_there(scratch):
    hoggfit("repair")
    elsewhere = scratch / "shared" / "mlruns" / "7"
    client().create_experiment("team", str(elsewhere))
    summary = run(
        "hoggfit",
        "train",
        "--data",
        saved(line_table()),
        "--formula",
        "y ~ x",
        *QUICK,
        "--experiment",
        "team",
        "--json",
    ).json
    assert artifacts(summary["run_id"]).is_relative_to(elsewhere)
