"""Limits and ranks through a job file, segments and a served model."""

import mlflow.pyfunc
import numpy as np
import pandas as pd
from harness import hoggfit, saved, scored, train


def test_limits_from_a_job_file_reach_segments_exports_and_totals(scratch, root):
    losses = pd.read_csv(root / "data" / "losses.csv")
    losses["state"] = np.where(losses["loss"] >= losses["limit"], "capped", "paid")
    table = saved(losses[(losses["limit"] < 25_000) | (losses["state"] == "paid")])
    (scratch / "job.toml").write_text('right_censored = "state=capped"\ntruncated_below = 250\n')
    summary = train(
        table, "loss ~ log(value)", "--config", "job.toml", "--models", "lognormal", "--by", "limit"
    )
    assert not summary["failed_segments"]
    assert hoggfit("export", "--output", "model").status == 0
    done = hoggfit("predict", "--model", "model", "--data", table, "--totals")
    assert done.status == 0 and "uncensored, untruncated loss" in done.err
    words = ["--data", table, "--formula", "loss ~ 1", "--by", "limit", "--right-censored", "state=caped"]
    hoggfit("train", *words).refused('no label "caped"')


def test_every_level_has_a_column_in_every_segment_and_when_served(scratch, root):
    patients = pd.read_csv(root / "data" / "patients.csv")
    table = saved(patients.query("smoker == 'no' or health != 'excellent'"))
    ranks = ["poor", "fair", "good", "excellent"]
    train(table, "health ~ age", "--ranks", ",".join(ranks), "--by", "smoker", "--register", "health")
    rows = pd.DataFrame({"age": [30, 30, None], "smoker": ["yes", "no", "no"]})
    expected = scored("models:/health@champion", saved(rows, "new.parquet")).filter(like="pred_prob")
    assert list(expected) == [f"pred_prob[{rank}]" for rank in ranks]
    np.testing.assert_allclose(expected.sum(axis=1, skipna=False), [1, 1, np.nan])
    served = mlflow.pyfunc.load_model("models:/health@champion").predict(rows[:1]).filter(like="pred_prob")
    pd.testing.assert_frame_equal(served, expected[:1])
    assert served["pred_prob[excellent]"][0] == 0
