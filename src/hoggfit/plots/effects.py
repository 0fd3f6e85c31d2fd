"""The effect of each predictor on the response, and on the likelihood's other parameters."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from hoggfit.arrays import Floats, sample
from hoggfit.design import Design
from hoggfit.plots import wording
from hoggfit.plots.chart import BLUE, FAINT, Axis, Chart, Panel, band, dots, line, spans
from hoggfit.plots.rows import (
    AnyFit,
    column_axis,
    is_label,
    location_columns,
    modelled_name,
    positions,
    prediction_axis,
    title,
)
from hoggfit.posterior import Fit
from hoggfit.posterior.sweeps import PosteriorSweeper, Sweep, Sweeper, by_group

_MOST_EFFECTS, _MOST_OF_A_PARAMETER, _MOST_SWEPT, _MOST_NAMED_LEVELS = 12, 6, 24, 24
_MOST_GROUPINGS, _MOST_GROUPS, _AVERAGED_ROWS = 3, 60, 3000
_HELD = "Other numbers are held at their median and labels at their commonest level"


def centre_name(fit: AnyFit) -> str:
    """Name what `Sweeper.location` gives."""
    is_mean = fit.likelihood.transform.is_affine or (
        fit.family.zero_parameter and isinstance(fit, Fit) and fit.has_mean
    )
    return fit.family.location_name or ("mean" if is_mean else "median")


def on_response(fit: AnyFit, design: Design) -> Chart | None:
    zero = fit.family.zero_parameter
    of_zeros = design.predictors[zero.name].inputs if zero and zero.name in design.predictors else ()
    if not (names := list(dict.fromkeys([*location_columns(design), *of_zeros]))):
        return None
    sweeps = _strongest(fit, design, names, Sweeper.of(fit, design).location, _MOST_EFFECTS)
    about = f"The {centre_name(fit)} with its {wording.mass(fit.prob)} interval."
    about += f" {fit.of_limits}" * bool(fit.of_limits)
    about += " The offset is held at its median." * bool(fit.likelihood.offsets)
    axis = prediction_axis(fit, design, _ends(sweeps))
    return _chart(title("Effects", fit), about, fit, design, sweeps, len(names), axis)


def on_parameter(fit: Fit, design: Design, parameter: str) -> Chart | None:
    """For one of the likelihood's own parameters that has a linear predictor."""
    predictor, units = fit.spec.predictors(design)[parameter], modelled_name(fit)
    sweep = partial(PosteriorSweeper(fit, design).parameter, parameter)
    sweeps = _strongest(fit, design, list(predictor.inputs), sweep, _MOST_OF_A_PARAMETER)
    meaning = fit.family.parameter(parameter).meaning or f"The {parameter} of {{}}"
    about = f"{meaning.format(units)}. Intervals hold {wording.mass(fit.prob)}."
    axis = Axis(f"{parameter} of {units}")
    chart = _chart(
        title(parameter.capitalize(), fit), about, fit, design, sweeps, len(predictor.inputs), axis
    )
    panels, subtitle = list(chart.panels), chart.subtitle
    if predictor.groups:
        found = by_group(fit, design.take(sample(design.n_rows, _AVERAGED_ROWS)), parameter, _MOST_GROUPS)
        panels += [_level_panel(factor, *each, axis) for factor, each in found.items()][:_MOST_GROUPINGS]
        subtitle += " A group's is the average over its rows."
    return _laid_out(chart.title, subtitle, panels) if panels else None


def _strongest(
    fit: AnyFit, design: Design, names: list[str], sweep: Callable[[str], Sweep], most: int
) -> dict[str, Sweep]:
    """Return the sweeps that move the prediction furthest, if there are too many to show."""
    if len(names) <= most:
        return {name: sweep(name) for name in names}
    figures = fit.record.parameters
    clarity = {name: abs(f.mean / f.sd) for name, f in figures.items() if f.sd and f.mean}
    # Sweeping hundreds of columns is slow, so those with a plain and unclear slope go first.
    names = sorted(names, key=lambda name: -clarity.get(name, np.inf))[:_MOST_SWEPT]
    sweeps = {name: sweep(name) for name in names}
    ranked = sorted(sweeps, key=lambda name: -np.nan_to_num(np.ptp(sweeps[name].middle)))
    return {name: sweeps[name] for name in ranked[:most]}


