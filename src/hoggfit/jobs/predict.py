"""The predict job: one pass over the rows, a batch at a time, so that memory does not grow with the file."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import pandas as pd

from hoggfit.bundle import Scorer
from hoggfit.documents import Json, to_json
from hoggfit.errors import InputError
from hoggfit.jobs.options import ModelOptions, PredictOptions
from hoggfit.jobs.references import load_model
from hoggfit.jobs.totals import Total, Totals, row_draws, sum_batch
from hoggfit.jobs.workers import in_order
from hoggfit.results.estimates import Scores
from hoggfit.table import ReadOptions, Table, output_format, read_batches, write_table
from hoggfit.tracking import runs
from hoggfit.tracking.lookup import StoredRun
from hoggfit.tracking.store import StoreError, store_errors

log = logging.getLogger("hoggfit")

BATCH_ROWS = 50_000
PREVIEW_ROWS = 10


@dataclass(frozen=True)
class Scoring:
    """All that is needed to score a batch, wherever that happens."""

    model: Scorer
    job: PredictOptions
    allow_failed: bool


@dataclass(frozen=True)
class Batch:
    rows: pd.DataFrame
    added: pd.DataFrame  # the same rows' predictions alone, by line
    scores: Scores | None
    totals: dict[str, Total]


@dataclass
class Tally:
    totals: Totals
    status: Counter[str] = field(default_factory=Counter)
    scores: list[Scores] = field(default_factory=list)
    preview: list[Json] = field(default_factory=list)

    def passing(self, batches: Iterable[Batch]) -> Iterator[pd.DataFrame]:
        for number, batch in enumerate(batches):
            self.status.update(batch.added["pred_status"].value_counts().to_dict())
            self.totals.add(batch.totals)
            if batch.scores and batch.scores.rows:
                self.scores.append(batch.scores)
            if number:
                log.info("Scored %s rows", f"{self.status.total():,}")
            else:
                self.preview = to_json(batch.added.head(PREVIEW_ROWS).reset_index().to_dict("records"))
            yield batch.rows

    def pooled_scores(self) -> Json | None:
        if not self.scores:
            return None
        batches = pd.DataFrame(self.scores, dtype=float)
        share = batches["rows"] / batches["rows"].sum()
        pooled = {name: share @ batches[name] for name in ("log_score", "coverage")}
        return to_json(
            {"rows": int(batches["rows"].sum()), "rmse": math.sqrt(share @ batches["rmse"] ** 2), **pooled}
        )


def predict(
    chosen: ModelOptions, job: PredictOptions, reading: ReadOptions, launcher: str | None = None
) -> Json:
    _check_outputs(job)
    tables = read_batches(job.data, reading, BATCH_ROWS)
    first = next(tables)  # a bad file is refused before the store is opened
    tables = chain([first], tables)
    model, run = load_model(chosen)
    prob, tally = job.prob or model.prob, Tally(Totals(job.total_by))
    scored = tally.passing(
        in_order(score_batch, Scoring(model, job, chosen.allow_failed), tables, job.scheduler)
    )
    if job.output:
        write_table(scored, job.output)
    else:
        for _ in scored:
            pass
    summary: Json = {
        "model": model.name,
        "model_run_id": run and run.run_id,
        "output": job.output,
        "prob": prob,
        "rows": tally.status.total(),
        "status": dict(tally.status.most_common()),
        "scores": tally.pooled_scores(),
    }
    if job.wants_totals:
        summary["totals"] = _finish_totals(tally.totals, job, prob)
        summary["totals_of"] = _what_is_summed(model, first)
    elif not job.output and not job.row_draws:
        summary["preview"] = tally.preview
    if job.row_draws:
        again = read_batches(job.data, reading, BATCH_ROWS)
        write_table((frame for table in again for frame in row_draws(model, table)), job.row_draws)
    summary["run_id"] = _log_scores(summary, job, run, launcher)
    return summary


def score_batch(scoring: Scoring, table: Table) -> Batch:
    model, job = scoring.model, scoring.job
    rows = model.predict(table, job.prob, scoring.allow_failed)
    added = rows.iloc[:, len(table.names) :]
    if job.output and output_format(job.output) == ".parquet":  # a CSV's numbers become numbers there
        rows = pd.concat([table.to_frame(typed=True), added], axis=1).set_axis(rows.columns, axis=1)
    return Batch(
        rows,
        added.set_axis(pd.Index(table.lines, name=table.line_unit)),
        model.summarise(table, added) if "pred_log_score" in added else None,
        sum_batch(model, table, added["pred_mean"].to_numpy(), job.total_by) if job.wants_totals else {},
    )


def _check_outputs(job: PredictOptions) -> None:
    taken = {Path(job.data).resolve(): "the input"}
    for name in job.outputs:
        output_format(name)
        path = Path(name).resolve()
        if clash := next((taken[place] for place in (path, *path.parents) if place in taken), None):
            raise InputError(f"Writing {name} would change {clash}. Choose another name.")
        taken[path] = "another output"


def _what_is_summed(model: Scorer, table: Table) -> str:
    response, column = model.members[0][0].encoding.response_name, model.weight_column
    if column and not table.has(column):
        log.warning('%s has no column "%s", so each row counts once in the totals.', table.name, column)
    return f"{column} × {response}" if column and table.has(column) else response


def _finish_totals(totals: Totals, job: PredictOptions, prob: float) -> list[Json]:
    described = totals.describe(prob)
    if unscored := described[-1]["rows_unscored"]:
        log.warning(
            "The totals leave out %s rows that could not be scored; see pred_status.", f"{unscored:,}"
        )
    if job.totals_output:
        write_table([pd.DataFrame(described)], job.totals_output)
    if job.total_draws:
        write_table(totals.draws(), job.total_draws)
    return described


def _log_scores(
    summary: Json, job: PredictOptions, run: StoredRun | None, launcher: str | None
) -> str | None:
    """The rows are already written, so a store that fails now costs only a notice."""
    if not summary["scores"] or not (run or launcher):
        return None
    metrics = {name: value for name, value in summary["scores"].items() if value is not None}
    tags = {"model_run_id": summary["model_run_id"], "scored_data": job.data, "prob": summary["prob"]}
    try:
        with store_errors():
            return runs.log_prediction(
                launcher, run.experiment if run else None, Path(job.data).name, metrics, tags
            )
    except (StoreError, InputError) as error:
        log.warning("The scores were not logged. %s", error)
        return None
