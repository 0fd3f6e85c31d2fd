"""A rate that is weighted by its exposure is a count over that exposure."""

from dataclasses import replace

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.design import Design
from hoggfit.distributions.response import MANY_ZEROS
from hoggfit.table import Table

_ROUNDING = 0.02  # how far from whole a rate times its exposure may be, since both were rounded
_FEW_EVENTS = 20


def counts_behind(design: Design, role: str) -> Floats | None:
    """Return the response times this column, if that is whole in every row."""
    y = np.asarray(design.y)
    counts = np.round(totals := y * design.data[role])
    slack = np.minimum(_ROUNDING * np.maximum(counts, 1), 0.2)
    return None if (np.abs(totals - counts) > slack).any() or ((counts == 0) != (y == 0)).any() else counts


def as_counts(table: Table, design: Design, is_asked: bool) -> Design:
    """Return the design as counts and exposures, if that is what it holds.

    Unless a count model `is_asked` for, the counts must also be small and often zero: an average claim
    times its number of claims may be whole too, and so is a share times its trials.
    """
    encoding, y = design.encoding, np.asarray(design.y)
    if (
        design.data.keys() != {"weights"}
        or not encoding.transform.is_identity
        or y.min() < 0
        or design.is_limited
    ):
        return design
    exposure = design.data["weights"]
    if (y % 1 == 0).all() or (counts := counts_behind(design, "weights")) is None:
        return design
    may_be_shares = y.max() <= 1 and (exposure % 1 == 0).all()
    are_rare = np.mean(y == 0) >= MANY_ZEROS and np.median(counts[counts > 0]) <= _FEW_EVENTS
    if not is_asked and (may_be_shares or not are_rare):
        return design
    column = encoding.roles.weights
    table.notice(
        f'"{encoding.response_name}" times "{column}" is a whole number, so it is fitted as that count with '
        f'"{column}" as its exposure. Predictions are rates.'
    )
    roles = replace(encoding.roles, exposure=column, weights=None)
    return replace(
        design,
        encoding=replace(encoding, roles=roles, step=1.0, is_rate=True),
        y=counts,
        data={"exposure": exposure},
    )
