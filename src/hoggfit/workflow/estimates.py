"""A fit's estimates, as its record holds them."""

from typing import Any

import numpy as np

from hoggfit.formula import Design
from hoggfit.formula.terms import term_name
from hoggfit.formula.variables import far_outside
from hoggfit.posterior import Fit
from hoggfit.posterior.means import expected_response
from hoggfit.posterior.record import describe_draws
from hoggfit.posterior.rows import RowDraws

_PROBED_ROWS = 128  # to see whether the mean exists, which depends on the draws and not on the row


@np.errstate(all="ignore")
def estimates(fit: Fit, design: Design) -> dict[str, Any]:
    named, likelihood = fit.draws.parameters(), fit.likelihood
    figures = describe_draws(np.array(list(named.values())).reshape(-1, fit.draws.count), fit.prob)
    parameters = {name: {key: values[i] for key, values in figures.items()} for i, name in enumerate(named)}
    noise = {name: parameters[name]["mean"] for name in fit.draws.scalars}
    values = fit.row_draws(design).values(np.arange(0, design.n_rows, -(-design.n_rows // _PROBED_ROWS)))
    mean = expected_response(likelihood, values)
    if "sigma" in likelihood.predictors:  # a typical row's, to set beside the models where it is constant
        noise["sigma"] = _typical_sigma(fit, design)
    has_mean = mean is not None and not np.isnan(mean).any()
    found = {"parameters": parameters, "noise": noise, "mean_exists": has_mean}
    if key := _kind_of_ratio(fit, has_mean):
        found[key] = {
            name: {
                "median": np.exp(np.median(named[name])),
                "low": np.exp(parameters[name]["hdi_low"]),
                "high": np.exp(parameters[name]["hdi_high"]),
            }
            for name in _with_ratios(design)
        }
    return found


def _typical_sigma(fit: Fit, design: Design) -> float:
    """Return the geometric mean over the rows."""
    rows = RowDraws(fit.spec, fit.draws.mean(), design)
    return float(
        np.exp(sum(np.log(rows.values(each)["sigma"]).sum() for each in rows.blocks()) / design.n_rows)
    )


def _kind_of_ratio(fit: Fit, has_mean: bool) -> str | None:
    """Return what the exponential of a coefficient is. A relativity is a ratio of means."""
    likelihood = fit.likelihood
    if likelihood.curve is not None or (likelihood.link == "identity" and not likelihood.transform.is_log):
        return None
    if likelihood.link == "logit":
        return "odds_ratios"
    # On a log response the mean also moves with the scatter, which a weight or a known error changes too.
    scatter_varies = likelihood.transform.is_log and ("sigma" in likelihood.predictors or likelihood.roles)
    is_of_means = (
        has_mean and not scatter_varies and not any(p.kind == "place" for p in fit.family.parameters)
    )
    return "relativities" if is_of_means else "median_ratios"


def _with_ratios(design: Design) -> list[str]:
    """A basis column's ratio means nothing, nor does an intercept's if no row is anywhere near it."""
    predictor, terms = design.predictors["mu"], design.encoding.formula.sides["mu"].terms
    bases = {term_name(term) for term in terms if any(factor.is_basis for factor in term)}
    lows, highs = predictor.X[:, 1:].min(axis=0), predictor.X[:, 1:].max(axis=0)
    is_far = bool(bases) or far_outside(np.zeros(len(lows)), lows, highs).any()
    return [
        name
        for name, term in zip(predictor.names, predictor.terms, strict=True)
        if term not in bases and not (term == "Intercept" and is_far)
    ]
