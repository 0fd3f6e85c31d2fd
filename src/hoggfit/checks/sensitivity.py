"""Prior sensitivity by power-scaling (Kallioinen et al. 2024)."""

import numpy as np
from scipy import special

from hoggfit.arrays import Floats

THRESHOLD = 0.05
_POWERS = (0.99, 1.01)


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
