import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import QUICK, client, hoggfit, line_table, run, saved, scored, train
from scipy import stats

import hoggfit as api
from hoggfit.jobs import predict as job
from hoggfit.jobs import totals

ADDED = [
    "pred_mean",
    "pred_mean_low",
    "pred_mean_high",
    "pred_median",
    "pred_low",
    "pred_high",
    "pred_status",
]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ladder")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        frame = line_table(400)
        frame.loc[::25, "y"] += 6  # so that the two likelihoods share the stacking weight
        models = "ols,normal,student_t,hierarchical"
        summary = train(
            saved(frame), "y ~ x + (1 | g)", "--no-plots", "--models", models, "--register", "line"
        )
        Path("table.csv").unlink()
        saved(line_table(60, seed=9, groups=("a", "b", "new")).assign(code="007"), "new.csv")
    return folder, summary


@pytest.fixture
def ladder(trained, monkeypatch):
    monkeypatch.chdir(trained[0])
    return trained[1]


def test_every_reference_gives_the_same_numbers_without_the_training_file(ladder, tmp_path):
    parent, child = ladder["run_id"], ladder["models"][ladder["best"]]["run_id"]
    assert (
        run("hoggfit", "predict", "--model", parent, "--data", "new.csv", "--output", "a.parquet").status == 0
    )
    expected = pd.read_parquet("a.parquet")
    assert list(expected) == ["x", "g", "y", "code", *ADDED, "pred_log_score", "pred_pit"]
    assert (expected["x"].dtype, set(expected["code"])) == (float, {"007"})
    assert hoggfit("export", "--model", parent, "--output", tmp_path / "exported").status == 0
    assert {file.name for file in (tmp_path / "exported").iterdir()} == {"fit.json", "idata.nc"}
    for model in (
        *("latest", child, f"runs:/{parent}/model", f"runs:/{child}/posterior", ladder["model_uri"]),
        *("models:/line@champion", "models:/line/1", "models:/line/latest", tmp_path / "exported"),
    ):
        pd.testing.assert_frame_equal(scored(model, "new.csv"), expected)


def test_what_cannot_be_scored_from_is_refused(ladder):
    def attempt(model, *words):
        return hoggfit("predict", "--model", model, "--data", "new.csv", "--output", "never.csv", *words)

    attempt("0" * 32).refused("has no run")
    attempt("models:/line@nobody").refused("registry has no")
    attempt("models:/other/1").refused("registry has no")
    attempt("models:/").refused("registry has no")
    attempt(ladder["models"]["ols"]["run_id"]).refused("no posterior")
    attempt(ladder["models"]["normal"]["run_id"], "--stack").refused(ladder["run_id"])
    attempt("latest", "--experiment", "absent").refused("no finished run")
    attempt("latest", "--total-by", "gg").refused('"gg"')
    attempt("latest", "--data", saved(pd.DataFrame({"g": ["a"]}), "no_x.csv")).refused('no column "x"')
    hoggfit("export", "--output", ".").refused("already exists")
    assert not Path("never.csv").exists()


def test_scores_are_printed_and_logged_and_batches_change_nothing(ladder, monkeypatch):
    model = ladder["models"]["hierarchical"]["run_id"]
    words = ["predict", "--model", model, "--data", "new.csv", "--total-by", "g", "--json", "--output"]
    whole = hoggfit(*words, "whole.csv").json
    monkeypatch.setattr(job, "BATCH_ROWS", 7)
    batched = hoggfit(*words, "batched.csv").json
    assert Path("whole.csv").read_bytes() == Path("batched.csv").read_bytes()
    for one, other in zip(whole["totals"], batched["totals"], strict=True):
        assert other == pytest.approx(one)

    rows = pd.read_csv("whole.csv")
    expected = {
        "rows": 60,
        "log_score": rows["pred_log_score"].mean(),
        "rmse": np.sqrt(np.mean((rows["y"] - rows["pred_mean"]) ** 2)),
        "coverage": rows["y"].between(rows["pred_low"], rows["pred_high"]).mean(),
    }
    assert whole["scores"] == pytest.approx(expected)
    logged = client().get_run(batched["run_id"])
    assert logged.data.metrics == pytest.approx(expected)
    assert (logged.info.status, logged.data.tags["model_run_id"]) == ("FINISHED", model)
    assert whole["status"] == {"ok": 40, "new_group": 20}
    assert "RMSE" in hoggfit("predict", "--data", "new.csv").out


