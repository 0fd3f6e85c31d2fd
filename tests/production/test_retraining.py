import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import (
    aliases,
    all_runs,
    artifacts,
    client,
    copy_project,
    hoggfit,
    kill_group,
    line_table,
    run,
    saved,
    scored,
    started,
    train,
    wait_until,
)

ROWS = line_table(3000)


def night(frame, *words, formula="y ~ x + g", models="normal"):
    summary = train(saved(frame), formula, "--no-plots", "--models", models, "--register", "line", *words)
    return summary["registry"]


def in_cents(frame, rows):
    changed = frame.copy()
    changed.loc[rows, "y"] *= 100
    return changed


def test_nights_through_mlflow_run(scratch):
    copy_project(scratch)
    Path("job.toml").write_text(
        'data = "night.csv"\nformula = "y ~ x + g"\nmodels = "normal"\nno_plots = true\n'
    )
    job = ["mlflow", "run", ".", "--env-manager", "local", "-P", "config=job.toml", "-P", "register=line"]

    def play(frame, *words):
        saved(frame, "night.csv")
        done = run(*job, *words)
        assert done.status == 0, done.err
        return " ".join(done.out.split())

    assert "first model" in play(ROWS[:200])
    assert aliases("line") == {"champion": 1}

    assert "Nothing was fitted" in play(ROWS[:200])
    assert (aliases("line"), len(all_runs(kind="model"))) == ({"champion": 1}, 1)

    assert "On 100 new rows" in play(ROWS[:300])
    assert aliases("line") == {"champion": 2}
    good = scored("models:/line@champion", saved(ROWS[:5]))

    assert "cover only 0% of the 100 new rows" in play(in_cents(ROWS[:400], slice(300, None)))
    assert aliases("line") == {"champion": 2, "challenger": 3}

    Path("night.csv").write_bytes(np.random.default_rng(0).bytes(5000))
    corrupted = run(*job)
    assert corrupted.status != 0
    assert "error: night.csv" in corrupted.err
    assert all_runs()[-1].info.status == "FAILED"
    assert aliases("line") == {"champion": 2, "challenger": 3}

    saved(ROWS, "night.csv")
    with started(*job, "-P", "models=normal,student_t,laplace", "-P", "draws=20000") as process:
        wait_until(lambda: "normal: fitted" in process.said(), process)
        kill_group(process)
    assert aliases("line") == {"champion": 2, "challenger": 3}
    pd.testing.assert_frame_equal(scored("models:/line@champion", "table.csv"), good)

    assert "On 100 new rows" in play(ROWS[:400])
    assert aliases("line") == {"champion": 4}


def test_the_run_records_what_moved(scratch):
    before = ROWS[:400]
    night(before, formula="y ~ x + (1 | g)", models="hierarchical")
    first = json.loads((artifacts(all_runs(kind="ladder")[0].info.run_id) / "summary.json").read_text())
    fresh = line_table(100, seed=1, groups=("a", "b", "c", "e"))
    predicted = scored("models:/line@champion", saved(fresh, "fresh.csv"))
    after = pd.concat([fresh, before.query("g != 'd'")]).sample(frac=1, random_state=0)
    entry = night(after, formula="y ~ x + (1 | g)", models="hierarchical")

    assert (entry["new_rows"], entry["rows_gone"], entry["alias"]) == (100, 100, "champion")
    assert (entry["new_groups"], entry["vanished_groups"]) == (["g[e]"], ["g[d]"])
    assert (
        entry["champion_coverage"]
        == predicted["y"].between(predicted["pred_low"], predicted["pred_high"]).mean()
    )
    latest = all_runs(kind="ladder")[-1]
    second = json.loads((artifacts(latest.info.run_id) / "summary.json").read_text())
    was, now = (summary["models"]["hierarchical"]["parameters"]["x"] for summary in (first, second))
    assert entry["shifts"]["x"] == pytest.approx((now["mean"] - was["mean"]) / was["sd"], rel=1e-3)
    assert second["registry"] == entry
    assert latest.data.metrics["retraining/champion_coverage"] == entry["champion_coverage"]

    rows = pd.read_parquet(
        artifacts(second["models"]["hierarchical"]["run_id"]) / "posterior" / "rows.parquet"
    )
    loo = rows["elpd_loo"][after["y"].isin(fresh["y"]).to_numpy() & after["x"].isin(fresh["x"]).to_numpy()]
    assert entry["score_diff"] == pytest.approx(loo.sum() - predicted["pred_log_score"].sum())


