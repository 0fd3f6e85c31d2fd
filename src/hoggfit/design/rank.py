"""Find a column that the columns before it already determine."""

import numpy as np

from hoggfit.arrays import Floats

_BLOCK_CELLS = 1_000_000
# A few hundred rounding errors. NIST's Filip, the worst-conditioned sound design we know, stays above 1e-10.
_EXACT = 1e-13
_CLEARLY_FREE = 1e-4


def find_dependent_column(matrix: Floats) -> tuple[int, list[int]] | None:
    """Return the first column that is a linear combination of earlier ones, and those columns."""
    n_rows, width = matrix.shape
    if width == 0:
        return None
    peaks = np.maximum(matrix.max(axis=0), -matrix.min(axis=0))
    if not peaks.all():
        return int(np.argmin(peaks)), []
    step = max(_BLOCK_CELLS // width, 4 * width)
    starts = range(0, n_rows, step)
    gram = np.zeros((width, width))
    for start in starts:
        block = matrix[start : start + step] / peaks
        gram += block.T @ block
    norms = np.sqrt(np.diag(gram))
    if np.linalg.eigvalsh(gram / np.outer(norms, norms))[0] > _CLEARLY_FREE**2:
        return None
    # Cross-products lose half the digits, so a doubtful design is settled by QR.
    triangle = np.zeros((width, width))
    for start in starts:
        triangle = np.linalg.qr(np.vstack([triangle, matrix[start : start + step] / (peaks * norms)]), "r")
    inverse = np.zeros((width, width))
    for column in range(width):
        weights = inverse[:column, :column] @ triangle[:column, column]
        pivot = triangle[column, column]
        if abs(pivot) <= _EXACT * (1 + np.abs(weights).sum()):
            return column, np.flatnonzero(np.abs(weights) > 1e-10 * np.abs(weights).max()).tolist()
        inverse[:column, column], inverse[column, column] = -weights / pivot, 1 / pivot
    return None