def _ends(sweeps: dict[str, Sweep]) -> Floats:
    ends = np.concatenate([[], *(np.r_[sweep.low, sweep.high] for sweep in sweeps.values())])
    return ends[np.isfinite(ends)]


def _laid_out(heading: str, about: str, panels: list[Panel]) -> Chart:
    height = max([240 if len(panels) < 3 else 160, *(13 * len(panel.y.categories) for panel in panels)])
    return Chart(heading, about, panels, height=height)


def _chart(
    heading: str, about: str, fit: AnyFit, design: Design, sweeps: dict[str, Sweep], total: int, axis: Axis
) -> Chart:
    held = [_HELD] * (total > 1) + ["group effects at zero"] * bool(fit.spec.grouped)
    if not fit.spec.pools:
        held[-1] = "group effects at their average"
    if held and total:
        about += f" {', and '.join(held)}." if total > 1 else f" Drawn with {held[0]}."
    if len(sweeps) < total:
        about += f" The {len(sweeps)} strongest of {total} predictors."
    ends = _ends(sweeps)
    shared = replace(axis, limits=(ends.min(), ends.max())) if len(ends) else axis
    panels = [
        _level_panel(name, design.encoding.variables[name].levels, sweep, shared)
        if is_label(design, name)
        else _number_panel(design, name, sweep, shared)
        for name, sweep in sweeps.items()
    ]
    return _laid_out(heading, about, panels)


def _number_panel(design: Design, name: str, sweep: Sweep, axis: Axis) -> Panel:
    seen = positions(design, name, sample(design.n_rows, 2000))
    if np.isin(seen, sweep.x[[0, -1]]).all() and design.encoding.variables[name].kind == "number":
        ends = Sweep(np.arange(2.0), *(each[[0, -1]] for each in (sweep.middle, sweep.low, sweep.high)))
        return _level_panel(name, tuple(map(wording.amount, sweep.x[[0, -1]])), ends, axis)
    (low, high), seen = axis.limits or (0, 1), seen[sample(len(seen), 200)]
    foot = low * (low / high) ** 0.01 if axis.scale == "log" else low - 0.01 * (high - low)
    marks = [
        spans(seen, -np.inf, foot, FAINT, 0.7, "where the rows lie"),
        band(sweep.x, sweep.low, sweep.high),
        line(sweep.x, sweep.middle),
    ]
    return Panel("", column_axis(design, name), axis, marks)


def _level_panel(name: str, levels: tuple[str, ...], sweep: Sweep, axis: Axis) -> Panel:
    """Levels are listed down the side where they fit, and otherwise ranked along the bottom."""
    at = np.arange(len(sweep.x))
    if len(at) > _MOST_NAMED_LEVELS:
        order = np.argsort(sweep.middle)
        marks = [
            spans(at + 1, sweep.low[order], sweep.high[order], BLUE, 0.8),
            dots(at + 1, sweep.middle[order], size=2),
        ]
        some = f"{len(at)} of {len(levels):,}" if len(at) < len(levels) else f"all {len(at)}"
        return Panel("", Axis(f"{name}: {some}, ranked", "whole"), axis, marks)
    labels = [levels[int(code)] for code in sweep.x]
    if max(map(len, labels)) * len(labels) <= 32:
        marks = [spans(at, sweep.low, sweep.high), dots(at, sweep.middle)]
        return Panel("", Axis(name, categories=labels), axis, marks)
    marks = [spans(at, sweep.low, sweep.high, across=True), dots(sweep.middle, at)]
    return Panel("", axis, Axis(name, categories=labels), marks)
