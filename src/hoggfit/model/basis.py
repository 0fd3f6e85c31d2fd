"""Well-conditioned coordinates for a design matrix."""

from dataclasses import dataclass

import numpy as np

from hoggfit.arrays import Bools, Floats
from hoggfit.cores import blocks

_BLOCK_ROWS = 8192


@dataclass(frozen=True)
class Basis:
    """Centred columns, the free ones orthogonal with unit variance, spanning the same space as X."""

    columns: Floats  # (p, rows)
    to_centred: Floats  # their coefficients -> those of the centred columns of X
    centres: Floats
    inflation: Floats  # how much less each column varies once the numeric ones are held fixed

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


def make_basis(X: Floats, free: Bools, has_intercept: bool) -> Basis:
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
    return Basis(columns, to_centred, centres, _inflation(factor, ~is_indicator(X)))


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
