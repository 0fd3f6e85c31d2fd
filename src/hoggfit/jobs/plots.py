"""The plots job: redraw a stored run's plots and report from its training table."""

import logging
from dataclasses import asdict
from pathlib import Path

from hoggfit.bundle import split_rows
from hoggfit.documents import Json
from hoggfit.errors import InputError
from hoggfit.jobs.options import PlotsOptions
from hoggfit.jobs.painter import draw_ladder, draw_model
from hoggfit.leftovers import scratch_folder
from hoggfit.posterior import load_fit
from hoggfit.table import Table, read_table
from hoggfit.table.options import ReadOptions
from hoggfit.tracking import lookup, runs
from hoggfit.tracking.keys import safe_file_name
from hoggfit.tracking.outbox import PLOTS, POSTERIOR
from hoggfit.tracking.store import store_errors
from hoggfit.workflow.options import FitOptions
from hoggfit.workflow.problem import Problem, prepare

log = logging.getLogger("hoggfit")


def redraw(options: PlotsOptions, reading: ReadOptions) -> Json:
    with store_errors():
        run = lookup.find_run(options.run, options.experiment, allow_failed=options.run != "latest")
        if run.kind == "model" and run.parent_id:
            run = lookup.find_run(run.parent_id)
        summary = lookup.read_summary(run.run_id)
    table = _training_table(summary, options.data, reading)
    ladders = {
        label: ladder
        for label, ladder in summary.get("segments", {"": summary}).items()
        if "models" in ladder
    }
    problems = {label: _same_problem(ladder, table) for label, ladder in ladders.items()}
    with scratch_folder() as scratch:
        top = Path(options.output) if options.output else scratch / "drawn"
        for label, ladder in ladders.items():
            folder = top / safe_file_name(label) if label else top
            _draw(ladder, problems[label], folder, scratch, upload=not options.output)
    return {"run_id": run.run_id, "output": options.output}


def _training_table(summary: Json, data: str | None, reading: ReadOptions) -> Table:
    if not (source := data or summary["data_path"]):
        raise InputError("This run was trained on a DataFrame. Save it as Parquet, and give it with --data.")
    given = {name: value for name, value in asdict(reading).items() if value is not None}
    stored = summary["read_options"] if Path(source).suffix == Path(summary["data_path"] or "").suffix else {}
    return read_table(source, ReadOptions(**(stored | given)))


def _same_problem(ladder: Json, table: Table) -> Problem:
    if "segment" in ladder:
        table = table.take(split_rows(table, ladder["by"]).get(ladder["segment"], slice(0)))
    problem = prepare(table, FitOptions(**ladder["options"]))
    if problem.data_hash != ladder["data"]["hash"]:
        raise InputError(
            f"{table.name} is not the table that run {ladder['run_id']} was trained on: its data_hash is "
            f"{problem.data_hash[:12]}, and the run's is {ladder['data']['hash'][:12]}. "
            "Give that table with --data."
        )
    return problem


def _draw(ladder: Json, problem: Problem, folder: Path, scratch: Path, upload: bool) -> None:
    fits, drawn = {}, {ladder["run_id"]: folder / "ladder" if upload else folder}
    for name, model in ladder["models"].items():
        log.info("Drawing %s", name)
        with store_errors():
            stored = lookup.fetch(model["run_id"], POSTERIOR, scratch)
        fits[name] = load_fit(stored)
        drawn[model["run_id"]] = folder / name
        draw_model(fits[name], problem.design, folder / name / PLOTS, ols=fits.get("ols"))
    draw_ladder(ladder, fits, problem.design, drawn[ladder["run_id"]])
    if upload:
        with store_errors():
            for run_id, files in drawn.items():
                runs.upload(run_id, files)