def test_a_clearly_worse_model_waits_as_challenger_until_forced(scratch):
    night(ROWS[:200])
    entry = night(ROWS[:300], formula="y ~ g")
    assert (entry["alias"], "is clearly worse" in entry["reason"]) == ("challenger", True)
    assert "unchanged since version 2, which is @challenger" in night(ROWS[:300], formula="y ~ g")["reason"]
    assert night(ROWS[:300], "--refit", formula="y ~ g")["alias"] == "challenger"
    assert "--force" in night(ROWS[:300], "--force", formula="y ~ g")["reason"]
    assert aliases("line") == {"champion": 4}


def test_rows_in_the_wrong_unit_hold_promotion_for_as_long_as_they_stay(scratch):
    night(ROWS[:200])
    spoilt = in_cents(ROWS, slice(200, 219))
    assert night(spoilt[:220])["alias"] == "challenger"
    assert "response has changed" in night(spoilt[:220], formula="x ~ g")["reason"]
    for rows in (1000, 3000):
        entry = night(spoilt[:rows])
        assert entry["champion_coverage"] > 0.9
        assert (entry["alias"], "held since an earlier run" in entry["reason"]) == ("challenger", True)
    assert night(ROWS)["alias"] == "champion"


def test_with_no_new_rows(scratch):
    night(ROWS[:300], formula="y ~ x")
    better = night(ROWS[:300])
    assert (better["alias"], better["new_rows"], "shared rows" in better["reason"]) == ("champion", 0, True)
    assert night(ROWS[:300], formula="y ~ 1")["alias"] == "challenger"
    cut_short = night(ROWS[:30])
    assert (cut_short["alias"], cut_short["rows_gone"]) == ("challenger", 270)


def test_a_changed_response_or_a_lost_column_is_not_compared(scratch):
    night(ROWS[:200])
    assert "response has changed" in night(ROWS[:300].assign(z=ROWS["y"]), formula="z ~ x")["reason"]
    assert 'no column "g"' in night(ROWS[:300].drop(columns="g"), formula="y ~ x")["reason"]
    assert aliases("line") == {"champion": 1, "challenger": 3}


def test_repeated_rows_count_as_new(scratch):
    counts = pd.DataFrame({"g": ROWS["g"], "y": np.random.default_rng(0).poisson(1.0, len(ROWS))})
    night(counts[:1000], formula="y ~ g", models="poisson")
    entry = night(counts[:1500], formula="y ~ g", models="poisson")
    assert (entry["new_rows"], entry["alias"]) == (500, "champion")


def test_the_same_values_in_another_format_are_unchanged(scratch):
    night(ROWS[:200])
    other = saved(ROWS[:200][["y", "g", "x"]].assign(unused=1), "other.parquet")
    words = ["--no-plots", "--models", "normal", "--register", "line"]
    assert train(other, "y ~ x + g", *words)["unchanged"]
    assert "unchanged" not in train(other, "y ~ x + g", *words, "--seed", "2")


def test_new_held_out_rows_are_a_change(scratch):
    night(ROWS[:200].assign(late=np.arange(200) >= 150), "--holdout", "late")
    assert night(ROWS[:250].assign(late=np.arange(250) >= 150), "--holdout", "late")["version"] == 2


def test_a_champion_outlives_its_deleted_run(scratch):
    night(ROWS[:200])
    expected = scored("models:/line@champion", "table.csv")
    for found in all_runs():
        client().delete_run(found.info.run_id)
    assert (
        run(
            "mlflow",
            "gc",
            "--tracking-uri",
            "sqlite:///mlflow.db",
            "--backend-store-uri",
            "sqlite:///mlflow.db",
        ).status
        == 0
    )
    pd.testing.assert_frame_equal(scored("models:/line@champion", "table.csv"), expected)
    hoggfit("predict", "--data", "table.csv").refused("no finished run")
    assert "cannot be compared" in night(ROWS[:300])["reason"]


def test_a_feed_whose_claims_vanish_is_held(scratch):
    rng = np.random.default_rng(0)
    policies = pd.DataFrame({"x": rng.normal(size=2400), "y": rng.poisson(0.13, 2400)})
    counts = {"formula": "y ~ x", "models": "poisson"}
    night(policies[:1200], **counts)
    held = night(policies.assign(y=policies["y"] * (policies.index < 1200)), **counts)
    assert held["alias"] == "challenger" and "which have 0" in held["reason"]
    assert night(policies, **counts)["alias"] == "champion"
