"""The first rung: least squares, with standard errors and residual tests."""

import time

import numpy as np
import pandas as pd
from scipy import special
from scipy.linalg import solve_triangular

from hoggfit.checks.residual_tests import fan_and_tails
from hoggfit.cores import blocks
from hoggfit.design import Design
from hoggfit.distributions.location_scale import SIGMA
from hoggfit.distributions.parameter import LOCATION
from hoggfit.model.basis import triangular_factor
from hoggfit.model.recipe import Recipe
from hoggfit.model.specification import Specification
from hoggfit.posterior import OlsFit
from hoggfit.results.estimates import Estimate
from hoggfit.results.record import LeastSquaresRecord


def fit_ols(design: Design, prob: float) -> OlsFit:
    """With known errors this is the chi-squared fit of Hogg et al., whose errors are not rescaled."""
    assert design.y is not None
    started, predictor = time.perf_counter(), design.predictors[LOCATION]
    offset = 0.0 if predictor.offset is None else predictor.offset
    X, y, data = predictor.X, design.encoding.transform.forward(design.y) - offset, design.data
    known = "se" in data and bool(data["se"].all())
    scale = 1 / data["se"] if known else np.sqrt(data.get("weights", np.ones(len(y))))
    width, freedom = X.shape[1], max(len(y) - X.shape[1], 1)
    centres = np.zeros(width + 1)
    if predictor.has_intercept:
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
    halves = errors * (special.ndtri((1 + prob) / 2) if known else special.stdtrit(freedom, (1 + prob) / 2))
    parameters = {
        name: Estimate(value, error, value - half, value + half)
        for name, value, error, half in zip(predictor.names, estimates, errors, halves, strict=True)
    }
    if not known:
        low, high = np.sqrt(squares / special.chdtri(freedom, [(1 - prob) / 2, (1 + prob) / 2]))
        parameters[SIGMA.name] = Estimate(sigma, sigma / np.sqrt(2 * freedom), low, high)
    standardised = residuals * scale / sigma
    total = np.sum(
        (scale * (y - (np.average(y, weights=scale**2) if centres.any() or width == 1 else 0))) ** 2
    )
    record = LeastSquaresRecord(
        converged=True,
        fit_seconds=time.perf_counter() - started,
        sampler="none",
        sampler_reason="least squares by QR decomposition",
        centering="predictors centred",
        n_features=width - predictor.has_intercept,
        parameters=parameters,
        noise={} if known else {SIGMA.name: sigma},
        r_squared=1 - squares / total if total else None,
        chi2=squares if known else None,
        dof=freedom if known else None,
        residual_tests=fan_and_tails(standardised, X),
    )
    fitted = design.encoding.transform.inverse(y + offset - residuals)
    rows = pd.DataFrame(
        {"line": design.lines, "key": design.row_keys(), "fitted": fitted, "residual": standardised},
        copy=False,
    )
    return OlsFit(
        name="ols",
        encoding=design.encoding,
        spec=Specification.of(Recipe(), design.encoding),
        prob=prob,
        record=record,
        rows=rows,
    )
