"""Whether a set of new rows departs from the champion by more than chance, and by enough to matter.

A row is ranked among the champion's joint draws, so that what rows share, such as a new group's effect,
counts once. No model is right, so a departure that the champion's own rows show too is excused.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special, stats

from hoggfit.arrays import Bools, Floats, Ints
from hoggfit.retraining.finding import FALSE_ALARM, Finding, Keys, Principle
from hoggfit.retraining.lineage import match_copies
from hoggfit.retraining.night import Night, Place, centre, sample

_DRAWS = 1000
_LEAST_ROWS, _LEAST_RECENT = 5, 30
_CONCENTRATED = 2.0
_LEAST_CUT_OFF = 0.1  # the share of the champion's rows beyond a new floor or cap
_FAR = special.ndtri(0.999)
_LASTING_ALARM = 1e-5  # stricter than FALSE_ALARM, so that a hold by chance clears when more rows arrive


@dataclass(frozen=True)
class _Statistic:
    """The mean of something of each row's Normal score."""

    of: Callable[[Floats], Floats]
    usual: tuple[float, float]  # its mean and sd for one row, under a model that is right
    least: float  # the smallest departure that matters
    wording: tuple[str, str]  # when below, and when above
    is_signed: bool = False

    def shown_by(self, values: Floats, expected: float, errors: float = 2.0) -> float:
        """Return how far their mean is from the expected one, or 0 if that may well be chance."""
        gap = float(values.mean() - expected) if len(values) else 0.0
        return gap if abs(gap) * np.sqrt(len(values)) > errors * self.usual[1] else 0.0


def _deviations(scores: Floats) -> Floats:
    """From their own mean, so that a shift which is excused does not come back as spread."""
    return np.abs(scores - scores.mean(axis=0)) if len(scores) else scores


_LEVEL = _Statistic(lambda z: z, (0.0, 1.0), 0.3, ("are lower", "are higher"), is_signed=True)
_SPREAD = _Statistic(_deviations, (0.798, 0.603), 0.3, ("vary less", "vary more"))
_TAILS = _Statistic(
    lambda z: 1.0 * (np.abs(z) > _FAR),
    (0.002, 0.045),
    0.025,
    ("are less often extreme", "are more often extreme"),
)
_SLOPE = replace(_LEVEL, wording=("follow their predictors less", "follow their predictors more"))


@dataclass(frozen=True)
class _Scores:
    """The first three arrays are (rows, 1 + draws), with the observed response first."""

    rows: Ints
    values: Floats
    tied: Floats  # Normal scores in which equal counts share a rank, which shows a rare event's level best
    untied: Floats
    past: Floats  # by row of the table: the champion's leave-one-out Normal score, or NaN
    is_recent: Bools  # by row of the table: whether it was among the last to reach the champion

    def own_rows(self, statistic: _Statistic, rows: Ints) -> tuple[Floats, Floats]:
        """Return the statistic of each of the champion's rows among these, and of the recent ones."""
        known = rows[~np.isnan(self.past[rows])]
        return statistic.of(self.past[known]), statistic.of(self.past[known[self.is_recent[known]]])


@dataclass(frozen=True)
class _Departure:
    chance: float
    size: float
    place: Place
    wording: str


def find_departure(night: Night, suspects: Keys) -> Finding | None:
    """`suspects` held up an earlier night, and go on doing so however many good rows follow."""
    rows = night.forecast.index.to_numpy()
    if night.is_turnover_hidden:
        rows = rows[~np.isin(night.lineage.inputs[rows], night.lineage.inputs[night.shared])]
    held = rows[match_copies(suspects, night.lineage.inputs[rows]) >= 0]
    if len(held) and night.lineage.is_in_order:  # rows that a filter kept out may have been filled in
        held = rows[(rows >= held[0]) & (rows <= held[-1])]
    for chosen, kind, alarm in ((held, "rows held before", _LASTING_ALARM), (rows, "new rows", FALSE_ALARM)):
        if len(chosen) < _LEAST_ROWS:
            continue
        if found := next((each for each in _departures(night, sample(chosen)) if each.chance < alarm), None):
            there = np.intersect1d(chosen, found.place.rows)
            text = (
                f"The {len(there):,} {kind}{found.place.wording} {found.wording} than the champion expects "
                f"({night.lines(there)}). Look at their units and their source."
            )
            return Finding(Principle.SUCCESSION, text, night.lineage.inputs[there])
    return None


def _departures(night: Night, rows: Ints) -> Iterator[_Departure]:
    """Yield the plainest first, with chances that allow for how many places were tried."""
    scores, (whole, *parts) = _score(night, rows), night.places(rows, _LEAST_ROWS)
    for statistic in (_LEVEL, _SPREAD, _TAILS):
        yield from _tests(scores, whole, parts, statistic)
    yield from _tests(_tilted(night, scores), whole, [], _SLOPE)
    yield from _cut_off(night, scores, whole)


