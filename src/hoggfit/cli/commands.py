"""Each command's options, its job and its output. A job's module is imported only when it runs."""

from collections.abc import Callable
from dataclasses import dataclass

from hoggfit.documents import Json
from hoggfit.files import partial_pattern
from hoggfit.jobs.options import (
    ExportOptions,
    LogOptions,
    ModelOptions,
    PlotsOptions,
    PredictOptions,
    TrainOptions,
    option,
)
from hoggfit.jobs.terminal import show_prediction, show_training
from hoggfit.leftovers import removed_if_killed
from hoggfit.memory import memory_errors
from hoggfit.table.options import ReadOptions
from hoggfit.workflow.options import FitOptions

type Summary = Json


@dataclass(frozen=True)
class OutputOptions:
    json: bool = option(False, "print the summary as one JSON document")


@dataclass(frozen=True)
class Command:
    help: str
    options: tuple[type, ...]
    job: Callable[..., Summary]
    show: Callable[[Summary], str]

    @property
    def kinds(self) -> tuple[type, ...]:
        return (*self.options, OutputOptions)


def _train(job: TrainOptions, fit: FitOptions, read: ReadOptions, launcher: str | None) -> Summary:
    from hoggfit.jobs.request import Request
    from hoggfit.jobs.train import train

    return train(Request(job, fit, read, launcher))


def _predict(model: ModelOptions, job: PredictOptions, read: ReadOptions, launcher: str | None) -> Summary:
    from hoggfit.jobs.predict import predict

    with (
        removed_if_killed(*map(partial_pattern, job.outputs)),
        memory_errors("Score with a model of fewer --draws, or on a larger machine."),
    ):
        return predict(model, job, read, launcher)


def _plots(job: PlotsOptions, read: ReadOptions, **_: object) -> Summary:
    from hoggfit.jobs.plots import redraw

    return redraw(job, read)


def _export(model: ModelOptions, job: ExportOptions, **_: object) -> Summary:
    from hoggfit.jobs.references import export

    return export(model, job.output)


def _log(job: LogOptions, **_: object) -> Summary:
    from hoggfit.jobs.upkeep import log_kept

    return log_kept(job)


def _repair(**_: object) -> Summary:
    from hoggfit.jobs.upkeep import repair

    return repair()


COMMANDS = {
    "train": Command(
        "fit the ladder of models and log it to MLflow",
        (TrainOptions, FitOptions, ReadOptions),
        _train,
        show_training,
    ),
    "predict": Command(
        "score rows from a stored posterior",
        (ModelOptions, PredictOptions, ReadOptions),
        _predict,
        show_prediction,
    ),
    "plots": Command(
        "redraw a run's plots and report",
        (PlotsOptions, ReadOptions),
        _plots,
        lambda done: (
            f"Drew the plots and report of run {done['run_id']} into {done['output'] or 'its artifacts'}."
        ),
    ),
    "export": Command(
        "copy a model to a plain folder that needs no store",
        (ModelOptions, ExportOptions),
        _export,
        lambda done: f"Exported to {done['output']}.",
    ),
    "log": Command(
        "log a fit that was kept on disk when the store failed",
        (LogOptions,),
        _log,
        lambda done: f"Logged as run {done['run_id']}. The folder can now be removed.",
    ),
    "repair": Command(
        "create the store, or mend its paths after its folder moved",
        (),
        _repair,
        lambda _: "The store is in order.",
    ),
}
