"""Tests on residuals for a fan shape, heavy tails and curvature."""

from typing import Any

import numpy as np
from scipy import special

from hoggfit.arrays import Floats
from hoggfit.formula import Design
from hoggfit.table.labels import backquoted

SIGNIFICANCE = 0.01
_MOST_ROWS = 50_000  # ample power; what needs more rows to be seen does not matter
_CURVATURE_SIGNIFICANCE, _LEAST_SHARE, _MOST_CURVES = 0.001, 0.005, 3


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
    """Return the numeric predictors along which a cubic explains a real share of the residuals.

    Each is judged after the stronger ones are taken out, so that it does not get the blame for them.
    """
    some = _some(len(residuals) * max(1, X.shape[1] // 10))
    basis, left = _orthonormal(X[some]), residuals[some] - residuals[some].mean()
    numeric = [name for name, variable in design.encoding.variables.items() if variable.kind != "label"]
    powers = {name: _powers(np.asarray(design.columns[name], dtype=float)[some]) for name in numeric}
    found: list[dict[str, Any]] = []
    while powers and len(found) < _MOST_CURVES and (freedom := len(left) - basis.shape[1] - 4) > 5:
        left = left - basis @ (left @ basis)
        news = {name: _new_directions(columns, basis) for name, columns in powers.items()}
        gains = {name: (new @ left) ** 2 / (left @ left) for name, new in news.items()}
        name = max(gains, key=lambda name: gains[name].sum())
        share, count = min(gains[name].sum(), 1 - 1e-12), int(news[name].any(axis=1).sum())
        if not share > _LEAST_SHARE:
            break
        p = special.fdtrc(count, freedom, share / count / ((1 - share) / freedom)) * len(numeric)
        if not p < _CURVATURE_SIGNIFICANCE:
            break
        formula = _formula_to_try(design, name, is_quadratic=bool(gains[name][1] > 0.8 * share))
        found.append({"predictor": name, "p": float(p), "share": float(share), "formula": formula})
        basis = np.hstack([basis, news[name].T])
        del powers[name]
    return found


def _powers(x: Floats) -> Floats:
    x = (x - x.mean()) / (x.std() or 1.0)
    powers = np.array([x, x * x, x * x * x])
    return powers - powers.mean(axis=1, keepdims=True)


def _new_directions(vectors: Floats, basis: Floats) -> Floats:
    """Return each row made orthonormal to the basis and the rows before it, or zeros if nothing is left."""
    new = vectors - (vectors @ basis) @ basis.T
    for index, vector in enumerate(new):
        vector -= (new[:index] @ vector) @ new[:index]
        vector *= (vector @ vector) ** -0.5 if vector @ vector > 1e-8 * len(vector) else 0
    return new


def _formula_to_try(design: Design, name: str, is_quadratic: bool) -> str | None:
    formula = design.encoding.formula
    if formula.curve is not None:
        return None
    return formula.with_term(f"I({backquoted(name)}^2)") if is_quadratic else formula.with_spline(name)
