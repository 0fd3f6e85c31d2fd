"""PSIS-LOO for every row, on the modelled scale."""

from dataclasses import dataclass, field

import numpy as np

from hoggfit.arrays import Floats, Ints
from hoggfit.cores import blocks, parallel_map
from hoggfit.inference.samples import Progress
from hoggfit.kernels.psis import smooth
from hoggfit.kernels.row_kernels import OverDraws
from hoggfit.kernels.tape import Tape
from hoggfit.posterior.rows import RowDraws

_COMMON, _INFLUENTIAL = 0.05, 0.2


@dataclass(frozen=True)
class Loo:
    """For one observation of each row."""

    elpd: Floats
    pareto_k: Floats
    lpd: Floats
    log_cap: Floats  # see `Smoothed`
    threshold: float  # the Pareto k above which this many draws give no sound answer
    cdfs: dict[int, Floats] = field(
        default_factory=dict
    )  # of repaired rows, just below the response and at it

    @property
    def doubtful(self) -> Ints:
        """Return the rows that PSIS cannot answer, the worst first."""
        rows = np.flatnonzero((self.pareto_k > self.threshold) | ~np.isfinite(self.elpd))
        return rows[np.argsort(np.nan_to_num(self.elpd - self.lpd, nan=-np.inf)[rows], kind="stable")]

    @property
    def influence(self) -> Floats:
        """How far each row's own score falls when it is left out."""
        return np.nan_to_num(self.lpd - self.elpd)

    @property
    def suspect(self) -> Ints:
        """Where high k is common, like rows slip under the threshold by chance, and score too well."""
        if len(doubtful := self.doubtful) < max(_COMMON * len(self.elpd), 5):
            return doubtful[:0]
        return np.setdiff1d(np.flatnonzero(self.lpd - self.elpd > _INFLUENTIAL), doubtful)


def psis_loo(rows: RowDraws, tape: Tape, efficiency: float, label: str) -> Loo:
    order, draws, likelihood = rows.order(), rows.draws, rows.likelihood
    data = {name: values[order] for name, values in rows.data.items()}
    kernel = OverDraws(tape, likelihood.predictors, draws.scalars, data, draws.count)
    results, progress = np.empty((4, len(order))), Progress(f"{label}: LOO", len(order))

    def work(block: slice) -> None:
        smoothed = smooth(kernel(block.start, rows.linear(order[block])), efficiency)
        results[:, order[block]] = smoothed.elpd, smoothed.pareto_k, smoothed.lpd, smoothed.log_cap
        progress.advance(block.stop - block.start)

    parallel_map(work, blocks(len(order), rows.block_rows))
    elpd, pareto_k, lpd, log_cap = results
    return Loo(elpd, pareto_k, lpd, log_cap, min(0.7, 1 - 1 / np.log10(draws.count)))
