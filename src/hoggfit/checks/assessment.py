"""Run every check on a fit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from hoggfit.arrays import Bools, Floats
from hoggfit.checks import sensitivity
from hoggfit.checks.balance import balance
from hoggfit.checks.calibration import calibration, pit_of, residual_of
from hoggfit.checks.completion import expected_and_observed
from hoggfit.checks.curvature import curves
from hoggfit.checks.loo import Loo
from hoggfit.checks.predictive import impossible_values, predictive_checks
from hoggfit.checks.residual_tests import fan_and_tails, fan_test, skew_test, trend_test
from hoggfit.checks.robust_errors import narrow_intervals
from hoggfit.checks.row_figures import RowFigures, fitted_values, row_figures
from hoggfit.checks.serial import serial_correlation
from hoggfit.design import Design
from hoggfit.distributions.prior import Prior
from hoggfit.distributions.support import YES_OR_NO, Support
from hoggfit.model.implied import implied_columns, implied_predictor
from hoggfit.model.parts import Model
from hoggfit.posterior.fit import Fit
from hoggfit.results.checks import Checks, Curve, InfluentialRow, Outliers, ResidualTests, Serial

_INFLUENTIAL, _LISTED_OUTLIERS = 5, 100
_PRESSED = 1.3  # in sds from the mean; a half-Normal against its limit has 1.32
_EXACT = 0.1  # standard residuals as small as this are of rows on the line, and any pattern is the sampler's
_OUTLIER_CHANCE = 0.01  # that a table of the right model has any row as far out
_FAR, _FAR_SHARE, _MANY_ROWS, _MANY_SHARE = 3.0, 0.15, 10, 0.03


@dataclass(frozen=True)
class Assessment:
    rows: pd.DataFrame
    p_loo: float
    checks: Checks  # their figures; the workflow says which have failed
    residual_tests: ResidualTests


def assess(
    fit: Fit, model: Model, design: Design, loo: Loo, support: Support, is_counted: bool
) -> Assessment:
    """`support` is where the response can lie. `is_counted` says that it is no measurement in whole units."""
    family, figures, fitted = fit.family, row_figures(fit, design, loo), fitted_values(fit, design)
    repeats = fit.likelihood.repeats(design.data)
    counts = np.ones(design.n_rows) if repeats is None else repeats
    elpd = loo.elpd + figures.to_own_scale
    if fit.likelihood.step and not family.is_discrete:
        is_by_step = design.is_exact & ~np.isin(np.asarray(design.y), fit.likelihood.masses)
        elpd = np.minimum(elpd, -np.log(fit.likelihood.step) * is_by_step)  # a probability is at most 1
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
    has_jumps = family.is_discrete or family.support.atoms or fit.likelihood.limits.is_censored
    steady = judged if has_jumps else figures.cdf.mean(axis=1)
    serial, bends = _patterns(fit, observations, residual_of(steady), trusted[chosen])
    calibrated, statistics = calibration(judged, fit.prob), predictive_checks(fit, observations, support)
    moved = sensitivity.by_parameter(fit.draws, model)
    driven = sorted(
        (name for name in moved if moved[name] > sensitivity.THRESHOLD), key=lambda name: -moved[name]
    )
    is_count = family.is_discrete and family.support != YES_OR_NO and not family.levels
    squares = residuals**2 if fit.likelihood.limits else figures.pearson
    dispersion = float(np.average(squares, weights=counts)) if is_count else None
    farthest_first = design.lines[is_outlier][np.argsort(-figures.pearson[is_outlier], kind="stable")]
    checks = Checks(
        **vars(calibrated),
        predictive=statistics,
        impossible=impossible_values(fit, observations, support),
        balance=balance(
            design,
            *expected_and_observed(fit, design, fitted),
            figures.variance,
            repeats,
            family.is_discrete and is_counted,
        )
        if fit.has_mean
        else None,
        serial=serial,
        curvature=bends,
        robust_errors=[] if fit.record.second_mode_share else narrow_intervals(fit, design),
        outliers=Outliers(
            count=len(farthest_first),
            lines=farthest_first[:_LISTED_OUTLIERS].tolist(),
            farthest=float(np.sqrt(np.fmax.reduce(figures.pearson))),
            are_ordinary=_outliers_are_ordinary(fit, figures),
        ),
        prior_sensitivity=moved,
        prior_driven=list(dict.fromkeys([*driven, *_at_a_bound(fit, model)])),
        influential_rows=[
            InfluentialRow(design.lines[row], loo.influence[row], loo.pareto_k[row], residuals[row])
            for row in np.argsort(-loo.influence, kind="stable")[:_INFLUENTIAL]
        ],
        dispersion=dispersion,
        separated=_separating(fit, design, fitted) if family.is_discrete and not family.levels else None,
        metrics={
            "loo_pit_distance": calibrated.pit_distance,
            "loo_coverage": calibrated.at(fit.prob).observed,
            "loo_coverage_50": calibrated.at(0.5).observed,
            **{f"ppc_{name}_p": each.p for name, each in statistics.items()},
            "dispersion": np.nan if dispersion is None else dispersion,
            "curvature_share": max((each.share for each in bends), default=0.0),
            "prior_sensitivity_max": max(moved.values(), default=0.0),
            "influence_max": loo.influence.max(),
        },
    )
    tests = _residual_tests(
        fit, observations, residual_of(judged), None if figures.zero is None else figures.zero[chosen]
    )
    return Assessment(pd.DataFrame(columns, copy=False), float(counts @ (loo.lpd - loo.elpd)), checks, tests)


def _residual_tests(fit: Fit, design: Design, residuals: Floats, zeros: Floats | None) -> ResidualTests:
    """A parameter is tested along the columns that it would follow. `zeros` are the chances of one."""

    def columns(name: str) -> Floats:
        return (design.predictors.get(name) or implied_predictor(design, implied_columns(design))).X

    family, tests = fit.family, ResidualTests()
    if family.dispersion:
        X = columns(family.dispersion.name)
        own = ~np.isin(np.asarray(design.y), fit.likelihood.atoms if family.zero_parameter else ())
        if zeros is not None and not own.all():  # the zeros have another part of the model to themselves
            X, residuals = X[own], residual_of(_beyond_zeros(residuals, zeros)[own])
        tests = fan_and_tails(residuals, X) if family.scale else ResidualTests(fan_test(residuals, X))
    if zeros is not None and family.zero_parameter:
        excess = ((design.y == 0) - zeros) / np.sqrt(np.clip(zeros * (1 - zeros), 0.01, None))
        tests = replace(tests, zeros_p=trend_test(excess, columns(family.zero_parameter.name)))
    return replace(tests, skew_z=skew_test(residuals))


def _beyond_zeros(residuals: Floats, zeros: Floats) -> Floats:
    """Return the PIT among the values above 0."""
    return (special.ndtr(residuals) - zeros) / (1 - zeros)


def _at_a_bound(fit: Fit, model: Model) -> Iterator[str]:
    """Yield the parameters that press against a limit of their prior, which power-scaling cannot see."""
    names = [
        *(name for linear in model.linears for name in linear.names),
        *map(fit.draws.reported, model.scalars),
    ]
    for name, prior in zip(names, model.priors, strict=True):
        if isinstance(prior, Prior) and prior.is_bounded:
            figures, limits = fit.record.parameters[name], {prior.lower, prior.upper} - {prior.floor}
            if any(abs(figures.mean - limit) < _PRESSED * figures.sd for limit in limits):
                yield name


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
    if not fit.family.discount_is_probability:
        return False
    chances = fit.family.discount(figures.notes)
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
    never, always = share == 0, (share == 1) & fit.family.link.is_of_shares
    if never.all() or always.all():
        return []
    if (never | always).all() and (fitted / size)[never].max() < (fitted / size)[always].min():
        return ["the predictors"]
    location, found = design.predictors[fit.likelihood.locations[0]], []
    for name, column in design.labels([location]).items():
        if any(each.inputs == (name,) for each in location.columns):
            rows = np.bincount(column.codes)
            pure = (np.bincount(column.codes, never) == rows) | (np.bincount(column.codes, always) == rows)
            found += [f"{name}[{column.categories[level]}]" for level in np.flatnonzero(pure)]
    return found
