import contextlib
import json
import os
import signal
import socket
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
    client,
    collect_garbage,
    environment,
    free_port,
    frozen,
    hoggfit,
    is_gone,
    kill_group,
    line_table,
    saved,
    scored,
    started,
    train,
    wait_until,
)

from hoggfit.jobs import predict as predict_job
from hoggfit.jobs.cluster import Cluster
from hoggfit.jobs.workers import each_outcome

LABELS = ("north", "007", "../a/b", "tiny")
MANY = line_table(24 * 40, groups=[f"s{number:02}" for number in range(24)])
LOSSES = ("workers die", "workers hang", "scheduler dies", "scheduler hangs")


def with_a_tiny_segment():
    frame = line_table(400, groups=LABELS)
    return frame[(frame["g"] != "tiny") | (frame.index < 4)]


def parameters(summary):
    return {
        label: {name: model["parameters"] for name, model in segment.get("models", {}).items()}
        for label, segment in summary["segments"].items()
    }


def test_each_segment_gets_its_own_ladder_and_its_own_rows(scratch):
    import mlflow

    frame = with_a_tiny_segment()
    done = hoggfit("train", "--data", saved(frame), "--formula", "y ~ x", "--by", "g", *QUICK, "--json")
    summary = done.json
    assert summary["failed_segments"] == ["tiny"]
    assert 'Segment "tiny" failed' in done.err
    assert {run.data.tags["mlflow.parentRunId"] for run in all_runs(kind="segment")} == {summary["run_id"]}
    assert [run.info.status for run in all_runs()] == ["FINISHED"] * 7

    new = pd.DataFrame(
        {"g": ["007", "north", "tiny", "7", None, "../a/b", "007"], "x": np.linspace(-1, 1, 7)}
    )
    routed = scored("latest", saved(new, "new.csv"))
    assert list(routed["pred_status"]) == [
        "ok",
        "ok",
        "failed_segment",
        "unknown_level",
        "missing_input",
        "ok",
        "ok",
    ]
    assert list(routed["pred_mean"].notna()) == list(routed["pred_status"] == "ok")
    served = mlflow.pyfunc.load_model(summary["model_uri"]).predict(new)
    np.testing.assert_array_equal(served["pred_high"], routed["pred_high"])
    assert list(scored("latest", saved(new[3:4], "one.csv"))) == list(routed)

    alone = train(saved(frame.query("g == '007'"), "alone.csv"), "y ~ x", *QUICK)
    assert alone["models"]["normal"]["parameters"] == parameters(summary)["007"]["normal"]
    assert scored("latest", "new.csv")["pred_high"][6] == routed["pred_high"][6]

    assert hoggfit("plots", "--run", summary["segments"]["007"]["run_id"], "--output", "drawn").status == 0
    assert Path("drawn/report.html").is_file()


@SLOW_ON_A_SERVER
@pytest.mark.slow
def test_a_rerun_fits_only_what_is_missing_and_retraining_checks_each_segment(store):
    def night(frame):
        words = ["--data", saved(frame), "--formula", "y ~ x", "--by", "g", "--register", "line", "--json"]
        return hoggfit("train", *words, *QUICK).registered

    first = night(with_a_tiny_segment())
    second = night(line_table(400, groups=LABELS))
    statuses = {label: segment["status"] for label, segment in second["segments"].items()}
    assert statuses == dict.fromkeys(LABELS, "reused") | {"tiny": "fitted"}
    assert second["segments"]["north"]["run_id"] == first["segments"]["north"]["run_id"]
    assert second["registry"]["new_groups"] == ["segment[tiny]"]
    assert set(scored("models:/line@champion", "table.csv")["pred_status"]) == {"ok"}

    more = line_table(80, seed=1, groups=LABELS)
    in_cents = more.assign(y=more["y"].where(more["g"] != "north", more["y"] * 100))
    assert (
        'new rows with g "north"'
        in night(pd.concat([line_table(400, groups=LABELS), in_cents]))["registry"]["reason"]
    )
    assert (
        'cannot score "g[tiny]"' in night(pd.concat([with_a_tiny_segment(), more[:3]]))["registry"]["reason"]
    )
    assert aliases("line") == {"champion": 2, "challenger": 4}


@SLOW_ON_A_SERVER
@pytest.mark.slow
def test_a_rerun_after_the_parent_is_cleared_out(store):
    words = [saved(line_table(80, groups=("a", "b"))), "y ~ x", "--by", "g", *QUICK]
    first = train(*words)
    client().delete_run(first["run_id"])
    client().delete_run(first["segments"]["b"]["models"]["normal"]["run_id"])
    collect_garbage()
    second = train(*words)
    assert [segment["status"] for segment in second["segments"].values()] == ["reused", "fitted"]
    assert set(scored("latest", "table.csv")["pred_status"]) == {"ok"}


