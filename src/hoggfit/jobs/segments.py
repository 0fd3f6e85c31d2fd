"""One ladder per segment, under one parent run."""

import logging
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import pandas as pd

from hoggfit.bundle import Bundle, split_rows
from hoggfit.distributions.support import YES_OR_NO
from hoggfit.documents import Json
from hoggfit.errors import InputError, name_lines
from hoggfit.files import atomic_folder
from hoggfit.jobs.request import Request, digest, rows_digest
from hoggfit.jobs.staging import best_fit, stage_models, stage_verdict
from hoggfit.jobs.workers import each_outcome
from hoggfit.table import Table, write_table
from hoggfit.tracking import lookup, runs
from hoggfit.tracking.outbox import BEST, FINGERPRINT, KIND, RunFolder
from hoggfit.tracking.tracker import Tracker
from hoggfit.workflow.options import FitOptions
from hoggfit.workflow.problem import Problem, prepare, read_limits

log = logging.getLogger("hoggfit")

MOST_SEGMENTS = 2000
_CHECKS_A_LINE = 250
_one_at_a_time = threading.Lock()  # a Dask worker may run tasks on several threads, and PyTensor cannot


@dataclass(frozen=True)
class Split:
    by: str
    problems: dict[str, Problem]
    refusals: dict[str, str]
    n_rows: int

    @property
    def data_hash(self) -> str:
        return digest(
            {label: problem.data_hash for label, problem in self.problems.items()}
            | dict.fromkeys(self.refusals)
        )


@dataclass(frozen=True)
class Task:
    problem: Problem
    record: Json
    provenance: Json


class _SegmentNotices(logging.Filter):
    """Names the segment in each notice, and drops those that another segment already gave."""

    def __init__(self) -> None:
        super().__init__()
        self._label, self._said = "", set[str]()

    @contextmanager
    def about(self, label: str) -> Iterator[None]:
        self._label = label
        log.addFilter(self)
        try:
            yield
        finally:
            log.removeFilter(self)

    def filter(self, record: logging.LogRecord) -> bool:
        if (text := record.getMessage()) in self._said:
            return False
        self._said.add(text)
        record.msg, record.args = 'Segment "%s": %s', (self._label, text)
        return True


def prepare_segments(table: Table, options: FitOptions, by: str) -> Split:
    """Check each segment's rows. Only what is wrong with all of them stops the job."""
    positions = split_rows(table, by)
    if len(positions) > MOST_SEGMENTS:
        raise InputError(
            f'{table.name}: column "{by}" has {len(positions):,} values, and --by takes up to '
            f"{MOST_SEGMENTS:,}. Put it in the formula as a group instead: (1 | {by})."
        )
    unlabelled = table.lines[pd.isna(table.labels(by))]
    if not positions:
        raise InputError(f'{table.name}: column "{by}" has no values to make segments of.')
    if len(unlabelled):
        log.warning('Left out for want of a "%s": %s.', by, name_lines(unlabelled, len(unlabelled)))
    read_limits(table, options)  # a label that no segment has is a mistake
    problems, refusals, notices = {}, {}, _SegmentNotices()

    def attempt(label: str, chosen: FitOptions) -> None:
        try:
            with notices.about(label):
                problems[label] = prepare(table.take(positions[label]), chosen)
        except InputError as error:
            problems.pop(label, None)
            refusals[label] = str(error)

    for number, label in enumerate(positions):
        if not number % _CHECKS_A_LINE:
            log.info("Checking the segments by %s: %d to go", by, len(positions) - number)
        attempt(label, options)
    # A thin segment may hold just two values of a response that has many. That does not make it binary.
    firsts = {label: problem.plan.first for label, problem in problems.items()}
    if others := Counter(first for first in firsts.values() if first.family.support != YES_OR_NO):
        for label in (label for label, first in firsts.items() if first not in others):
            attempt(label, replace(options, family=others.most_common(1)[0][0].name))
    if not problems:
        label, message = next(iter(refusals.items()))
        is_general = len(set(refusals.values())) == 1
        raise InputError(message if is_general else f'No segment can be fitted. In "{label}": {message}')
    return Split(by, problems, refusals, table.n_rows)


