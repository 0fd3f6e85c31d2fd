"""Which charts a model and a ladder get."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hoggfit.cores import single_threaded_blas
from hoggfit.formula import Design
from hoggfit.plots import (
    coefficients,
    comparison,
    diagnostics,
    effects,
    fitted,
    groups,
    predictive,
    report,
    residuals,
)
from hoggfit.plots.chart import Chart, Order
from hoggfit.plots.rows import AnyFit, as_observations
from hoggfit.posterior import Fit

type Recipes = dict[str, Callable[[], Chart | None]]


def model_order(fit: AnyFit, design: Design, folder: Path, ols: AnyFit | None) -> Order:
    charts = _made(_model_recipes(fit, design, ols), fit.name)
    return Order(folder, {f"{name}.png": chart for name, chart in charts.items()})


def ladder_order(summary: dict[str, Any], fits: Mapping[str, AnyFit], design: Design, folder: Path) -> Order:
    """The report is about the best model or, if none passed, about the last."""
    lead = fits[summary["best"] or [name for name in fits if name != "ols"][-1]]
    own: Recipes = {
        "loo_comparison": lambda: comparison.chart(summary),
        "coefficients": lambda: coefficients.of_ladder(list(fits.values()), lead, design),
        "effects": lambda: effects.on_response(lead, design),
    }
    charts = _made(own, "the ladder")
    figures = _made(_model_recipes(lead, design, fits.get("ols")), lead.name)
    figures |= {f"ladder_{name}": chart for name, chart in charts.items()}
    files = {f"plots/{name}.png": chart for name, chart in charts.items()}
    return Order(folder, files, report.content(summary, lead, design), figures)


def _model_recipes(fit: AnyFit, design: Design, ols: AnyFit | None) -> Recipes:
    each, observations = as_observations(fit, design)
    recipes: Recipes = {
        "coefficients": lambda: coefficients.of_model(fit, design, ols),
        "residuals": lambda: residuals.chart(each, observations),
        "fit": lambda: fitted.chart(each, observations),
    }
    if not (isinstance(fit, Fit) and isinstance(each, Fit)):
        return recipes
    replicates = predictive.Replicates(each, observations)
    return recipes | {
        "ppc": replicates.check,
        "rootogram": replicates.rootogram,
        "calibration": lambda: predictive.calibration(each, observations),
        "sigma_x": lambda: effects.on_sigma(fit, design),
        "trace": lambda: diagnostics.trace(fit),
        "checks": lambda: diagnostics.checks(each, observations),
        "shrinkage": lambda: groups.shrinkage(fit, design),
        "credibility": lambda: groups.credibility(fit, design),
    }


def _made(recipes: Recipes, owner: str) -> dict[str, Chart]:
    """Return the charts that apply. One that fails must not cost the others, or the report."""
    charts = {}
    with single_threaded_blas(), np.errstate(all="ignore"):
        for name, recipe in recipes.items():
            try:
                if chart := recipe():
                    charts[name] = chart
            except Exception as error:
                logging.getLogger("hoggfit").warning("Could not draw %s.png for %s: %r", name, owner, error)
    return charts
