"""What kind of quantity a response is, going by its values."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.distributions.support import Support

MANY_ZEROS = 0.1  # a share that no rounded measurement would have
_SMALL_COUNT = 100  # a median below which whole numbers are more likely counted than measured
_LONGEST_SCALE, _TOP_ROWS, _TOP_SHARE = 10, 4, 0.03
_PILE, _PILE_RATIO = 0.25, 10


@dataclass(frozen=True)
class Response:
    """`support` is where it can lie: what is never below 0 is taken to be unable to go there."""

    support: Support
    is_whole: bool
    is_rating: bool  # ranks on a short scale that starts at 1
    is_small: bool
    is_inside: bool  # no value lies on an end of the support
    zeros: float  # their share
    has_pile: bool  # one value holds many rows, and far more than any other does
    is_two_valued: bool
    roles: frozenset[str]  # the columns that come with it: exposure, trials, weights, se

    @classmethod
    def of(cls, y: Floats, step: float, is_ranked: bool, roles: Collection[str]) -> "Response":
        """`step` is the one that it was recorded in, and `is_ranked` says that it came as ordered labels."""
        is_counted = bool({"exposure", "trials"}.intersection(roles))
        low, high, is_whole = float(y.min()), float(y.max()), step >= 1 and step.is_integer()
        on_a_scale = step == 1 and low == 1 and 3 <= high <= _LONGEST_SCALE and not is_counted
        tops = np.count_nonzero(y == high)
        is_rating = is_ranked or (on_a_scale and tops >= max(_TOP_ROWS, _TOP_SHARE * len(y)))
        if is_rating:
            support = Support(low, high, step)
        else:
            is_share = low >= 0 and high <= 1 and not is_whole
            support = Support(0.0 if low >= 0 else -math.inf, 1.0 if is_share else math.inf, step)
        return cls(
            support,
            is_whole,
            bool(is_rating),
            is_small=bool(np.median(y) < _SMALL_COUNT),
            is_inside=support.lower < low and high < support.upper,
            zeros=float(np.mean(y == 0)),
            has_pile=_has_pile(y),
            is_two_valued=bool(((y == low) | (y == high)).all())
            and ({low, high} <= {0, 1} or (low < high and len(y) > 2)),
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
        return self.looks_counted and self.has_many_zeros

    @property
    def has_many_zeros(self) -> bool:
        return self.support.lower == 0 and self.zeros >= MANY_ZEROS

    @property
    def is_amount(self) -> bool:
        """Above 0 in every row."""
        return self.support.lower == 0 and not self.zeros

    @property
    def is_share(self) -> bool:
        """Strictly between 0 and 1."""
        return self.support.upper == 1 and self.is_inside


def _has_pile(y: Floats) -> bool:
    second, first = np.sort(np.r_[0, np.unique(y, return_counts=True)[1]])[-2:]
    return bool(first >= max(_PILE * len(y), _PILE_RATIO * second))
