"""The log predictive density of rows, on the response's own scale."""

import numpy as np

from hoggfit.arrays import Floats, Ints
from hoggfit.model.tape import Tape
from hoggfit.posterior.new_groups import NewGroups
from hoggfit.posterior.rows import RowDraws
from hoggfit.posterior.steps import log_mean_exp, to_own_scale

_STEP_DRAWS = 64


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

    # A step's probability is nearly in proportion to its density, so a few draws give their ratio.
    few = _resampled(np.exp(terms - scores[:, None]))
    values = likelihood.values(
        {name: np.take_along_axis(each, few, axis=1) for name, each in by_name.items()},
        {name: each[few] for name, each in scalars.items()},
        data,
    )
    scores += log_mean_exp(to_own_scale(likelihood, values, np.take_along_axis(densities, few, axis=1), y))

    by_row = {name: each[:, 0] for name, each in data.items()}
    for impossible, *_ in likelihood.family.violations(by_row["y"], by_row):
        scores[impossible] = -np.inf
    scores[np.isnan(scores)] = -np.inf
    scores[(by_row["y"] == 0) & (by_row.get("exposure", 1) == 0)] = 0.0
    return np.where(np.isnan(y), np.nan, scores)


def _resampled(weights: Floats) -> Ints:
    """Return, for each row, a few draws chosen evenly in proportion to weights that average 1."""
    marks = (np.arange(_STEP_DRAWS) + 0.5) * weights.shape[1] / _STEP_DRAWS
    places = [np.searchsorted(row, marks) for row in np.cumsum(weights, axis=1)]
    return np.minimum(places, weights.shape[1] - 1)
