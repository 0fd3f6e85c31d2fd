"""Tests on residuals for a fan shape, heavy tails and curvature."""

from typing import Any

import numpy as np
from scipy import special

from hoggfit.arrays import Floats
from hoggfit.formula import Design
from hoggfit.table.labels import backquoted

SIGNIFICANCE = 0.01
_MOST_ROWS = 50_000  # ample power; what needs more rows to be seen does not matter
_CURVATURE_SIGNIFICANCE, _LEAST_SHARE = 0.001, 0.005


def _some(count: int) -> slice:
    return slice(None, None, -(-count // _MOST_ROWS))


def _orthonormal(X: Floats) -> Floats:
    """Return an orthonormal basis of the centred columns, dropping those that add nothing."""
    centred = X - X.mean(axis=0)
    centred = centred[:, centred.any(axis=0)]
    centred /= np.linalg.norm(centred, axis=0)
    sizes, directions = np.linalg.eigh(centred.T @ centred)
    return centred @ (directions[:, sizes > 1e-11] / np.sqrt(sizes[sizes > 1e-11]))


def fan_test(residuals: Floats, X: Floats) -> float | None:
    """Return the p-value of Koenker's Breusch-Pagan test: do squared residuals follow the predictors?"""
    some = _some(len(residuals))
    basis, squares = _orthonormal(X[some]), residuals[some] ** 2
    squares = squares - squares.mean()
    if not basis.shape[1] or not squares.any():
        return None
    return float(
        special.chdtrc(basis.shape[1], len(squares) * np.sum((squares @ basis) ** 2) / (squares @ squares))
    )


def tails_test(residuals: Floats) -> tuple[float | None, float | None]:
    """Return the excess kurtosis, and Anscombe & Glynn's (1983) one-sided p-value that it is above 0."""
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


def fan_and_tails(residuals: Floats, X: Floats) -> dict[str, float | None]:
    kurtosis, tails = tails_test(residuals)
    return {"fan_p": fan_test(residuals, X), "tails_p": tails, "excess_kurtosis": kurtosis}


def curvature(residuals: Floats, design: Design, X: Floats) -> list[dict[str, Any]]:
    """Return the numeric predictors along which a cubic explains a real share of the residuals."""
    some = _some(len(residuals) * max(1, X.shape[1] // 10))
    basis, left = _orthonormal(X[some]), residuals[some] - residuals[some].mean()
    left -= basis @ (left @ basis)
    numeric = [name for name, variable in design.encoding.variables.items() if variable.kind != "label"]
    freedom, found = len(left) - basis.shape[1] - 4, []
    for name in numeric if freedom > 5 else ():
        x = np.asarray(design.columns[name], dtype=float)[some]
        if not x.std():
            continue
        x = (x - x.mean()) / x.std()
        gains, known = [], np.empty((len(x), 0))
        for column in (x, x * x, x * x * x):
            new = column - column.mean()
            new -= basis @ (new @ basis) + known @ (new @ known)
            is_new = new @ new > 1e-8 * len(x)
            known = np.column_stack([known, new / np.linalg.norm(new)]) if is_new else known
            gains.append((left @ known[:, -1]) ** 2 / (left @ left) if is_new else 0.0)
        share, count = min(sum(gains), 1 - 1e-12), known.shape[1]
        p = (
            special.fdtrc(count, freedom, share / count / ((1 - share) / freedom)) * len(numeric)
            if count
            else 1.0
        )
        if p < _CURVATURE_SIGNIFICANCE and share > _LEAST_SHARE:
            formula = _formula_to_try(design, name, is_quadratic=bool(gains[1] > 0.8 * share))
            found.append({"predictor": name, "p": float(p), "share": float(share), "formula": formula})
    return sorted(found, key=lambda each: -each["share"])


def _formula_to_try(design: Design, name: str, is_quadratic: bool) -> str | None:
    formula = design.encoding.formula
    if formula.curve is not None:
        return None
    return formula.with_term(f"I({backquoted(name)}^2)") if is_quadratic else formula.with_spline(name)