def test_segments_are_announced_before_they_are_checked(scratch):
    done = hoggfit("train", "--data", saved(line_table(2000)), "--formula", "y ~ xx", "--by", "g")
    assert done.err.startswith("Checking the segments by g: 4 to go")


@pytest.mark.slow
def test_workers_and_their_files_go_with_a_killed_job(scratch):
    (temporary := scratch / "tmp").mkdir()
    command = ["train", "--data", saved(MANY), "--formula", "y ~ x", "--by", "g", *QUICK, "--draws", "5000"]
    with started("hoggfit", *command, env=environment(TMPDIR=str(temporary))) as process:
        wait_until(lambda: "(1 of 24)" in process.said(), process)
        helpers = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        wait_until(lambda: all(map(is_gone, helpers)), seconds=60)
    assert not list(temporary.glob("hoggfit-*"))


def test_segments_are_independent_in_a_total(scratch):
    """Twin segments have identical draws, as they come from one seed."""
    frame = line_table(20)
    train(saved(pd.concat([frame.assign(g="a"), frame.assign(g="b")])), "y ~ x", "--by", "g", *QUICK)
    saved(pd.DataFrame({"g": ["a", "b"] * 200, "x": 0.0}), "new.csv")
    hoggfit("predict", "--data", "new.csv", "--total-by", "g", "--total-draws", "draws.csv")
    totals = pd.read_csv("draws.csv").pivot(index="draw", columns="group", values="total")
    assert abs(totals["a"].corr(totals["b"])) < 0.08


def test_a_thin_segment_with_two_values_is_not_taken_for_binary(scratch):
    frame = line_table(40, groups=("many", "two"))
    frame.loc[frame["g"] == "two", "y"] = [3, 4] * 10
    summary = train(saved(frame), "y ~ x", "--by", "g")
    assert all("normal" in segment["models"] for segment in summary["segments"].values())


@pytest.mark.slow
def test_it_is_read_as_the_other_segments_are(scratch, rng):
    frame = line_table(200, groups=("many", "two"))
    frame["y"] = rng.poisson(1.2, 200).clip(max=np.where(frame["g"] == "two", 1, 99))
    summary = train(saved(frame), "y ~ x", "--by", "g")
    assert [segment["best"] for segment in summary["segments"].values()] == ["poisson", "poisson+hurdle"]
    summary = train(saved(frame), "y ~ x", "--by", "g", "--models", "poisson", "--no-plots")
    assert [each["checks_pass"] for each in (*summary["segments"].values(), summary)] == [True, False, False]


def test_what_is_wrong_with_every_segment_stops_the_job(scratch):
    words = ["train", "--data", saved(line_table(2100)), "--formula"]
    hoggfit(*words, "y ~ xx", "--by", "g").refused('no column "xx"')
    hoggfit(*words, "y ~ x", "--by", "gg").refused('no column "gg"')
    hoggfit(*words, "y ~ x", "--by", "y").refused("up to 2,000")
    assert not Path("mlflow.db").exists()


def test_a_process_that_dies_fails_only_its_own_item():
    def work(number):
        return os._exit(1) if number == 2 else 12 // number

    outcomes = dict(each_outcome(work, {str(number): number for number in range(7)}, None))
    failed = {name for name, outcome in outcomes.items() if isinstance(outcome, Exception)}
    assert failed == {"0", "2"}
    assert [outcomes[name] for name in "13456"] == [12, 4, 3, 2, 2]


@pytest.mark.slow
def test_an_interrupted_job_is_taken_up_where_it_stopped(scratch):
    command = ["train", "--data", saved(MANY), "--formula", "y ~ x", "--by", "g", *QUICK, "--draws", "5000"]
    with started("hoggfit", *command) as process:
        wait_until(lambda: "(4 of 24)" in process.said(), process)
        kill_group(process, signal.SIGINT)
        assert (process.returncode, "Traceback" in process.said()) == (130, False), process.said()
    done = len(all_runs(kind="segment"))
    assert 4 <= done < 24
    assert [run.info.status for run in all_runs(kind="segments")] == ["KILLED"]
    summary = hoggfit(*command, "--json").json
    assert sum(segment["status"] == "reused" for segment in summary["segments"].values()) == done
    assert [run.data.tags["mlflow.parentRunId"] for run in all_runs(kind="segment")] == [
        summary["run_id"]
    ] * 24


