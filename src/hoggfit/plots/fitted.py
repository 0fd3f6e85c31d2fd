"""For one predictor: the data with the fitted line and its bands, group by group."""

from dataclasses import replace

import numpy as np

from hoggfit.arrays import Floats, Ints
from hoggfit.distributions.support import YES_OR_NO
from hoggfit.formula import Design
from hoggfit.plots import wording
from hoggfit.plots.chart import (
    BLUE,
    FAINT,
    INK,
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
    columns_of,
    evenly,
    is_label,
    locations,
    means_by,
    positions,
    response_axis,
    sample,
    sizes,
    title,
)
from hoggfit.plots.sweeps import Sweeper, members_of
from hoggfit.posterior import Fit

_MOST_GROUPS, _MOST_ERROR_BARS, _MOST_TAGS = 12, 300, 12


def chart(fit: AnyFit, design: Design) -> Chart | None:
    names = columns_of(design, locations(design))
    if len(names) != 1 or is_label(design, names[0]):
        return None
    (name,), population = names, Sweeper(fit, design)
    grouped = isinstance(fit, Fit) and fit.spec.has_groups
    groups = [g for key in locations(design) for g in design.predictors[key].groups] if grouped else []
    heading = title(f"{design.encoding.response_name} against {name}", fit)
    about = f"The fitted {centre_name(fit)} and its uncertainty."
    if not (groups and isinstance(fit, Fit)):
        panel = _panel(fit, design, name, population, np.arange(design.n_rows))
        return Chart(heading, about + _sample_note(fit, design, design.n_rows), [panel], height=340)

    group = max(groups, key=lambda each: len(each.levels))
    counts = np.bincount(group.codes)
    chosen = np.sort(np.argsort(-counts, kind="stable")[evenly(len(counts), _MOST_GROUPS)])
    overall, panels = population.location(name), []
    for code in chosen:
        rows = np.flatnonzero(group.codes == code)
        panel = _panel(fit, design, name, Sweeper(fit, design, members_of(design, fit, rows)), rows)
        marks = [*panel.marks, line(overall.x, overall.middle, INK, 1.2, "population", dashed=True)]
        label = f"{group.levels[code]} ({wording.count(len(rows), 'row')})"
        panels.append(replace(panel, title=label, marks=marks))
    heights = np.concatenate([mark.y for panel in panels for mark in panel.marks])
    heights = heights[np.isfinite(heights) & ((heights > 0) | (panels[0].y.scale != "log"))]
    panels = [replace(panel, y=replace(panel.y, limits=(heights.min(), heights.max()))) for panel in panels]
    about = f"{about[:-1]}, by {group.factor}.{_sample_note(fit, design, int(counts.max()))}"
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
    if not (isinstance(fit, Fit) and fit.family.is_discrete):
        return False
    return fit.family.support == YES_OR_NO or (
        design.n_rows > 300 and bool({"exposure", "trials"} & set(design.data))
    )


def _panel(fit: AnyFit, design: Design, name: str, sweeper: Sweeper, rows: Ints) -> Panel:
    mass, centre, marks = wording.mass(fit.prob), sweeper.location(name), []
    family = fit.family if isinstance(fit, Fit) else None
    # Where each row has its own error, exposure or trials, no one band holds for them all.
    has_band = not set(design.data) - {"weights"} and not _is_binned(fit, design)
    if has_band and (family is None or family.name != "mixture"):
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
    return design.y[rows] / sizes(design)[rows]


def _averages(fit: AnyFit, design: Design, name: str, rows: Ints) -> list[Mark]:
    rows = rows[sample(len(rows), 200_000)]
    x = positions(design, name, rows)
    codes = bins(x, int(np.clip(len(rows) ** 0.5 / 2, 2, 25)))
    weights = (sizes(design) * design.data.get("weights", 1.0))[rows]
    averages = means_by(codes, _rates(design, rows), weights)
    return [dots(means_by(codes, x, weights), averages, INK, 3, "observed, in bins of equal rows")]


def _points(fit: AnyFit, design: Design, name: str, rows: Ints) -> list[Mark]:
    rows = rows[sample(len(rows), _most_points(design))]
    x, y, marks = positions(design, name, rows), _rates(design, rows), []
    if "se" in design.data:
        transform = fit.likelihood.transform if isinstance(fit, Fit) else design.encoding.transform
        low, high = transform.inverse(transform.forward(y) + np.outer([-1, 1], design.data["se"][rows]))
        marks.append(spans(x, low, high, FAINT, 1.1, f"± {design.encoding.roles.se}"))
    marks.append(cloud(x, y, "#3e4c59", "observed"))
    notes = {} if fit.rows is None else fit.rows
    if "outlier_probability" in notes:
        chance = notes["outlier_probability"].to_numpy()[rows]
        likely = np.argsort(-chance)[: (chance > 0.5).sum()]
        tagged, label = likely[:_MOST_TAGS], "likely outlier, with its probability" * bool(len(likely))
        marks.append(dots(x[likely], y[likely], RED, 3.8, label))
        marks.append(tags(x[tagged], y[tagged], [wording.percent(p) for p in chance[tagged]], RED))
    if "t_weight" in notes and (doubted := notes["t_weight"].to_numpy()[rows] < 0.25).any():
        marks.append(dots(x[doubted], y[doubted], RED, 2.8, "far out: weight under ¼"))
    return marks
