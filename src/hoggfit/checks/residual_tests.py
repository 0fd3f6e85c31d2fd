"""Tests on residuals for a fan shape and heavy tails."""

import numpy as np
from scipy import special

from hoggfit.arrays import Floats
from hoggfit.results.checks import ResidualTests

_SIGNIFICANCE = 0.01
_MOST_ROWS = 50_000  # ample power; what needs more rows to be seen does not matter


def is_significant(p: float | None) -> bool:
    return p is not None and p < _SIGNIFICANCE


def enough_rows(count: int) -> slice:
    return slice(None, None, -(-count // _MOST_ROWS))


def orthonormal(X: Floats) -> Floats:
    """Return an orthonormal basis of the centred columns, dropping those that add nothing."""
    centred = X - X.mean(axis=0)
    centred = centred[:, centred.any(axis=0)]
    centred /= np.linalg.norm(centred, axis=0)
    sizes, directions = np.linalg.eigh(centred.T @ centred)
    return centred @ (directions[:, sizes > 1e-11] / np.sqrt(sizes[sizes > 1e-11]))


def fan_test(residuals: Floats, X: Floats) -> float | None:
    """Return the p-value of Koenker's Breusch-Pagan test: do squared residuals follow the predictors?"""
    return trend_test(residuals**2, X)


def trend_test(values: Floats, X: Floats) -> float | None:
    """Return the p-value of the score test that the values follow the predictors."""
    some = enough_rows(len(values))
    basis, values = orthonormal(X[some]), values[some] - values[some].mean()
    if not basis.shape[1] or not values.any():
        return None
    return float(
        special.chdtrc(basis.shape[1], len(values) * np.sum((values @ basis) ** 2) / (values @ values))
    )


def skew_test(residuals: Floats) -> float | None:
    """Return their skewness, in standard errors."""
    centred = residuals[enough_rows(len(residuals))] - residuals.mean()
    return (
        float(np.mean((centred / centred.std()) ** 3) * np.sqrt(len(centred) / 6)) if centred.std() else None
    )


def tails_test(residuals: Floats) -> tuple[float | None, float | None]:
    """Return the excess kurtosis, and Anscombe & Glynn's (1983) one-sided p-value that it is above 0.

    `scipy.stats.kurtosistest` is slow to import, and finds heavy tails in residuals with two narrow humps.
    """
    n, squares = float(len(residuals)), (residuals - residuals.mean()) ** 2
    if n < 8 or not squares.any():
        return None, None
    kurtosis = np.mean((squares / squares.mean()) ** 2)
    score = (kurtosis - 3 * (n - 1) / (n + 1)) / np.sqrt(
        24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    )
    skew = (
        6
        * (n**2 - 5 * n + 2)
        / ((n + 7) * (n + 9))
        * np.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    )
    a = 6 + 8 / skew * (2 / skew + np.sqrt(1 + 4 / skew**2))
    bracket = 1 + score * np.sqrt(2 / (a - 4))
    z = (1 - 2 / (9 * a) - np.cbrt((1 - 2 / a) / bracket)) / np.sqrt(2 / (9 * a)) if bracket > 0 else -np.inf
    return float(kurtosis - 3), float(special.ndtr(-z))


def fan_and_tails(residuals: Floats, X: Floats) -> ResidualTests:
    kurtosis, tails = tails_test(residuals)
    return ResidualTests(fan_test(residuals, X), tails, kurtosis)
