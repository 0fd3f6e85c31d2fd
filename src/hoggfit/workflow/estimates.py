"""A fit's estimates, as its record holds them."""

import numpy as np

from hoggfit.design import Design
from hoggfit.distributions.link import MEDIAN_RATIO, RELATIVITY, Ratio
from hoggfit.distributions.links.identity import IDENTITY
from hoggfit.distributions.parameter import LOCATION
from hoggfit.posterior import Fit
from hoggfit.posterior.intervals import describe_draws
from hoggfit.posterior.means import expected_response
from hoggfit.posterior.rows import RowDraws
from hoggfit.results.estimates import Estimate, RatioEstimate, Ratios
from hoggfit.terms.status import far_outside

_PROBED_ROWS = 128  # to see whether the mean exists, which depends on the draws and not on the row


@np.errstate(all="ignore")
def add_estimates(fit: Fit, design: Design) -> None:
    record, named = fit.record, fit.draws.parameters()
    figures = describe_draws(np.array(list(named.values())).reshape(-1, fit.draws.count), fit.prob)
    record.parameters = {
        name: Estimate(**{key: float(values[i]) for key, values in figures.items()})
        for i, name in enumerate(named)
    }
    record.noise = {
        name: record.parameters[fit.draws.reported(name)].mean for name in fit.draws.scalars
    } | _typical(fit, design)
    values = fit.row_draws(design).values(np.arange(0, design.n_rows, -(-design.n_rows // _PROBED_ROWS)))
    mean = expected_response(fit.likelihood, values)
    record.mean_exists = mean is not None and not np.isnan(mean).any()
    if kind := _kind_of_ratio(fit):
        logs = {
            name: (np.median(named[name]), record.parameters[name].hdi_low, record.parameters[name].hdi_high)
            for name in _with_ratios(design)
            if name in named
        }
        record.ratios = Ratios(kind, {name: RatioEstimate(*np.exp(each)) for name, each in logs.items()})


def _typical(fit: Fit, design: Design) -> dict[str, float]:
    """Average each varying parameter on its link's scale, to set beside the models where it is constant."""
    if not (links := fit.likelihood.modelled):
        return {}
    rows, totals = RowDraws(fit.spec, fit.draws.mean(), design), dict.fromkeys(links, 0.0)
    for values in map(rows.values, rows.blocks()):
        totals = {name: totals[name] + link.forward(values[name]).sum() for name, link in links.items()}
    return {name: float(link.inverse(totals[name] / design.n_rows)) for name, link in links.items()}


def _kind_of_ratio(fit: Fit) -> Ratio | None:
    """Return what the exponential of a coefficient is. A relativity is a ratio of means."""
    likelihood = fit.likelihood
    is_of_logs = likelihood.link == IDENTITY and likelihood.transform.is_log
    kind = None if likelihood.curve else RELATIVITY if is_of_logs else fit.family.ratio(likelihood.link)
    if kind != RELATIVITY:
        return kind
    # On a log response the mean also moves with the scatter, which a weight or a known error changes too.
    scatter_varies = likelihood.transform.is_log and (
        likelihood.roles
        or any(fit.family.parameter(name) != fit.family.zero_parameter for name in likelihood.modelled)
    )
    is_of_means = (
        fit.has_mean and not scatter_varies and not any(p.kind == "place" for p in fit.family.parameters)
    )
    return RELATIVITY if is_of_means else MEDIAN_RATIO


def _with_ratios(design: Design) -> list[str]:
    """A basis column's ratio means nothing, nor does an intercept's if no row is anywhere near it."""
    X, columns = design.predictors[LOCATION].X, design.predictors[LOCATION].columns
    lows, highs = X[:, 1:].min(axis=0), X[:, 1:].max(axis=0)
    is_far = any(each.is_basis for each in columns) or far_outside(np.zeros(len(lows)), lows, highs).any()
    return [each.name for each in columns if not (each.is_basis or (each.is_intercept and is_far))]
