"""Quantiles from a CDF."""

from collections.abc import Callable

import numpy as np
from scipy import special

from hoggfit.arrays import Floats, Ints

_TOLERANCE = 1e-4  # in standard Normal scores


def invert_cdf(
    cdf: Callable[[Ints, Floats], Floats], probability: Floats, guess: Floats, step: Floats, whole: bool
) -> Floats:
    """Return, for each item, the least value at which `cdf(items, values)` reaches its probability.

    Steps double until the answer is bracketed. Whole numbers from 0 up are then bisected; other values
    follow the Illinois rule on the Normal-score scale, where a CDF is nearly straight.
    """
    answer, items = np.full(len(guess), np.nan), np.flatnonzero(np.isfinite(guess + step))
    target = special.ndtri(probability[items])
    x, step = guess[items], step[items]
    if whole:
        x, step = np.maximum(np.floor(x), 0), np.ceil(step)
    low, high = np.full(len(x), -1.0 if whole else -np.inf), np.full(len(x), np.inf)
    at_low, at_high, last = np.full(len(x), -9.0), np.full(len(x), 9.0), np.zeros(len(x))
    for _ in range(200):
        if not len(items):
            break
        miss = special.ndtri(np.clip(cdf(items, x), 1e-15, 1 - 1e-15)) - target
        above = miss >= 0
        stale = np.where(np.sign(miss) == last, 0.5, 1.0)
        low, at_low = np.where(above, low, x), np.where(above, at_low * stale, miss)
        high, at_high = np.where(above, x, high), np.where(above, miss, at_high * stale)
        if whole:
            inner = np.floor((low + high) / 2)
            answer[items], done = high, (inner <= low) | ((inner >= high) & np.isfinite(high))
        else:
            inner = np.where(
                np.isinf(low),
                low,
                np.where(np.isinf(high), high, low + (high - low) * at_low / (at_low - at_high)),
            )
            answer[items], done = x, (np.abs(miss) < _TOLERANCE) | (inner == x)
        x = np.where(above, np.maximum(high - step, inner), np.minimum(low + step, inner))
        going = ~(done | np.isnan(miss))
        state = items, target, x, 2 * step, low, high, at_low, at_high, np.sign(miss)
        items, target, x, step, low, high, at_low, at_high, last = (each[going] for each in state)
    return answer