def fit_segments(tracker: Tracker, request: Request, split: Split) -> None:
    """Fill the tracker's folder with every segment: fitted now, taken from an earlier run, or failed."""
    run, job = tracker.run, request.job
    labels = sorted([*split.problems, *split.refusals])
    tasks = {label: _task(request, split, label) for label in split.problems}
    segments = {label: _failure(label, message) for label, message in split.refusals.items()}
    parts: dict[str, list[tuple[Path, float]]] = {label: [] for label in labels}

    if not (job.refit or job.force):
        wanted = {task.record["tags"][FINGERPRINT]: label for label, task in tasks.items()}
        found = tracker.try_call(lookup.find_segments, job.experiment, set(wanted), tracker.scratch)
        for fingerprint, stored in (found or {}).items():
            label, summary = wanted[fingerprint], stored.summary
            if summary["best"] != "ols":
                parts[label] = [(stored.best_fit, 1.0)]
            tracker.try_call(runs.adopt, run, summary["run_id"])
            segments[label] = summary | {"status": "reused"}
            del tasks[label]
        if reused := len(split.problems) - len(tasks):
            log.info("%d segments are unchanged since an earlier run, and are not fitted again.", reused)

    for label, outcome in each_outcome(fit_segment, tasks, job.scheduler):
        if isinstance(outcome, Exception):
            segments[label] = _failure(
                label, str(outcome) if isinstance(outcome, InputError) else repr(outcome)
            )
            continue
        child = run.child(labels.index(label))
        _unpack(outcome, child.path)
        summary = child.summary()
        if summary["best"] not in (None, "ols"):
            parts[label] = best_fit(child, summary)
        tracker.post(child)
        if summary["best"]:
            segments[label] = summary | {"status": "fitted"}
            log.info("%s = %s: %s (%d of %d)", split.by, label, summary["best"], len(segments), len(labels))
        else:
            segments[label] = summary | _failure(label, "No model passed the convergence gate.")

    if any(parts.values()):
        Bundle(parts, split.by).write(run.model)
    _stage_overview(run, request, split, {label: segments[label] for label in labels})


def fit_segment(task: Task) -> dict[str, bytes]:
    """Climb one ladder and return its RunFolder's files, so that a worker needs no disk or store of ours."""
    with _one_at_a_time, tempfile.TemporaryDirectory(prefix="hoggfit-") as folder:
        run = RunFolder(Path(folder))
        run.describe(**task.record)
        stage_verdict(run, stage_models(run, task.problem).summary | task.provenance, with_model=False)
        files = (file for file in run.path.rglob("*") if file.is_file())
        return {file.relative_to(run.path).as_posix(): file.read_bytes() for file in files}


def _task(request: Request, split: Split, label: str) -> Task:
    problem = split.problems[label]
    record = {
        "name": f"{split.by} = {label}",
        "entry": ["segments", label],
        "params": {"by": split.by, "segment": label, **asdict(request.fit)},
        "tags": {
            KIND: "segment",
            "data_hash": problem.data_hash,
            FINGERPRINT: digest([label, problem.plan.first.name, request.fingerprint(rows_digest(problem))]),
        },
    }
    return Task(problem, record, request.provenance() | {"by": split.by, "segment": label})


def _failure(label: str, message: str) -> Json:
    log.warning('Segment "%s" failed: %s', label, message)
    return {"status": "failed", "error": message, "best": None}


def _unpack(files: dict[str, bytes], folder: Path) -> None:
    with atomic_folder(folder) as partial:
        for name, content in files.items():
            (partial / name).parent.mkdir(parents=True, exist_ok=True)
            (partial / name).write_bytes(content)


def _stage_overview(run: RunFolder, request: Request, split: Split, segments: dict[str, Json]) -> None:
    failed = [label for label, segment in segments.items() if not segment["best"]]
    used = sum(segment["rows_used"] for segment in segments.values() if segment["best"])
    counts = {"rows_used": used, "rows_dropped": split.n_rows - used}
    bests = {segment["best"] for segment in segments.values()} - {None}
    best = "per segment" if len(bests) > 1 else next(iter(bests), None)
    columns = ("status", "best", "rows_used", "error")
    rows = [
        {"segment": label} | {key: entry.get(key) for key in columns} for label, entry in segments.items()
    ]
    write_table([pd.DataFrame(rows)], run.artifacts / "segments.csv")
    run.write_summary(
        {"formula": request.fit.formula, "by": split.by, "best": best, **counts, "failed_segments": failed}
        | {"checks_pass": all(segment.get("checks_pass") for segment in segments.values())}
        | request.provenance()
        | {"segments": segments}
    )
    run.describe(
        metrics={**counts, "segments": len(segments), "segments_failed": len(failed)},
        tags={BEST: best or "none"},
        status="FINISHED" if best else "FAILED",
    )
