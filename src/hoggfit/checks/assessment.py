"""Run every check on a fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hoggfit.arrays import Bools, Floats, Ints
from hoggfit.checks import residual_tests
from hoggfit.checks.balance import Balance, balance
from hoggfit.checks.calibration import Calibration, calibration, pit_of, residual_of
from hoggfit.checks.curvature import Curve, curves
from hoggfit.checks.loo import Loo
from hoggfit.checks.predictive import Impossible, Statistic, impossible_values, predictive_checks
from hoggfit.checks.robust_errors import TooNarrow, narrow_intervals
from hoggfit.checks.row_figures import RowFigures, fitted_values, row_figures
from hoggfit.checks.serial import Serial, serial_correlation
from hoggfit.distributions.support import YES_OR_NO, Support
from hoggfit.formula import Design
from hoggfit.model.predictors import predictors_of
from hoggfit.posterior.fit import Fit

_INFLUENTIAL = 5
_EXACT = 0.1  # standard residuals as small as this are of rows on the line, and any pattern is the sampler's
_OUTLIER_CHANCE = 0.01  # that a table of the right model has any row as far out
_FAR, _FAR_SHARE, _MANY_ROWS, _MANY_SHARE = 3.0, 0.15, 10, 0.03


@dataclass(frozen=True)
class Assessment:
    rows: pd.DataFrame
    p_loo: float
    calibration: Calibration
    statistics: dict[str, Statistic]
    impossible: Impossible
    balance: Balance | None  # None if the model has no mean
    serial: Serial | None
    curves: list[Curve]
    too_narrow: list[TooNarrow]
    outlier_lines: Ints  # the farthest first
    farthest: float  # of any row from its centre, in the likelihood's scales
    outliers_are_ordinary: bool
    dispersion: float | None
    separated: list[str] | None
    influential_rows: list[dict[str, Any]]
    residual_tests: dict[str, float | None]


def assess(fit: Fit, design: Design, loo: Loo, support: Support) -> Assessment:
    """`support` is where the response can lie."""
    family, figures, fitted = fit.family, row_figures(fit, design, loo), fitted_values(fit, design)
    repeats = fit.likelihood.repeats(design.data)
    counts = np.ones(design.n_rows) if repeats is None else repeats
    elpd = loo.elpd + figures.to_own_scale
    if fit.likelihood.step and not family.is_discrete:
        elpd = np.minimum(elpd, -np.log(fit.likelihood.step))  # a step's probability is at most 1
    pit = pit_of(figures.cdf)
    residuals = residual_of(pit)
    columns = {"line": design.lines, "key": design.row_keys(), "elpd_loo": elpd * counts}
    columns |= {"pareto_k": loo.pareto_k.copy()} | (
        {}
        if repeats is None
        else {"repeats": repeats, "pit_low": figures.cdf[:, 0], "pit_high": figures.cdf[:, 1]}
    )
    columns |= {"fitted": fitted, **figures.notes, "loo_pit": pit, "residual": residuals}

    is_outlier = _outliers(fit, figures.cdf, figures.notes, counts.sum())
    trusted = ~is_outlier
    trusted[np.argmax(loo.influence)] = False
    chosen = fit.likelihood.observations(design)
    observations, judged = design.take(chosen), pit_of(figures.cdf[chosen])
    # Spreading a rounded value over its step would only blur a pattern. A count needs it, to look Normal.
    steady = judged if family.is_discrete else figures.cdf.mean(axis=1)
    serial, bends = _patterns(fit, observations, residual_of(steady), trusted[chosen])
    tests = {}
    if family.has_sigma:
        tests = residual_tests.fan_and_tails(
            residuals, predictors_of(fit.spec.plus("heteroscedastic"), design)["sigma"].X
        )
    is_count = family.is_discrete and family.support != YES_OR_NO
    return Assessment(
        rows=pd.DataFrame(columns, copy=False),
        p_loo=float(counts @ (loo.lpd - loo.elpd)),
        calibration=calibration(judged, fit.prob),
        statistics=predictive_checks(fit, observations, support),
        impossible=impossible_values(fit, observations, support),
        balance=balance(design, fitted, figures.variance, repeats, family.is_discrete)
        if fit.has_mean
        else None,
        serial=serial,
        curves=bends,
        too_narrow=[] if fit.record["second_mode_share"] else narrow_intervals(fit, design),
        outlier_lines=design.lines[is_outlier][np.argsort(-figures.pearson[is_outlier], kind="stable")],
        farthest=float(np.sqrt(np.fmax.reduce(figures.pearson))),
        outliers_are_ordinary=_outliers_are_ordinary(fit, figures),
        dispersion=float(np.average(figures.pearson, weights=counts)) if is_count else None,
        separated=_separating(fit, design, fitted) if family.is_discrete else None,
        influential_rows=[
            {"line": design.lines[row], "influence": loo.influence[row]}
            | {"pareto_k": loo.pareto_k[row], "residual": residuals[row]}
            for row in np.argsort(-loo.influence, kind="stable")[:_INFLUENTIAL]
        ],
        residual_tests=tests,
    )


def _patterns(
    fit: Fit, design: Design, residuals: Floats, trusted: Bools
) -> tuple[Serial | None, list[Curve]]:
    """Drift can pass for a bend in time, and a bend for drift, so each is judged with the other in mind."""
    if not trusted.any() or residuals[trusted].std() < _EXACT:
        return None, []
    serial, X = serial_correlation(residuals, design), design.predictors[fit.likelihood.locations[0]].X
    inflation = serial.inflation if serial and not serial.may_be_a_bend else 1.0
    bends = curves(residuals, design, X, trusted, inflation)
    is_a_bend = serial and serial.may_be_a_bend and serial.time in [curve.predictor for curve in bends]
    return None if is_a_bend else serial, bends


def _outliers_are_ordinary(fit: Fit, figures: RowFigures) -> bool:
    """Whether a mixture's second part only reshapes the noise: it takes many rows, and hardly any are far."""
    if (chances := figures.notes.get("outlier_probability")) is None:
        return False
    far = np.count_nonzero(figures.pearson > _FAR**2)
    return bool(chances.sum() > max(_MANY_ROWS, _MANY_SHARE * len(chances), far / _FAR_SHARE))


def _outliers(fit: Fit, cdf: Floats, notes: dict[str, Floats], count: float) -> Bools:
    """Return the rows that the likelihood discounts, or that it could hardly have produced."""
    tail = np.minimum(cdf.max(axis=1), 1 - cdf.min(axis=1))
    return (fit.family.discount(notes) > fit.family.outlier_discount) | (2 * tail * count < _OUTLIER_CHANCE)


def _separating(fit: Fit, design: Design, fitted: Floats) -> list[str]:
    """Return what predicts some outcomes perfectly, leaving the data with no bound on its effect."""
    size = design.data.get("trials", 1.0)
    share = fit.likelihood.data(design)["y"] / size
    never, always = share == 0, (share == 1) & (fit.likelihood.link == "logit")
    if never.all() or always.all():
        return []
    if (never | always).all() and (fitted / size)[never].max() < (fitted / size)[always].min():
        return ["the predictors"]
    terms, found = design.predictors[fit.likelihood.locations[0]].terms, []
    for name, column in design.columns.items():
        if isinstance(column, pd.Categorical) and {name, f"`{name}`", f"C({name})"}.intersection(terms):
            rows = np.bincount(column.codes)
            pure = (np.bincount(column.codes, never) == rows) | (np.bincount(column.codes, always) == rows)
            found += [f"{name}[{column.categories[level]}]" for level in np.flatnonzero(pure)]
    return found
