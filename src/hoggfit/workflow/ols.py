"""The first rung: least squares, with standard errors and residual tests."""

import time

import numpy as np
import pandas as pd
from scipy import special
from scipy.linalg import solve_triangular

from hoggfit.checks.residual_tests import fan_and_tails
from hoggfit.cores import blocks
from hoggfit.formula import Design
from hoggfit.model.basis import triangular_factor
from hoggfit.posterior import OlsFit
from hoggfit.posterior.record import plain


def fit_ols(design: Design, prob: float) -> OlsFit:
    """With known errors this is the chi-squared fit of Hogg et al., whose errors are not rescaled."""
    assert design.y is not None
    started, predictor = time.perf_counter(), design.predictors["mu"]
    X, y, data = predictor.X, design.encoding.transform.forward(design.y), design.data
    known = "se" in data and bool(data["se"].all())
    scale = 1 / data["se"] if known else np.sqrt(data.get("weights", np.ones(len(y))))
    width, freedom = X.shape[1], max(len(y) - X.shape[1], 1)
    centres = np.zeros(width + 1)
    if predictor.names[:1] == ("Intercept",):
        centres[1:] = *X[:, 1:].mean(axis=0), y.mean()
    factor = triangular_factor([X, y[:, None]], centres, scale)
    inverse = solve_triangular(factor[:width, :width], np.eye(width))
    estimates = solve_triangular(factor[:width, :width], factor[:width, width])
    residuals = np.concatenate(
        [y[b] - centres[-1] - (X[b] - centres[:-1]) @ estimates for b in blocks(len(y), 8192)]
    )
    squares = float(np.sum((residuals * scale) ** 2))
    sigma = 1.0 if known else np.sqrt(squares / freedom)
    estimates[:1] += centres[-1] - centres[:-1] @ estimates
    inverse[:1] -= centres[:-1] @ inverse
    errors = sigma * np.linalg.norm(inverse, axis=1)
    reach = errors * (special.ndtri((1 + prob) / 2) if known else special.stdtrit(freedom, (1 + prob) / 2))
    parameters = {
        name: {"mean": value, "sd": error, "hdi_low": value - half, "hdi_high": value + half}
        for name, value, error, half in zip(predictor.names, estimates, errors, reach, strict=True)
    }
    if not known:
        low, high = np.sqrt(squares / special.chdtri(freedom, [(1 - prob) / 2, (1 + prob) / 2]))
        parameters["sigma"] = {
            "mean": sigma,
            "sd": sigma / np.sqrt(2 * freedom),
            "hdi_low": low,
            "hdi_high": high,
        }
    standardised = residuals * scale / sigma
    total = np.sum(
        (scale * (y - (np.average(y, weights=scale**2) if centres.any() or width == 1 else 0))) ** 2
    )
    record = {
        "converged": True,
        "fit_seconds": time.perf_counter() - started,
        "sampler": "none",
        "sampler_reason": "least squares by QR decomposition",
        "centering": "predictors centred",
        "settings": {},
        "n_features": len(set(predictor.names) - {"Intercept"}),
        "parameters": parameters,
        "noise": {} if known else {"sigma": sigma},
        "r_squared": 1 - squares / total if total else None,
        **({"chi2": squares, "dof": freedom} if known else {}),
        "residual_tests": fan_and_tails(standardised, X),
    }
    fitted = design.encoding.transform.inverse(y - residuals)
    rows = pd.DataFrame(
        {"line": design.lines, "key": design.row_keys(), "fitted": fitted, "residual": standardised},
        copy=False,
    )
    return OlsFit("ols", design.encoding, prob, {}, plain(record), rows=rows)
