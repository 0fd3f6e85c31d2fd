"""Why a new row cannot be scored, or should be read with care."""

from collections.abc import Iterable

import numpy as np

from hoggfit.arrays import Bools, Floats
from hoggfit.terms.inputs import Inputs

STATUSES = ("missing_input", "unknown_level", "extrapolated", "new_group")
EXTRAPOLATION_MARGIN = 0.1  # of the training range, on either side

type Status = dict[str, Bools]


def merge_status(parts: Iterable[Status], n_rows: int) -> Status:
    merged = {name: np.zeros(n_rows, dtype=bool) for name in STATUSES}
    for part in parts:
        for name, flagged in part.items():
            merged[name] |= flagged
    return merged


def is_unusable(status: Status) -> Bools:
    return status["missing_input"] | status["unknown_level"]


def far_outside(x: Floats, low: float | Floats, high: float | Floats) -> Bools:
    margin = EXTRAPOLATION_MARGIN * (high - low)
    return (x < low - margin) | (x > high + margin)


def number_status(inputs: Inputs, name: str) -> Status:
    x, variable = inputs.numbers[name], inputs.variables[name]
    assert variable.low is not None and variable.high is not None
    return {"missing_input": np.isnan(x), "extrapolated": far_outside(x, variable.low, variable.high)}