@contextlib.contextmanager
def cluster(folder):
    """A scheduler and two workers, each in a folder of its own."""
    from distributed import Client

    address = f"tcp://127.0.0.1:{free_port()}"
    loopback = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with contextlib.ExitStack() as stack:
        scheduler = stack.enter_context(
            started("dask", "scheduler", "--host", address, *loopback, cwd=folder)
        )
        workers = []
        for name in ("one", "two"):
            (home := folder / name).mkdir()
            words = [
                "dask",
                "worker",
                address,
                "--host",
                "127.0.0.1",
                "--nthreads",
                1,
                "--no-nanny",
                *loopback,
            ]
            workers.append(stack.enter_context(started(*words, cwd=home, env=environment(TMPDIR=str(home)))))
        with Client(address, timeout=120, set_as_default=False) as dask:
            dask.wait_for_workers(2, timeout=120)
        yield address, scheduler, workers


@pytest.mark.slow
def test_dask_gives_the_local_results_even_when_a_worker_is_killed(scratch, tmp_path_factory, monkeypatch):
    words = ["--data", saved(MANY), "--formula", "y ~ x", "--by", "g", "--models", "normal,student_t"]
    local = hoggfit("train", *words, "--experiment", "local", "--json").json
    MANY.assign(year=np.arange(len(MANY)) % 3).to_parquet("parts", partition_cols=["year"])
    scoring = ["predict", "--model", local["run_id"], "--data", "parts", "--total-by", "year", "--json"]
    monkeypatch.setattr(predict_job, "BATCH_ROWS", 100)
    here = hoggfit(*scoring, "--output", "here.parquet").json

    with cluster(tmp_path_factory.mktemp("dask")) as (address, _, workers):
        there = hoggfit(*scoring, "--output", "there.parquet", "--scheduler", address).json
        assert (there["totals"], there["scores"]) == (here["totals"], here["scores"])
        pd.testing.assert_frame_equal(
            pd.read_parquet("there.parquet"), pd.read_parquet("here.parquet"), check_exact=True
        )

        with started("hoggfit", "train", *words, "--scheduler", address, "--json") as process:
            wait_until(lambda: "(4 of 24)" in process.said(), process)
            kill_group(workers[0])
            assert "(24 of 24)" not in process.said()
            assert process.wait(300) == 0, process.said()
            remote = json.loads(process.said()[process.said().index("{\n") :])
    assert remote["failed_segments"] == []
    assert parameters(remote) == parameters(local)
    assert client().get_run(remote["run_id"]).info.status == "FINISHED"


@pytest.mark.parametrize(
    "loss",
    [
        "workers die",
        *(pytest.param(loss, marks=pytest.mark.slow) for loss in LOSSES if loss != "workers die"),
    ],
)
@pytest.mark.parametrize("job", ["train", pytest.param("predict", marks=pytest.mark.slow)])
def test_a_lost_cluster_ends_the_job(scratch, tmp_path_factory, monkeypatch, loss, job):
    monkeypatch.setattr(predict_job, "BATCH_ROWS", 20)
    words = ["--data", saved(MANY), "--formula", "y ~ x", "--by", "g", *QUICK]
    if job == "predict":
        train(saved(MANY), "y ~ x", *QUICK)
        words = words[:2]
    first_done, stack = Cluster.first_done, contextlib.ExitStack()

    def lose_after_one(self, futures):
        done = first_done(self, futures)
        monkeypatch.setattr(Cluster, "first_done", first_done)
        monkeypatch.setattr("hoggfit.jobs.cluster.SILENT_SECONDS", 3)
        for process in workers if loss.startswith("workers") else [scheduler]:
            stack.enter_context(frozen(process)) if "hang" in loss else kill_group(process)
        return done

    monkeypatch.setattr(Cluster, "first_done", lose_after_one)
    with cluster(tmp_path_factory.mktemp("dask")) as (address, scheduler, workers), stack:
        done = hoggfit(job, *words, "--scheduler", address)
    assert (done.status, done.err.count("error: "), "is lost" in done.err) == (1, 1, True), done.err
    if job == "train":
        assert [run.info.status for run in all_runs(kind="segments")] == ["FAILED"]
        assert {run.info.status for run in all_runs(kind="segment")} == {"FINISHED"}


def test_a_scheduler_that_does_not_answer(scratch, monkeypatch):
    monkeypatch.setattr("hoggfit.jobs.cluster.CONNECT_SECONDS", 0.3)
    words = ["--data", saved(line_table()), "--formula", "y ~ x", "--by", "g"]
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        hoggfit("train", *words, "--scheduler", address).refused("dask scheduler")
    assert [run.info.status for run in all_runs()] == ["FAILED"]
