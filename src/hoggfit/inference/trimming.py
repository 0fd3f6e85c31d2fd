"""Starting values that outliers cannot move: least trimmed squares (Rousseeuw & Van Driessen 2006)."""

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.distributions.parameter import LOCATION
from hoggfit.model.defaults import own_estimates
from hoggfit.model.parts import Model
from hoggfit.model.start import fit_coefficients, start_from

KEPT_SHARE = 0.4  # of the rows: under half, so that two equal clusters can each give a line
_MOST_ROWS, _MOST_STARTS, _REFITS = 1000, 3, 4
_MOST_SUBSETS, _FEWEST_SUBSETS, _WORK, _WIDEST = 60, 8, 600, 40  # work grows as the columns squared
_WORST_LOSS = 6.0  # times the best line's
_DISTINCT = 2.5  # times a line's own largest kept residual: how far from the others it must lie


def trimmed_starts(model: Model, fitted: Floats) -> list[Floats]:
    """Return those that differ from the `fitted` population values, and from each other."""
    rng = np.random.default_rng(0)
    linear, rows = model.linears[0], rng.permutation(model.n_rows)[:_MOST_ROWS]
    target = own_estimates(model.likelihood, model.data)
    X, y = linear.basis.columns[:, rows].T, target[rows]
    keep = min(len(rows), int(KEPT_SHARE * len(rows)) + X.shape[1])
    kept, middle = _first_subsets(X, keep, rng), np.median(y) * linear.is_centred
    ridge = 1e-8 * np.diag((X**2).sum(axis=0) + 1e-300)  # a subset may lack a level
    for _ in range(_REFITS):
        weighted = X.T * kept[:, None, :]
        lines = (
            middle + np.linalg.solve(weighted @ X + ridge, (weighted @ (y - middle))[..., None])[..., 0] @ X.T
        )
        squares = (lines - y) ** 2
        kept = (squares <= np.partition(squares, keep - 1, axis=1)[:, keep - 1, None]).astype(float)
    losses = (kept * squares).sum(axis=1)
    known, starts = [X @ fitted[model.slots[LOCATION]]], []
    for index in np.argsort(losses):
        distance = min(np.sqrt(np.mean((lines[index] - line) ** 2)) for line in known)
        is_distinct = distance > _DISTINCT * np.sqrt((kept * squares)[index].max())
        if is_distinct and losses[index] < _WORST_LOSS * losses.min():
            known.append(lines[index])
            starts.append(
                start_from(model, {LOCATION: fit_coefficients(linear, target, rows[kept[index] > 0])})
            )
    return starts[:_MOST_STARTS]


def _first_subsets(X: Floats, keep: int, rng: np.random.Generator) -> Floats:
    """Return (subsets, rows) of ones and zeros: the rows of least leverage, then just enough at random."""
    rows, width = X.shape
    # A random subset is seldom all clean when there are many columns, so then only one is tried.
    count = min(_MOST_SUBSETS, _WORK // width**2 + _FEWEST_SUBSETS) if width < _WIDEST else 2
    subsets = np.zeros((count, rows))
    subsets[0, np.argsort((X**2).sum(axis=1))[:keep]] = 1
    for subset in subsets[1:]:
        subset[rng.permutation(rows)[: width + 1]] = 1
    return subsets
