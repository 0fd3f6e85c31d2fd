"""Bounded views of the training rows, and the axes that suit their columns."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hoggfit.arrays import Floats, Ints
from hoggfit.checks.calibration import pit_of, residual_of
from hoggfit.design import Design
from hoggfit.distributions.links.log import LOG
from hoggfit.distributions.support import YES_OR_NO
from hoggfit.plots.chart import Axis
from hoggfit.posterior import Fit, OlsFit

type AnyFit = Fit | OlsFit

MOST_POINTS = 1500


def as_observations[F: AnyFit](fit: F, design: Design) -> tuple[F, Design]:
    """Return a frequency table written out, or an even sample of that, with its fit's rows to match."""
    if fit.rows is None or "pit_low" not in fit.rows:
        return fit, design
    chosen = fit.likelihood.observations(design)
    rows, design = fit.rows.iloc[chosen].reset_index(drop=True), design.take(chosen)
    pit = pit_of(rows[["pit_low", "pit_high"]].to_numpy())
    weights = design.data["weights"] / rows["repeats"].to_numpy()
    return (
        replace(fit, rows=rows.assign(loo_pit=pit, residual=residual_of(pit))),
        replace(design, data=design.data | {"weights": weights}),
    )


def sample_note(count: int, most: int) -> str:
    return f" A sample of {most:,} of the {count:,} rows is shown." if count > most else ""


def bins(x: Floats, most: int) -> Ints:
    """Return each value's bin, of about equal counts. Equal values share one."""
    edges = np.unique(np.quantile(x, np.arange(1, most) / most, method="lower"))
    return np.unique(np.searchsorted(edges, x), return_inverse=True)[1]


def means_by(codes: Ints, values: Floats, weights: Floats | None = None) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.bincount(codes, values if weights is None else values * weights) / np.bincount(
            codes, weights
        )


def location_columns(design: Design) -> list[str]:
    """Return the table's columns that the location's population terms, or its curve, read."""
    names = [name for predictor in design.locations.values() for name in predictor.inputs]
    return list(dict.fromkeys([*design.encoding.formula.curve_columns, *names]))


def is_label(design: Design, name: str) -> bool:
    return isinstance(design.columns[name], pd.Categorical)


def positions(design: Design, name: str, rows: Ints) -> Floats:
    """Return a numeric column as its axis takes it."""
    return np.asarray(design.columns[name])[rows] + design.encoding.variables[name].origin


def column_axis(design: Design, name: str) -> Axis:
    """A column that the formula takes the log of gets a log axis."""
    variable = design.encoding.variables[name]
    if variable.kind == "date":
        return Axis(name, "date")
    return Axis(name, "log" if design.encoding.is_logged(name) else "linear")


def response_axis(fit: AnyFit, design: Design, per_unit: bool = True) -> Axis:
    """Return the axis of the response on its own scale: per unit of exposure or per trial, if `per_unit`."""
    assert design.y is not None
    encoding, name = design.encoding, design.encoding.response_name
    if encoding.ranks:
        return Axis(
            f"{name}: rank from 1 ({encoding.ranks[0]}) to {len(encoding.ranks)} ({encoding.ranks[-1]})"
        )
    if fit.family.is_discrete or encoding.roles.exposure:
        if fit.family.support == YES_OR_NO:
            return Axis(f"share with {name} = {encoding.success or 1}", "percent")
        if per_unit and encoding.roles.trials:
            return Axis(f"{name} as a share of {encoding.roles.trials}", "percent")
        return Axis(
            f"{name} per unit of {encoding.roles.exposure}" if per_unit and encoding.roles.exposure else name
        )
    is_logged = any(step == "log" for step, _ in fit.likelihood.transform.steps) or fit.likelihood.link == LOG
    return Axis(name, "log" if is_logged and design.y.min() > 0 else "linear")


def prediction_axis(fit: AnyFit, design: Design, values: Floats, per_unit: bool = True) -> Axis:
    """Counts can be zero, but their predictions cannot, and may span many powers of ten."""
    axis = response_axis(fit, design, per_unit)
    is_wide = len(values) and 0 < 10 * values.min() < values.max()
    return replace(axis, scale="log") if fit.family.is_count and is_wide else axis


def modelled_name(fit: AnyFit) -> str:
    """Name the response on the scale that the likelihood sees."""
    left = fit.encoding.formula.response_text
    return f"log({left})" if fit.spec.takes_log else left


def title(what: str, fit: AnyFit) -> str:
    return f"{what}: {fit.name}" + ("" if fit.converged else " (failed to converge)")
