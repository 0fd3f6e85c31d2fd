"""A model in the contest, with what is known of how it was trained."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from hoggfit.arrays import Ints
from hoggfit.bundle import WHOLE, Scorer, Segments
from hoggfit.posterior.estimated import Sampled
from hoggfit.retraining.finding import Keys
from hoggfit.table import Table
from hoggfit.workflow.options import FitOptions

# These choose among models or steer the sampler. Any other option changes what a named model is.
_NOT_OF_THE_MODEL = {"family", "models", "draws", "tune", "chains", "seed", "prob", "sampler", "loo_group"}


@dataclass(frozen=True)
class Ledger:
    """What later nights need to know of a version's training rows, in the order of `Candidate.rows`."""

    inputs: Keys  # a hash of each row without its response
    ages: Ints  # how many versions ago each row arrived
    suspects: Keys  # of a held version: the inputs of the new rows that were found implausible

    def save(self, file: Path) -> None:
        np.savez_compressed(file, **vars(self))

    @classmethod
    def load(cls, file: Path) -> Self:
        with np.load(file) as arrays:
            return cls(**arrays)


@dataclass(frozen=True)
class Candidate:
    model: Scorer  # with its training rows
    options: FitOptions
    rows_dropped: int
    ledger: Ledger | None = None

    @property
    def by(self) -> str | None:
        return self.model.by if isinstance(self.model, Segments) else None

    @cached_property
    def fits(self) -> dict[str, Sampled]:
        labels = self.model.models if isinstance(self.model, Segments) else [WHOLE]
        return dict(zip(labels, self.model.members[0], strict=True))

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The training rows of each fit in turn."""
        return pd.concat([fit.rows for fit in self.fits.values()], ignore_index=True)

    @cached_property
    def levels(self) -> dict[str, tuple[str, ...]]:
        """The labels that it knows in each column: categories, groups and segments."""
        known = {self.by: dict.fromkeys(self.fits)} if self.by else {}
        for fit in self.fits.values():
            for name, variable in fit.encoding.variables.items():
                if variable.levels:
                    known.setdefault(name, {}).update(dict.fromkeys(variable.levels))
        return {name: tuple(labels) for name, labels in known.items()}

    def route(self, table: Table) -> dict[str, Ints]:
        """Return the positions of the rows that each fit would score."""
        if isinstance(self.model, Segments):
            return self.model.route(table)
        return {WHOLE: np.arange(table.n_rows)}

    def specification(self, label: str) -> tuple[Any, ...] | None:
        """Equal for two fits that can differ only through their rows."""
        if label not in self.fits:
            return None
        options = {key: value for key, value in asdict(self.options).items() if key not in _NOT_OF_THE_MODEL}
        return self.by, self.fits[label].name, options
