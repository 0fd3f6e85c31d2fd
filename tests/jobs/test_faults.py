import contextlib
import json
import signal
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from harness import (
    QUICK,
    SLOW_ON_A_SERVER,
    aliases,
    all_runs,
    artifacts,
    client,
    environment,
    hoggfit,
    http_server,
    is_gone,
    kept_folder,
    kill_group,
    line_table,
    run,
    saved,
    scored,
    started,
    train,
    wait_until,
)

import hoggfit as api
from hoggfit.posterior import load_fit

# Two quick models, then several seconds of others.
SLOW = ["--formula", "y ~ x + (1 + x | g)", "--draws", "4000", "--models"]
SLOW += ["ols,normal,student_t+heteroscedastic+hierarchical,laplace+hierarchical,student_t+hierarchical"]


SIGNALS = [
    (signal.SIGINT, True, 130),
    (signal.SIGTERM, True, 143),
    (signal.SIGTERM, False, 143),
    (signal.SIGHUP, True, 129),
    (signal.SIGKILL, False, -9),
]


@pytest.mark.parametrize(
    ("store", "how", "whole_group", "status"),
    [
        *(
            pytest.param("embedded", *case, marks=[pytest.mark.slow] * (case != SIGNALS[-1]))
            for case in SIGNALS
        ),
        *(pytest.param("server", *case, marks=[pytest.mark.slow] * (case != SIGNALS[1])) for case in SIGNALS),
    ],
    indirect=["store"],
)
def test_a_signal_ends_every_run_and_every_helper(scratch, store, how, whole_group, status):
    table, temporary = saved(line_table(5000)), scratch / "tmp"
    temporary.mkdir()
    with started(
        "hoggfit", "train", "--data", table, *SLOW, env=environment(TMPDIR=str(temporary))
    ) as process:
        wait_until(lambda: "hierarchical: sampling" in process.said(), process)
        if how == signal.SIGKILL:  # it leaves no time to make runs that a slow store has not made yet
            wait_until(lambda: any(temporary.glob("hoggfit-*/receipt.json")), process)
        helpers = psutil.Process(process.pid).children(recursive=True)
        kill_group(process, how) if whole_group else process.send_signal(how)
        assert process.wait(60) == status
        wait_until(lambda: all(map(is_gone, helpers)), seconds=60)
        assert "Traceback" not in process.said()
    assert [found.info.status for found in all_runs()] == ["KILLED", "FINISHED", "FINISHED"]
    assert not list(temporary.glob("hoggfit-*"))
    parent, _, normal = all_runs()
    assert scored(normal.info.run_id, table)["pred_mean"].notna().all()
    hoggfit("predict", "--data", table).refused("no finished run")
    hoggfit("predict", "--data", table, "--model", parent.info.run_id).refused("did not finish")


@SLOW_ON_A_SERVER
@pytest.mark.slow
def test_an_interrupted_predict_leaves_the_old_output_and_nothing_else(scratch, store):
    train(saved(line_table()), "y ~ x", *QUICK)
    rows = saved(line_table(400_000), "rows.parquet")
    Path("out.csv").write_text("yesterday's")
    launcher = client().create_run("0").info.run_id  # as `mlflow run` would
    words = ["hoggfit", "predict", "--data", rows, "--output", "out.csv"]
    for how, status in ((signal.SIGTERM, 143), (signal.SIGKILL, -9)):
        with started(*words, env=environment(MLFLOW_RUN_ID=launcher)) as process:
            wait_until(lambda: list(scratch.glob(".partial-*")), process)
            kill_group(process, how)
        assert (process.returncode, client().get_run(launcher).info.status) == (status, "KILLED")
        assert Path("out.csv").read_text() == "yesterday's"
        wait_until(lambda: not list(scratch.glob(".partial-*")), seconds=60)


def with_little_room(kilobytes, *words):
    """No file may grow past this size, which fails a write as a full disk does."""
    return run("bash", "-c", f'ulimit -f {kilobytes}; exec hoggfit "$@"', "bash", *words)


@pytest.mark.slow
def test_a_full_disk_loses_nothing(scratch):
    first = train(saved(line_table()), "y ~ x", *QUICK, "--register", "line")
    words = ["train", "--data", saved(line_table(300)), "--formula", "y ~ x", *QUICK]

    no_room_to_fit = with_little_room(20, *words)
    no_room_to_log = with_little_room(400, *words, "--register", "line")
    no_room_to_score = with_little_room(10, "predict", "--data", "table.csv", "--output", "out.csv")
    for done in (no_room_to_fit, no_room_to_log, no_room_to_score):
        assert (done.status, done.err.count("error: "), "Traceback" in done.err) == (1, 1, False), done.err
    assert not list(scratch.glob("*out.csv")) + list(scratch.glob(".partial-*"))
    assert hoggfit("predict", "--data", "table.csv", "--json").json["model_run_id"] == first["run_id"]
    assert aliases("line") == {"champion": 1}

    kept = kept_folder(no_room_to_log.err)
    from_disk = scored(kept, "table.csv")
    logged = hoggfit("log", kept, "--json").json
    assert logged["rows_used"] == 300
    pd.testing.assert_frame_equal(scored("latest", "table.csv"), from_disk)


