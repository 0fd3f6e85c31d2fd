"""What a fit predicts as one column sweeps its range and the others stay at typical values."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special
from scipy.linalg import solve_triangular

from hoggfit.arrays import Floats, Ints, evenly
from hoggfit.design import Design
from hoggfit.distributions.family import Values
from hoggfit.distributions.location_scale import SIGMA
from hoggfit.distributions.parameter import LOCATION
from hoggfit.model.basis import triangular_factor
from hoggfit.model.linear import linear_predictor
from hoggfit.posterior.draws import Effects
from hoggfit.posterior.fit import Fit, OlsFit
from hoggfit.posterior.means import typical_response
from hoggfit.posterior.scoring import score
from hoggfit.terms.inputs import Inputs

_STEPS, _MOST_LEVELS, _GROUP_DRAWS = 60, 60, 2000


@dataclass(frozen=True)
class Sweep:
    """`x` holds positions on the column's axis, or the codes of its levels."""

    x: Floats
    middle: Floats
    low: Floats
    high: Floats


class Sweeper(ABC):
    def __init__(self, design: Design, prob: float) -> None:
        self._design, self._tails = design, np.array([1 - prob, 1 + prob]) / 2

    @staticmethod
    def of(fit: Fit | OlsFit, design: Design) -> "Sweeper":
        return PosteriorSweeper(fit, design) if isinstance(fit, Fit) else _LeastSquaresSweeper(fit, design)

    @abstractmethod
    def location(self, name: str) -> Sweep:
        """The mean of a GLM, or else the centre of the scatter, on the response's own scale."""

    @abstractmethod
    def new_rows(self, name: str) -> Sweep: ...

    def _grid(self, name: str) -> tuple[Floats, Design]:
        design, encoding = self._design, self._design.encoding
        x = self._steps(name)
        inputs, none = Inputs(len(x), encoding.variables), np.zeros(len(x), dtype=np.int64)
        for column, variable in encoding.variables.items():
            if variable.kind != "label":
                inputs.numbers[column] = x if column == name else np.full(len(x), variable.typical)
            if variable.levels:
                typical = variable.levels.index(str(variable.typical)) if variable.kind == "label" else 0
                swept = column == name and variable.kind == "label"
                inputs.codes[column] = x.astype(np.int64) if swept else none + typical
                inputs.levels[column] = variable.levels
        predictors = {
            key: replace(each, groups=tuple(replace(g, codes=none, status={}) for g in each.groups))
            for key, each in encoding.predictors(inputs, flagged=False).items()
        }
        data = {role: np.full(len(x), value) for role, value in self._typical_data.items()}
        columns = inputs.columns()
        grid = Design(encoding, design.source, none, none, none[:0], None, data, columns, predictors)
        return x + encoding.variables[name].origin, grid

    @cached_property
    def _typical_data(self) -> dict[str, float]:
        return {
            role: float(np.median(values)) if role in ("weights", "se") else 1.0
            for role, values in self._design.data.items()
        }

    def _steps(self, name: str) -> Floats:
        encoding, column = self._design.encoding, self._design.columns[name]
        if isinstance(column, pd.Categorical):
            return np.sort(np.argsort(-np.bincount(column.codes), kind="stable")[:_MOST_LEVELS]).astype(float)
        space = np.geomspace if encoding.is_logged(name) else np.linspace
        return space(column.min(), column.max(), _STEPS)