def _score(night: Night, rows: Ints) -> _Scores:
    model = night.champion.model
    kept = np.linspace(0, model.n_draws - 1, min(model.n_draws, _DRAWS)).astype(int)
    values = np.empty((len(rows), 1 + len(kept)))
    values[:, 0] = night.y[rows]
    table, limits = night.table.take(rows), model.members[0][0].likelihood.limits
    for block, draws in model.simulate(table, kind="recordable"):
        values[block, 1:] = draws[:, kept]
    for block, draws in model.simulate(table, kind="completed") if limits.is_censored else ():
        values[block, 0] = np.where(np.isnan(values[block, 0]), np.nan, draws[:, 0])
    below, up_to = stats.rankdata(values, "min", axis=1) - 1, stats.rankdata(values, "max", axis=1)
    edge = 0.5 / values.shape[1]
    tied, untied = (
        special.ndtri(((below + share * (up_to - below)) / values.shape[1]).clip(edge, 1 - edge))
        for share in (0.5, np.random.default_rng(0).random(values.shape))
    )
    past = special.ndtri(night.lineage.stored(night.past["loo_pit"]).clip(edge, 1 - edge))
    # A drift or a change that the champion's youngest rows show has been accepted.
    ages = night.past_ages
    is_recent = ages[night.lineage.twins] <= np.sort(ages)[: max(len(rows) // 2, _LEAST_RECENT)][-1]
    return _Scores(rows, values, tied, untied, past, is_recent)


def _tilted(night: Night, scores: _Scores) -> _Scores:
    """Weigh each score by how high its prediction is, so that their mean is a slope."""

    def weights(predictions: Floats) -> Floats:
        ranks = pd.Series(predictions).rank()
        return ((ranks - ranks.mean()) / ranks.std()).fillna(0).to_numpy()

    return replace(
        scores,
        tied=scores.tied * weights(centre(night.forecast.loc[scores.rows]))[:, None],
        past=scores.past * weights(night.lineage.stored(night.past["fitted"])),
    )


def _tests(scores: _Scores, whole: Place, parts: list[Place], statistic: _Statistic) -> Iterator[_Departure]:
    past, recent = scores.own_rows(statistic, whole.rows)
    drift = statistic.shown_by(recent, past.mean()) if len(recent) else 0.0
    overall = list(_test(scores, whole, statistic, drift))
    found = [each for place in parts for each in _test(scores, place, statistic, drift)]
    found.sort(key=lambda each: each.chance)
    singly = [replace(each, chance=each.chance * len(parts)) for each in found]
    # A place is named before the whole only where the departure is concentrated.
    yield from (each for each in singly if overall and each.size > _CONCENTRATED * overall[0].size)
    yield from overall + singly
    # Two places of one column may be telling only together, as when two labels are swapped.
    sizes = Counter(place.column for place in parts)
    pairs = sum(math.comb(size, 2) for size in sizes.values())
    for column in sizes:
        if len(two := [each for each in found if each.place.column == column][:2]) == 2:
            together = stats.combine_pvalues([max(each.chance, 1e-300) for each in two]).pvalue
            yield replace(two[0], chance=together * pairs)


def _test(scores: _Scores, place: Place, statistic: _Statistic, drift: float) -> Iterator[_Departure]:
    usual, usual_sd = statistic.usual
    normal = scores.tied if statistic.is_signed else scores.untied
    values = statistic.of(normal[np.isin(scores.rows, place.rows)])
    observed, simulated = values[:, 0].mean(), values[:, 1:].mean(axis=0)
    past, recent = scores.own_rows(statistic, place.rows)

    side = 1 if observed > simulated.mean() else -1
    misfit = statistic.shown_by(past, usual)
    accepted = statistic.shown_by(recent, usual, errors=3.0)  # among many places, one soon passes 2 by chance
    excuses = np.array([0.0, drift, misfit, drift + misfit, accepted])
    gap = side * (observed - simulated.mean()) - (side * excuses).max()
    # A rare event's scores have little room to move, so there a share of that room is what matters.
    room = min(simulated.mean() - values.min(axis=1).mean(), values.max(axis=1).mean() - simulated.mean())
    if gap <= statistic.least * (min(room, 1) if statistic.is_signed else 1) or not simulated.std():
        return

    # The champion's own rows may scatter more than it says, and a few of them say little of its tails.
    scatter = (np.sum((past - usual) ** 2) + _LEAST_ROWS * usual_sd**2) / (len(past) + _LEAST_ROWS)
    variance = simulated.var() * max(1, scatter / usual_sd**2)
    if not statistic.is_signed:
        variance += np.concatenate([past, values[:, 0]]).var() / max(len(past), 1)
    tail = stats.pearson3.sf(gap / np.sqrt(variance), max(side * stats.skew(simulated), 0))
    yield _Departure(2 * tail, gap, place, statistic.wording[side > 0])


def _cut_off(night: Night, scores: _Scores, whole: Place) -> Iterator[_Departure]:
    """A new floor or cap on the response. Where the predictors explain much, it moves the scores little."""
    known = night.shared[scores.is_recent[night.shared]]
    for side, wording in ((-1, "stop at a higher floor"), (1, "stop at a lower cap")):
        limit = (side * scores.values[:, 0]).max()
        if not len(known) or np.mean(side * night.y[known] > limit) < _LEAST_CUT_OFF:
            continue
        beyond = side * scores.values[:, 1:] > limit
        # Each row's chance of lying beyond, by the champion's real residuals and not its ideal ones.
        tails = np.sort(special.ndtr(-side * scores.past[known]))
        expected = np.searchsorted(tails, beyond.mean(axis=1)).sum() / len(tails)
        counts = beyond.sum(axis=0)
        if expected and counts.any():
            dispersion = max(counts.var() / counts.mean(), 1.001)
            none = stats.nbinom.pmf(0, expected / (dispersion - 1), 1 / dispersion)
            yield _Departure(2 * none, expected, whole, wording)
