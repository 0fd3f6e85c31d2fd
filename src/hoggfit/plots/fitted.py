"""For one predictor: the data with the fitted line and its bands, group by group."""

from dataclasses import replace

import numpy as np

from hoggfit.arrays import Floats, Ints, evenly, sample
from hoggfit.design import Design
from hoggfit.distributions.support import YES_OR_NO
from hoggfit.plots import wording
from hoggfit.plots.chart import (
    BLUE,
    FAINT,
    GREY,
    INK,
    ORANGE,
    RED,
    Chart,
    Mark,
    Panel,
    band,
    cloud,
    dots,
    line,
    spans,
    tags,
)
from hoggfit.plots.effects import centre_name
from hoggfit.plots.rows import (
    MOST_POINTS,
    AnyFit,
    bins,
    column_axis,
    is_label,
    location_columns,
    means_by,
    positions,
    response_axis,
    title,
)
from hoggfit.posterior import Fit
from hoggfit.posterior.sweeps import PosteriorSweeper, Sweeper, members_of

_MOST_GROUPS, _MOST_ERROR_BARS, _MOST_TAGS = 12, 300, 12


def chart(fit: AnyFit, design: Design) -> Chart | None:
    names = location_columns(design)
    if len(names) != 1 or is_label(design, names[0]) or fit.likelihood.offsets:
        return None
    (name,), population = names, Sweeper.of(fit, design)
    groups = [g for key, each in design.locations.items() if key in fit.spec.grouped for g in each.groups]
    heading = title(f"{design.encoding.response_name} against {name}", fit)
    about = f"The fitted {centre_name(fit)} and its uncertainty."
    of_limits = f" {fit.of_limits}" * bool(fit.of_limits)
    if not (groups and isinstance(fit, Fit)):
        panel = _panel(fit, design, name, population, np.arange(design.n_rows))
        return Chart(
            heading, about + _sample_note(fit, design, design.n_rows) + of_limits, [panel], height=340
        )

    group = max(groups, key=lambda each: len(each.levels))
    counts = np.bincount(group.codes)
    chosen = np.sort(np.argsort(-counts, kind="stable")[evenly(len(counts), _MOST_GROUPS)])
    overall, panels = population.location(name), []
    for code in chosen:
        rows = np.flatnonzero(group.codes == code)
        panel = _panel(fit, design, name, PosteriorSweeper(fit, design, members_of(design, fit, rows)), rows)
        marks = [*panel.marks, line(overall.x, overall.middle, INK, 1.2, "population", dashed=True)]
        label = f"{group.levels[code]} ({wording.count(len(rows), 'row')})"
        panels.append(replace(panel, title=label, marks=marks))
    heights = np.concatenate([mark.y for panel in panels for mark in panel.marks])
    heights = heights[np.isfinite(heights) & ((heights > 0) | (panels[0].y.scale != "log"))]
    panels = [replace(panel, y=replace(panel.y, limits=(heights.min(), heights.max()))) for panel in panels]
    about = f"{about[:-1]}, by {group.factor}.{_sample_note(fit, design, int(counts.max()))}{of_limits}"
    if len(chosen) < len(counts):
        about += f" These are {len(chosen)} of the {len(counts):,} groups, evenly spaced by size."
    return Chart(heading, about, panels, 270 if len(panels) < 4 else 140, 3 if len(panels) < 10 else 4)


def _most_points(design: Design) -> int:
    return _MOST_ERROR_BARS if "se" in design.data else MOST_POINTS


def _sample_note(fit: AnyFit, design: Design, rows: int) -> str:
    most = _most_points(design)
    return f" Points are a sample of at most {most:,} rows." * bool(
        rows > most and not _is_binned(fit, design)
    )


def _is_binned(fit: AnyFit, design: Design) -> bool:
    """Single outcomes, and rates from tiny exposures, say little until they are averaged."""
    are_rates = design.n_rows > 300 and bool({"exposure", "trials"} & set(design.data))
    return (fit.family.support == YES_OR_NO or bool(fit.family.levels) or are_rates) and all(design.is_exact)


def _panel(fit: AnyFit, design: Design, name: str, sweeper: Sweeper, rows: Ints) -> Panel:
    mass, centre, marks = wording.mass(fit.prob), sweeper.location(name), []
    # Where each row has its own error, exposure or trials, no one band holds for them all.
    has_band = not set(design.data) - {"weights"} and not _is_binned(fit, design)
    if has_band and not fit.family.discount_is_probability:
        new = sweeper.new_rows(name)
        label = f"{mass} of rows" + " of median weight" * bool(design.data)
        marks.append(band(new.x, new.low, new.high, BLUE, 0.12, label))
    marks += [
        *(_averages if _is_binned(fit, design) else _points)(fit, design, name, rows),
        band(centre.x, centre.low, centre.high, BLUE, 0.35, f"{mass} interval of the line"),
        line(centre.x, centre.middle, label=centre_name(fit)),
    ]
    return Panel("", column_axis(design, name), response_axis(fit, design), marks)


def _rates(design: Design, rows: Ints) -> Floats:
    assert design.y is not None
    return design.y[rows] / design.sizes[rows]


def _averages(fit: AnyFit, design: Design, name: str, rows: Ints) -> list[Mark]:
    rows = rows[sample(len(rows), 200_000)]
    x = positions(design, name, rows)
    codes = bins(x, int(np.clip(len(rows) ** 0.5 / 2, 2, 25)))
    weights = (design.sizes * design.data.get("weights", 1.0))[rows]
    averages = means_by(codes, _rates(design, rows), weights)
    return [dots(means_by(codes, x, weights), averages, INK, 3, "observed, in bins of equal rows")]


def _censored(design: Design, x: Floats, y: Floats, rows: Ints) -> list[Mark]:
    if design.ranges is None:
        return []
    low, high = design.ranges[rows].T / design.sizes[rows]
    kinds = {"true value is higher": (np.isinf(high), ORANGE), "true value is lower": (np.isinf(low), GREY)}
    marks = [
        dots(x[own], y[own], colour, 2.6, label, hollow=True)
        for label, (own, colour) in kinds.items()
        if own.any()
    ]
    if (own := np.isfinite(high - low)).any():
        marks.append(spans(x[own], y[own], high[own], ORANGE, 0.8, "true value is in this range"))
    return marks


def _points(fit: AnyFit, design: Design, name: str, rows: Ints) -> list[Mark]:
    rows = rows[sample(len(rows), _most_points(design))]
    x, y, marks = positions(design, name, rows), _rates(design, rows), []
    if "se" in design.data:
        transform = fit.likelihood.transform
        low, high = transform.inverse(transform.forward(y) + np.outer([-1, 1], design.data["se"][rows]))
        marks.append(spans(x, low, high, FAINT, 1.1, f"± {design.encoding.roles.se}"))
    is_exact = design.is_exact[rows]
    marks += [cloud(x[is_exact], y[is_exact], "#3e4c59", "observed"), *_censored(design, x, y, rows)]
    family = fit.family
    if not family.is_robust or fit.rows is None:
        return marks
    discounts = np.asarray(family.discount(dict(fit.rows.items())))[rows]
    if not len(outliers := np.argsort(-discounts)[: (discounts > family.outlier_discount).sum()]):
        return marks
    marks.append(dots(x[outliers], y[outliers], RED, 3.3, family.outlier_label))
    if family.discount_is_probability:
        tagged = outliers[:_MOST_TAGS]
        marks.append(tags(x[tagged], y[tagged], [wording.percent(p) for p in discounts[tagged]], RED))
    return marks
