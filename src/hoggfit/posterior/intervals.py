"""Draws summed up by their mean, their sd and their shortest interval."""

import numpy as np

from hoggfit.arrays import Floats


def hdi(draws: Floats, prob: float) -> tuple[Floats, Floats]:
    """Return the ends of the shortest interval that holds `prob` of the last axis."""
    ordered = np.sort(draws, axis=-1)
    span = int(prob * draws.shape[-1])
    start = np.argmin(ordered[..., span:] - ordered[..., : draws.shape[-1] - span], axis=-1)[..., None]
    return np.take_along_axis(ordered, start, -1)[..., 0], np.take_along_axis(ordered, start + span, -1)[
        ..., 0
    ]


def describe_draws(draws: Floats, prob: float) -> dict[str, Floats]:
    low, high = hdi(draws, prob)
    return {"mean": draws.mean(axis=-1), "sd": draws.std(axis=-1, ddof=1), "hdi_low": low, "hdi_high": high}