class PosteriorSweeper(Sweeper):
    """Predicts for the population, or for the group whose code `members` gives for each grouping."""

    def __init__(self, fit: Fit, design: Design, members: Mapping[str, int] | None = None) -> None:
        super().__init__(design, fit.prob)
        kept = [_one_level(term, (members or {}).get(term.factor)) for term in fit.draws.effects]
        self._fit = replace(fit, draws=replace(fit.draws, effects=kept))

    def location(self, name: str) -> Sweep:
        (x, values), family, transform = self._values(name), self._fit.family, self._fit.likelihood.transform
        if family.zero_parameter:
            return self._summed_up(x, typical_response(self._fit.likelihood, values, self._fit.has_mean))
        sweep = self._summed_up(x, draws := transform.inverse(family.centre(values)))
        return replace(sweep, middle=draws.mean(axis=1)) if transform.is_affine else sweep

    def parameter(self, parameter: str, name: str) -> Sweep:
        x, values = self._values(name)
        return self._summed_up(x, values[parameter])

    def new_rows(self, name: str) -> Sweep:
        x, grid = self._grid(name)
        scored = score([self._fit], np.ones(1), grid, self._fit.prob)
        return Sweep(x, scored["pred_median"], scored["pred_low"], scored["pred_high"])

    def _values(self, name: str) -> tuple[Floats, Values]:
        x, grid = self._grid(name)
        return x, self._fit.row_draws(grid).values(np.arange(len(x)))

    def _summed_up(self, x: Floats, draws: Floats) -> Sweep:
        ranks = (np.r_[0.5, self._tails] * draws.shape[1]).astype(int)
        return Sweep(x, *np.sort(draws, axis=1)[:, ranks].T)


class _LeastSquaresSweeper(Sweeper):
    """The classical line, with its confidence or prediction band."""

    def __init__(self, fit: OlsFit, design: Design) -> None:
        super().__init__(design, fit.prob)
        self._fit, self._has_known_errors = fit, fit.record.chi2 is not None
        weights = design.data.get("weights", np.ones(design.n_rows))
        self._root_weights = 1 / design.data["se"] if self._has_known_errors else np.sqrt(weights)
        X = design.predictors[LOCATION].X
        self._factor = triangular_factor([X], np.zeros(X.shape[1]), self._root_weights)

    def location(self, name: str) -> Sweep:
        return self._band(name, noise=0.0)

    def new_rows(self, name: str) -> Sweep:
        return self._band(name, noise=float(np.median(self._root_weights)) ** -2)

    def _band(self, name: str, noise: float) -> Sweep:
        (x, grid), record = self._grid(name), self._fit.record
        predictor = grid.predictors[LOCATION]
        centre = linear_predictor(predictor.X, np.array([record.parameters[n].mean for n in predictor.names]))
        centre += 0.0 if predictor.offset is None else predictor.offset
        variance = noise + (solve_triangular(self._factor, predictor.X.T, "T", check_finite=False) ** 2).sum(
            axis=0
        )
        freedom = np.inf if self._has_known_errors else max(self._design.n_rows - len(predictor.names), 1)
        half = special.stdtrit(freedom, self._tails[1]) * np.sqrt(variance) * record.noise.get(SIGMA.name, 1)
        ends = grid.encoding.transform.inverse(np.array([centre, centre - half, centre + half]))
        return Sweep(x, ends[0], *np.sort(ends[1:], axis=0))


def by_group(fit: Fit, design: Design, parameter: str, most: int) -> dict[str, tuple[tuple[str, ...], Sweep]]:
    """Return a parameter's average over each group's rows, with the levels, for each of its groupings."""
    rows, found = fit.row_draws(design, _GROUP_DRAWS), {}
    pieces = rows.blocks()
    draws = np.vstack([rows.values(each)[parameter] for each in pieces])
    for group in rows.predictors[parameter].groups:
        codes = group.codes[np.concatenate(pieces)]
        levels = np.unique(codes)
        levels = levels[evenly(len(levels), most)]
        averages = np.array([draws[codes == level].mean(axis=0) for level in levels])
        ends = np.quantile(averages, [0.5, (1 - fit.prob) / 2, (1 + fit.prob) / 2], axis=1)
        found[group.factor] = group.levels, Sweep(levels.astype(float), *ends)
    return found


def _one_level(term: Effects, code: int | None) -> Effects:
    """Without pooling there is no population, so the average group stands for it."""
    if code is not None:
        values = term.values[code]
    else:
        values = np.zeros(term.values.shape[1:]) if term.pooled else term.values.mean(axis=0)
    return replace(term, levels=("",), values=values[None])


def members_of(design: Design, fit: Fit, rows: Ints) -> dict[str, int]:
    """Return the code of each grouping in which all these rows fall in one group."""
    groups = [group for predictor in fit.spec.predictors(design).values() for group in predictor.groups]
    return {g.factor: int(g.codes[rows[0]]) for g in groups if not np.ptp(g.codes[rows])}
