"""Do the residuals bend along a numeric predictor?"""

import numpy as np
import pandas as pd
from scipy import special

from hoggfit.arrays import Bools, Floats
from hoggfit.checks.residual_tests import enough_rows, orthonormal
from hoggfit.design import Design
from hoggfit.results.checks import Curve

_SIGNIFICANCE, _LEAST_SHARE, _MOST_CURVES = 0.005, 0.005, 3
_FARTHEST = 3.0  # standard deviations


def curves(residuals: Floats, design: Design, X: Floats, trusted: Bools, inflation: float) -> list[Curve]:
    """Return the predictors along which a cubic explains a real share of the trusted rows' residuals.

    Each is judged after the stronger ones are taken out, so that it does not get the blame for them.
    `inflation` is how far serial correlation swells a chance pattern.
    """
    rows = np.flatnonzero(trusted)[enough_rows(len(residuals) * max(1, X.shape[1] // 10))]
    numeric = [name for name, variable in design.encoding.variables.items() if variable.kind != "label"]
    if len(rows) < 10 or not numeric:
        return []
    # One mistyped predictor tilts a line, and the other rows' residuals would then seem to bend.
    rows = np.delete(rows, np.argmax((orthonormal(X[rows]) ** 2).sum(axis=1)))
    basis, left = orthonormal(X[rows]), residuals[rows] - residuals[rows].mean()
    powers = {name: _powers(np.asarray(design.columns[name], dtype=float)[rows]) for name in numeric}
    found: list[Curve] = []
    while powers and len(found) < _MOST_CURVES and (freedom := len(left) - basis.shape[1] - 4) > 5:
        left = left - basis @ (left @ basis)
        news = {name: _new_directions(columns, basis) for name, columns in powers.items()}
        gains = {name: (new @ left) ** 2 / (left @ left) for name, new in news.items()}
        name = max(gains, key=lambda name: gains[name].sum())
        share, count = min(gains[name].sum(), 1 - 1e-12), int(news[name].any(axis=1).sum())
        if not share > _LEAST_SHARE:
            break
        # A plain bend is the commonest, and a few rows show it only when it is tested alone.
        tests = [(count, share), (1, gains[name][1])]
        p = min(
            special.fdtrc(k, freedom, gain / k / ((1 - share) / freedom) / inflation) for k, gain in tests
        )
        if not (p := p * len(tests) * len(numeric)) < _SIGNIFICANCE:
            break
        found.append(Curve(name, float(p), share))
        basis = np.hstack([basis, news[name].T])
        del powers[name]
    return found


def _powers(x: Floats) -> Floats:
    """Where x has far values its Normal scores stand in, or those few would take a cubic for themselves."""
    scores = (x - x.mean()) / (x.std() or 1.0)
    if np.abs(scores).max() > _FARTHEST:
        scores = special.ndtri((pd.Series(x).rank().to_numpy() - 0.5) / len(x))
    powers = np.array([scores, scores**2, scores**3])
    return powers - powers.mean(axis=1, keepdims=True)


def _new_directions(vectors: Floats, basis: Floats) -> Floats:
    """Return each row made orthonormal to the basis and the rows before it, or zeros if nothing is left."""
    new = vectors - (vectors @ basis) @ basis.T
    for index, vector in enumerate(new):
        vector -= (new[:index] @ vector) @ new[:index]
        vector *= (vector @ vector) ** -0.5 if vector @ vector > 1e-8 * len(vector) else 0
    return new
