"""Where a job may find itself: in a pool, short of memory, beside an old store, or on Windows."""

import nturl2path
import shutil
import sys
from pathlib import Path, PureWindowsPath
from urllib.parse import urlparse

import numpy as np
import pandas as pd
import pytest
from harness import QUICK, all_runs, hoggfit, line_table, run, saved, scored, train

import hoggfit as api
from hoggfit import files, memory
from hoggfit.kernels import trace
from hoggfit.tracking.database import file_uri


@pytest.mark.slow
def test_training_in_a_pool(scratch):
    saved(line_table())
    Path("job.py").write_text("""
import multiprocessing, hoggfit
def best(by):
    return hoggfit.train("table.csv", "y ~ x", models="normal", no_plots=True, by=by).best
if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        print(*pool.map(best, [None, "g"]))
""")
    done = run(sys.executable, "job.py")
    assert done.out.split() == ["normal"] * 2, done.err
    assert {found.info.status for found in all_runs()} == {"FINISHED"}


def test_an_old_file_store_is_left_alone(scratch, monkeypatch):
    old = scratch / "mlruns" / "0" / "meta.yaml"
    old.parent.mkdir(parents=True)
    old.write_text("experiment_id: '0'\nname: Default\n")
    words = ["--data", saved(line_table()), "--formula", "y ~ x", *QUICK, "--register", "line"]
    done = hoggfit("train", *words)
    assert (done.status, done.err.count("MLFLOW_TRACKING_URI=sqlite:///mlflow.db")) == (0, 1), done.err
    assert set(scored("models:/line@champion", "table.csv")["pred_status"]) == {"ok"}
    assert list(old.parent.iterdir()) == [old]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", str(scratch / "mlruns"))
    assert "MLFLOW_ALLOW_FILE_STORE=true" in hoggfit("repair").err  # the end of MLflow's own remedy


def test_a_fit_loads_while_arviz_has_it_open(root, tmp_path):
    import arviz

    folder = shutil.copytree(root / "tests" / "posterior" / "stored" / "v1-continuous", tmp_path / "fit")
    with arviz.from_netcdf(folder / "idata.nc") as tree:
        np.testing.assert_array_equal(
            tree["posterior"]["Intercept"], api.load(folder).parameters["Intercept"]
        )


@pytest.mark.parametrize(
    ("levels", "words"),
    [(1000, ["y ~ C(k)"]), (100_000, ["y ~ (1 | k)", "--models", "hierarchical"])],
    ids=["design", "draws"],
)
def test_work_within_the_limits_but_beyond_the_memory_is_refused(scratch, levels, words):
    rows = np.arange(248_000)
    table = saved(pd.DataFrame({"k": rows % levels, "y": np.sin(rows)}), "table.parquet")
    command = ["train", "--data", table, "--no-plots", "--formula", *words]
    done = run("bash", "-c", 'ulimit -v 3906250; exec hoggfit "$@"', "bash", *command)
    done.refused("would need about", "there are 4.0 GB")


def test_a_containers_limit_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", [limit := tmp_path / "memory.max"])
    limit.write_text("max\n")
    assert memory.memory_limit() > 500_000_000
    limit.write_text("500000000\n")
    assert memory.memory_limit() == 500_000_000


def test_memory_that_runs_out_unforeseen_is_one_message(scratch, monkeypatch):
    train(saved(line_table()), "y ~ x", *QUICK)
    for step in ("hoggfit.jobs.staging.climb", "hoggfit.jobs.predict.score_batch"):
        monkeypatch.setattr(step, lambda *_: np.empty(2**55))
    hoggfit("train", "--data", "table.csv", "--formula", "y ~ x", *QUICK).refused("ran out of memory")
    hoggfit("predict", "--data", "table.csv").refused("ran out of memory")
    assert all_runs()[-1].info.status == "FAILED"


@pytest.mark.parametrize(
    "name", ["formula/expression.py", "kernels/tape.py", "distributions/families/gamma.py"]
)
def test_cached_tapes_follow_the_code_that_makes_them(root, tmp_path, monkeypatch, name):
    package = shutil.copytree(root / "src" / "hoggfit", tmp_path / "hoggfit")
    monkeypatch.setattr(trace, "__file__", str(package / "kernels" / "trace.py"))
    before = trace._library_key.__wrapped__()
    (package / name).write_text("# edited")
    assert trace._library_key.__wrapped__() != before


@pytest.mark.parametrize("folder", [r"\\server\share\my runs\mlruns", r"C:\my runs\mlruns"])
def test_mlflow_takes_the_address_of_a_windows_folder(folder):
    from mlflow.utils.uri import is_local_uri

    address = file_uri(PureWindowsPath(folder))
    assert is_local_uri(address)
    assert nturl2path.url2pathname(urlparse(address).path) == folder


def test_a_file_that_windows_finds_open_is_tried_again_and_then_named(tmp_path, monkeypatch):
    replace, refusals = Path.replace, [PermissionError()] * (2 + files._REPLACE_TRIES)

    def as_on_windows(self, target):
        if refusals:
            raise refusals.pop()
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    with pytest.raises(PermissionError, match=r"a\.txt cannot be replaced\. Close"):
        files.write_text(tmp_path / "a.txt", "first")
    files.write_text(tmp_path / "a.txt", "second")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["second"]
