"""Refit a model without some rows, to score those rows honestly."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from hoggfit.arrays import Floats, Ints
from hoggfit.cores import blocks, parallel_map
from hoggfit.design import Design
from hoggfit.inference.arrangement import Arrangement
from hoggfit.inference.centre import Centre, find_centre, first_point, refine
from hoggfit.inference.density import Density
from hoggfit.inference.hmc import Hamiltonian
from hoggfit.inference.samples import Settings
from hoggfit.kernels.diagnostics import diagnose
from hoggfit.kernels.trace import tape_of
from hoggfit.model.parts import Model
from hoggfit.posterior.draws import Draws
from hoggfit.posterior.rows import RowDraws

_RHAT_LIMIT, _MOST_DIVERGENT = 1.1, 0.02


@dataclass(frozen=True)
class LogEstimate:
    """A log quantity with its Monte Carlo error."""

    value: float
    error: float


class Refit:
    """A group left with no rows keeps its place and follows its prior, just as a new group would."""

    def __init__(self, model: Model, settings: Settings, near: Centre | None = None) -> None:
        arrangement = Arrangement(model)
        point = first_point(arrangement, model.start) if near is None else near.density.whitening.point
        self.centre = refine(find_centre(arrangement, point))
        self._settings = settings
        self._positions = np.empty((settings.chains, settings.draws, arrangement.dimension + 1))
        self.draws: Draws = (
            Hamiltonian(self.centre, settings).sample(settings, self._positions).in_user_units(model)
        )

    @cached_property
    def is_sound(self) -> bool:
        """A looser gate than a model's own, as the run is short and gives only one figure for each row."""
        values = np.array(
            [v for v in self.draws.parameters().values() if np.ptp(v) > 1e-12 * np.abs(v).max()]
        )
        rhat = diagnose(values.reshape(-1, self.draws.count), self.draws.chains)[:, 0]
        return bool(np.all(rhat < _RHAT_LIMIT) and self.draws.diverging.mean() < _MOST_DIVERGENT)

    @cached_property
    def log_evidence(self) -> LogEstimate:
        """Bridge sampling against a Normal in whitened coordinates, up to a constant of the priors."""
        density = self.centre.density
        a, folded = density.arrangement, density.folded
        positions, at_posterior = (
            self._positions[..., :-1].reshape(-1, a.dimension),
            self._positions[..., -1].ravel(),
        )
        positions = np.where(folded, np.abs(positions), positions)
        # Moments from the draws replace the whitening's only where they differ by more than their noise.
        noise = 4 / np.sqrt(len(positions))
        mean, sd = positions.mean(axis=0), positions.std(axis=0)
        sd = np.where(np.abs(np.log(sd / self.centre.scales)) > noise, sd, self.centre.scales)
        mean = np.where(np.abs(mean - density.origin) > noise * sd, mean, density.origin)
        proposals = mean + sd * np.random.default_rng((*self._settings.seed, 1)).standard_normal(
            positions.shape
        )

        def heights(block: slice) -> list[float]:
            own = Density(a, density.whitening)
            return [own(x)[0] if (x[folded] > 0).all() else -np.inf for x in proposals[block]]

        def log_normal(x: Floats) -> Floats:
            return -0.5 * (((x - mean) / sd) ** 2).sum(axis=1) - np.log(sd).sum()

        at_proposals = np.concatenate(parallel_map(heights, blocks(len(proposals), 128)))
        found = bridge(at_posterior - log_normal(positions), at_proposals - log_normal(proposals))
        return replace(found, value=found.value + density.log_volume)


def without_rows(model: Model, rows: Ints) -> Model:
    return model.take(np.delete(np.arange(model.n_rows), rows)) if len(rows) else model


def without_one_of_each(model: Model, rows: Ints) -> Model:
    """A row that stands for several observations loses only one."""
    if not model.likelihood.weights_multiply:
        return without_rows(model, rows)
    weights = model.data["weights"].copy()
    weights[rows] -= 1
    return without_rows(replace(model, data=model.data | {"weights": weights}), rows[weights[rows] <= 0])


def cdf_ranges(model: Model, draws: Draws, design: Design, rows: Ints) -> Floats:
    """Return each row's predictive CDF just below its response and at it, (rows, 2)."""
    some = RowDraws(model.spec, draws, design.take(rows))

    def work(chosen: Ints) -> Floats:
        with np.errstate(all="ignore"):
            return some.cdf_range(chosen, some.values(chosen)).mean(axis=2).T

    return np.vstack(parallel_map(work, some.blocks(np.arange(len(rows)))))


def log_likelihood(model: Model, draws: Draws, design: Design, rows: Ints) -> Floats:
    """Return (rows, draws) on the modelled scale, for a few rows."""
    inputs = RowDraws(model.spec, draws, design.take(rows)).inputs(np.arange(len(rows)))
    return np.nan_to_num(tape_of(model.likelihood).log_likelihood(*inputs), nan=-np.inf, neginf=-np.inf)


def average(model: Model, draws: Draws, design: Design, rows: Ints) -> tuple[Floats, Floats]:
    """Return the log of each row's mean likelihood over the draws, and its Monte Carlo error."""

    def work(block: slice) -> Floats:
        logs = log_likelihood(model, draws, design, rows[block])
        with np.errstate(invalid="ignore"):
            total = special.logsumexp(logs, axis=1)
            error = np.sqrt(np.maximum(np.exp(2 * (logs - total[:, None])).sum(axis=1) - 1 / draws.count, 0))
        return np.array([total - np.log(draws.count), np.nan_to_num(error, nan=1.0)])

    values, errors = np.hstack(parallel_map(work, blocks(len(rows), 128)))
    return values, errors


def bridge(under_first: Floats, under_second: Floats) -> LogEstimate:
    """Return log(Z1 / Z2), given log(density 1 / density 2) at draws from each (Meng & Wong 1996)."""
    first, second = (
        np.clip(np.nan_to_num(logs, nan=-np.inf), -1e300, 1e300) for logs in (under_first, under_second)
    )
    shift = np.log(len(first) / len(second))
    low, high = sorted([float(np.median(first)), float(np.quantile(second, 0.9, method="nearest"))])
    low, high = max(low, high - 1e12) - 50, high + 50
    for _ in range(70):  # the estimating equation falls steadily, so bisection finds its root
        value = (low + high) / 2
        strays, returns = special.expit(value - shift - first), special.expit(second + shift - value)
        low, high = (value, high) if returns.sum() > strays.sum() else (low, value)
    overlap = np.sum(strays * (1 - strays)) + np.sum(returns * (1 - returns))
    variance = 1 / max(overlap, 1e-12) - 1 / len(first) - 1 / len(second)
    return LogEstimate(value, float(np.sqrt(max(variance, 0.0))))
