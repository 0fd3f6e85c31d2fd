"""Totals that compare under limits, by filling in what was not seen (Gelman et al. 2005)."""

import numpy as np

from hoggfit.arrays import Floats, Ints
from hoggfit.cores import parallel_map
from hoggfit.design import Design
from hoggfit.posterior.fit import Fit
from hoggfit.posterior.means import typical_response
from hoggfit.posterior.rows import keyed_generator

_FEWEST_DRAWS, _BUDGET = 32, 200_000  # so few add 3% to the variance of a total


def expected_and_observed(fit: Fit, design: Design, fitted: Floats) -> tuple[Floats, Floats]:
    """Return each row's mean within any truncation, and its response or its mean within a censored range."""
    assert design.y is not None
    family, limits, transform = fit.family, fit.likelihood.limits, fit.likelihood.transform
    if not limits:
        return fitted, design.y
    rows = fit.row_draws(design, max(_FEWEST_DRAWS, _BUDGET // design.n_rows))
    expected, observed = np.empty((2, design.n_rows))

    def work(chosen: Ints) -> None:
        with np.errstate(all="ignore"):
            values, rng = rows.values(chosen), keyed_generator("completion", int(chosen[0]))
            if limits.is_truncated:
                expected[chosen] = transform.inverse(limits.simulate(family, values, rng)).mean(axis=1)
            else:  # from the same draws as the other side, whose noise then cancels
                expected[chosen] = typical_response(fit.likelihood, values, fit.has_mean).mean(axis=1)
            completed = limits.completed(family, values, rows.data["y"][chosen, None], rng)
            observed[chosen] = transform.inverse(completed).mean(axis=1)

    parallel_map(work, rows.blocks())
    return expected, observed
