"""Principle 2, of the old rows: history is not mostly gone, picked over, rewritten or repeated."""

import numpy as np
import pandas as pd
from scipy import special, stats

from hoggfit.arrays import Ints
from hoggfit.errors import name_lines
from hoggfit.retraining.finding import FALSE_ALARM, Finding, Principle
from hoggfit.retraining.night import Night

_LEAST_KEPT = 0.5
_MOST_SHRINKAGE, _MOST_TRIMMED = 0.2, 0.02  # shares of the champion's rows; the second with no arrivals
_MOST_REWRITTEN = 0.05
_MOST_EXCESS = 0.25  # of copies or of unusable rows among the arrivals, over what is expected
_LEAST_ROWS = 10
_CLEAR = 5.0  # standard errors


def broken_history(night: Night) -> Finding | None:
    for check in (_rewritten, _gone, _picked_over, _repeated, _unusable):
        if text := check(night):
            return Finding(Principle.SUCCESSION, text)
    return None


def _lines_of_gone(night: Night) -> str:
    lines = np.sort(night.past["line"].to_numpy()[night.gone])
    return f"{name_lines(lines, len(lines), night.table.line_unit)} of its table"


def _gone(night: Night) -> str | None:
    trained, gone, new = len(night.past), len(night.gone), len(night.new)
    is_trimmed = gone > _MOST_TRIMMED * trained and new <= max(1, gone / 10)  # a cut line counts as new
    if gone > (1 - _LEAST_KEPT) * trained or gone - new > _MOST_SHRINKAGE * trained or is_trimmed:
        return (
            f"{gone:,} of the champion's {trained:,} rows are gone or changed ({_lines_of_gone(night)}), and "
            f"{new:,} {'is' if new == 1 else 'are'} new. Look for a file that is cut short or rewritten."
        )
    return None


def _picked_over(night: Night) -> str | None:
    """A window drops its oldest rows. A filter, such as a cap, drops them by their response."""
    if night.lineage.is_in_order or night.is_turnover_hidden or len(night.gone) < _LEAST_ROWS:
        return None
    lean = special.ndtri(night.past["loo_pit"].to_numpy()[night.gone].clip(1e-3, 1 - 1e-3)).mean()
    if abs(lean) < max(0.5, _CLEAR / np.sqrt(len(night.gone))):
        return None
    return (
        f"The {len(night.gone):,} rows that are gone or changed ({_lines_of_gone(night)}) are mostly the "
        f"champion's {'highest' if lean > 0 else 'lowest'}. Look for a new filter or cap on the response."
    )


def _rewritten(night: Night) -> str | None:
    """Rows are back with another response. In a panel that slides they are too, but with fresh noise."""
    if night.champion.ledger is None:
        return None
    inputs = pd.Series(night.champion.ledger.inputs).drop_duplicates(keep=False)
    inputs = inputs[inputs.index.isin(night.gone)]
    twins = pd.Index(inputs).get_indexer(night.lineage.inputs[night.forecast.index])
    back = night.forecast[twins >= 0]
    if len(back) < max(_LEAST_ROWS, _MOST_REWRITTEN * len(night.past)):
        return None
    was = night.past["loo_pit"][inputs.index[twins[twins >= 0]]].set_axis(back.index)
    if back["pred_pit"].nunique() == 1 or was.corr(back["pred_pit"], method="spearman") < 0.9:
        return None
    return (
        f"{len(back):,} of the champion's rows are back with another response "
        f"({night.lines(back.index.to_numpy())}). Look at what rewrote them."
    )


def _repeated(night: Night) -> str | None:
    keys = pd.Series(night.lineage.keys)
    order = np.concatenate([night.shared, night.new])
    if not len(copies := np.intersect1d(order[keys[order].duplicated()], night.new)):
        return None
    if not (_is_multiplied(night) or _is_stuck(night) or _has_excess_copies(night, copies)):
        return None
    return (
        f"{len(copies):,} of the {len(night.new):,} new rows are copies of others "
        f"({night.lines(copies)}). Look for a load that ran twice, or a join that multiplies rows."
    )


def _is_multiplied(night: Night) -> bool:
    """Whether the table is whole copies of something. This shows even where all rows have equals anyway."""
    keys, counts = night.lineage.keys, np.unique(night.lineage.keys, return_counts=True)[1]
    if len(counts) == len(np.unique(night.lineage.inputs)) and len(counts) < len(night.shared):
        return False  # the inputs fix the response, so nothing is left to chance
    factor = np.gcd.reduce(counts) / np.gcd.reduce(night.past["key"].value_counts().to_numpy())
    is_appended = night.lineage.is_in_order and keys.tobytes().count(keys[night.shared].tobytes()) > 1
    return bool(len(counts) * np.log(factor) > -2 * np.log(FALSE_ALARM) or is_appended)


def _is_stuck(night: Night) -> bool:
    """Whether one row makes up much of the new ones, far more often than the champion had any."""
    most = np.unique(night.lineage.keys[night.new], return_counts=True)[1].max()
    usual = night.past["key"].value_counts().max() * max(1, len(night.new) / len(night.past))
    return bool(most > max(_MOST_EXCESS * len(night.new), _LEAST_ROWS * usual))


def _has_excess_copies(night: Night, copies: Ints) -> bool:
    """A row may have an equal by the champion's own odds, or as often as the champion's rows had."""
    rows, forecast = night.forecast.index.to_numpy(), night.forecast
    lone_share = (~night.past["key"].duplicated(keep=False)).mean() ** (night.table.n_rows / len(night.past))
    step = np.diff(np.unique(night.y)).min(initial=1.0)
    chance = np.minimum(np.exp(forecast["pred_log_score"].to_numpy()) * step, 1.0)
    inputs = pd.Series(night.lineage.inputs)
    others = inputs.groupby(inputs).transform("size").to_numpy()[rows] - 1
    lone = np.minimum(lone_share, (1 - chance) ** others)
    excess = np.isin(rows, copies).sum() - (1 - lone).sum()
    return bool(excess > max(_MOST_EXCESS * lone.sum(), _CLEAR * np.sqrt(1 + lone @ (1 - lone))))


def _unusable(night: Night) -> str | None:
    """Rows that lack a value enter no fit, so a column that stops arriving shows nowhere else."""
    used, dropped = len(night.past), night.champion.rows_dropped
    unusable = round(night.challenger.rows_dropped - dropped * len(night.shared) / used)
    arrivals = len(night.new) + unusable
    if unusable <= arrivals * (dropped / (dropped + used) + _MOST_EXCESS) or unusable <= 0:
        return None
    # In a window, the count of old unusable rows varies too.
    leeway = _CLEAR * np.sqrt(dropped * len(night.gone) / used)
    if stats.betabinom.sf(unusable - leeway - 1, arrivals, dropped + 1, used + 1) > FALSE_ALARM:
        return None
    return (
        f"{unusable:,} of the {arrivals:,} rows that arrived cannot be used, where the champion left out "
        f"{dropped:,} of {dropped + used:,}. The notices name their lines and columns."
    )
