"""An axis's range and ticks."""

from collections.abc import Sequence

import numpy as np
from matplotlib.ticker import MaxNLocator

from hoggfit.plots.chart import Axis
from hoggfit.plots.wording import fixed, scientific, tick_labels

_MARGIN = 0.05
_LARGEST = 1e300


class Scale:
    """Maps values to shares of an axis's length. Infinities stand for its ends."""

    def __init__(self, axis: Axis, values: Sequence[np.ndarray], downward: bool = False) -> None:
        self.axis, self._is_reversed = axis, downward and bool(axis.categories)
        if axis.categories:
            self.low, self.high = -0.6, len(axis.categories) - 0.4
            return
        placed = self._placed(np.array(axis.limits) if axis.limits else np.concatenate([[], *values]))
        placed = placed[np.abs(placed) < _LARGEST]
        low, high = (placed.min(), placed.max()) if len(placed) else (0.0, 1.0)
        size = max(abs(low), abs(high))
        margin = _MARGIN * (high - low) if high - low > 1e-13 * size else _MARGIN * size or 1.0
        self.low, self.high = low - margin, high + margin

    def _placed(self, values: np.ndarray) -> np.ndarray:
        if self.axis.scale != "log":
            return values
        with np.errstate(divide="ignore"):
            return np.log10(np.maximum(values, 0))

    def shares(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            shares = (self._placed(values) - self.low) / (self.high - self.low)
        shares = np.where(np.isinf(shares), 0.5 + 0.55 * np.sign(shares), np.clip(shares, -1e3, 1e3))
        return 1 - shares if self._is_reversed else shares

    def ticks(self, most: int) -> tuple[np.ndarray, list[str]]:
        if self.axis.categories:
            return np.arange(len(self.axis.categories), dtype=float), list(self.axis.categories)
        if self.axis.scale == "date":
            return _date_ticks(self.low, self.high, most)
        if self.axis.scale == "log":
            return _log_ticks(self.low, self.high, most)
        ticks = _even_ticks(self.low, self.high, most, whole=self.axis.scale == "whole")
        if self.axis.scale == "percent":
            return ticks, [f"{label}%" for label in tick_labels(list(100 * ticks))]
        return ticks, tick_labels(list(ticks))


def _even_ticks(low: float, high: float, most: int, whole: bool = False) -> np.ndarray:
    unit = 1.0 if whole else 10 ** np.floor(np.log10(high - low))  # the locator gives up on tiny ranges
    found = MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole).tick_values(low / unit, high / unit)
    ticks = unit * np.asarray(found)
    return ticks[(ticks >= low) & (ticks <= high)]


def _log_ticks(low: float, high: float, most: int) -> tuple[np.ndarray, list[str]]:
    if high - low < 0.9:
        ticks = _even_ticks(10**low, 10**high, most)
        return ticks, tick_labels(list(ticks))
    decades = 10 ** np.arange(np.floor(low), min(np.ceil(high), 300) + 1)
    for multiples in ([1, 2, 5], [1, 3], [1]):
        ticks = np.outer(decades, multiples).ravel()
        ticks = ticks[(np.log10(ticks) >= low) & (np.log10(ticks) <= high)]
        if len(ticks) <= max(most, 3):
            break
    ticks = ticks[:: -(-len(ticks) // max(most, 3))]
    is_plain = ticks[0] > 0.9e-4 and ticks[-1] < 1e8
    return ticks, [
        fixed(t, max(0, -int(np.log10(1.01 * t) // 1))) if is_plain else scientific(t, 0) for t in ticks
    ]


def _date_ticks(low: float, high: float, most: int) -> tuple[np.ndarray, list[str]]:
    from matplotlib import dates

    first, last = (dates.num2date(day, tz="UTC") for day in np.clip([low, high], -719_000, 2_932_000))
    ticks = np.asarray(dates.AutoDateLocator("UTC", minticks=2, maxticks=12).tick_values(first, last))
    ticks = ticks[(ticks >= low) & (ticks <= high)]
    ticks = ticks[:: max(1, -(-len(ticks) // most))]
    step = np.diff(ticks).min(initial=high - low)
    shapes = {364: "%Y", 27: "%b %Y", 0.99: "%Y-%m-%d", 0.0006: "%d %b %H:%M", 0: "%H:%M:%S"}
    shape = next(shape for days, shape in shapes.items() if step >= days)
    return ticks, [dates.num2date(tick, tz="UTC").strftime(shape) for tick in ticks]
