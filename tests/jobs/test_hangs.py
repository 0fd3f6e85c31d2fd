"""A store that never answers. Requests time out after a second here, where users' wait twelve."""

import contextlib
import signal
import socket
import sys
from pathlib import Path

import pytest
from harness import (
    QUICK,
    all_runs,
    environment,
    free_port,
    frozen,
    hoggfit,
    kept_folder,
    line_table,
    run,
    saved,
    scored,
    started,
    wait_until,
)

from hoggfit.tracking.store import store_errors

ON_A_SERVER = pytest.mark.parametrize("store", ["server"], indirect=True)


@pytest.fixture
def deaf(scratch, monkeypatch):
    """The store is a socket that accepts nothing. Gives a count of the requests that reached it."""
    with socket.create_server(("127.0.0.1", 0)) as listener, contextlib.ExitStack() as connections:
        listener.setblocking(False)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{listener.getsockname()[1]}")
        taken = []

        def requests():
            with contextlib.suppress(BlockingIOError):
                while True:
                    taken.append(connections.enter_context(listener.accept()[0]))
            return len(taken)

        yield requests


def job(*words):
    return ["train", "--data", saved(line_table()), "--formula", "y ~ x", *QUICK, *words]


def test_all_tries_of_a_request_fit_well_within_a_minute():
    from mlflow import environment_variables as settings

    with store_errors():
        retries = settings.MLFLOW_HTTP_REQUEST_MAX_RETRIES.get()
        pauses = settings.MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR.get() * 2**retries + retries
        assert (retries + 1) * settings.MLFLOW_HTTP_REQUEST_TIMEOUT.get() + pauses < 45
    assert not settings.MLFLOW_HTTP_REQUEST_TIMEOUT.is_set()  # a program's own use of MLflow is left alone


@pytest.mark.parametrize(
    "words", [["--register", "line"], pytest.param(["--by", "g"], marks=pytest.mark.slow)]
)
def test_a_hung_server_is_waited_for_once_and_the_fit_is_kept(deaf, monkeypatch, words):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    done = hoggfit(*job(*words))
    assert (done.status, done.err.count("error: "), deaf()) == (1, 1, 3), done.err
    assert set(scored(kept_folder(done.err), "table.csv")["pred_status"]) == {"ok"}


def test_a_store_that_is_down_from_the_start_costs_no_fit(scratch, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    done = hoggfit(*job("--register", "line"))
    assert (done.status, done.err.count("Fitting goes on")) == (1, 1)
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert hoggfit("log", kept_folder(done.err), "--json").json["best"] == "normal"


@ON_A_SERVER
def test_sigterm_ends_a_job_whose_server_hangs_and_keeps_its_fit(scratch, store):
    (temporary := scratch / "tmp").mkdir()
    script = (
        "import sys; from hoggfit.cli import main; from hoggfit.tracking import tracker; "
        "tracker.GRACE_SECONDS = 1; sys.exit(main())"
    )
    env = environment(TMPDIR=str(temporary), MLFLOW_HTTP_REQUEST_TIMEOUT="1000")
    with frozen(store), started(sys.executable, "-c", script, *job(), env=env) as process:
        wait_until(lambda: any("FINISHED" in f.read_text() for f in temporary.glob("*/run.json")), process)
        process.terminate()
        assert process.wait(120) == 143
        kept = kept_folder(process.said())
    assert Path(kept).parent.name == "unlogged"
    assert hoggfit("log", kept).status == 0
    assert [found.info.status for found in all_runs(kind="ladder")] == ["FINISHED"]


def test_sigterm_ends_a_job_that_cannot_unwind():
    script = """
import signal, threading
from hoggfit.jobs.process import signals_interrupt
with signals_interrupt(grace_seconds=0.1):
    try:
        signal.raise_signal(signal.SIGTERM)
    finally:
        threading.Event().wait()
"""
    assert run(sys.executable, "-c", script, timeout=120).status == 128 + signal.SIGTERM
