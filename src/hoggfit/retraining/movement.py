"""Principle 4: predictions for the champion's own rows have moved no further than the data explain.

A refit moves a set of rows by about the champion's mean residual on them, old and new together. Anything else
is one row's leverage, or a model that scores as well and means something else.
"""

import numpy as np
import pandas as pd

from hoggfit.retraining.finding import Finding, Principle
from hoggfit.retraining.night import Night, Place, centre

_LEAST_ROWS = 20
_LEAST_MOVE, _CLEAR = 0.1, 5.0  # in residual sds, and in standard errors
_LARGEST_PULL = 5.0  # in intervals' widths: a new row explains no more, unless an old one was as far off


def unexplained_move(night: Night) -> Finding | None:
    before, after = night.before, night.after
    has_means = before["pred_mean"].notna() & after["pred_mean"].notna()
    was, now = (frame["pred_mean"].where(has_means, frame["pred_median"]) for frame in (before, after))
    moves = ((now - was) / _width(before)).dropna()
    old = (before["y"] - was) / _width(before)
    largest = max(old.abs().max(), _LARGEST_PULL)
    new = ((night.forecast["y"] - centre(night.forecast)) / _width(night.forecast)).clip(-largest, largest)

    def pull(place: Place) -> float:
        if night.is_turnover_hidden:  # the new rows could not be checked, so they explain nothing
            return 0.0
        count, arrivals = np.count_nonzero(~night.is_new[place.rows]), _within(new, place)
        return (count * _within(old, place).mean() + arrivals.sum()) / (count + len(arrivals))

    places = list(night.places(moves.index.to_numpy(), _LEAST_ROWS))
    # Through slopes and pooling, what pulls on some rows moves others too, in either direction.
    spill = 2 * abs(pull(places[0])) if places else 0.0
    for place in places:
        own = _within(moves, place)
        scatter = max(np.sqrt((_within(old, place) ** 2).mean()), np.sqrt((old**2).mean()))
        chance = _CLEAR * np.sqrt(_turnover(night, place) / len(own))
        explained = max(np.sign(own.mean()) * pull(place), 0) + spill + scatter * max(chance, _LEAST_MOVE)
        if abs(own.mean()) > explained:
            return Finding(
                Principle.MOVEMENT,
                f"Its predictions for the champion's rows{place.wording} have moved from "
                f"{was[own.index].mean():,.5g} to {now[own.index].mean():,.5g} on average, further than the "
                "data explain. Look at the model that was chosen, and at the report's influential rows.",
            )
    return None


def _width(predictions: pd.DataFrame) -> pd.Series:
    width = predictions["pred_high"] - predictions["pred_low"]
    return width.where(width > 0, 1)  # a rare count's interval has no width


def _within(values: pd.Series, place: Place) -> pd.Series:
    return values[values.index.isin(place.rows)]


def _turnover(night: Night, place: Place) -> float:
    """The variance of a move by chance, as a share of an estimate's own."""
    if night.changed_fits or night.is_turnover_hidden:
        return 1.0
    return max(night.is_new[place.rows].mean(), night.is_new.mean()) + len(night.gone) / len(night.shared)
