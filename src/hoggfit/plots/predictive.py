"""The data beside what the model predicts: the predictive check, the rootogram and calibration."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import special

from hoggfit.arrays import Floats, sample
from hoggfit.design import Design
from hoggfit.distributions.support import YES_OR_NO
from hoggfit.plots import wording
from hoggfit.plots.chart import (
    BLUE,
    FAINT,
    GREY,
    INK,
    RED,
    Axis,
    Chart,
    Panel,
    band,
    boxes,
    dots,
    line,
    rule,
    spans,
)
from hoggfit.plots.rows import bins, means_by, response_axis, sample_note, title
from hoggfit.posterior import Fit
from hoggfit.posterior.rows import keyed_generator

_MOST_ROWS, _MOST_COUNT_ROWS = 3000, 100_000  # large counts are rare, and take many rows to judge
_VALUES, _FEWEST_TABLES, _MOST_TABLES = 500_000, 20, 60
_RANGE, _OBSERVED, _PREDICTED = [0.05, 0.95], "observed", "90% of simulated tables"
_MOST_BARS, _WIDE_BARS = 16, 9


class Replicates:
    """A few simulated copies of a bounded sample of the training rows, on the response's own scale."""

    def __init__(self, fit: Fit, design: Design) -> None:
        self.fit, self.design = fit, design
        self._most = _MOST_COUNT_ROWS if fit.family.is_count else _MOST_ROWS

    @cached_property
    def _both(self) -> tuple[Floats, Floats]:
        assert self.design.y is not None
        chosen = sample(self.design.n_rows, self._most)
        tables = int(np.clip(_VALUES // len(chosen), _FEWEST_TABLES, _MOST_TABLES))
        rows, generator = self.fit.row_draws(self.design, tables), keyed_generator("plots")
        family, limits, observed, simulated = self.fit.family, rows.likelihood.limits, [], []
        for each in rows.blocks(chosen):
            values = rows.values(each)
            simulated.append(limits.simulate(family, values, generator))
            observed.append(limits.completed(family, values, rows.data["y"][each, None], generator)[:, 0])
        y, copies, inverse = np.concatenate(observed), np.vstack(simulated), rows.likelihood.transform.inverse
        if family.is_discrete:
            return y, copies
        return np.where(self.design.is_exact[chosen], self.design.y[chosen], inverse(y)), inverse(copies)

    def _subtitle(self, more: str) -> str:
        tables = f"The data beside {self._both[1].shape[1]} tables simulated from the model."
        if censored := int((~self.design.is_exact).sum()):
            more += (
                f" {wording.count(censored, 'censored row')} got a value from the model, within its range."
            )
        more += " Both are cut to what could have been recorded." * (self.design.window is not None)
        return f"{tables} {more}{sample_note(self.design.n_rows, self._most)}"

    def check(self) -> Chart:
        family, axis = self.fit.family, response_axis(self.fit, self.design, per_unit=False)
        if family.support == YES_OR_NO:
            panels, hint = [self._share(axis, *self._both)], "Its share should lie among theirs."
        elif family.levels:
            panels, hint = [self._frequencies()], "Each level's rows should lie within their range."
        elif family.support.atoms:
            panels, hint = self._in_two_parts(axis), "The lines should mostly stay inside their range."
        else:
            first = self._frequencies() if family.is_discrete else self._histogram(axis, *self._both)
            panels, hint = [first, self._tails(axis)], "The line should mostly stay inside their range."
        return Chart(title("Posterior predictive check", self.fit), self._subtitle(hint), panels, 230)

    def _in_two_parts(self, axis: Axis) -> list[Panel]:
        """The atoms would dwarf the rest of a histogram."""
        (y, copies), atoms = self._both, self.fit.likelihood.atoms
        name, inner = axis.label, y[~np.isin(y, atoms)]
        shares = [
            self._share(Axis(f"share with {name} = {atom:g}", "percent"), y == atom, copies == atom)
            for atom in atoms
        ]
        if len(inner) < 2:
            return shares
        others = Axis(f"other values of {name}", "log" if inner.max() > 20 * np.median(inner) else "linear")
        return [
            *shares,
            self._histogram(others, inner, np.where(np.isin(copies, atoms), -np.inf, copies)),
            self._tails(axis),
        ]

    def _share(self, axis: Axis, y: Floats, copies: Floats) -> Panel:
        counts, edges = np.histogram(copies.mean(axis=0), 12)
        marks = [
            boxes(edges[:-1], edges[1:], 0, counts, label="simulated tables"),
            line(y.mean(), [0, 1.05 * counts.max()], INK, 2, _OBSERVED),
        ]
        return Panel("", axis, Axis("simulated tables", "whole"), marks)

    def _histogram(self, axis: Axis, y: Floats, copies: Floats) -> Panel:
        forward, back = (np.log, np.exp) if axis.scale == "log" else (np.asarray, np.asarray)
        low, high = np.quantile(forward(y), [0.005, 0.995])
        margin = 0.12 * (high - low) or 1.0
        edges = back(np.linspace(low - margin, high + margin, int(np.clip(len(y) ** 0.5, 8, 36)) + 1))
        observed, simulated = _counts(y[:, None], edges)[0], _counts(copies, edges)
        steps = np.repeat(edges, 2)[1:-1]
        low, high = np.repeat(np.quantile(simulated, _RANGE, axis=0), 2, axis=1)
        marks = [
            band(steps, low, high, alpha=0.3, label=_PREDICTED),
            line(steps, np.repeat(observed, 2), INK, 1.5, _OBSERVED),
        ]
        return Panel("Distribution", axis, Axis("rows", "whole"), marks)

    @cached_property
    def _bars(self) -> tuple[Axis, Floats, Floats]:
        """Return bins of whole numbers, with the observed and the simulated counts. The last is open."""
        y, copies = self._both
        if levels := self.fit.family.levels:
            edges, axis = (
                np.r_[list(levels.values()), np.inf],
                Axis(self.design.encoding.response_name, "whole", list(levels)),
            )
            return axis, _counts(y[:, None], edges)[0], _counts(copies, edges)
        low, high = np.floor(np.quantile(y, [0.0002, 0.9998], method="nearest"))
        low = 0.0 if low <= 0.2 * high else low
        starts = np.arange(low, high + 2) if high - low < _MOST_BARS else _wide_bins(low, high)
        labels = [wording.fixed(start) for start in starts]
        labels[0], labels[-1] = f"<{labels[1]}" if low else labels[0], labels[-1] + "+"
        edges = np.r_[-np.inf, starts[1:], np.inf]
        name = self.design.encoding.formula.response_text
        name += " (each bin from its label up to the next)" * bool(np.diff(starts).max() > 1)
        return Axis(name, "whole", labels), _counts(y[:, None], edges)[0], _counts(copies, edges)

    def _frequencies(self) -> Panel:
        axis, observed, simulated = self._bars
        at = np.arange(len(observed))
        low, high = np.quantile(simulated, _RANGE, axis=0)
        marks = [
            boxes(at - 0.4, at + 0.4, 0, observed, FAINT, 0.4),
            boxes(at - 0.25, at + 0.25, low, high, alpha=0.3, label=_PREDICTED),
            spans(observed, at - 0.4, at + 0.4, INK, 1.5, _OBSERVED, across=True),
        ]
        return Panel("Distribution", axis, Axis("rows", "whole"), marks)

    def _tails(self, axis: Axis) -> Panel:
        y, copies = self._both
        reach = special.ndtri(1 - 0.5 / len(y))
        ranks = np.unique(
            np.clip(special.ndtr(np.linspace(-reach, reach, 90)) * len(y), 0, len(y) - 1).astype(int)
        )
        at, observed = special.ndtri((ranks + 0.5) / len(y)), np.sort(y)[ranks]
        low, high = np.quantile(np.sort(copies.T, axis=1)[:, ranks], _RANGE, axis=0, method="nearest")
        marks = [band(at, low, high, alpha=0.3), line(at, observed, INK, 1.5)]
        # Heavy tails may put the simulated extremes so far out that nothing else could be seen.
        forward, back = (np.log, np.exp) if axis.scale == "log" else (np.asarray, np.asarray)
        first, last = forward(observed[[0, -1]])
        floor, ceiling = back([first - (last - first) / 2, last + (last - first) / 2])
        limits = np.fmax(floor, min(low[0], observed[0])), np.fmin(ceiling, max(high[-1], observed[-1]))
        return Panel("Tails", Axis("rank, as a Normal quantile"), replace(axis, limits=limits), marks)

    def rootogram(self) -> Chart | None:
        if not self.fit.family.is_count:
            return None
        axis, observed, simulated = self._bars
        at, expected = np.arange(len(observed)), np.sqrt(simulated.mean(axis=0))
        low, high = expected - np.sqrt(np.quantile(simulated, _RANGE, axis=0))
        marks = [
            boxes(at - 0.4, at + 0.4, expected - np.sqrt(observed), expected, FAINT, 0.6, _OBSERVED),
            boxes(at - 0.5, at + 0.5, low, high, alpha=0.25, label="where 90% of simulated bars end"),
            rule(0, colour=INK),
            line(at, expected, RED),
            dots(at, expected, RED, label="expected"),
        ]
        hint = "A bar that hangs below zero is a count that the model predicts too rarely."
        panel = Panel("", axis, Axis("square root of rows"), marks)
        return Chart(title("Rootogram", self.fit), self._subtitle(hint), [panel], height=260)


def _wide_bins(low: float, high: float) -> Floats:
    """Bins widen geometrically from zero, or are even if the counts lie far from it."""
    starts = np.linspace(low, high, _WIDE_BARS) if low else np.r_[0, np.geomspace(1, high, _WIDE_BARS)]
    return np.unique(starts.round())


def _counts(tables: Floats, edges: Floats) -> Floats:
    """Return the rows of each table in each bin, as (tables, bins)."""
    return np.diff([np.searchsorted(table, edges) for table in np.sort(tables.T, axis=1)], axis=1)


def calibration(fit: Fit, design: Design) -> Chart | None:
    family = fit.family
    if (
        not (family.is_discrete and family.link.is_of_shares)
        or family.levels
        or design.is_limited
        or fit.rows is None
    ):
        return None
    rows = sample(design.n_rows, 200_000)
    trials, y = design.sizes[rows], fit.likelihood.data(design)["y"][rows]
    predicted = fit.rows["fitted"].to_numpy()[rows] / trials
    weights = trials * design.data.get("weights", np.ones(design.n_rows))[rows]
    codes = bins(np.nan_to_num(predicted), int(np.clip(trials.sum() ** 0.5 / 2.5, 3, 15)))
    at, share = means_by(codes, predicted, weights), means_by(codes, y / trials, weights)
    total = np.bincount(codes, weights) ** 2 / np.bincount(codes, weights**2 / trials)
    tails = np.array([[1 - fit.prob], [1 + fit.prob]]) / 2
    low, high = special.betaincinv(share * total + 0.5, (1 - share) * total + 0.5, tails)
    low, high = np.minimum(low, share), np.maximum(high, share)
    ends = [min(low.min(), at.min()), max(high.max(), at.max())]
    marks = [
        line(ends, ends, GREY, 1, "perfect calibration", dashed=True),
        spans(at, low, high, BLUE),
        dots(at, share, BLUE, 3.8, f"observed, with {wording.mass(fit.prob)} interval"),
    ]
    panel = Panel("", Axis("fitted probability", "percent"), response_axis(fit, design), marks)
    subtitle = (
        "Rows are put in equal bins by their probability. A calibrated model's bins lie on the diagonal."
    )
    return Chart(title("Calibration", fit), subtitle, [panel], height=300)
