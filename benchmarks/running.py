"""Run hoggfit and its peers as commands, under a clock and a watch on memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import psutil
from jobs import LIKELIHOODS, Job
from workloads import make_table

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Run:
    seconds: float
    gigabytes: float  # the peak of all its processes together
    output: str
    stopped: str  # why it was cut short, if it was

    @property
    def summary(self) -> dict[str, Any]:
        return json.loads(self.output)

    @property
    def figures(self) -> dict[str, dict[str, float]]:
        """A peer's figures, by model."""
        found: dict[str, dict[str, float]] = {}
        for line in self.output.splitlines():
            if line.startswith("{"):
                figures = json.loads(line)
                found.setdefault(figures.pop("model", ""), {}).update(figures)
        return found

    @property
    def peer_seconds(self) -> float:
        """Fit and LOO alone, without imports; if it was stopped, all the time that it had."""
        timed = [f.get(key, 0.0) for f in self.figures.values() for key in ("fit_seconds", "loo_seconds")]
        return self.seconds if self.stopped else sum(timed)


def run(*words: str | Path, limit: float = float("inf"), lines: int = 1, **environment: str) -> Run:
    """A peer prints a line once it is loaded, and `limit` counts from then. It may print `lines` in any
    case.
    """
    most = 0.9 * psutil.virtual_memory().available
    environment |= {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("MLFLOW_")}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began, peak, stopped = time.perf_counter(), 0, ""
        process = psutil.Popen(words, stdout=output, stderr=errors, env=inherited | environment)
        while process.poll() is None:
            printed = os.pread(output.fileno(), 4096, 0).count(b"\n") if limit < float("inf") else 1
            began = began if printed else time.perf_counter()
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
                if peak > most or (time.perf_counter() - began > limit and printed >= lines):
                    stopped = "out of memory" if peak > most else "unfinished"
                    for each in family:
                        each.kill()
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                process.wait(0.05)
        seconds = time.perf_counter() - began
        output.seek(0), errors.seek(0)
        if process.returncode and not stopped:
            if "MemoryError" not in (said := errors.read()):
                sys.exit(f"{words[:2]} failed:\n{said[-2000:]}")
            stopped = "out of memory"
        return Run(seconds, peak / 1e9, output.read(), stopped)


@dataclass(frozen=True)
class Bench:
    seed: int
    patience: float  # a peer is stopped after this many times our own time
    reference: Path
    rscript: str | None

    @cache  # noqa: B019  one instance lives as long as the program
    def path(self, table: str, suffix: str = ".parquet") -> Path:
        if table == "motor":
            return self.reference / "bemtpl97.parquet"
        path, frame = Path(table + suffix).resolve(), make_table(table, self.seed)
        frame.to_parquet(path) if suffix == ".parquet" else frame.to_csv(path, index=False)
        return path

    def ours(self, job: Job, ladder: bool = False, *more: str, warm: bool = True, **environment: str) -> Run:
        """The whole command. `warm` first compiles its kernels, as any earlier run would have."""
        words = ["hoggfit", "train", "--data", self.path(job.table), *job.options, "--json", *more]
        words += [] if ladder else ["--models", job.model]
        if warm:
            run(*words)
        return run(*words, **environment)

    def bambi(self, jobs: list[Job], stage: str = "loo", **more: Any) -> Run:
        described = json.dumps([asdict(job) for job in jobs])
        return run(
            sys.executable,
            HERE / "peer.py",
            self.path(jobs[0].table),
            described,
            stage,
            **more,
        )

    def rstanarm(self, job: Job, limit: float) -> Run:
        formula = f"{job.response} ~ {job.right_side}{job.offset}"
        family = str(LIKELIHOODS[job.likelihood][2])
        return run(
            str(self.rscript), HERE / "peer.R", self.path(job.table, ".csv"), formula, family, limit=limit
        )