def test_a_header_alone_gives_a_header(ladder):
    Path("empty.csv").write_text("x,g\n")
    assert hoggfit("predict", "--data", "empty.csv", "--output", "none.csv", "--totals").status == 0
    assert list(pd.read_csv("none.csv")) == ["x", "g", *ADDED]


def test_a_stack_is_the_weighted_mix_and_can_be_exported(ladder, tmp_path):
    weights = {name: model["weight"] for name, model in ladder["models"].items() if model["weight"]}
    assert sum(weight > 0.05 for weight in weights.values()) > 1
    each = {name: scored(ladder["models"][name]["run_id"], "new.csv") for name in weights}
    density = sum(weight * np.exp(each[name]["pred_log_score"]) for name, weight in weights.items())
    stacked = scored("latest", "new.csv", "--stack")
    np.testing.assert_allclose(
        np.exp(stacked["pred_log_score"]), density, rtol=2e-3
    )  # slight weights are dropped

    folder = tmp_path / "stack"
    hoggfit("export", "--model", "models:/line@champion", "--stack", "--output", folder)
    pd.testing.assert_frame_equal(scored(folder, "new.csv"), stacked)
    manifest = json.loads((folder / "bundle.json").read_text())
    for text, message in [(json.dumps(manifest | {"format": 99}), "Upgrade"), ("{", "damaged")]:
        (folder / "bundle.json").write_text(text)
        hoggfit("predict", "--model", folder, "--data", "new.csv").refused(message)


def test_totals_match_the_closed_form_of_a_normal_mean(scratch):
    """With weak priors, the sum of m new rows is Student-t with variance s² (m + m² / n)."""
    y = line_table(50)["y"]
    train(saved(y.to_frame()), "y ~ 1", *QUICK, "--draws", "5000")
    saved(pd.DataFrame({"part": ["big"] * 400 + ["small"] * 5}), "new.csv")
    words = ["--total-by", "part", "--totals-output", "totals.csv", "--total-draws", "draws.parquet"]
    assert hoggfit("predict", "--data", "new.csv", *words, "--row-draws", "rows.parquet").status == 0
    found = pd.read_csv("totals.csv", index_col="group")
    for group, m in {"big": 400, "small": 5, "(all)": 405}.items():
        exact = stats.t(49, m * y.mean(), y.std() * np.sqrt(m + m * m / 50))
        expected = [exact.mean(), *exact.ppf([0.5, 0.03, 0.97, 0.99])]
        figures = found.loc[group, ["mean", "median", "low", "high", "q99"]]
        np.testing.assert_allclose(figures, expected, atol=0.12 * exact.std())

    draws, rows = pd.read_parquet("draws.parquet"), pd.read_parquet("rows.parquet").set_index("line")
    np.testing.assert_allclose(rows.loc[402:].sum(), draws.query("group == 'small'")["total"])


def test_totals_count_what_they_leave_out(ladder, monkeypatch):
    Path("gaps.csv").write_text("x,g,area\n1,a,north\n,a,north\n2,b,\n")
    done = hoggfit("predict", "--data", "gaps.csv", "--total-by", "area", "--json")
    counts = {total["group"]: (total["rows"], total["rows_unscored"]) for total in done.json["totals"]}
    assert counts == {"north": (1, 1), "(missing)": (1, 0), "(all)": (2, 1)}
    assert "leave out 1" in done.err
    assert done.json["totals"][-1]["mean"] == pytest.approx(api.load().predict("gaps.csv")["pred_mean"].sum())
    monkeypatch.setattr(totals, "MOST_GROUPS", 10)
    hoggfit("predict", "--data", "new.csv", "--total-by", "x").refused("up to 10 groups")


def test_a_total_has_no_mean_where_the_rows_have_none(scratch):
    train(saved(line_table()), "log(y) ~ x", "--no-plots", "--models", "student_t")
    (total,) = hoggfit("predict", "--data", "table.csv", "--totals", "--json").json["totals"]
    assert total["mean"] is None
    assert total["low"] < line_table()["y"].sum() < total["high"]
