"""A few draws that stand for all of them."""

from functools import cache

import numpy as np
from scipy import special

from hoggfit.arrays import Floats, Ints


@cache
def strata(draws: int, count: int) -> tuple[Ints, Floats]:
    """Return ranks and weights of about `count` sorted draws that stand for all, densest in the tails."""
    if draws <= count:
        return np.arange(draws), np.full(draws, 1 / draws)
    edges = np.unique(np.r_[0, np.round(draws * special.ndtr(np.linspace(-3, 3, count - 1))), draws]).astype(
        int
    )
    return (edges[:-1] + edges[1:] - 1) // 2, np.diff(edges) / draws
