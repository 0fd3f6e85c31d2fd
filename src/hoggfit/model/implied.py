"""A varying parameter with no statement follows an intercept and the location's population terms."""

import numpy as np

from hoggfit.arrays import Bools, Floats
from hoggfit.design import Design
from hoggfit.distributions.parameter import LOCATION
from hoggfit.model.basis import triangular_factor
from hoggfit.terms.predictor import INTERCEPT, Column, Predictor

_FEWEST_ROWS, _MOST_LEVERAGE = 5, 0.8
_FAR = 9  # median absolute deviations: six sds of a Normal column


def implied_columns(design: Design) -> tuple[str, ...]:
    """Leave out those that rest on a few rows, which cannot show both a mean and a scatter of their own."""
    columns = {column.name: values for column, values in _candidates(design).items()}
    common = _common_rows(design, list(columns.values()))
    has_intercept = LOCATION in design.predictors and design.predictors[LOCATION].has_intercept
    return tuple(columns) if common.all() and has_intercept else _supported(columns, common)


def implied_predictor(design: Design, names: tuple[str, ...]) -> Predictor:
    if design.encoding.formula.curve is None and (mean := design.predictors[LOCATION]).names == names:
        return Predictor(mean.X, mean.columns)
    wanted = set(names)
    chosen = {column: values for column, values in _candidates(design).items() if column.name in wanted}
    return Predictor(np.column_stack(list(chosen.values())), tuple(chosen))


def _candidates(design: Design) -> dict[Column, Floats]:
    formula = design.encoding.formula
    if formula.curve is None:
        others = dict(zip(design.predictors[LOCATION].columns, design.predictors[LOCATION].X.T, strict=True))
    else:
        others = {Column(n, n, (n,)): np.nan_to_num(design.columns[n]) for n in sorted(formula.curve_columns)}
    return {INTERCEPT: np.ones(design.n_rows)} | others


def _common_rows(design: Design, columns: list[Floats]) -> Bools:
    """Return all but the rows that the mean can pass through: rare levels, and a few far points."""
    common, stands_out = np.ones(design.n_rows, dtype=bool), False
    for column in columns[1:]:
        if np.count_nonzero(column) < _FEWEST_ROWS:
            common &= column == 0
        distances = np.abs(column - np.median(column))
        if np.count_nonzero(is_far := distances > _FAR * np.median(distances)) < _FEWEST_ROWS:
            common &= ~is_far
        stands_out |= bool(np.ptp(column) ** 2 > 0.1 * len(column) * column.var())
    for labels in design.labels(design.locations.values()).values():
        common &= np.bincount(labels.codes)[labels.codes] >= _FEWEST_ROWS
    if stands_out:
        centred = np.column_stack([column - column.mean() for column in columns[1:]])
        common &= (np.linalg.qr(centred)[0] ** 2).sum(axis=1) < _MOST_LEVERAGE
    return common


def _supported(columns: dict[str, Floats], common: Bools) -> tuple[str, ...]:
    """Return the intercept, and each column whose new variation lies well within the common rows."""
    names = [INTERCEPT.name]
    if common.sum() < _FEWEST_ROWS:
        return tuple(names)
    X = np.column_stack(list(columns.values()))[:, 1:]
    whole, part = (triangular_factor([rows], rows.mean(axis=0)) for rows in (X, X[common]))
    floors = 1e-11 * np.linalg.norm(whole, axis=0)
    for index, name in enumerate(list(columns)[1:]):
        if np.linalg.norm(part[:, index]) > max(floors[index], 0.4 * np.linalg.norm(whole[:, index])):
            names.append(name)
            for factor in (whole, part):
                own = factor[:, index]
                factor -= np.outer(own, own @ factor) / (own @ own)
    return tuple(names)
