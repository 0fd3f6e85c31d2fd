"""Which charts a model and a ladder get."""

import logging
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from hoggfit.cores import single_threaded_blas
from hoggfit.design import Design
from hoggfit.documents import Json
from hoggfit.plots import (
    coefficients,
    comparison,
    diagnostics,
    effects,
    fitted,
    groups,
    predictive,
    residuals,
)
from hoggfit.plots.chart import Chart
from hoggfit.plots.rows import AnyFit, as_observations
from hoggfit.posterior import Fit

type Makers = dict[str, Callable[[], Chart | None]]


def model_charts(fit: AnyFit, design: Design, ols: AnyFit | None) -> dict[str, Chart]:
    return _made(_model_makers(fit, design, ols), fit.name)


def ladder_charts(
    summary: Json, fits: Mapping[str, AnyFit], lead: AnyFit, design: Design
) -> dict[str, Chart]:
    makers: Makers = {
        "loo_comparison": lambda: comparison.chart(summary),
        "coefficients": lambda: coefficients.of_ladder(list(fits.values()), lead, design),
        "effects": lambda: effects.on_response(lead, design),
    }
    return _made(makers, "the ladder")


def parameter_chart_name(parameter: str) -> str:
    return f"{parameter}_x"


def _model_makers(fit: AnyFit, design: Design, ols: AnyFit | None) -> Makers:
    each, observations = as_observations(fit, design)
    makers: Makers = {
        "coefficients": lambda: coefficients.of_model(fit, design, ols),
        "residuals": lambda: residuals.chart(each, observations),
        "fit": lambda: fitted.chart(each, observations),
    }
    if not (isinstance(fit, Fit) and isinstance(each, Fit)):
        return makers
    replicates = predictive.Replicates(each, observations)
    return makers | {
        "ppc": replicates.check,
        "rootogram": replicates.rootogram,
        "calibration": lambda: predictive.calibration(each, observations),
        **{
            parameter_chart_name(name): partial(effects.on_parameter, fit, design, name)
            for name in fit.likelihood.modelled
        },
        "trace": lambda: diagnostics.trace(fit),
        "checks": lambda: diagnostics.checks(each, observations),
        "shrinkage": lambda: groups.shrinkage(fit, design),
        "credibility": lambda: groups.credibility(fit, design),
    }


def _made(makers: Makers, owner: str) -> dict[str, Chart]:
    """Return the charts that apply. One that fails must not cost the others, or the report."""
    charts = {}
    with single_threaded_blas(), np.errstate(all="ignore"):
        for name, make in makers.items():
            try:
                if chart := make():
                    charts[name] = chart
            except Exception as error:
                logging.getLogger("hoggfit").warning("Could not draw %s.png for %s: %r", name, owner, error)
    return charts
