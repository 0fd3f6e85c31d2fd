"""Principle 2, of the new rows: they are plausible under the champion, level by level and one by one."""

import numpy as np
import pandas as pd
from scipy import special

from hoggfit.arrays import Floats
from hoggfit.retraining.departures import find_departure
from hoggfit.retraining.finding import FALSE_ALARM, Finding, Keys, Principle
from hoggfit.retraining.night import Night
from hoggfit.table.labels import match_labels

_STRAY_DISTANCE = 15  # in half intervals from the median
_PAST_THE_WORST = 1.25  # times the distance of the champion's own worst row
_REAL_MULTIPLE = 35  # of its median, which a skewed amount can reach. A slip into cents gives about 100
_WORST_ROWS = 200
_OUTER_SHARE = 0.01
_WILD_RANGES = 10


def implausible_rows(night: Night, suspects: Keys) -> Finding | None:
    if text := _respelt(night) or _wild_inputs(night) or _unlike_any_level(night):
        return Finding(Principle.SUCCESSION, text)
    if finding := find_departure(night, suspects):
        return finding
    return Finding(Principle.SUCCESSION, text) if (text := _strays(night)) else None


def _respelt(night: Night) -> str | None:
    arrivals = night.table.take(night.new)
    for name, known in night.champion.levels.items():
        if lookalikes := match_labels(arrivals.label_codes(name)[1], known)[2]:
            label, level = lookalikes[0]
            return f'The new rows have {name} "{label}" where the champion knows "{level}". Spell it one way.'
    return None


def _wild_inputs(night: Night) -> str | None:
    """Far enough out, the champion is too unsure to find any response odd."""
    for name, values in night.numbers.items():
        low, high = values[night.shared].min(), values[night.shared].max()
        beyond = np.maximum(low - values, values - high)
        if high > low and len(wild := np.flatnonzero(beyond > _WILD_RANGES * (high - low))):
            return (
                f'Column "{name}" is over {_WILD_RANGES} times its range away from the champion\'s values '
                f"({night.lines(wild)}). Look for other units, or a code that --missing should name."
            )
    return None


def _unlike_any_level(night: Night) -> str | None:
    """The champion cannot score a new level, so its rows are set against all of the champion's."""
    rows = np.setdiff1d(night.new, night.forecast.index)
    low, high = np.quantile(night.y[night.shared], [_OUTER_SHARE, 1 - _OUTER_SHARE])
    high = high if high > low else low + 1  # a rare event
    # Where the response is never negative, only a multiple counts as far off.
    low, high = (low / 3, high * 3) if low >= 0 else (2 * low - high, 2 * high - low)
    outside = rows[(night.y[rows] < low) | (night.y[rows] > high)]
    if (
        4 * len(outside) <= len(rows)
        or special.bdtrc(len(outside) - 1, len(rows), _OUTER_SHARE) > FALSE_ALARM
    ):
        return None
    return (
        f"{len(outside):,} of the {len(rows):,} rows with a new label lie far outside all levels that the "
        f"champion knows ({night.lines(outside)}). "
        "Look at their units and their source."
    )


def _strays(night: Night) -> str | None:
    """Real tails are often heavier than the model's, so a stray must also outdo every row of the past."""
    forecast = night.forecast
    median, y = forecast["pred_median"], forecast["y"]
    is_skewed = (forecast["pred_low"] >= 0) & (forecast["pred_high"] > 1.5 * median)
    far = forecast[
        (_distance(forecast) > _STRAY_DISTANCE) & ~(is_skewed & y.between(0, _REAL_MULTIPLE * median))
    ]
    if far.empty:
        return None
    scores = night.lineage.stored(night.past["elpd_loo"])[night.shared]
    worst = night.predict(night.champion.model, night.shared[np.argsort(scores)[:_WORST_ROWS]])
    far = far[_distance(far) > _PAST_THE_WORST * _distance(worst).max()]
    if far.empty:
        return None
    furthest = far.iloc[np.argmax(_distance(far))]
    return (
        f"The response on {night.lines(far.index.to_numpy())} is further off than any "
        f"that the champion has seen: {furthest['y']:,.6g}, where it expects {furthest['pred_low']:,.4g} to "
        f"{furthest['pred_high']:,.4g}. Look at its units and its source."
    )


def _distance(predictions: pd.DataFrame) -> Floats:
    gap = predictions["y"] - predictions["pred_median"]
    reach = predictions["pred_high"].where(gap > 0, predictions["pred_low"]) - predictions["pred_median"]
    return (gap / reach.where(reach != 0, 1)).abs().to_numpy()  # a rare count's interval has no width
