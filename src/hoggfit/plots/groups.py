"""How far each group is pulled toward the population, and how far it is believed."""

import numpy as np
import pandas as pd

from hoggfit.arrays import Floats, evenly
from hoggfit.design import Design
from hoggfit.plots import wording
from hoggfit.plots.chart import BLUE, FAINT, GREY, INK, ORANGE, Axis, Chart, Panel, dots, rule, spans, tags
from hoggfit.plots.rows import modelled_name, response_axis, title
from hoggfit.posterior import Fit
from hoggfit.posterior.credibility import group_table
from hoggfit.posterior.shrinkage import group_averages

_MOST_FACTORS, _MOST_NAMED, _MOST_SHOWN = 3, 30, 150


def tables(fit: Fit, design: Design) -> dict[str, pd.DataFrame]:
    """Return groups.csv by grouping, largest group first, with its exposure or weight as "volume"."""
    if fit.groups is None:  # a stored fit leaves it out
        fit.groups = group_table(fit, design)
    if fit.groups is None:
        return {}
    table = fit.groups.rename(columns={"exposure": "volume", "weight": "volume"})
    return {
        str(factor): each.assign(code=np.arange(len(each))).sort_values(
            "volume", ascending=False, kind="stable"
        )
        for factor, each in table.groupby("factor", sort=False)
    }


def has_classical(table: pd.DataFrame) -> bool:
    return "bs_Z" in table and bool(table["bs_Z"].notna().any())


def volume_name(design: Design) -> str:
    roles, data = design.encoding.roles, design.data
    weight = roles.weights or (f"1 / {roles.se}²" if "se" in data and data["se"].all() else None)
    return " × ".join(filter(None, [roles.exposure or roles.trials, weight])) or "rows"


def _pooled(fit: Fit, design: Design) -> dict[str, pd.DataFrame]:
    factors = dict.fromkeys(
        term.factor
        for term in fit.draws.effects
        if term.pooled and term.predictor in fit.likelihood.locations
    )
    found = tables(fit, design) if factors else {}
    return {factor: found[factor] for factor in list(factors)[:_MOST_FACTORS]}


def shrinkage(fit: Fit, design: Design) -> Chart | None:
    if not (found := _pooled(fit, design)):
        return None
    panels = []
    axis = response_axis(fit, design) if fit.likelihood.transform.is_identity else Axis(modelled_name(fit))
    for factor, whole in found.items():
        table = whole.iloc[evenly(len(whole), _MOST_SHOWN)]
        values = group_averages(fit, design, factor)[:, table["code"]]
        label, centre = axis.label, float(values[2].mean())
        if np.ptp(values[2]) > 1e-3 * np.ptp(values[1]):  # predictors make each group's population differ
            label, centre, values = f"{label}, less the population's", 0.0, values - values[2]
        shown = Axis(label, "percent" if axis.scale == "percent" else "linear")
        some = f" ({len(table)} of {len(whole):,}, evenly spaced by size)" * (len(table) < len(whole))
        panels.append(_pull(factor + some, table, volume_name(design), shown, values[0], values[1], centre))
    rows = max(len(panel.y.categories) or 20 for panel in panels)
    subtitle = (
        "Each group's own estimate moves toward what the population expects of it. Thin groups move furthest."
    )
    return Chart(
        title("Shrinkage", fit),
        subtitle,
        panels,
        height=max(110, (17 if len(panels) == 1 else 14) * rows),
        columns=1,
    )


def _pull(
    heading: str, table: pd.DataFrame, unit: str, axis: Axis, own: Floats, pooled: Floats, centre: float
) -> Panel:
    volume, is_named = table["volume"].to_numpy(), len(table) <= _MOST_NAMED
    if is_named:
        at = np.arange(len(table), dtype=float)
        notes = [
            wording.count(int(v), "row") if unit == "rows" else f"{unit}: {wording.amount(v)}" for v in volume
        ]
        other = Axis(categories=list(table["group"]), notes=notes)
    elif volume[0] > 3 * volume[-1]:
        # Groups of one size are fanned out, or they would hide each other.
        ties = table.groupby("volume")["volume"]
        at = volume * np.exp(0.2 * ((ties.cumcount() + 0.5) / ties.transform("size") - 0.5).to_numpy())
        other = Axis(f"size of the group ({unit})", "log")
    else:
        at, other = np.arange(len(table), 0.0, -1), Axis(f"groups, ranked by size ({unit})", "whole")
    size = 3.8 if is_named else 2.4
    xs, ys = ((own, pooled), (at, at)) if is_named else ((at, at), (own, pooled))
    marks = [
        rule(centre, is_named, INK, "population"),
        spans(at, own, pooled, FAINT, 1.2, across=is_named),
        dots(xs[0], ys[0], GREY, size, "own estimate", hollow=True),
        dots(xs[1], ys[1], BLUE, size - 0.4, "partially pooled"),
    ]
    return Panel(heading, axis, other, marks) if is_named else Panel(heading, other, axis, marks)


def credibility(fit: Fit, design: Design) -> Chart | None:
    panels = []
    for factor, whole in _pooled(fit, design).items():
        table = whole.iloc[evenly(len(whole), 1000)]
        volume, size = table["volume"].to_numpy(), 3.4 if len(table) < 100 else 2.2
        marks = [dots(volume, table["Z"], BLUE, size, "this model" * has_classical(table))]
        if has_classical(table):
            marks.insert(0, dots(volume, table["bs_Z"], ORANGE, size + 1.4, "Bühlmann-Straub", hollow=True))
        if len(table) <= 12:
            marks.append(tags(volume, table["Z"], list(table["group"])))
        x = Axis(
            f"size of the group ({volume_name(design)})", "log" if volume[0] > 10 * volume[-1] else "linear"
        )
        panels.append(Panel(factor, x, Axis("credibility Z", limits=(0, 1)), marks))
    subtitle = "Z is the weight of a group's own data: at 1 it stands alone, at 0 it follows the population."
    return Chart(title("Credibility", fit), subtitle, panels, 240) if panels else None
