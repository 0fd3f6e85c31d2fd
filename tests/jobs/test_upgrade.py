"""A store that release 0.1.0 filled, used by today's code."""

import subprocess
import sys

import pandas as pd
import pytest
from harness import ROOT, aliases, environment, hoggfit, line_table, run, saved, scored

RELEASE = "d8638b6"
pytestmark = pytest.mark.slow


@pytest.fixture
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE, "src"], capture_output=True)
    if archive.returncode:
        pytest.skip("this checkout lacks the release's commit")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    env = environment(PYTHONPATH=str(folder / "src"))
    return lambda script, *words: run(sys.executable, folder / "src" / script, *words, env=env)


@pytest.mark.parametrize("more", [["--formula", "y ~ x + (1 | g)"], ["--formula", "y ~ x", "--by", "g"]])
def test_its_champion_scores_redraws_and_is_succeeded(scratch, released, more):
    rows, words = (
        line_table(900),
        ["--data", "table.csv", "--register", "line", "--no-plots", "--json", *more],
    )
    saved(rows[:800])
    first = released("train.py", *words).json
    released("predict.py", "--model", "latest", "--data", "table.csv", "--output", "old.parquet", "--json")
    old = pd.read_parquet("old.parquet")["pred_mean"]
    for model in ("models:/line@champion", first["run_id"]):
        pd.testing.assert_series_equal(scored(model, "table.csv")["pred_mean"], old)
    assert scored(first["run_id"], "table.csv", "--stack")["pred_mean"].notna().all()
    drawn = hoggfit("plots", "--run", first["run_id"], "--output", "drawn")
    assert drawn.status == 0 and "Could not draw" not in drawn.err and any(scratch.rglob("report.html"))

    saved(rows.assign(y=rows["y"].where(rows.index < 800, 100 * rows["y"])))
    assert hoggfit("train", *words).registered["registry"]["alias"] == "challenger"
    saved(rows)
    assert hoggfit("train", *words).registered["registry"]["against"] == 1
    assert int(aliases("line")["champion"]) == 3
