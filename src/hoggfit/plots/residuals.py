"""Residuals: a QQ plot, and against the fitted value and each predictor."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from hoggfit.arrays import Floats, Ints, evenly, sample
from hoggfit.design import Design
from hoggfit.plots.chart import BLUE, RED, Axis, Chart, Mark, Panel, band, cloud, dots, line, rule, spans
from hoggfit.plots.rows import (
    MOST_POINTS,
    AnyFit,
    bins,
    column_axis,
    is_label,
    means_by,
    positions,
    prediction_axis,
    title,
)
from hoggfit.posterior import Fit

_MOST_PREDICTORS, _MOST_NAMED_LEVELS = 10, 8
_SUMMARISED_ROWS, _EXTREMES = 20_000, 30
_RESIDUAL = Axis("residual")
_MEAN, _SPREAD = "local mean", "± 1 local sd"


def chart(fit: AnyFit, design: Design) -> Chart | None:
    if fit.rows is None:
        return None
    residuals = fit.rows["residual"].to_numpy(dtype=float)
    many, shown = sample(len(residuals), _SUMMARISED_ROWS), sample(len(residuals), MOST_POINTS)
    if len(shown) < len(residuals):
        shown = np.union1d(shown, np.argpartition(-np.abs(residuals), _EXTREMES)[:_EXTREMES])

    def against(x_many: Floats, x_shown: Floats, axis: Axis) -> Panel:
        return Panel(
            "", axis, _RESIDUAL, [cloud(x_shown, residuals[shown]), rule(0), *_trend(x_many, residuals[many])]
        )

    panels = [_qq(residuals)]
    fitted = fit.rows["fitted"].to_numpy(dtype=float)
    if np.isfinite(fitted).all() and np.ptp(fitted) > 1e-9 * np.abs(fitted).max():
        axis = prediction_axis(fit, design, fitted, per_unit=False)
        panels.append(against(fitted[many], fitted[shown], replace(axis, label=f"fitted {axis.label}")))
    names = _telling(fit, design, residuals, many)
    for name in names:
        if is_label(design, name):
            panels.append(_by_level(name, design.columns[name], residuals, shown))
        else:
            panels.append(
                against(
                    positions(design, name, many), positions(design, name, shown), column_axis(design, name)
                )
            )
    kind = "Leave-one-out quantile residuals" if isinstance(fit, Fit) else "Standardised residuals"
    subtitle = f"{kind}. Under the right model they are standard Normal, with no trend and no fan."
    subtitle += " A censored row's is drawn within its range." * (not design.is_exact.all())
    if len(names) < len(design.columns):
        subtitle += (
            f" These are the {len(names)} of {len(design.columns)} columns with the strongest pattern."
        )
    if len(shown) < len(residuals):
        subtitle += f" Points are a sample of the {len(residuals):,} rows, with the {_EXTREMES} most extreme."
    return Chart(title("Residuals", fit), subtitle, panels, 160)


def _moments(codes: Ints, residuals: Floats) -> tuple[Floats, Floats]:
    mean = means_by(codes, residuals)
    return mean, np.sqrt(means_by(codes, (residuals - mean[codes]) ** 2))


def _telling(fit: AnyFit, design: Design, residuals: Floats, rows: Ints) -> list[str]:
    """Return the columns to show: all, or those along which the residuals' mean or size moves most."""
    if len(design.columns) <= _MOST_PREDICTORS:
        return list(design.columns)
    rows = rows[evenly(len(rows), 3000)]
    curved = [each.predictor for each in fit.record.checks.curvature] if fit.record.checks else []

    def pattern(name: str) -> tuple[bool, float]:
        column = design.columns[name][rows]
        codes = pd.factorize(column)[0] if is_label(design, name) else bins(np.asarray(column), 6)
        counts = np.bincount(codes)
        score = sum(
            float(counts @ (means_by(codes, values) - values.mean()) ** 2 / values.var()) - len(counts)
            for values in (residuals[rows], np.abs(residuals[rows]))
        )
        return name in curved, score / np.sqrt(len(counts))

    return sorted(design.columns, key=pattern, reverse=True)[:_MOST_PREDICTORS]


def _trend(x: Floats, residuals: Floats) -> list[Mark]:
    if len(x) < 40:
        return []
    codes = bins(x, min(len(x) // 20, 12))
    at, (mean, sd) = means_by(codes, x), _moments(codes, residuals)
    return [band(at, mean - sd, mean + sd, RED, 0.16, _SPREAD), line(at, mean, RED, label=_MEAN)]


def _qq(residuals: Floats) -> Panel:
    count = len(residuals)
    tails = np.arange(min(count, 100))
    middle = special.ndtr(np.linspace(-4, 4, 300)) * (count - 1)
    ranks = np.unique(np.r_[tails, count - 1 - tails, middle.round()].astype(int))
    shares = (ranks + 0.5) / count
    expected = special.ndtri(shares)
    some = evenly(len(ranks), 60)
    low, high = special.ndtri(special.betaincinv(ranks[some] + 1, count - ranks[some], [[0.005], [0.995]]))
    marks = [
        band(expected[some], low, high, BLUE, 0.15, "99% range if Normal"),
        line(expected[[0, -1]], expected[[0, -1]], BLUE, 1),
        dots(expected, np.sort(residuals)[ranks], "#3e4c59", 1.8 if count > 100 else 2.6),
    ]
    return Panel("", Axis("Normal quantile (QQ plot)"), _RESIDUAL, marks)


def _by_level(name: str, column: pd.Categorical, residuals: Floats, shown: Ints) -> Panel:
    codes = np.asarray(column.codes, dtype=np.int64)
    mean, sd = _moments(codes, residuals)
    counts = np.bincount(codes)
    if len(counts) > _MOST_NAMED_LEVELS:
        some = sample(len(counts), MOST_POINTS)
        sizes = np.geomspace(0.9 * counts[counts > 0].min(), 1.1 * counts.max(), 20)
        reach = 2.576 / np.sqrt(sizes)
        marks = [band(sizes, -reach, reach, BLUE, 0.15), cloud(counts[some], mean[some], RED), rule(0)]
        return Panel("", Axis(f"rows in each {name}", "log"), Axis("mean residual"), marks)
    places = np.arange(len(counts))
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(shown))
    marks = [
        cloud(codes[shown] + jitter, residuals[shown]),
        rule(0),
        spans(places, mean - sd, mean + sd, RED),
        dots(places, mean, RED),
    ]
    return Panel("", Axis(name, categories=list(column.categories)), _RESIDUAL, marks)
