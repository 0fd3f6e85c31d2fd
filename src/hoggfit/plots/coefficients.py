"""Coefficients with their intervals, side by side for several models."""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np

from hoggfit.arrays import sample
from hoggfit.design import Design
from hoggfit.distributions.link import Link
from hoggfit.distributions.links.identity import IDENTITY
from hoggfit.model.basis import is_indicator
from hoggfit.plots import wording
from hoggfit.plots.chart import GREY, PALETTE, Axis, Chart, Mark, Panel, dots, rule, spans
from hoggfit.plots.rows import AnyFit, modelled_name, title

_MOST_PANELS = 18
_FOREST_INTERVALS, _FEWEST_FOREST_ROWS, _MOST_FOREST_ROWS = 100, 15, 40


def _scale_of(fit: AnyFit) -> Link:
    """Coefficients can be compared only between models that agree on this."""
    return IDENTITY if fit.likelihood.curve and not fit.spec.takes_log else fit.spec.scale


def _are_alike(fit: AnyFit, other: AnyFit) -> bool:
    """Where zeros are modelled apart, the coefficients are of the other values."""
    return _scale_of(fit) == _scale_of(other) and fit.spec.recipe.wrapper == other.spec.recipe.wrapper


def _units(fit: AnyFit) -> str:
    if fit.likelihood.curve:
        return "Each is in its own units."
    name = modelled_name(fit)
    if fit.family.thresholds:
        return f"Slopes are the change in the latent score of {name} for one unit of each term."
    scale = fit.likelihood.link.scale_of.format(name) + ", apart from its zeros," * bool(
        fit.family.zero_parameter
    )
    return f"Slopes are the change in {scale} for one unit of each term."


def of_model(fit: AnyFit, design: Design, ols: AnyFit | None) -> Chart:
    others = [ols] if ols is not None and ols is not fit and _scale_of(ols) == _scale_of(fit) else []
    return _chart(title("Coefficients", fit), fit, [fit, *others], list(fit.record.parameters), design)


def of_ladder(fits: Sequence[AnyFit], lead: AnyFit, design: Design) -> Chart | None:
    alike = [fit for fit in fits if _are_alike(fit, lead) and (fit.converged or fit is lead)]
    names = [name for name, _ in _columns(lead, design, intercepts=not lead.family.thresholds)]
    left_out = ", ".join(fit.name for fit in fits if fit not in alike)
    note = f" Left out, as failed or on another scale: {left_out}." if left_out else ""
    return _chart("Coefficients across models", lead, alike, names, design, note) if names else None


def _columns(fit: AnyFit, design: Design, intercepts: bool) -> list[tuple[str, np.ndarray]]:
    """Return the name of each coefficient of the location, with its column of the design."""
    return [
        (fit.likelihood.prefix(name) + column.name, values)
        for name, predictor in design.locations.items()
        for column, values in zip(predictor.columns, predictor.X.T, strict=True)
        if intercepts or not column.is_intercept
    ]


def _chart(
    heading: str, lead: AnyFit, fits: list[AnyFit], names: list[str], design: Design, note: str = ""
) -> Chart:
    bayesian = [lead, *(fit for fit in fits if fit is not lead and fit.name != "ols")]
    colours = {"ols": GREY} | {fit.name: PALETTE[i % len(PALETTE)] for i, fit in enumerate(bayesian)}
    about = f"Estimates with {wording.mass(lead.prob)} intervals."
    slopes = _columns(lead, design, intercepts=False)
    if len(slopes) > _MOST_PANELS - 4 and not design.encoding.formula.curve:
        return _forest(heading, about, note, lead, fits, colours, slopes)
    if (
        len(names) > _MOST_PANELS
    ):  # the location's coefficients come first, and the scalars and group scales last
        note += f" {_MOST_PANELS} of {len(names)} parameters are shown."
        names = names[: len(slopes) + 1] + names[len(slopes) + 1 :][::-1]
    panels = [_panel(name, lead, fits, colours) for name in names[:_MOST_PANELS]]
    return Chart(heading, f"{about} {_units(lead)}{note}", panels, 18 + 13 * len(fits))


def _estimates(fit: AnyFit, names: Sequence[str]) -> np.ndarray:
    """Return rows of means, sds, lows and highs, with NaN for what the model lacks."""
    figures = [fit.record.parameters.get(name) for name in names]
    return np.array([astuple(each) if each else [np.nan] * 4 for each in figures], dtype=float).T


def _stated(mean: float, sd: float, low: float, high: float) -> str:
    return f"{wording.number(mean, sd)} ({wording.interval(low, high, sd) if sd else 'fixed'})"


def _panel(name: str, lead: AnyFit, fits: list[AnyFit], colours: dict[str, str]) -> Panel:
    estimates = np.hstack([_estimates(fit, [name]) for fit in fits])
    marks: list[Mark] = []
    low, high = np.fmin.reduce(estimates[2]), np.fmax.reduce(estimates[3])
    if min(abs(low), abs(high)) < high - low:
        marks.append(rule(0, upright=True))
    for place, (fit, (mean, _, start, end)) in enumerate(zip(fits, estimates.T, strict=True)):
        label = fit.name if len(fits) > 1 else ""
        marks.append(spans(place, start, end, colours[fit.name], 2, across=True))
        marks.append(dots(mean, place, colours[fit.name], 3.6, label))
    mean, sd = estimates[:2, fits.index(lead)]
    heading = f"{name} = {wording.number(mean, sd)}" if len(colours) <= 2 else name
    return Panel(heading, Axis(), Axis(categories=[""] * len(fits)), marks)


def _forest(
    heading: str,
    about: str,
    note: str,
    lead: AnyFit,
    fits: list[AnyFit],
    colours: dict[str, str],
    slopes: list[tuple[str, np.ndarray]],
) -> Chart:
    """Many slopes share one axis, so each is scaled to a comparable change in its term."""
    rows = sample(len(slopes[0][1]), 5000)
    X = np.column_stack([values[rows] for _, values in slopes])
    steps = np.where(is_indicator(X), 1.0, X.std(axis=0))
    own = _estimates(lead, [name for name, _ in slopes])
    most = int(np.clip(_FOREST_INTERVALS // len(fits), _FEWEST_FOREST_ROWS, _MOST_FOREST_ROWS))
    chosen = np.argsort(-np.abs(own[0] / own[1]), kind="stable")[:most]
    chosen = chosen[np.argsort(-(own[0] * steps)[chosen], kind="stable")]
    names = [slopes[index][0] for index in chosen]
    marks = [rule(0, upright=True)]
    for place, fit in enumerate(fits):
        mean, _, low, high = _estimates(fit, names) * steps[chosen]
        at = np.arange(len(names)) + 0.7 * ((place + 0.5) / len(fits) - 0.5)
        marks.append(spans(at, low, high, colours[fit.name], 1.5, across=True))
        marks.append(dots(mean, at, colours[fit.name], 2.4, fit.name if len(fits) > 1 else ""))
    y = Axis(categories=names, notes=[_stated(*each) for each in own.T[chosen]])
    x = Axis("effect of a level, or of one standard deviation of a numeric term")
    shown = f" The {most} clearest of {len(slopes):,} slopes." if len(slopes) > most else ""
    subtitle = f"{about}{shown} {_units(lead)[:-1]}, as printed on the right for {lead.name}.{note}"
    return Chart(heading, subtitle, [Panel("", x, y, marks)], height=len(names) * (11 + 4 * len(fits)))
