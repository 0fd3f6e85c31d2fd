"""Prior sensitivity by power-scaling (Kallioinen et al. 2024), as in arviz_stats, which is slow to import."""

import numpy as np
from scipy import special

from hoggfit.arrays import Floats
from hoggfit.distributions.prior import Prior
from hoggfit.model.parts import Model
from hoggfit.posterior.draws import Draws

THRESHOLD = 0.05
_POWERS = (0.99, 1.01)


def by_parameter(draws: Draws, model: Model) -> dict[str, float]:
    """A log-Normal prior is scaled as a Normal on the log, or even a flat one would seem to matter."""
    logged = [
        name
        for name, prior in model.scalars.items()
        if isinstance(prior, Prior) and prior.kind == "LogNormal"
    ]
    log_prior = draws.log_prior + sum(np.log(draws.scalars[name]) for name in logged)
    log_prior -= np.log(model.unit_factor(draws.scalars)) * bool(logged)
    named = {name: values for name, values in draws.parameters().items() if np.ptp(values)}
    moved = prior_sensitivity(np.array(list(named.values())).reshape(-1, draws.count), log_prior)
    return dict(zip(named, np.nan_to_num(moved).tolist(), strict=True))


def prior_sensitivity(values: Floats, log_prior: Floats) -> Floats:
    """Return how fast each row of (parameters, draws) moves as all priors are raised to a power."""
    order = np.argsort(values, axis=1)
    widths = np.diff(np.take_along_axis(values, order, axis=1), axis=1)
    plain = np.arange(1, values.shape[1]) / values.shape[1]
    slopes = []
    for power in _POWERS:
        scaled = np.cumsum(special.softmax((power - 1) * log_prior)[order], axis=1)[:, :-1]
        distance = np.maximum(_distance(plain, scaled, widths), _distance(1 - plain, 1 - scaled, widths))
        slopes.append(distance / abs(np.log2(power)))
    return np.mean(slopes, axis=0)


def _distance(first: Floats, second: Floats, widths: Floats) -> Floats:
    """The cumulative Jensen-Shannon distance between two CDFs, to second order in their small difference."""
    total = first + second
    with np.errstate(invalid="ignore"):
        return np.sqrt(
            (widths * (first - second) ** 2 / total).sum(axis=1)
            / (2 * np.log(2))
            / (widths * total).sum(axis=1)
        )
