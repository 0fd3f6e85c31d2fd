"""Which columns and group terms each of a model's linear predictors uses."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hoggfit.arrays import Bools, Floats
from hoggfit.formula import Design, Predictor
from hoggfit.model.basis import triangular_factor
from hoggfit.model.likelihood import Likelihood
from hoggfit.model.recipe import Recipe

_FEWEST_ROWS, _MOST_LEVERAGE = 5, 0.8
_FAR = 9  # median absolute deviations: six sds of a Normal column


def predictors_of(
    spec: Recipe, design: Design, sigma_names: tuple[str, ...] | None = None
) -> dict[str, Predictor]:
    """`sigma_names` repeats, for new rows, the choice of columns that was made in training."""
    likelihood = Likelihood.of(spec, design.encoding)
    chosen = {}
    for name in likelihood.predictors:
        implied = name not in design.predictors
        predictor = _implied_sigma(likelihood, design, sigma_names) if implied else design.predictors[name]
        chosen[name] = predictor if spec.has_groups else replace(predictor, groups=())
    return chosen


def _implied_sigma(likelihood: Likelihood, design: Design, names: tuple[str, ...] | None) -> Predictor:
    """With no statement of its own, log sigma follows an intercept and the mean's population terms.

    Columns that rest on a few rows are left out: those rows cannot show both a mean and a sigma of their own.
    """
    source = replace(design.predictors[likelihood.locations[0]], groups=())
    if likelihood.curve is None:
        columns, terms = dict(zip(source.names, source.X.T, strict=True)), source.terms
    else:
        columns = {name: np.nan_to_num(design.columns[name]) for name in likelihood.curve_columns}
        terms = likelihood.curve_columns
    term_of = {"Intercept": "Intercept", **dict(zip(columns, terms, strict=True))}
    columns = {"Intercept": np.ones(design.n_rows), **columns}
    if names is None:
        common = _common_rows(design, list(columns.values()))
        names = tuple(columns) if common.all() and "Intercept" in terms else _supported(columns, common)
    if names == source.names:
        return source
    X = np.column_stack([columns[name] for name in names])
    return replace(source, X=X, names=names, terms=tuple(term_of[name] for name in names))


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
    side = design.encoding.formula.sides.get("mu")
    for name in {factor.column for term in (side.terms if side else ()) for factor in term}:
        if isinstance(labels := design.columns[name], pd.Categorical):
            common &= np.bincount(labels.codes)[labels.codes] >= _FEWEST_ROWS
    if stands_out:
        centred = np.column_stack([column - column.mean() for column in columns[1:]])
        common &= (np.linalg.qr(centred)[0] ** 2).sum(axis=1) < _MOST_LEVERAGE
    return common


def _supported(columns: dict[str, Floats], common: Bools) -> tuple[str, ...]:
    """Return the intercept, and each column whose new variation lies well within the common rows."""
    names = ["Intercept"]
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
