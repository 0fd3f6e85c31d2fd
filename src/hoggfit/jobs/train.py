"""The train job. Its helpers start before the slow imports, so that all of them load side by side."""

import logging
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from hoggfit.documents import Json
from hoggfit.errors import InputError
from hoggfit.jobs.request import Request, digest, rows_digest
from hoggfit.memory import memory_errors
from hoggfit.tracking import lookup, registry
from hoggfit.tracking.outbox import KIND, PLOTS, RunFolder
from hoggfit.tracking.tracker import Tracker

if TYPE_CHECKING:
    from hoggfit.design import Encoding
    from hoggfit.jobs.painter import Painter
    from hoggfit.table import Table
    from hoggfit.workflow.problem import Problem

log = logging.getLogger("hoggfit")

_WITH_LESS_MEMORY = "Use fewer rows, terms or --draws, or a larger machine."


def train(request: Request, frame: Any = None) -> Json:
    """Fit, log and, if asked, register. Return the summary."""
    job = request.job
    with Tracker() as tracker, ExitStack() as helpers, memory_errors(_WITH_LESS_MEMORY):
        painter = None
        if not job.no_plots and not job.by:
            from hoggfit.jobs.painter import Painter

            painter = helpers.enter_context(Painter())
        from hoggfit.table import read_table
        from hoggfit.workflow.problem import prepare

        table = read_table(job.data if frame is None else frame, request.read)
        if job.by:
            from hoggfit.jobs import segments

            split = segments.prepare_segments(table, request.fit, job.by)
            first, data_hash = next(iter(split.problems.values())), split.data_hash
            rows = digest([data_hash, split.n_rows, *map(rows_digest, split.problems.values())])
        else:
            first = prepare(table, request.fit)
            data_hash, rows = first.data_hash, rows_digest(first)
        for name, reading in first.design.encoding.readings.items():
            log.info("Read %s%s: %s", name, " (first segment)" if job.by else "", reading)
        fingerprint = request.fingerprint(rows)
        may_rest = job.register and not (job.refit or job.force)
        if may_rest and (unchanged := tracker.try_call(_unchanged, job.register, fingerprint)):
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


def _unchanged(name: str, fingerprint: str) -> Json | None:
    """Return the summary of the registered version that already answers this request, if there is one."""
    standing = registry.standing(name)
    for alias, version in standing.items():
        if version.fingerprint != fingerprint:
            continue
        try:
            summary = lookup.read_summary(version.run_id)
        except InputError:  # its run has been cleared out
            return None
        reason = (
            f"The data, specification and version are unchanged since version {version.number}, "
            f"which is @{alias}. Nothing was fitted; --refit fits it again."
        )
        entry = {"name": name, "version": version.number, "alias": alias, "reason": reason, "nights_held": 0}
        if alias == registry.CHALLENGER:
            why = summary.get("registry", {}).get("reason", "")
            entry |= {"reason": f"{reason} {why}", "nights_held": version.nights_held}
        elif held := standing.get(registry.CHALLENGER):  # the feed has been put back
            registry.end_run_of_holds(name, held)
        return summary | {"unchanged": True, "registry": entry}
    return None


def _describe(run: RunFolder, request: Request, table: "Table", problem: "Problem", data_hash: str) -> None:
    job = request.job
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
            "columns": _columns(problem.design.encoding, job.by),
        },
    )


def _columns(encoding: "Encoding", by: str | None) -> list[Json]:
    """The columns used, as MLflow describes them. Those that predict can do without are not required."""
    types = {"number": "double", "date": "datetime", "label": "string"}
    kinds = {name: used.kind for name, used in (encoding.measures | encoding.variables).items()}
    needed = {*encoding.variables, encoding.roles.exposure, encoding.roles.trials, by}
    columns = (({by: "label"} if by else {}) | kinds).items()
    described = [{"name": name, "type": types[kind], "required": name in needed} for name, kind in columns]
    return sorted(described, key=lambda column: not column["required"])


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
