"""The chains, and the checks that the record holds as numbers."""

from dataclasses import astuple
from typing import Any

import numpy as np
from scipy import special

from hoggfit.arrays import evenly
from hoggfit.checks.sensitivity import THRESHOLD
from hoggfit.design import Design
from hoggfit.plots import wording
from hoggfit.plots.chart import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    RED,
    Axis,
    Chart,
    Mark,
    Panel,
    band,
    boxes,
    dots,
    line,
    rule,
    spans,
)
from hoggfit.plots.rows import title
from hoggfit.posterior import Fit
from hoggfit.results.checks import Coverage, InfluentialRow, Statistic

_MOST_TRACES, _MOST_CHAINS, _TRACE_POINTS, _MOST_BARS = 9, 6, 150, 8


def trace(fit: Fit) -> Chart | None:
    chains = {name: draws for name, draws in fit.parameters.items() if np.ptp(draws)}
    if not chains:
        return None
    names, record = list(chains), fit.record
    subtitle = (
        f"Chains that agree overlap as one band. Largest R-hat {wording.fixed(record.rhat_max, 3)}, "
        f"smallest ESS {wording.fixed(record.ess_min)}, "
        f"{wording.count(record.divergences, 'divergence')}."
    )
    if len(names) > _MOST_TRACES:
        subtitle += f" These are the {_MOST_TRACES} of {len(names):,} parameters that mix most slowly."
        slowest = sorted(names, key=lambda name: -_stickiness(chains[name]))[:_MOST_TRACES]
        names = [name for name in names if name in slowest]
    chain_of, draw_of = (each[:200] for each in np.nonzero(fit.draws.diverging))
    panels = []
    for name in names:
        at = evenly(chains[name].shape[1], _TRACE_POINTS)
        marks = [
            line(at + 1, draws[at], PALETTE[index], 0.6, f"chain {index + 1}")
            for index, draws in enumerate(chains[name][:_MOST_CHAINS])
        ]
        if len(draw_of):
            marks.append(dots(draw_of + 1, chains[name][chain_of, draw_of], INK, 2, "divergence"))
        panels.append(Panel(name, Axis("draw", "whole"), Axis(), marks))
    return Chart(title("Traces", fit), subtitle, panels, 85)


def _stickiness(chains: np.ndarray) -> float:
    """Return the lag-one autocorrelation about the mean of all chains, which disagreement raises too."""
    centred = chains - chains.mean()
    return float(np.vdot(centred[:, 1:], centred[:, :-1]) / np.vdot(centred, centred))


def checks(fit: Fit, design: Design) -> Chart | None:
    if fit.rows is None:
        return None
    found = fit.checks
    failed = found.failed
    panels = [
        _pit(fit.rows["loo_pit"].to_numpy(), "loo_pit" in failed),
        _coverage(found.coverage, "coverage" in failed),
        _statistics(found.predictive, failed),
        _sensitivity(found.prior_sensitivity),
        _pareto(fit, design),
        _influence(found.influential_rows, design.line_unit),
    ]
    subtitle = (
        "Red is a failed check. Orange is past a dashed limit, which is worth knowing but is no failure."
    )
    if elsewhere := [name for name in failed if name not in {"loo_pit", "coverage", *found.predictive}]:
        subtitle += f" Failed, and not drawn here: {', '.join(elsewhere).replace('_', ' ')}."
    return Chart(title("Checks", fit), subtitle, panels, 150)


def chance_range(share: float, count: int) -> np.ndarray:
    """Return the 99% range of how many of `count` rows fall in a region of this probability."""
    return np.ceil(special.bdtrik([0.005, 0.995], count, share))


def _flagged(x: Any, y: Any, is_bad: Any, colour: str, size: float = 3.4) -> list[Mark]:
    x, y, is_bad = np.broadcast_arrays(x, y, is_bad)
    return [dots(x[~is_bad], y[~is_bad], BLUE, size), dots(x[is_bad], y[is_bad], colour, size)]


