"""The prediction columns, for one fit or a weighted mix of several.

Every row uses the same draws, so its numbers do not depend on its batch.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hoggfit.arrays import Bools, Floats, Ints
from hoggfit.cores import parallel_map, single_threaded_blas
from hoggfit.design import Design
from hoggfit.model.likelihood import WHEN_ABSENT
from hoggfit.posterior.distribution import Distribution
from hoggfit.posterior.estimated import Sampled
from hoggfit.posterior.means import Means, steady_means
from hoggfit.posterior.mixing import Mix, mix_draws
from hoggfit.posterior.rows import RowDraws
from hoggfit.terms.status import STATUSES, Status, is_unusable, merge_status

COLUMNS = ("pred_mean", "pred_mean_low", "pred_mean_high", "pred_median", "pred_low", "pred_high")
SCORES = ("pred_log_score", "pred_pit")
LEVEL_PREFIX = "pred_prob["
_MEAN_STATUSES = ("capped_mean", "no_mean")
_USUAL_TAIL = 0.03


def with_plain_rows(design: Design) -> Design:
    """A row with no weight, or no known error, is predicted as if the table lacked that column."""
    data, y = dict(design.data), design.y
    if y is not None and "weights" in data:
        y = np.where(data["weights"] == 0, np.nan, y)
    for role in WHEN_ABSENT.keys() & data.keys():
        data[role] = np.where(np.isnan(data[role]) | (data[role] == 0), WHEN_ABSENT[role], data[role])
    return replace(design, data=data, y=y)


def status_of(fits: Sequence[Sampled], rows: Sequence[RowDraws]) -> tuple[Status, Bools]:
    """Return each row's flags, and whether it can be scored."""
    parts = []
    for fit, each in zip(fits, rows, strict=True):
        status = each.design.status_for(each.predictors.values())
        if not fit.spec.pools:  # there is no population to draw a new group from
            status["unknown_level"] |= status.pop("new_group")
        for role in each.likelihood.roles:
            values = each.data[role]
            status["missing_input"] |= ~((values > 0) if role == "weights" else (values >= 0)) | np.isinf(
                values
            )
        parts.append(status)
    status = merge_status(parts, rows[0].design.n_rows)
    return status, ~is_unusable(status)


def level_columns(fits: Sequence[Sampled]) -> dict[str, float]:
    """Return the name of the column for each level's probability, with the level's value."""
    levels = {label: value for fit in fits for label, value in fit.family.levels.items()}
    return {f"{LEVEL_PREFIX}{label}]": levels[label] for label in sorted(levels, key=levels.__getitem__)}


def score(fits: Sequence[Sampled], weights: Floats, design: Design, prob: float) -> dict[str, Any]:
    design = with_plain_rows(design)
    rows = [RowDraws(fit.spec, fit.draws, design) for fit in fits]
    status, usable = status_of(fits, rows)
    levels = level_columns(fits)
    names = (*COLUMNS, *levels, *SCORES * (design.y is not None))
    numbers = np.full((len(names), design.n_rows), np.nan)
    tails = np.array([0.5, (1 - prob) / 2, (1 + prob) / 2])
    status["capped_mean"] = np.zeros(design.n_rows, dtype=bool)
    has_mean = all(fit.record.mean_exists for fit in fits)

    def fill(chosen: Ints) -> None:
        with np.errstate(all="ignore"):
            parts = [Distribution(each, fit.tape, chosen) for fit, each in zip(fits, rows, strict=True)]
            mix = Mix(parts, weights)
            if has_mean:
                numbers[:3, chosen], status["capped_mean"][chosen] = _means(parts, weights, tails[1:])
            numbers[3:6, chosen] = mix.quantiles(tails)
            if levels:
                numbers[6 : 6 + len(levels), chosen] = mix.chances(list(levels.values()))
            if design.y is not None:
                repeats = 1.0 if rows[0].repeats is None else rows[0].repeats[chosen]
                numbers[-2:, chosen] = mix.log_scores() * repeats, mix.pit(design.y[chosen])

    order = rows[0].order()
    is_new = np.logical_or.reduce([each.is_new for each in rows])
    kinds = [order[(usable & kind)[order]] for kind in (~is_new, is_new)]
    with single_threaded_blas():
        parallel_map(fill, [block for kind in kinds for block in rows[0].blocks(kind, times=2)])
    if design.encoding.is_rate:
        numbers[: len(COLUMNS)] /= design.data["exposure"]
    # A curve can be undefined, or a mean can overflow, at inputs unlike any in training.
    status["extrapolated"] |= usable & ~np.isfinite(numbers[3])
    status["no_mean"] = (
        usable & np.isnan(numbers[0]) & (has_mean or any(f.record.mean_withheld for f in fits))
    )
    columns = dict(zip(names, numbers, strict=True))
    return {name: columns.pop(name) for name in COLUMNS} | {"pred_status": _in_words(status)} | columns


def _in_words(status: Status) -> np.ndarray:
    names = STATUSES + _MEAN_STATUSES
    code = sum(status[name].astype(int) << bit for bit, name in enumerate(names))
    words = [
        ",".join(name for bit, name in enumerate(names) if flags >> bit & 1) or "ok"
        for flags in range(2 ** len(names))
    ]
    return np.array(words, dtype=object)[code]


def _means(parts: list[Distribution], weights: Floats, tails: Floats) -> tuple[Floats, Bools]:
    """Return the mean with its interval, and whether it was capped."""
    means = [steady_means(part.likelihood, part.overall_means()) for part in parts]
    mean = sum(w * _if_typical(m, part.group_means) for w, m, part in zip(weights, means, parts, strict=True))
    ends = _order_statistics(mix_draws([part.group_means for part in parts], weights), tails)
    return np.array([mean, *ends]), np.any([each.is_capped for each in means], axis=0) & ~np.isnan(mean)


def _if_typical(found: Means, draws: Floats) -> Floats:
    """A mean beyond nearly all of the draws describes no likely group."""
    means = np.where(found.is_unknown, np.nan, found.values)
    slack = 1e-12 * np.abs(means)  # for the rounding of a mean that is known exactly
    above = np.count_nonzero(draws >= (means - slack)[:, None], axis=1)
    below = np.count_nonzero(draws <= (means + slack)[:, None], axis=1)
    return np.where(np.minimum(above, below) > _USUAL_TAIL * draws.shape[1], means, np.nan)


def _order_statistics(draws: Floats, probabilities: Floats) -> Floats:
    """Reorders in place. NumPy selects one rank at a time much faster than several, or than it sorts."""
    ranks = np.minimum((probabilities * draws.shape[1] + 1e-9).astype(int), draws.shape[1] - 1)
    placed = [-1, draws.shape[1]]
    for rank in dict.fromkeys(ranks.tolist()):
        start, stop = max(p for p in placed if p < rank) + 1, min(p for p in placed if p > rank)
        draws[:, start:stop].partition(rank - start, axis=1)
        placed.append(rank)
    return draws[:, ranks].T
