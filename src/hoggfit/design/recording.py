"""How finely a response was recorded."""

import numpy as np

from hoggfit.arrays import Floats

_DIGITS = 12  # past these, a value is taken to be exact
_GLANCE = 200  # values that rule out most steps before all are looked at


def recording_step(y: Floats) -> float:
    """Return the largest step that all values are multiples of, such as 1 or 0.05; 0 if there is none."""
    if not (largest := float(np.abs(y).max())):
        return 1.0
    first = -int(np.floor(np.log10(largest)))
    for decimals in range(first, first + _DIGITS):
        if all(_are_whole(part * 10.0**decimals, 1e-13) for part in (y[:_GLANCE], y)):
            multiple = np.gcd.reduce(np.round(y * 10.0**decimals).astype(np.int64))
            return float(f"{multiple}e{-decimals}")
    # Thirds, or minutes as hours, have no last decimal. Only values that repeat show such a grid.
    distinct = np.unique(y)
    if not 2 < len(distinct) < len(y):
        return 0.0
    gap = float(np.diff(distinct).min())
    return gap if gap > 1e-5 * largest and _are_whole((distinct - distinct[0]) / gap, 1e-9) else 0.0


def _are_whole(values: Floats, tolerance: float) -> bool:
    return bool(np.all(np.abs(values - np.round(values)) <= tolerance * np.abs(values)))