def _pit(pit: np.ndarray, fails: bool) -> Panel:
    count = int(np.clip(len(pit) // 15, 4, 20))
    counts, edges = np.histogram(pit, count, (0, 1))
    low, high = chance_range(1 / count, len(pit))
    marks = [
        boxes(edges[:-1] + 0.004, edges[1:] - 0.004, 0, counts, RED if fails else BLUE, 0.6),
        band([0, 1], low, high, GREY, label="99% range by chance"),
    ]
    return Panel(
        "LOO-PIT: flat is right", Axis("predicted share below the row"), Axis("rows", "whole"), marks
    )


def _coverage(coverage: list[Coverage], fails: bool) -> Panel:
    nominal, observed, tolerance = np.array([astuple(each) for each in coverage], dtype=float).T
    at, judged = np.arange(len(nominal)), ~np.isnan(tolerance)
    allowed = tolerance[judged]
    marks = [
        boxes(
            -allowed,
            np.minimum(allowed, 1 - nominal[judged]),
            at[judged] - 0.3,
            at[judged] + 0.3,
            GREEN,
            0.2,
            "passes",
        ),
        rule(0, upright=True),
        *_flagged(observed - nominal, at, judged & fails, RED),
    ]
    y = Axis(
        categories=[wording.mass(each) for each in nominal], notes=[wording.percent(o, 1) for o in observed]
    )
    return Panel("Coverage of left-out rows", Axis("observed less promised", "percent"), y, marks)


def _statistics(statistics: dict[str, Statistic], failed: list[str]) -> Panel:
    shares = np.array([each.p for each in statistics.values()], dtype=float)
    at, names = np.arange(len(shares)), [name.replace("_", " ") for name in statistics]
    marks = [rule(0.5, upright=True), *_flagged(shares, at, [name in failed for name in statistics], RED)]
    x = Axis("simulations above the data", "percent", limits=(0, 1))
    return Panel("Predictive statistics", x, Axis(categories=names), marks)


def _lollipops(heading: str, x: Axis, names: list[str], values: list[Any], limit: float | None) -> Panel:
    sizes, at = np.array(values, dtype=float), np.arange(len(names))
    marks = [
        spans(at, 0, sizes, GREY, 1, across=True),
        *_flagged(sizes, at, sizes > (limit or np.inf), ORANGE),
    ]
    return Panel(heading, x, Axis(categories=names or [""]), [*marks, rule(limit, True)] if limit else marks)


def _sensitivity(moved: dict[str, float]) -> Panel:
    names = sorted(moved, key=lambda name: -moved[name])[:_MOST_BARS]
    x = Axis("shift under power-scaling")
    return _lollipops("Prior sensitivity", x, names, [moved[name] for name in names], THRESHOLD)


def _pareto(fit: Fit, design: Design) -> Panel:
    assert fit.rows is not None and fit.record.loo is not None
    k, limit = np.clip(fit.rows["pareto_k"].to_numpy(), -1, 3), fit.record.loo.threshold
    highest = np.argpartition(np.nan_to_num(-k), min(len(k), 100) - 1)[:100]
    rows = np.union1d(evenly(len(k), 600), highest)
    marks = [
        *_flagged(design.lines[rows], k[rows], k[rows] > limit, ORANGE, 1.5 if len(k) > 100 else 2.6),
        rule(limit),
    ]
    return Panel(
        "Pareto k, before repair",
        Axis(f"{design.line_unit} of the table", "whole"),
        Axis("k, cut off at 3" if (k == 3).any() else "k"),
        marks,
    )


def _influence(rows: list[InfluentialRow], unit: str) -> Panel:
    names, sizes = [f"{unit} {row.line}" for row in rows], [row.influence for row in rows]
    return _lollipops("Most influential rows", Axis("log score lost when left out"), names, sizes, None)
