"""The Python API: the same jobs as the command line, with the same option names."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from hoggfit.documents import Json
from hoggfit.jobs.options import ModelOptions, TrainOptions, build
from hoggfit.jobs.outcome import is_held
from hoggfit.jobs.process import signals_interrupt
from hoggfit.table.options import ReadOptions
from hoggfit.workflow.options import FitOptions

if TYPE_CHECKING:
    import pandas as pd

    from hoggfit.bundle import Scorer


@dataclass(frozen=True, repr=False)
class Result:
    """What `train` returns. `summary` is the document that `hoggfit train --json` prints."""

    summary: Json

    @property
    def run_id(self) -> str:
        return self.summary["run_id"]

    @property
    def best(self) -> str | None:
        """The best model's name, or None if none passed the convergence gate."""
        return self.summary["best"]

    @property
    def is_held(self) -> bool:
        """Whether the model was registered but held as @challenger, for which the command exits 4."""
        return is_held(self.summary)

    @cached_property
    def model(self) -> "Scorer":
        return load(self.run_id)

    def predict(self, rows: "pd.DataFrame", prob: float | None = None) -> "pd.DataFrame":
        return self.model.predict(rows, prob=prob)

    def __repr__(self) -> str:
        from hoggfit.jobs.terminal import show_training

        return show_training(self.summary)


def train(data: "pd.DataFrame | str | os.PathLike[str]", formula: str, **options: Any) -> Result:
    """Fit the ladder to a DataFrame or a file, and log it to MLflow."""
    from hoggfit.jobs import train as job

    is_file = isinstance(data, str | os.PathLike)
    values = {**options, "formula": formula, "data": os.fspath(data) if is_file else ""}
    chosen = build([TrainOptions, FitOptions, ReadOptions], values)
    with signals_interrupt():
        return Result(job.train(job.Request(*chosen), frame=None if is_file else data))


def load(
    reference: "str | os.PathLike[str]" = "latest",
    *,
    stack: bool = False,
    experiment: str | None = None,
    allow_failed: bool = False,
) -> "Scorer":
    """Load a stored model: `latest`, a run's id, a runs:/ or models:/ URI, or an exported folder."""
    from hoggfit.jobs.references import load_model

    return load_model(ModelOptions(os.fspath(reference), experiment, stack, allow_failed))[0]
