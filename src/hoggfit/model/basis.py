"""Well-conditioned coordinates for a design matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hoggfit.arrays import Bools, Floats, Ints
from hoggfit.cores import blocks

_BLOCK_ROWS, _MANY_LEVELS = 8192, 16


@dataclass(frozen=True)
class Compact:
    """The same linear predictor with each many-level category held as codes, not as a column per level."""

    columns: Floats  # (others, rows)
    codes: Ints  # (categories, rows): places among the weights, which begin with those of `columns`
    to_weights: Floats  # the basis's coefficients -> the weights


@dataclass(frozen=True)
class Basis:
    """Centred columns, the free ones orthogonal with unit variance, spanning the same space as X."""

    columns: Floats  # (p, rows)
    to_centred: Floats  # their coefficients -> those of the centred columns of X
    centres: Floats
    inflation: Floats  # how much less each column varies once the numeric ones are held fixed
    compact: Compact | None

    def take(self, rows: Ints) -> "Basis":
        compact = self.compact and replace(
            self.compact,
            columns=self.compact.columns.take(rows, axis=1),
            codes=self.compact.codes.take(rows, axis=1),
        )
        return replace(self, columns=self.columns.take(rows, axis=1), compact=compact)

    @property
    def to_user(self) -> Floats:
        """Their coefficients -> those of X."""
        uncentre = np.eye(len(self.centres))
        uncentre[:1] -= self.centres
        return uncentre @ self.to_centred


def triangular_factor(parts: list[Floats], centres: Floats, scale: Floats | None = None) -> Floats:
    """Return R of the QR decomposition of the parts side by side, centred and scaled by row, in little
    memory.
    """
    factor = np.zeros((len(centres), len(centres)))
    for rows in blocks(len(parts[0]), _BLOCK_ROWS):
        block = (np.hstack([part[rows] for part in parts]) - centres) * (
            1.0 if scale is None else scale[rows, None]
        )
        factor = np.linalg.qr(np.vstack([factor, block]), mode="r")
    return factor


def is_indicator(X: Floats) -> Bools:
    found = ((X[:64] == 0) | (X[:64] == 1)).all(axis=0)
    for column in np.flatnonzero(found):
        found[column] = np.all((X[:, column] == 0) | (X[:, column] == 1))
    return found


def make_basis(X: Floats, terms: Sequence[str], free: Bools, has_intercept: bool) -> Basis:
    """Columns that are not `free` keep their own coefficient, so that it can be fixed or bounded."""
    rows, width = X.shape
    centres = np.zeros(width)
    if has_intercept and free[0]:
        centres[1:] = X[:, 1:].mean(axis=0)
    factor = triangular_factor([X], centres) / np.sqrt(rows)
    to_centred = np.eye(width)
    if free.any():
        to_centred[np.ix_(free, free)] = _inverse_factor(factor[:, free])
    columns = np.empty((width, rows))
    for block in blocks(rows, _BLOCK_ROWS):
        columns[:, block] = to_centred.T @ (X[block] - centres).T
    indicator = is_indicator(X)
    compact = _compact(X, np.array(terms), indicator, centres, to_centred)
    return Basis(columns, to_centred, centres, _inflation(factor, ~indicator), compact)


def _compact(
    X: Floats, terms: np.ndarray, indicator: Bools, centres: Floats, to_centred: Floats
) -> Compact | None:
    members = [
        own for term in dict.fromkeys(terms) if len(own := np.flatnonzero(terms == term)) >= _MANY_LEVELS
    ]
    members = [
        own for own in members if indicator[own].all() and X[:, own[0] : own[-1] + 1].sum(axis=1).max() == 1
    ]
    if not members:
        return None
    others = np.setdiff1d(np.arange(X.shape[1]), np.concatenate(members))
    maps, codes = [to_centred[others]], []
    for own in members:
        # The baseline's weight comes first, and all carry the centring of the columns.
        codes.append(sum(map(len, maps)) + X[:, own[0] : own[-1] + 1] @ np.arange(1.0, len(own) + 1))
        maps.append(np.vstack([np.zeros(X.shape[1]), to_centred[own]]) - centres[own] @ to_centred[own])
    return Compact(
        np.ascontiguousarray((X[:, others] - centres[others]).T),
        np.array(codes, dtype=np.int64),
        np.vstack(maps),
    )


def _inverse_factor(columns: Floats) -> Floats:
    factor = np.linalg.qr(columns, mode="r")
    return np.linalg.inv(factor * np.sign(np.diag(factor))[:, None])


def _inflation(factor: Floats, numeric: Bools) -> Floats:
    """Indicators are not held against each other: a rare baseline level makes no effect larger."""
    sizes = np.linalg.norm(factor, axis=0)
    if not numeric.any():
        return np.ones(len(sizes))
    inflation = sizes * np.linalg.norm(_inverse_factor(factor), axis=1)
    reordered = np.linalg.qr(np.hstack([factor[:, numeric], factor[:, ~numeric]]), mode="r")
    count = int(numeric.sum())
    inflation[~numeric] = sizes[~numeric] / np.linalg.norm(reordered[count:, count:], axis=0)
    return inflation
