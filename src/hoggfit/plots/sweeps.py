"""What a fit predicts as one column sweeps its range and the others stay at typical values."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special
from scipy.linalg import solve_triangular

from hoggfit.arrays import Floats, Ints
from hoggfit.formula import Design
from hoggfit.formula.variables import Values
from hoggfit.model.basis import triangular_factor
from hoggfit.plots.rows import AnyFit, column_axis, is_label, sample
from hoggfit.posterior import Fit
from hoggfit.posterior.draws import Effects
from hoggfit.posterior.scoring import score

_STEPS, _MOST_LEVELS = 60, 60


@dataclass(frozen=True)
class Sweep:
    """`x` holds positions on the column's axis, or the codes of its levels."""

    x: Floats
    middle: Floats
    low: Floats
    high: Floats


class Sweeper:
    """Predicts for the population, or for the group whose code `members` gives for each grouping."""

    def __init__(self, fit: AnyFit, design: Design, members: Mapping[str, int] | None = None) -> None:
        self._design, self._tails = design, np.array([1 - fit.prob, 1 + fit.prob]) / 2
        if isinstance(fit, Fit):
            kept = [_one_level(term, (members or {}).get(term.factor)) for term in fit.draws.effects]
            fit = replace(fit, draws=replace(fit.draws, effects=kept))
        self._fit = fit

    def location(self, name: str) -> Sweep:
        """The mean of a GLM, or else the centre of the scatter, on the response's own scale."""
        x, grid = self._grid(name)
        if not isinstance(self._fit, Fit):
            return Sweep(x, *self._least_squares(grid, noisy=False))
        mu = self._fit.row_draws(grid).values(np.arange(len(x)))["mu"]
        transform = self._fit.likelihood.transform
        sweep = self._summed_up(x, draws := transform.inverse(mu))
        return replace(sweep, middle=draws.mean(axis=1)) if transform.is_affine else sweep

    def sigma(self, name: str) -> Sweep:
        assert isinstance(self._fit, Fit)
        x, grid = self._grid(name)
        return self._summed_up(x, self._fit.row_draws(grid).values(np.arange(len(x)))["sigma"])

    def new_rows(self, name: str) -> Sweep:
        x, grid = self._grid(name)
        if not isinstance(self._fit, Fit):
            return Sweep(x, *self._least_squares(grid, noisy=True))
        scored = score([self._fit], np.ones(1), grid, self._fit.prob)
        return Sweep(x, scored["pred_median"], scored["pred_low"], scored["pred_high"])

    def _summed_up(self, x: Floats, draws: Floats) -> Sweep:
        ranks = (np.r_[0.5, self._tails] * draws.shape[1]).astype(int)
        return Sweep(x, *np.sort(draws, axis=1)[:, ranks].T)

    def _grid(self, name: str) -> tuple[Floats, Design]:
        design, encoding = self._design, self._design.encoding
        x = self._steps(name)
        values, none = Values(len(x)), np.zeros(len(x), dtype=np.int64)
        for column, variable in encoding.variables.items():
            if variable.kind != "label":
                values.numbers[column] = x if column == name else np.full(len(x), variable.typical)
            if variable.levels:
                typical = variable.levels.index(str(variable.typical)) if variable.kind == "label" else 0
                swept = column == name and variable.kind == "label"
                values.codes[column] = x.astype(np.int64) if swept else none + typical
                values.levels[column] = variable.levels
        predictors = {
            key: replace(each, groups=tuple(replace(g, codes=none, status={}) for g in each.groups))
            for key, each in encoding.build_predictors(values, flagged=False).items()
        }
        data = {role: np.full(len(x), value) for role, value in self._typical_data.items()}
        columns = values.columns(encoding.variables)
        grid = Design(encoding, design.source, none, none, none[:0], None, data, columns, predictors)
        return x + encoding.variables[name].origin, grid

    @cached_property
    def _typical_data(self) -> dict[str, float]:
        rows = sample(self._design.n_rows, 5000)
        return {
            role: float(np.median(values[rows])) if role in ("weights", "se") else 1.0
            for role, values in self._design.data.items()
        }

    def _steps(self, name: str) -> Floats:
        design, variable = self._design, self._design.encoding.variables[name]
        if is_label(design, name):
            counts = np.bincount(design.columns[name].codes)  # type: ignore[union-attr]
            return np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS]).astype(float)
        assert variable.low is not None and variable.high is not None
        space = np.geomspace if column_axis(design, name).scale == "log" else np.linspace
        return space(variable.low, variable.high, _STEPS)

    @cached_property
    def _precisions(self) -> Floats:
        """Return the root of each row's weight in least squares."""
        data = self._design.data
        is_known = "chi2" in self._fit.record
        return 1 / data["se"] if is_known else np.sqrt(data.get("weights", np.ones(self._design.n_rows)))

    @cached_property
    def _factor(self) -> Floats:
        X = self._design.predictors["mu"].X
        return triangular_factor([X], np.zeros(X.shape[1]), self._precisions)

    def _least_squares(self, grid: Design, noisy: bool) -> Floats:
        """Return the classical line with its confidence or prediction band."""
        predictor, record = grid.predictors["mu"], self._fit.record
        centre = predictor.X @ [record["parameters"][name]["mean"] for name in predictor.names]
        variance = (solve_triangular(self._factor, predictor.X.T, "T", check_finite=False) ** 2).sum(axis=0)
        variance += np.median(self._precisions) ** -2 if noisy else 0
        freedom = np.inf if "chi2" in record else max(self._design.n_rows - len(predictor.names), 1)
        reach = special.stdtrit(freedom, self._tails[1]) * np.sqrt(variance) * record["noise"].get("sigma", 1)
        ends = grid.encoding.transform.inverse(np.array([centre, centre - reach, centre + reach]))
        return np.vstack([ends[0], np.sort(ends[1:], axis=0)])


def _one_level(term: Effects, code: int | None) -> Effects:
    """Without pooling there is no population, so the average group stands for it."""
    if code is not None:
        values = term.values[code]
    else:
        values = np.zeros(term.values.shape[1:]) if term.pooled else term.values.mean(axis=0)
    return replace(term, levels=("",), values=values[None])


def members_of(design: Design, fit: Fit, rows: Ints) -> dict[str, int]:
    """Return the code of each grouping in which all these rows fall in one group."""
    groups = [
        g
        for name in fit.likelihood.predictors
        if name in design.predictors
        for g in design.predictors[name].groups
    ]
    return {g.factor: int(g.codes[rows[0]]) for g in groups if not np.ptp(g.codes[rows])}
