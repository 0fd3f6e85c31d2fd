"""The nightly job against each kind of store. tests/retraining has the rule itself."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import (
    SLOW_ON_A_SERVER,
    aliases,
    all_runs,
    artifacts,
    client,
    collect_garbage,
    copy_project,
    hoggfit,
    kill_group,
    line_table,
    run,
    saved,
    scored,
    started,
    wait_until,
)

import hoggfit as api
from hoggfit.jobs import retraining

ROWS = line_table(3000)
pytestmark = pytest.mark.usefixtures("store")


def attempt(frame, *words, formula="y ~ x + g", models="normal", file="table.csv"):
    options = ["--formula", formula, "--models", models, "--no-plots", "--register", "line", "--json"]
    return hoggfit("train", "--data", saved(frame, file), *options, *words)


def night(frame, *words, **settings):
    return attempt(frame, *words, **settings).registered["registry"]


def descriptions():
    versions = client().search_model_versions("name = 'line'")
    return {int(version.version): version.description for version in versions}


def in_cents(frame, rows):
    changed = frame.copy()
    changed.loc[rows, "y"] *= 100
    return changed


@SLOW_ON_A_SERVER
@pytest.mark.slow
def test_nights_through_mlflow_run(scratch):
    copy_project(scratch)
    Path("job.toml").write_text(
        'data = "night.csv"\nformula = "y ~ x + g"\nmodels = "normal"\nno_plots = true\n'
    )
    job = ["mlflow", "run", ".", "--env-manager", "local", "-P", "config=job.toml", "-P", "register=line"]

    def play(frame, is_held=False):
        saved(frame, "night.csv")
        done = run(*job)
        assert bool(done.status) == is_held, done.err
        return " ".join(done.out.split())

    assert "first model" in play(ROWS[:200])
    assert aliases("line") == {"champion": 1}

    assert "Nothing was fitted" in play(ROWS[:200])
    assert (aliases("line"), len(all_runs(kind="model"))) == ({"champion": 1}, 1)

    assert "On 100 new rows" in play(ROWS[:300])
    assert aliases("line") == {"champion": 2}
    good = scored("models:/line@champion", saved(ROWS[:5]))

    assert "100 new rows are higher" in play(in_cents(ROWS[:400], slice(300, None)), is_held=True)
    assert api.load().summary()["parameters"] == api.load("models:/line@challenger").summary()["parameters"]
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


@SLOW_ON_A_SERVER
def test_the_run_records_what_moved():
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


@SLOW_ON_A_SERVER
def test_a_real_change_is_held_with_the_facts_until_it_is_accepted():
    night(ROWS[:200])
    risen = ROWS.assign(y=ROWS["y"] * np.where(ROWS.index < 200, 1, 2.5))
    assert night(risen[:260])["nights_held"] == 1
    entry = night(risen[:320])
    assert (entry["nights_held"], entry["principles_failed"]) == (2, ["succession"])
    assert entry["observed"] / entry["champion_expected"] == pytest.approx(2.5, rel=0.05)
    for words in ("lines 202, 203", "2 nights running", "times that", "intervals cover", "--force"):
        assert words in entry["reason"]

    again = attempt(risen[:320]).registered
    assert (again["unchanged"], again["registry"]["alias"]) == (True, "challenger")
    assert entry["reason"] in again["registry"]["reason"]

    assert "Promoted by --force" in night(risen[:320], "--force")["reason"]
    assert night(risen[:380])["alias"] == "champion"
    assert aliases("line") == {"champion": 5}
    assert [text.split()[0] for _, text in sorted(descriptions().items())] == [
        *("Promoted.", "Held", "Held", "Promoted", "Promoted")
    ]


def test_a_held_night_does_not_break_the_next():
    night(ROWS[:200])
    assert "clearly worse" in night(ROWS[:300], formula="y ~ g")["reason"]
    assert night(ROWS[:200])["version"] == 1  # the job is put back, which ends the run of holds
    assert night(ROWS[:30])["nights_held"] == 1
    for version in client().search_model_versions("name = 'line'"):
        (artifacts(version.run_id) / retraining.LEDGER).unlink()  # as a version that was registered by hand
    assert night(ROWS[:300])["alias"] == "champion"
    assert aliases("line") == {"champion": 4}


@SLOW_ON_A_SERVER
@pytest.mark.slow
def test_suspect_rows_are_remembered_through_other_holds():
    night(ROWS[:400])
    spoilt = ROWS.assign(y=ROWS["y"] + 2 * ROWS.index.isin(range(400, 440)))
    assert night(spoilt[:440])["alias"] == "challenger"
    assert "response has changed" in night(spoilt[:440], formula="x ~ g")["reason"]
    assert "40 rows held before" in night(spoilt)["reason"]
    assert night(ROWS)["alias"] == "champion"


@SLOW_ON_A_SERVER
def test_what_counts_as_unchanged():
    night(ROWS[:200])
    assert attempt(ROWS[:200][["y", "g", "x"]].assign(unused=1), file="other.parquet").json["unchanged"]
    assert night(ROWS[:200], "--seed", "2")["version"] == 2
    gaps = ROWS[:230].assign(x=ROWS["x"][:200])
    assert "30 of the 30 rows that arrived cannot be used" in night(gaps, "--seed", "2")["reason"]


@SLOW_ON_A_SERVER
def test_new_held_out_rows_are_a_change():
    night(ROWS[:200].assign(late=np.arange(200) >= 150), "--holdout", "late")
    entry = night(ROWS[:250].assign(late=np.arange(250) >= 150), "--holdout", "late")
    assert (entry["version"], entry["alias"]) == (2, "champion")


@SLOW_ON_A_SERVER
def test_a_version_has_an_alias_or_a_reason(monkeypatch):
    def fail(*_, **__):
        raise OSError("the connection broke")

    with monkeypatch.context() as patch:
        patch.setattr(retraining, "judge", fail)
        assert attempt(ROWS[:200]).status == 1
    assert descriptions() == {}
    with monkeypatch.context() as patch:
        patch.setattr(type(client()), "set_registered_model_alias", fail)
        assert attempt(ROWS[:200]).status == 1
    assert "was stopped" in descriptions()[1]
    result = api.train(ROWS[:200], "y ~ x + g", models="normal", no_plots=True, register="line")
    assert (result.is_held, aliases("line")) == (False, {"champion": 2})
    assert api.train(ROWS[:30], "y ~ x + g", models="normal", no_plots=True, register="line").is_held


@SLOW_ON_A_SERVER
def test_a_champion_outlives_its_deleted_run():
    run_id = attempt(ROWS[:200]).json["run_id"]
    expected = scored("models:/line@champion", "table.csv")
    for found in all_runs():
        client().delete_run(found.info.run_id)
    hoggfit("predict", "--model", run_id, "--data", "table.csv").refused("was deleted", "runs restore")
    collect_garbage()
    pd.testing.assert_frame_equal(scored("models:/line@champion", "table.csv"), expected)
    hoggfit("predict", "--data", "table.csv").refused("no finished run")
    assert "cannot be compared" in night(ROWS[:200])["reason"]


def test_a_lost_file_is_named():
    summary = attempt(ROWS[:200]).json
    shutil.rmtree(artifacts(summary["models"]["normal"]["run_id"]) / "posterior")
    hoggfit("predict", "--data", "table.csv").refused("lost a file", "posterior")
    assert "cannot be compared" in night(ROWS[:300])["reason"]
