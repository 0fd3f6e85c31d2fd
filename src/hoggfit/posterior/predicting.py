"""What a fit and a stack of fits both offer for new rows."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from hoggfit.arrays import Floats
from hoggfit.cores import blocks, single_threaded_blas
from hoggfit.design import encode_new_rows
from hoggfit.design.new_rows import read_new_numbers
from hoggfit.distributions.parameter import LOCATION
from hoggfit.errors import InputError
from hoggfit.posterior.estimated import Sampled
from hoggfit.posterior.mixing import mix_draws
from hoggfit.posterior.rows import RowDraws, keyed_generator
from hoggfit.posterior.scoring import COLUMNS, LEVEL_PREFIX, SCORES, score, status_of, with_plain_rows
from hoggfit.results.estimates import Scores
from hoggfit.table import Table, read_table

type Source = Table | pd.DataFrame | str | Path
type Kind = Literal["true", "recordable", "completed"]

_NEGLIGIBLE_WEIGHT = 0.001
_WHEN_ABSENT = {"weights": "a weight of 1", "se": "a measurement with no error"}


def as_table(source: Source) -> Table:
    return source if isinstance(source, Table) else read_table(source)


class Predicts:
    name: str
    prob: float

    @property
    def members(self) -> tuple[Sequence[Sampled], Floats]:
        raise NotImplementedError

    @property
    def has_mean(self) -> bool:
        return all(fit.record.mean_exists for fit in self.members[0])

    @property
    def n_draws(self) -> int:
        return min(fit.draws.count for fit in self.members[0])

    def _notice(self, text: str) -> None:
        """Say it once, however many batches are scored."""
        if text not in (said := vars(self).setdefault("_said", set())):
            said.add(text)
            logging.getLogger("hoggfit").warning("%s", text)

    def observed(self, data: Source) -> Floats | None:
        """Return the response on its own scale, if the rows have it."""
        encoding = self.members[0][0].encoding
        return encoding.observed(as_table(data).with_missing(encoding.missing))

    @property
    def weight_column(self) -> str | None:
        """The column that multiplies the response in a total, if the model has one."""
        encoding = self.members[0][0].encoding
        return encoding.roles.exposure if encoding.is_rate else encoding.roles.weights

    def row_weights(self, table: Table) -> Floats | None:
        """Return None if the model or the table has no weights."""
        encoding, column = self.members[0][0].encoding, self.weight_column
        if column is None or not table.has(column):
            return None
        return read_new_numbers(
            table.with_missing(encoding.missing), column, habit=encoding.measures[column].habit
        )

    def summarise(self, table: Table, scored: pd.DataFrame) -> Scores:
        """Return the mean log score, RMSE and coverage over the observations that have a response."""
        observed, weights = self.observed(table), self.row_weights(table)
        assert observed is not None
        counted = weights is not None and self.members[0][0].likelihood.weights_multiply
        repeats = np.fmax(weights, 1) if weights is not None and counted else np.ones(table.n_rows)
        known = scored["pred_log_score"].notna().to_numpy()
        y, rows, repeats = observed[known], scored[known], repeats[known]
        if not len(y):
            return Scores(0, None, None, None)
        point = rows["pred_mean"].fillna(rows["pred_median"]).to_numpy()
        figures = (
            rows["pred_log_score"].sum() / repeats.sum(),
            np.sqrt(np.average((y - point) ** 2, weights=repeats)),
            np.average((rows["pred_low"] <= y) & (y <= rows["pred_high"]), weights=repeats),
        )
        if any(fit.likelihood.limits for fit in self.members[0]):  # these would compare unlike things
            figures = (figures[0], np.nan, np.nan)
        return Scores(round(repeats.sum()), *(float(each) if np.isfinite(each) else None for each in figures))

    def predict(self, data: Source, prob: float | None = None, allow_failed: bool = False) -> pd.DataFrame:
        """Return the rows with the `pred_` columns added. Intervals are equal-tailed."""
        fits, weights = self.members
        prob = self.prob if prob is None else prob
        if not 0 < prob < 1:
            raise InputError(f"--prob must lie between 0 and 1, such as 0.94, not {prob:g}.")
        for fit in fits:
            if not (fit.converged or allow_failed):
                raise InputError(
                    f'Model "{fit.name}" failed the convergence gate, so its numbers cannot be trusted. '
                    "Choose another model, or pass --allow-failed (allow_failed=True) to score "
                    "with it anyway."
                )
        table, encoding = as_table(data), fits[0].encoding
        for fit in fits:
            if reason := fit.why_no_mean:
                self._notice(f'Under "{fit.name}" {reason}. pred_mean is left empty; use pred_median.')
        if of_limits := fits[0].of_limits:
            self._notice(of_limits)
        design = encode_new_rows(encoding, table)
        for role, meaning in () if fits[0].family.is_discrete else _WHEN_ABSENT.items():
            if not (column := encoding.roles.given.get(role)):
                continue
            if role not in design.data:
                self._notice(
                    f'{table.name} has no column "{column}", so pred_low and pred_high are for {meaning}.'
                )
            elif not (design.data[role] > 0).all():
                self._notice(f'Where "{column}" is 0 or empty, pred_low and pred_high are for {meaning}.')
        frame = table.to_frame()
        added = pd.DataFrame(score(fits, weights, design, prob), index=frame.index)
        return pd.concat([make_room(frame), added], axis=1)

    def simulate(
        self, data: Source, weighted: bool = False, kind: Kind = "true"
    ) -> Iterator[tuple[slice, Floats]]:
        """Yield joint predictive draws, (rows, draws), by block. A row's noise is keyed by its line.

        With `weighted`, each is what its row adds to a total: weight × response. Under limits they can be
        of what is "recordable", or "completed": the row's own response, drawn within any censored range.
        """
        (fits, shares), table = self.members, as_table(data)
        design = with_plain_rows(encode_new_rows(fits[0].encoding, table))
        rows = [RowDraws(fit.spec, fit.draws, design) for fit in fits]
        usable, weights = status_of(fits, rows)[1], self.row_weights(table) if weighted else None
        for block in blocks(design.n_rows, rows[0].block_rows):
            draws = np.full((block.stop - block.start, self.n_draws), np.nan)
            if len(chosen := block.start + np.flatnonzero(usable[block])):
                with single_threaded_blas(), np.errstate(all="ignore"):
                    draws[usable[block]] = mix_draws(
                        [_simulate(each, chosen, weights, kind) for each in rows], shares
                    )
            yield block, draws


def _simulate(rows: RowDraws, chosen: np.ndarray, weights: Floats | None, kind: Kind) -> Floats:
    values, likelihood, design = rows.values(chosen), rows.likelihood, rows.design
    draws = np.full(values[LOCATION].shape, np.nan)
    counts = weights[chosen] if weights is not None and likelihood.weights_multiply else np.zeros(len(chosen))
    for place, (line, count) in enumerate(zip(design.lines[chosen], counts, strict=True)):
        own = {name: v[place] if v.ndim == 2 else v for name, v in values.items()}
        if np.isfinite(own[LOCATION]).all():
            family, rng = likelihood.family, keyed_generator("noise", int(line))
            if kind == "completed":
                draws[place] = likelihood.limits.completed(family, own, rows.data["y"][chosen[place]], rng)
            elif kind == "recordable":
                draws[place] = likelihood.limits.simulate(family, own, rng)
            else:
                draws[place] = (
                    family.simulate_average(own, count, rng) if count > 0 else family.simulate(own, rng)
                )
    draws = likelihood.transform.inverse(draws)
    if design.encoding.is_rate:
        draws /= design.data["exposure"][chosen, None]
    return draws if weights is None else draws * weights[chosen, None]


def make_room(frame: pd.DataFrame) -> pd.DataFrame:
    """Rows scored before keep their old predictions, under other names."""
    renamed = {}
    chances = [name for name in frame.columns if str(name).startswith(LEVEL_PREFIX)]
    for name in {*COLUMNS, *SCORES, *chances, "pred_status"}.intersection(frame.columns):
        renamed[name] = f"input_{name}"
        while renamed[name] in frame.columns:
            renamed[name] = f"input_{renamed[name]}"
    return frame.rename(columns=renamed) if renamed else frame


class Stack(Predicts):
    """Several fits of one ladder, mixed by their stacking weights."""

    def __init__(self, fits: Sequence[Sampled], weights: Sequence[float]) -> None:
        kept = sorted(
            (p for p in zip(weights, fits, strict=True) if p[0] > _NEGLIGIBLE_WEIGHT), key=lambda p: -p[0]
        )
        if not kept:
            raise InputError("No model of this run has a stacking weight, so there is nothing to stack.")
        self.fits = [fit for _, fit in kept]
        self.weights = np.array([weight for weight, _ in kept]) / sum(weight for weight, _ in kept)
        self.name, self.prob = "stack of " + ", ".join(fit.name for fit in self.fits), self.fits[0].prob

    @property
    def members(self) -> tuple[Sequence[Sampled], Floats]:
        return self.fits, self.weights
