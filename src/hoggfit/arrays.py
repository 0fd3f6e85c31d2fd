"""Array types shared by every package."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Bools = NDArray[np.bool_]


def sample(count: int, most: int) -> Ints:
    """Return the same random rows every time, in order."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def evenly(count: int, most: int) -> Ints:
    """Return evenly spaced places, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