@pytest.mark.slow
def test_a_tracking_server_that_goes_away(scratch, tmp_path_factory, monkeypatch):
    home, table = tmp_path_factory.mktemp("server"), saved(line_table(2200)[:2000])
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with http_server("mlflow", "server", cwd=home) as server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url)
        first = run(
            "hoggfit", "train", "--data", table, "--formula", "y ~ x", *QUICK, "--register", "line", "--json"
        ).json
        pd.testing.assert_frame_equal(scored("latest", table), scored("models:/line@champion", table))
        with started(
            "hoggfit", "train", "--data", table, *SLOW, "--no-plots", "--register", "line"
        ) as process:
            wait_until(lambda: len(all_runs(kind="model")) > 1, process)
            kill_group(server)
            assert process.wait(300) == 1
            said = process.said()
    assert "Traceback" not in said
    assert not Path("mlflow.db").exists()
    assert hoggfit("predict", "--data", table).status == 1

    with http_server("mlflow", "server", cwd=home, port=server.port):
        assert hoggfit("predict", "--data", table, "--json").json["model_run_id"] == first["run_id"]
        logged = hoggfit("log", kept_folder(said), "--json").json
        assert [found.info.status for found in all_runs(kind="ladder")] == ["FINISHED"] * 2
        assert len(all_runs(kind="model")) == 1 + 5
        assert hoggfit("predict", "--data", table, "--json").json["model_run_id"] == logged["run_id"]
        assert (
            train(saved(line_table(2200)), "y ~ x", *QUICK, "--register", "line")["registry"]["against"] == 1
        )


@SLOW_ON_A_SERVER
@pytest.mark.slow
def test_eight_first_runs_at_once(store):
    words = [
        "hoggfit",
        "train",
        "--data",
        saved(line_table()),
        "--formula",
        "y ~ x",
        *QUICK,
        "--register",
        "line",
    ]
    with contextlib.ExitStack() as stack:
        processes = [stack.enter_context(started(*words, "--seed", seed)) for seed in range(8)]
        for process in processes:
            assert process.wait(300) == 0, process.said()
        assert sum("first model" in process.said() for process in processes) == 1
    assert [found.info.status for found in all_runs()] == ["FINISHED"] * 16
    assert aliases("line") == {"champion": 8}
    assert api.load("models:/line@champion").converged


@pytest.mark.parametrize("kills", [3, pytest.param(20, marks=pytest.mark.slow)])
@SLOW_ON_A_SERVER
@pytest.mark.slow
def test_kills_at_random_moments(scratch, store, kills):
    rows, moments = line_table(3000), np.random.default_rng(kills)
    words = [
        "hoggfit",
        "train",
        "--data",
        "table.csv",
        "--formula",
        "y ~ x",
        "--models",
        "ols,normal,student_t",
    ]
    words += ["--no-plots", "--register", "line"]
    (scratch / "tmp").mkdir()

    def night(number, kill_after=None):
        """Return how long the job ran once it had read its table, which is when it starts to write."""
        saved(rows[: 200 + 50 * number])
        with started(*words, env=environment(TMPDIR=str(scratch / "tmp"))) as process:
            wait_until(lambda: "Read x" in process.said(), process)
            began = time.monotonic()
            if kill_after is None:
                assert process.wait(300) == 0, process.said()
            else:
                time.sleep(kill_after)
            return time.monotonic() - began

    night(0, kill_after=moments.uniform(0, 1.5))  # while the store is being made
    duration = night(1)
    for number in range(2, kills + 1):
        night(number, kill_after=moments.uniform(0, duration))
        whole = {found.info.run_id for found in all_runs(kind="ladder") if found.info.status == "FINISHED"}
        for reference in ("latest", *(f"models:/line@{alias}" for alias in aliases("line"))):
            assert (
                hoggfit("predict", "--model", reference, "--data", "table.csv", "--json").json["model_run_id"]
                in whole
            )
    for found in all_runs():
        kind, files = found.data.tags.get("hoggfit.kind"), artifacts(found.info.run_id)
        if found.info.status == "FINISHED" and kind == "model":
            assert load_fit(files / "posterior").rows is not None
        if found.info.status == "FINISHED" and kind == "ladder":
            assert api.load(json.loads((files / "summary.json").read_text())["model_uri"]).converged
    night(kills + 1)
    assert (
        api.load("models:/line@champion").summary()["parameters"]
        == api.load("latest").summary()["parameters"]
    )
    assert all(version.description for version in client().search_model_versions("name = 'line'"))
    wait_until(lambda: not list(scratch.glob("tmp/hoggfit-*/")), seconds=60)
