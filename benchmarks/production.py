"""Time serving, segments and scoring beside their yardsticks: python benchmarks/production.py [CHECK ...]."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from workloads import make_table

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from harness import environment, model_server, post

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)

FORMULA = "y ~ x0 + (1 + x0 | g)"
EMPTY_MODEL = """
import mlflow
class Empty(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input, params=None):
        return model_input
mlflow.models.set_model(Empty())
"""


def command(*words: str) -> float:
    """Run a command, and return its peak memory in GB."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(words, env=environment(), **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(words)}")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def side_by_side(repeats: int, *works: Callable[[], object]) -> list[float]:
    """Median times, taken in turn so that a busy machine slows all alike."""
    rounds = [[seconds(work) for work in works] for _ in range(repeats)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def train_small() -> pd.DataFrame:
    table = make_table("small")
    table.to_csv("small.csv", index=False)
    command(
        "hoggfit", "train", "--data", "small.csv", "--formula", FORMULA, "--no-plots", "--register", "small"
    )
    return table


def ten_rows() -> None:
    rows = train_small()[:10]
    rows.drop(columns="y").to_csv("new.csv", index=False)
    rows.to_csv("known.csv", index=False)
    command("hoggfit", "export", "--output", "exported")
    cases = {
        "from the store": ["--data", "new.csv"],
        "with scores logged": ["--data", "known.csv"],
        "from the registry, with scores logged": ["--data", "known.csv", "--model", "models:/small@champion"],
        "from an exported folder": ["--data", "new.csv", "--model", "exported"],
    }
    works = [
        partial(command, "hoggfit", "predict", "--output", "out.csv", *words) for words in cases.values()
    ]
    bare, *times = side_by_side(7, partial(command, "python", "-c", "import mlflow"), *works)
    for name, taken in zip(cases, times, strict=True):
        print(f"ten rows {name}: {taken:.2f} s, {taken / bare:.2f} × import mlflow ({bare:.2f} s); limit 2")


def million_rows() -> None:
    table = make_table("huge")
    table[:20_000].to_parquet("part.parquet")
    formula = f"y ~ {' + '.join(table.filter(regex='^x'))} + (1 + x0 | g)"
    model = "student_t+heteroscedastic+hierarchical"
    command(
        "hoggfit", "train", "--data", "part.parquet", "--formula", formula, "--models", model, "--no-plots"
    )
    table.to_parquet("huge.parquet")
    table.round(6).to_csv("huge.csv", index=False)
    for suffix in ("parquet", "csv"):
        began = time.perf_counter()
        # A child's peak starts at its parent's, so a small process in between does the measuring.
        words = ["hoggfit", "predict", "--data", f"huge.{suffix}", "--output", f"out.{suffix}"]
        peak = float(subprocess.check_output([sys.executable, __file__, "--peak", *words]))
        print(f"a million rows, {suffix}: {time.perf_counter() - began:.0f} s, {peak:.2f} GB; limit 1.5")


def serving() -> None:
    import mlflow

    request = {"dataframe_records": train_small()[["x0", "g"]][:1].to_dict("records")}
    Path("empty.py").write_text(EMPTY_MODEL)
    mlflow.pyfunc.save_model("empty", python_model="empty.py", pip_requirements=["mlflow"])
    with model_server("empty", ".") as empty, model_server("models:/small@champion", ".") as ours:
        assert post(ours, request)[0] == post(empty, request)[0] == 200
        bare, served = side_by_side(300, partial(post, empty, request), partial(post, ours, request))
    print(
        f"one served row: {served * 1e3:.1f} ms, {(served - bare) * 1e3:.1f} ms over an empty pyfunc "
        f"({bare * 1e3:.1f} ms); limit 20"
    )


def segments() -> None:
    parts = [make_table("small", seed)[:200].assign(segment=f"s{seed}") for seed in range(50)]
    pd.concat(parts).to_csv("all.csv", index=False)
    for number, part in enumerate(parts):
        part.to_csv(f"{number}.csv", index=False)
    for formula in ("y ~ x0", FORMULA):
        train = partial(command, "hoggfit", "train", "--formula", formula, "--no-plots", "--data")
        train("all.csv")  # so that neither side compiles
        together = seconds(partial(train, "all.csv", "--by", "segment"))
        apart = sum(seconds(partial(train, f"{number}.csv")) for number in range(len(parts)))
        print(
            f"fifty segments, {formula}: {together:.1f} s, {together / apart:.3f} of fifty commands "
            f"({apart:.0f} s); limit 0.2"
        )


CHECKS = {check.__name__: check for check in (ten_rows, million_rows, serving, segments)}

if __name__ == "__main__":
    if sys.argv[1:2] == ["--peak"]:
        print(command(*sys.argv[2:]))
        sys.exit()
    for chosen in sys.argv[1:] or CHECKS:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            CHECKS[chosen]()
