"""The log predictive density of rows, on the response's own scale."""

import numpy as np

from hoggfit.arrays import Floats, Ints
from hoggfit.kernels.tape import Tape
from hoggfit.posterior.new_groups import NewGroups
from hoggfit.posterior.rows import RowDraws
from hoggfit.posterior.steps import is_coarse, log_mean_exp, plain_offsets, to_own_scale

_STEP_DRAWS, _STEP_ERROR = (64, 1024), 0.005  # the larger number for rows that the smaller leaves rougher


def log_scores(rows: RowDraws, tape: Tape, chosen: Ints, linear: Floats | NewGroups) -> Floats:
    """Score one observation of each row, given the rows' linear predictors or their new groups."""
    assert rows.design.y is not None
    likelihood, y = rows.likelihood, rows.design.y[chosen]
    linear, log_weights = linear.towards_response() if isinstance(linear, NewGroups) else (linear, None)
    by_name, scalars, data = rows.inputs(chosen, linear)
    scalars = {name: np.resize(values, linear.shape[2]) for name, values in scalars.items()}
    densities = tape.log_likelihood(by_name, scalars, data)
    terms = densities if log_weights is None else densities + log_weights
    scores = log_mean_exp(terms)

    def values_at(places: Ints, draws: Ints) -> dict[str, Floats]:
        return likelihood.values(
            {name: each[places[:, None], draws] for name, each in by_name.items()},
            {name: each[draws] for name, each in scalars.items()},
            {name: each[places] for name, each in data.items()},
        )

    every = np.arange(len(chosen))
    some = values_at(every, np.linspace(0, terms.shape[1] - 1, _STEP_DRAWS[0]).astype(int)[None])
    offsets, coarse = plain_offsets(likelihood, some, y), every[is_coarse(likelihood, some, y)]
    for count in _STEP_DRAWS:
        if not len(coarse):
            break
        # The ratio of a step's probability to its density follows the density, so a few draws give its mean.
        few = _resampled(densities[coarse], np.exp(terms[coarse] - scores[coarse, None]), count)
        ratios = to_own_scale(likelihood, values_at(coarse, few), densities[coarse[:, None], few], y[coarse])
        offsets[coarse] = log_mean_exp(ratios)
        coarse = coarse[ratios.std(axis=1) > _STEP_ERROR * np.sqrt(count)]
    scores += offsets

    by_row = {name: each[:, 0] for name, each in data.items()}
    for impossible, *_ in likelihood.violations(by_row):
        scores[impossible] = -np.inf
    scores[np.isnan(scores)] = -np.inf
    scores[(by_row["y"] == 0) & (by_row.get("exposure", 1) == 0)] = 0.0
    return np.where(np.isnan(y), np.nan, scores)


def _resampled(densities: Floats, weights: Floats, count: int) -> Ints:
    """Return, for each row, draws evenly placed by density, in proportion to weights that average 1."""
    order, marks = np.argsort(densities, axis=1), (np.arange(count) + 0.5) * weights.shape[1] / count
    ranks = [np.searchsorted(row, marks) for row in np.cumsum(np.take_along_axis(weights, order, 1), axis=1)]
    return np.take_along_axis(order, np.minimum(ranks, weights.shape[1] - 1), 1)
