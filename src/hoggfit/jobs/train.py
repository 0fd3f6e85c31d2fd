"""The train job. Its helpers start before the slow imports, so that all of them load side by side."""

import logging
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from hoggfit.jobs.request import Request, digest, rows_digest
from hoggfit.tracking import lookup, registry
from hoggfit.tracking.outbox import FINGERPRINT, KIND, PLOTS, RunFolder
from hoggfit.tracking.tracker import Tracker

if TYPE_CHECKING:
    from hoggfit.plots import Painter
    from hoggfit.table import Table
    from hoggfit.workflow.problem import Problem

log = logging.getLogger("hoggfit")


def train(request: Request, frame: Any = None) -> dict[str, Any]:
    """Fit, log and, if asked, register. Return the summary."""
    job = request.job
    with Tracker() as tracker, ExitStack() as helpers:
        painter = None
        if not job.no_plots and not job.by:
            from hoggfit.plots import Painter

            painter = helpers.enter_context(Painter())
        from hoggfit.table import read_table
        from hoggfit.workflow.problem import prepare

        table = read_table(job.data if frame is None else frame, request.read)
        if job.by:
            from hoggfit.jobs import segments

            split = segments.prepare_segments(table, request.fit, job.by)
            first, data_hash = next(iter(split.problems.values())), split.data_hash
            rows = digest([data_hash, *map(rows_digest, split.problems.values())])
        else:
            first = prepare(table, request.fit)
            data_hash, rows = first.data_hash, rows_digest(first)
        for name, reading in first.design.encoding.readings.items():
            log.info("Read %s%s: %s", name, " (first segment)" if job.by else "", reading)
        fingerprint = request.fingerprint(rows)
        if unchanged := _unchanged(tracker, request, fingerprint):
            return unchanged

        _describe(tracker.run, request, table, first, data_hash)
        tracker.post(tracker.run)
        if job.by:
            segments.fit_segments(tracker, request, split)
        else:
            _fit_ladder(tracker, request, first, painter)
        summary = tracker.finish()
        if job.register:
            from hoggfit.jobs.retraining import register

            summary = register(tracker, job.register, job.force, summary, table, fingerprint)
        return summary


def _unchanged(tracker: Tracker, request: Request, fingerprint: str) -> dict[str, Any] | None:
    """Return the summary of the registered version that already answers this request, if there is one."""
    job = request.job
    if not job.register or job.refit or job.force:
        return None
    for alias, version in tracker.call(registry.standing, job.register).items():
        if version.tags.get(FINGERPRINT) == fingerprint:
            reason = (
                f"The data, specification and version are unchanged since version {version.number}, "
                f"which is @{alias}. Nothing was fitted; --refit fits it again."
            )
            entry = {"name": job.register, "version": version.number, "alias": alias, "reason": reason}
            return tracker.call(lookup.read_summary, version.run_id) | {"unchanged": True, "registry": entry}
    return None


def _describe(run: RunFolder, request: Request, table: "Table", problem: "Problem", data_hash: str) -> None:
    job, encoding = request.job, problem.design.encoding
    types = {"number": "double", "date": "datetime", "label": "string"}
    run.describe(
        name=f"by {job.by}: {request.fit.formula}" if job.by else request.fit.formula,
        experiment=job.experiment,
        launcher=request.launcher,
        params={"data": job.data or table.name, "by": job.by, **asdict(request.fit)},
        tags={KIND: "segments" if job.by else "ladder", "data_hash": data_hash},
        dataset={
            "name": table.name,
            "path": request.provenance()["data_path"],
            "hash": data_hash,
            "rows": table.n_rows,
            "columns": [
                {"name": name, "type": types[used.kind]} for name, used in encoding.variables.items()
            ],
        },
    )


def _fit_ladder(tracker: Tracker, request: Request, problem: "Problem", painter: "Painter | None") -> None:
    from hoggfit.jobs.staging import stage_models, stage_verdict

    run, drawings = tracker.run, []

    def on_model(fit: Any, child: RunFolder) -> None:
        tracker.post(child)
        if painter:
            drawings.append(painter.model(fit, problem.design, child.artifacts / PLOTS))

    ladder = stage_models(run, problem, on_model)
    summary = ladder.summary | request.provenance()
    if painter:
        drawings.append(painter.ladder(summary, ladder.fits, problem.design, run.artifacts))
    stage_verdict(run, summary, with_model=True)
    tracker.post(run)
    _wait_for(drawings)


def _wait_for(drawings: list[Future[Any]]) -> None:
    """A plot that fails must not cost the fit."""
    for cause in {repr(error) for drawing in drawings if (error := drawing.exception())}:
        log.warning("Some plots could not be drawn (%s). The fit is sound; hoggfit plots tries again.", cause)
