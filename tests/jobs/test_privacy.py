import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import artifacts, environment, free_port, hoggfit, line_table, run, saved, scored, train

import hoggfit as api
from hoggfit.disclosure import copy_for_release
from hoggfit.posterior import load_fit
from hoggfit.tracking.credentials import without_credentials

SECRET = "hunter2"
SCRIPT = """
import logging, os, sys, mlflow, hoggfit
logging.basicConfig(level=logging.INFO)
def train():
    return hoggfit.train("table.csv", "y ~ x", models="normal", no_plots=True, register="line")
print(train(), train().summary, hoggfit.load("models:/line@champion").name)
mlflow.set_tracking_uri(os.environ["DOWN"])
try:
    hoggfit.load()
except OSError as error:
    print("hidden:", error.__cause__, error.__context__)
    train()
"""


@pytest.mark.parametrize("store", ["server"], indirect=True)
def test_a_password_in_the_address_is_shown_and_stored_nowhere(scratch, store):
    saved(line_table())
    up, down = (f"http://ann:{SECRET}@127.0.0.1:{port}" for port in (store.port, free_port()))
    env = environment(
        MLFLOW_TRACKING_URI=up, DOWN=down, MLFLOW_LOGGING_LEVEL="DEBUG", MLFLOW_HTTP_REQUEST_MAX_RETRIES="0"
    )
    done = run(sys.executable, "-c", SCRIPT, env=env)
    assert ("@champion" in done.out, "hidden: None None" in done.out, "StoreError" in done.err) == (True,) * 3
    assert SECRET not in done.out + done.err
    files = [file for top in (scratch, store.files.parent) for file in top.rglob("*") if file.is_file()]
    assert not [file for file in files if SECRET.encode() in file.read_bytes()]


@pytest.mark.parametrize(
    "address",
    [
        f"http://ann:a@{SECRET}@127.0.0.1:PORT",
        f"http://ann:{SECRET}/{SECRET}@127.0.0.1:PORT",
        f"http://ann:{SECRET}#{SECRET}@127.0.0.1:PORT",
        f"http://ann:{SECRET} {SECRET}@127.0.0.1:PORT",
        f"http://127.0.0.1:PORT?token={SECRET}",
        f"htp://ann:{SECRET}@127.0.0.1:PORT",
        f"postgresql+absent://ann:{SECRET}@127.0.0.1:PORT/mlflow?password={SECRET}",
    ],
)
def test_no_error_quotes_a_password(scratch, monkeypatch, address):
    address = address.replace("PORT", str(free_port()))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    table = saved(line_table())
    for words in (["--data", table], ["--data", address], ["--data", table, "--model", address]):
        done = hoggfit("predict", *words)
        assert (done.err.count("error: "), SECRET in done.out + done.err) == (1, False), done.err


def test_a_token_that_a_server_echoes_is_hidden(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", SECRET)
    assert without_credentials(f"Bearer {SECRET} has expired") == "Bearer *** has expired"


def leaves(tree):
    if isinstance(tree, dict | list):
        return [
            leaf for branch in (tree.values() if isinstance(tree, dict) else tree) for leaf in leaves(branch)
        ]
    return [tree]


def test_a_released_model_holds_nothing_of_any_rows_response(scratch):
    import mlflow

    frame = line_table(1200).assign(w=np.random.default_rng(1).uniform(1, 2, 1200).round(4))
    frame.loc[[776, 1110], "y"] = 987.654, -123.456
    words = ["--models", "normal,student_t,mixture", "--weights", "w", "--no-plots"]
    summary = train(saved(frame), "y ~ x + g", *words)
    folders = [Path(mlflow.artifacts.download_artifacts(summary["model_uri"]))]
    for name, model in summary["models"].items():
        assert hoggfit("export", "--model", model["run_id"], "--output", name).status == 0
        pd.testing.assert_frame_equal(scored(name, "table.csv"), scored(model["run_id"], "table.csv"))
        assert api.load(name).summary()["parameters"] == model["parameters"]
        folders.append(Path(name))

    stored = artifacts(summary["models"]["normal"]["run_id"]) / "posterior"
    private = {778, 1112, frame["w"].max(), *frame["y"], *load_fit(stored).rows["residual"]}

    def leaks(file):
        found = leaves(json.loads(file.read_text()) | {"tape": None})
        texts = [leaf for leaf in found if isinstance(leaf, str) and ("987.65" in leaf or "123.45" in leaf)]
        return [*texts, *private.intersection(found)]

    assert leaks(stored / "fit.json")
    assert [leaks(file) for folder in folders for file in folder.rglob("fit.json")] == [[]] * 4
    assert api.load("normal").to_arviz(frame, log_likelihood=True)["log_likelihood"].sizes["line"] == 1200


def test_a_damaged_fit_gets_no_new_checksum(root, tmp_path):
    copy_for_release(root / "tests" / "posterior" / "stored" / "v1-curve", tmp_path / "a")
    document = json.loads((tmp_path / "a" / "fit.json").read_text())
    (tmp_path / "a" / "fit.json").write_text(json.dumps(document | {"prob": 0.5}))
    with pytest.raises(api.InputError, match="damaged"):
        copy_for_release(tmp_path / "a", tmp_path / "b")
