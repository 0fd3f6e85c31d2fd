"""Sums of weight × response over rows, from joint draws, so that what rows share is not averaged away."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hoggfit.arrays import Floats
from hoggfit.bundle import Scorer
from hoggfit.cores import blocks
from hoggfit.documents import Json
from hoggfit.errors import InputError
from hoggfit.table import Table

MOST_GROUPS = 5000
UPPER_QUANTILES = {"q90": 0.9, "q95": 0.95, "q99": 0.99, "q99_5": 0.995}
ALL_ROWS = "(all)"
NO_LABEL = "(missing)"
DRAW_ROWS = 1000


@dataclass
class Total:
    """Sums over the rows that could be scored. `mean` is NaN where it does not exist."""

    draws: Floats
    mean: float = 0.0
    rows: int = 0
    rows_unscored: int = 0

    def __add__(self, other: "Total") -> "Total":
        return Total(
            self.draws + other.draws,
            self.mean + other.mean,
            self.rows + other.rows,
            self.rows_unscored + other.rows_unscored,
        )

    def describe(self, prob: float) -> Json:
        levels = {"median": 0.5, "low": (1 - prob) / 2, "high": (1 + prob) / 2, **UPPER_QUANTILES}
        quantiles = np.quantile(self.draws, list(levels.values()), method="inverted_cdf")
        numbers = {"mean": self.mean, **dict(zip(levels, quantiles, strict=True))}
        return {"rows": self.rows, "rows_unscored": self.rows_unscored} | {
            name: float(value) if self.rows and np.isfinite(value) else None
            for name, value in numbers.items()
        }


@dataclass
class Totals:
    by: str | None
    groups: dict[str, Total] = field(default_factory=dict)

    def add(self, batch: dict[str, Total]) -> None:
        _check_count(len(self.groups.keys() | batch.keys()), self.by)
        for label, total in batch.items():
            self.groups[label] = self.groups[label] + total if label in self.groups else total

    def listed(self) -> list[tuple[str, Total]]:
        """Each group, then all rows together."""
        groups = sorted(self.groups.items())
        overall = sum((total for _, total in groups[1:]), groups[0][1])
        return [*(groups if self.by else []), (ALL_ROWS, overall)]

    def describe(self, prob: float) -> list[Json]:
        return [{"group": label, **total.describe(prob)} for label, total in self.listed()]

    def draws(self) -> Iterator[pd.DataFrame]:
        for label, total in self.listed():
            yield pd.DataFrame({"group": label, "draw": np.arange(len(total.draws)), "total": total.draws})


def sum_batch(model: Scorer, table: Table, means: Floats, by: str | None) -> dict[str, Total]:
    """Sum one batch by group. The mean adds up the rows' own, which is steadier than the draws' average."""
    codes, labels = table.label_codes(by) if by else (np.full(table.n_rows, -1), [])
    _check_count(len(labels), by)
    codes, labels = np.where(codes < 0, len(labels), codes), [*labels, NO_LABEL]
    sums = np.zeros((len(labels), model.n_draws))
    scored = np.zeros(table.n_rows, dtype=bool)
    for rows, draws in model.simulate(table, weighted=True):
        scored[rows] = usable = ~np.isnan(draws[:, 0])
        for code in np.unique(codes[rows][usable]):
            sums[code] += draws[usable & (codes[rows] == code)].sum(axis=0)
    if (weights := model.row_weights(table)) is not None:
        means = means * weights
    mean, counted = (np.bincount(codes[scored], values, len(labels)) for values in (means[scored], None))
    present = np.bincount(codes, minlength=len(labels))
    return {
        label: Total(sums[code], mean[code], int(counted[code]), int(present[code] - counted[code]))
        for code, label in enumerate(labels)
        if present[code] or not table.n_rows
    }


def row_draws(model: Scorer, table: Table) -> Iterator[pd.DataFrame]:
    """Yield each row's line and its joint draws, a few rows at a time."""
    for block in blocks(max(table.n_rows, 1), DRAW_ROWS):
        part = table.take(block)
        values = np.full((part.n_rows, model.n_draws), np.nan)
        for rows, draws in model.simulate(part):
            values[rows] = draws
        frame = pd.DataFrame(values, columns=[f"draw_{number}" for number in range(model.n_draws)])
        frame.insert(0, "line", part.lines)
        yield frame


def _check_count(groups: int, by: str | None) -> None:
    if groups > MOST_GROUPS:
        raise InputError(
            f'--total-by takes up to {MOST_GROUPS:,} groups, and column "{by}" has more. '
            "Choose a coarser column."
        )
