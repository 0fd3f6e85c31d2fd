"""Sound leave-one-out scores for the rows that PSIS cannot answer, within a fixed amount of work."""

import logging
from collections import Counter
from dataclasses import replace
from functools import cached_property

import numpy as np

from hoggfit.arrays import Floats, Ints
from hoggfit.checks.integration import integrate
from hoggfit.checks.loo import Loo
from hoggfit.checks.refits import (
    LogEstimate,
    Refit,
    average,
    bridge,
    cdf_ranges,
    log_likelihood,
    without_one_of_each,
)
from hoggfit.design import Design
from hoggfit.inference.arrangement import Arrangement
from hoggfit.inference.centre import Centre, NoFiniteStart
from hoggfit.inference.samples import Settings
from hoggfit.model.parts import Model
from hoggfit.posterior.fit import Fit
from hoggfit.results.effort import LooAccount

_BUDGET = 1e6  # divided by the nanoseconds of one gradient, gives the number of refits
_FEWEST_REFITS, _MOST_REFITS, _FOLDS = 2, 30, 10
_PRECISE, _DOUBTFUL = 0.1, 0.5  # Monte Carlo errors of a row's elpd
_REFIT_DRAWS = 300


class _Repair:
    def __init__(self, fit: Fit, model: Model, design: Design, centre: Centre | None, seed: int) -> None:
        self.fit, self.model, self.design, self.centre, self.seed = fit, model, design, centre, seed
        self.found: dict[int, tuple[str, LogEstimate]] = {}
        self.cdfs: dict[int, Floats] = {}
        self.refits = 0

    @cached_property
    def affordable(self) -> float:
        return _BUDGET / Arrangement(self.model).cost

    @property
    def draws(self) -> int:
        """Per chain. What the refits leave of the budget buys precision."""
        return int(_REFIT_DRAWS * np.clip(self.affordable / _MOST_REFITS, 1, 1.5))

    def refit(self, rows: Ints) -> Refit:
        self.refits += 1
        settings = Settings(self.draws, 2, 80, (self.seed, 1, self.refits))
        refit = Refit(without_one_of_each(self.model, rows), settings, self.centre)
        if len(rows):
            self.cdfs.update(
                zip(rows.tolist(), cdf_ranges(self.model, refit.draws, self.design, rows), strict=True)
            )
        return refit

    @cached_property
    def whole(self) -> Refit:
        return self.refit(np.empty(0, dtype=np.int64))

    def alone(self, row: int) -> None:
        """A row's leave-one-out density is the ratio of the evidence with it to that without."""
        rows = np.array([row])
        refit = self.refit(rows)
        estimate = bridge(
            *(
                log_likelihood(self.model, draws, self.design, rows)[0]
                for draws in (self.fit.draws, refit.draws)
            )
        )
        if estimate.error > _PRECISE:  # the two posteriors hardly overlap, so each is bridged to a Normal
            first, second = self.whole.log_evidence, refit.log_evidence
            indirect = LogEstimate(first.value - second.value, float(np.hypot(first.error, second.error)))
            estimate = min(estimate, indirect, key=lambda each: each.error)
        self.found[row] = "refit", estimate if refit.is_sound else replace(estimate, error=np.inf)

    def in_folds(self, rows: Ints, folds: int) -> None:
        # Rows of one group go to different folds, so that each keeps the others' evidence.
        for term in self.model.varying:
            rows = rows[np.argsort(term.codes[rows], kind="stable")]
        for fold in (rows[number::folds] for number in range(folds)):
            refit = self.refit(fold)
            values, errors = average(self.model, refit.draws, self.design, fold)
            errors += 0 if refit.is_sound else np.inf
            self.found |= {
                row: ("k-fold", LogEstimate(*both))
                for row, *both in zip(fold.tolist(), values, errors, strict=True)
            }


def repair_loo(
    fit: Fit, model: Model, design: Design, loo: Loo, centre: Centre | None, seed: int
) -> tuple[Loo, LooAccount]:
    """Return the repaired LOO, and an account of what was done and what is still in doubt."""
    doubtful, work = loo.doubtful, _Repair(fit, model, design, centre, seed)
    if len(doubtful) and fit.converged:
        logging.getLogger("hoggfit").info(
            "%s: repairing LOO (rows with a high Pareto k: %d)", fit.name, len(doubtful)
        )
        for row, (value, k, cdf) in integrate(
            fit.row_draws(design, 1000), fit.tape, np.r_[doubtful, loo.suspect]
        ).items():
            if not k > min(loo.threshold, 2 / 3) and np.isfinite(value):
                work.found[row], work.cdfs[row] = ("integration", LogEstimate(value, 0.0)), cdf
        try:
            _refit_the_rest(
                work, *(rows[~np.isin(rows, list(work.found))] for rows in (doubtful, loo.suspect))
            )
        except NoFiniteStart:
            logging.getLogger("hoggfit").warning(
                "%s: a refit could not start, so some rows stay in doubt", fit.name
            )
    elpd = loo.elpd.copy()
    for row, (_, estimate) in work.found.items():
        elpd[row] = estimate.value
    left = [row for row in doubtful if row not in work.found or not work.found[row][1].error < _DOUBTFUL]
    methods = Counter(method for method, _ in work.found.values())
    return replace(loo, elpd=elpd, cdfs=work.cdfs), LooAccount(
        method="+".join(["psis", *methods]),
        threshold=loo.threshold,
        high_k_rows=len(doubtful),
        repaired=dict(methods),
        refits=work.refits,
        rows_in_doubt=len(left),
        lines_in_doubt=design.lines[left[:20]].tolist(),
    )


def _refit_the_rest(work: _Repair, rows: Ints, suspect: Ints) -> None:
    if not len(rows):
        return
    allowed = int(np.clip(work.affordable, _FEWEST_REFITS, _MOST_REFITS))
    alone = rows.tolist()
    if len(rows) > allowed:
        rows = np.r_[rows, suspect]
        # A fold must be a small part of the table, however dear the refits.
        folds = min(_FOLDS, max(allowed // 2, -(-len(rows) * _FOLDS // work.model.n_rows)))
        work.in_folds(rows, folds)
        noisiest = sorted(rows.tolist(), key=lambda row: -work.found[row][1].error)[:allowed]
        alone = [row for row in noisiest if work.found[row][1].error > 1.5 * _PRECISE]
    for row in alone:
        work.alone(row)
