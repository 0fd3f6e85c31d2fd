"""A design's censoring and truncation, as data on the modelled scale."""

from collections.abc import Callable, Iterator

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.design import Design
from hoggfit.distributions.family import Family, Values, Violation
from hoggfit.distributions.limits import (
    ABOVE,
    AT_MOST,
    BETWEEN,
    CENSORED,
    EXACT,
    HIGH,
    LOW,
    WINDOW_HIGH,
    WINDOW_LOW,
)


def limit_data(
    design: Design, family: Family, data: Values, modelled: Callable[[Floats], Floats]
) -> dict[str, Floats]:
    """`modelled` takes ranges, (2, rows), to that scale. A censored row's "y" only stands in for starts."""
    everything = np.tile([-np.inf, np.inf], (design.n_rows, 1))
    window = modelled((everything if design.window is None else design.window).T)
    ranges = (
        everything if design.ranges is None else np.where(np.isnan(design.ranges), everything, design.ranges)
    )
    low, high = np.clip(modelled(ranges.T), *window)
    kinds = np.select([design.is_exact, low == -np.inf, high == np.inf], [EXACT, AT_MOST, ABOVE], BETWEEN)
    y = np.where(design.is_exact, data["y"], _value_within(family, data, low, high))
    return {"y": y, CENSORED: kinds, LOW: low, HIGH: high, WINDOW_LOW: window[0], WINDOW_HIGH: window[1]}


@np.errstate(invalid="ignore")
def _value_within(family: Family, data: Values, low: Floats, high: Floats) -> Floats:
    support, highest = family.support, family.highest(data)
    middle = np.where(low == -np.inf, high, np.where(high == np.inf, low + support.step, (low + high) / 2))
    if family.is_discrete:
        middle = support.at_step(np.floor(support.steps_to(np.nan_to_num(middle, posinf=0.0)) + 0.5))
        return np.clip(middle, support.lower, highest)
    is_inside = (support.lower < middle) & (middle < highest)
    return np.where(
        is_inside, middle, np.median(middle[is_inside]) if is_inside.any() else support.inner_point
    )


def limit_violations(family: Family, data: Values) -> Iterator[Violation]:
    support, y = family.support, data["y"]
    if WINDOW_LOW in data:
        is_outside = (y <= data[WINDOW_LOW]) | (y > data[WINDOW_HIGH])
        yield (
            is_outside & (data.get(CENSORED, EXACT) == EXACT),
            "y",
            "beyond its truncation",
            "Correct those rows.",
        )
    if CENSORED in data:
        low, high, has_lowest = data[LOW], data[HIGH], family.is_discrete or support.lower in support.atoms
        is_empty = (high < support.lower if has_lowest else high <= support.lower) | (
            low >= family.highest(data)
        )
        is_empty |= (np.floor(high) <= np.floor(low)) if support.step == 1 else high <= low
        fault = f"censored to a range that a {family.title} model cannot reach"
        yield is_empty & (data[CENSORED] != EXACT), "y", fault, "Correct those rows, or choose another model."
