"""What kind of quantity a response is, going by its values."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.distributions.support import Support

MANY_ZEROS = 0.1  # a share that no rounded measurement would have
MOST_LEVELS = 30
_SMALL_COUNT = 100  # a median below which whole numbers are more likely counted than measured
_LONGEST_SCALE, _TOP_ROWS, _TOP_SHARE = 10, 4, 0.03
_PILE, _PILE_RATIO = 0.25, 10


@dataclass(frozen=True)
class Response:
    """`support` is where it can lie: what is never below 0 is taken to be unable to go there."""

    support: Support
    is_whole: bool
    is_mostly_whole: bool  # of the values other than 0
    is_rating: bool  # ranks on a short scale that starts at 1
    may_be_rating: bool  # any short scale whose top is well used
    is_ranked: bool  # it came as ordered labels
    levels: dict[str, float]  # its values by their labels, if they are few
    is_small: bool
    is_inside: bool  # no value lies on an end of the support
    zeros: float  # their share
    has_ones: bool
    is_censored: bool
    starts_thick: bool  # many values are 0 or, if those could not be recorded, 1
    has_pile: bool  # one value holds many rows, and far more than any other does
    is_two_valued: bool
    is_limited: bool  # by censoring or truncation
    roles: frozenset[str]  # the columns that come with it: exposure, trials, weights, se

    @classmethod
    def of(
        cls,
        y: Floats,
        step: float,
        ranks: Sequence[str],
        roles: Collection[str],
        ranges: Floats,
        bounds: Floats,
    ) -> "Response":
        """`step` is the one that it was recorded in, and `ranks` are its labels if it came as ordered ones.

        `ranges` are those of any censored rows, (rows, 2), and `y` has the others. `bounds` are the lower
        ones of any truncation.
        """
        ends = ranges[np.isfinite(ranges) & (np.abs(ranges) > 1e-300)]
        exact, y = y, np.r_[y, ends] if len(y) + len(ends) else np.zeros(1)
        is_limited = bool(len(ranges) or len(bounds))
        is_counted = bool({"exposure", "trials"}.intersection(roles))
        low, high, is_whole = float(y.min()), float(y.max()), step >= 1 and step.is_integer()
        distinct, counts = np.unique(exact if len(exact) else y, return_counts=True)
        is_short = 2 * step <= high - low <= _LONGEST_SCALE * step and not (is_counted or is_limited)
        may_be_rating = bool(step and is_short and counts[-1] >= max(_TOP_ROWS, _TOP_SHARE * len(y)))
        is_rating = bool(ranks) or (may_be_rating and step == low == 1 and high <= _LONGEST_SCALE)
        if is_rating:
            support = Support(low, high, step)
        else:
            # To say that values are cut off at 0 is to say that they could be less.
            is_cut = len(bounds) and np.isfinite(bounds).all() and bounds.max() <= 0
            is_signed = low < 0 or bool((ranges[:, 1] <= 0).any() or is_cut)
            is_share = not is_signed and high <= 1 and not is_whole and not (ranges[:, 0] >= 1).any()
            support = Support(-math.inf if is_signed else 0.0, 1.0 if is_share else math.inf, step)
        values = distinct.tolist() if step and len(distinct) <= MOST_LEVELS else []
        second, first = np.sort(np.r_[0, counts])[-2:]
        return cls(
            support,
            is_whole,
            is_whole or bool(2 * np.count_nonzero(y % 1) < np.count_nonzero(y)),
            is_rating,
            may_be_rating,
            is_ranked=bool(ranks),
            levels={ranks[int(value) - 1] if ranks else f"{value:.12g}": value for value in values},
            is_small=not y.any() or bool(np.median(y[y != 0]) < _SMALL_COUNT),
            is_inside=support.lower < low and (high < support.upper or support.upper not in exact),
            zeros=float(np.mean(y == 0)),
            has_ones=support.upper == 1 and 1 in exact,
            is_censored=bool(len(ranges)),
            starts_thick=bool(np.mean(y <= (1 if is_limited else 0)) >= MANY_ZEROS),
            has_pile=bool(first >= max(_PILE * len(y), _PILE_RATIO * second)),
            is_two_valued=not is_limited
            and len(distinct) <= 2
            and ({low, high} <= {0, 1} or (low < high and len(y) > 2)),
            is_limited=is_limited,
            roles=frozenset(roles),
        )

    @property
    def may_be_counts(self) -> bool:
        return self.is_whole and self.support.lower >= 0

    @property
    def looks_counted(self) -> bool:
        return self.may_be_counts and self.support.step == 1 and self.is_small

    @property
    def is_plainly_counts(self) -> bool:
        return self.looks_counted and self.starts_thick and not self.is_rating

    @property
    def has_many_zeros(self) -> bool:
        return self.support.lower == 0 and self.zeros >= MANY_ZEROS

    @property
    def is_amount(self) -> bool:
        """Above 0 in every row."""
        return self.support.lower >= 0 and not (self.zeros or self.is_rating)

    @property
    def is_amount_with_zeros(self) -> bool:
        return self.support.lower == 0 and 0 < self.zeros < 1 and not (self.looks_counted or self.has_ones)

    @property
    def is_share(self) -> bool:
        """Strictly between 0 and 1."""
        return self.support.upper == 1 and self.is_inside

    @property
    def is_share_with_ends(self) -> bool:
        return self.support.upper == 1 and not self.is_inside
