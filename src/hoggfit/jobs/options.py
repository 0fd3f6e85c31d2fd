"""The options of each job. Every field is also a command-line option, so nothing heavy is imported here."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from typing import Any

from hoggfit.errors import InputError
from hoggfit.workflow.options import option

REFERENCE_HELP = "latest, a run's id, a runs:/ or models:/ URI, or an exported folder"


@dataclass(frozen=True)
class TrainOptions:
    data: str = option(MISSING, "the table: CSV, TSV, Parquet or xlsx")
    experiment: str | None = option(None, "the MLflow experiment (default: hoggfit)")
    no_plots: bool = option(False, "draw no plots and no report")
    register: str | None = option(
        None, "register the best model under this name, and judge it against @champion"
    )
    refit: bool = option(False, "fit even what was already fitted to the same data")
    force: bool = option(False, "refit, and promote a model that passes the gate whatever speaks against it")
    by: str | None = option(None, "fit one ladder for each value of this column")
    scheduler: str | None = option(None, "with --by: the address of a Dask scheduler")

    def __post_init__(self) -> None:
        if self.register is not None and not re.fullmatch(r"\w([\w .\-]{0,199})(?<! )", self.register):
            raise InputError(
                f'--register: "{self.register}" cannot stand in a models:/ URI. '
                "Use up to 200 letters, digits, spaces, dots, dashes and underscores."
            )
        if self.scheduler and not self.by:
            raise InputError("--scheduler spreads segments over a cluster. Name their column with --by.")


@dataclass(frozen=True)
class ModelOptions:
    model: str = option("latest", REFERENCE_HELP)
    experiment: str | None = option(None, "look for latest in this MLflow experiment only")
    stack: bool = option(False, "mix the ladder's models by their stacking weights")
    allow_failed: bool = option(False, "accept a model that failed the convergence gate")


@dataclass(frozen=True)
class PredictOptions:
    data: str = option(MISSING, "the rows to score: CSV, TSV, xlsx, or a Parquet file or folder")
    output: str | None = option(None, "write the scored rows to this CSV, TSV or Parquet file")
    prob: float | None = option(None, "interval mass (default: as in training)")
    totals: bool = option(False, "sum the response over all rows, from joint draws")
    total_by: str | None = option(None, "sum for each value of this column as well")
    totals_output: str | None = option(None, "write the totals to this file")
    total_draws: str | None = option(None, "write the draws of each total to this file")
    row_draws: str | None = option(None, "write the joint draws of each row to this file")
    scheduler: str | None = option(None, "score on the Dask cluster whose scheduler has this address")

    def __post_init__(self) -> None:
        if self.prob is not None and not 0 < self.prob < 1:
            raise InputError(f"--prob must lie between 0 and 1, such as 0.9, not {self.prob:g}.")

    @property
    def outputs(self) -> list[str]:
        return [name for name in (self.output, self.totals_output, self.total_draws, self.row_draws) if name]

    @property
    def wants_totals(self) -> bool:
        return bool(self.totals or self.total_by or self.totals_output or self.total_draws)


@dataclass(frozen=True)
class PlotsOptions:
    run: str = option("latest", "latest, a run's id, or a runs:/ or models:/ URI")
    data: str | None = option(None, "the training table (default: the file that the run was trained on)")
    output: str | None = option(None, "write to this folder, and leave the run as it is")
    experiment: str | None = option(None, "look for latest in this MLflow experiment only")


@dataclass(frozen=True)
class ExportOptions:
    output: str = option(MISSING, "the folder to make")


@dataclass(frozen=True)
class LogOptions:
    folder: str = option(MISSING, "the folder that a failed train command named")
    experiment: str | None = option(None, "the MLflow experiment (default: the one that train was given)")


def build(kinds: Sequence[type], values: Mapping[str, Any]) -> list[Any]:
    """Share flat values out among option classes."""
    known = [entry.name for kind in kinds for entry in fields(kind)]
    for name in values:
        if name not in known:
            raise InputError(f'There is no option "{name}".{suggest(name, known)}')
    for entry in (entry for kind in kinds for entry in fields(kind)):
        if entry.default is MISSING and entry.name not in values:
            raise InputError(f"{flag(entry.name)} is required: {entry.metadata['help']}")
    return [
        kind(**{entry.name: values[entry.name] for entry in fields(kind) if entry.name in values})
        for kind in kinds
    ]


def suggest(name: str, known: Sequence[str]) -> str:
    return "".join(f' Did you mean "{near}"?' for near in difflib.get_close_matches(name, known, n=1))


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def as_arguments(*chosen: Any) -> list[str]:
    """Return the command-line words that give these options."""
    words = []
    for options in chosen:
        for entry in fields(options):
            value = getattr(options, entry.name)
            if value != entry.default:
                words += [flag(entry.name)] if value is True else [flag(entry.name), str(value)]
    return words
