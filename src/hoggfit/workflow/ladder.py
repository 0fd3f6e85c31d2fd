"""Climb the ladder, compare its models and sum them up."""

import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace

import numpy as np

from hoggfit.checks.comparison import Units, stacking_weights
from hoggfit.cores import single_threaded_blas
from hoggfit.distributions.location_scale import LocationScale
from hoggfit.documents import Json, to_json
from hoggfit.posterior import Fit, OlsFit
from hoggfit.workflow import findings
from hoggfit.workflow.advice import Suggestion, suggest
from hoggfit.workflow.choice import RULE, Choice, choose, score
from hoggfit.workflow.fitting import fit_model
from hoggfit.workflow.ols import fit_ols
from hoggfit.workflow.problem import Problem
from hoggfit.workflow.rungs import Rungs
from hoggfit.workflow.verdict import verdict

log = logging.getLogger("hoggfit")

_LISTED_LINES = 1000


@dataclass(frozen=True)
class Ladder:
    problem: Problem
    fits: dict[str, Fit | OlsFit]
    best: str | None
    summary: Json


def climb(problem: Problem, on_fit: Callable[[Fit | OlsFit], None] = lambda _: None) -> Ladder:
    fits: dict[str, Fit | OlsFit] = {}
    bayesian: dict[str, Fit] = {}
    reasons: dict[str, str] = {}

    def add(name: str, why: str, is_optional: bool = False) -> None:
        with single_threaded_blas():
            if name == "ols":
                fits[name] = fit_ols(problem.design, problem.options.prob)
                log.info("ols: fitted in %.2f s", fits[name].record.fit_seconds)
            else:
                fits[name] = bayesian[name] = fit_model(problem, name, is_optional)
                log.info("%s: %s", name, findings.progress_line(bayesian[name]))
        reasons[name] = why
        on_fit(fits[name])

    for name in problem.named:
        add(name, "Asked for by name.")
    if not problem.named:
        first = problem.plan.first
        is_plain = problem.design.encoding.formula.curve is None and not problem.design.is_limited
        if isinstance(first.family, LocationScale) and is_plain:
            add("ols", "The simplest fit, as a yardstick and to see where it fails.")
        rungs = Rungs(problem)
        for recipe, why in rungs:
            add(recipe.name, why, not rungs.is_essential(recipe))
            rungs.fits[recipe] = bayesian[recipe.name]
    with single_threaded_blas():
        return _sum_up(problem, fits, bayesian, reasons)


def _compared(fits: dict[str, Fit]) -> dict[str, dict[str, float]]:
    """Return each passing model's gap to the top one, and its stacking weight."""
    passed = {name: fit for name, fit in fits.items() if fit.converged}
    if not passed:
        return {}
    top = max(passed.values(), key=score)
    units, compared = Units.of(top.rows), {}
    weights = stacking_weights(np.array([fit.pointwise() for fit in passed.values()]), units.repeats)
    for (name, fit), weight in zip(passed.items(), weights, strict=True):
        difference, error = units.total_and_error(fit.pointwise() - top.pointwise())
        compared[name] = {"weight": weight, "elpd_diff": difference, "elpd_diff_se": error}
    return compared


def _advice(problem: Problem, fits: dict[str, Fit], choice: Choice) -> Suggestion | None:
    best = fits[choice.best]
    suggestion = suggest(problem, best, fits.values())
    if suggestion:
        curves = [
            replace(curve, formula=suggestion.formula) if curve.predictor in suggestion.predictors else curve
            for curve in best.checks.curvature
        ]
        best.record.checks = replace(best.checks, curvature=curves)
    return suggestion


def _sum_up(
    problem: Problem, fits: dict[str, Fit | OlsFit], bayesian: dict[str, Fit], reasons: dict[str, str]
) -> Ladder:
    design, clusters = problem.design, problem.clusters
    found = {
        name: findings.finding(fit, bayesian) if isinstance(fit, Fit) else findings.least_squares_finding(fit)
        for name, fit in fits.items()
    }
    choice = choose(bayesian, problem) if bayesian else None
    suggestion = _advice(problem, bayesian, choice) if choice else None
    compared = _compared(bayesian)
    models = {
        name: fit.summary()
        | {"weight": 0.0 if name in bayesian else None, "elpd_diff": None, "elpd_diff_se": None}
        | compared.get(name, {})
        | {"why": reasons[name], "finding": found[name]}
        for name, fit in fits.items()
    }
    best = choice.best if choice else None if bayesian else "ols"
    summary = {
        "best": best,
        "checks_pass": choice is not None and not bayesian[choice.best].checks.failed,
        "passed_over": choice and choice.passed_over,
        "for_totals": choice and choice.for_totals,
        "suggestion": suggestion,
        "rows_used": design.n_rows,
        "rows_dropped": len(design.dropped_lines),
        "rows_held_out": 0 if problem.held_out is None else problem.held_out.n_rows,
        "verdict": verdict(bayesian, choice, suggestion, problem.options.loo_group)
        if bayesian
        else [f"Only least squares was fitted. {found['ols']}"],
        "rule": RULE,
        "compared_by": "loo" if clusters is None else "group_cv",
        "formula": problem.options.formula,
        "options": asdict(problem.options),
        "data": {
            "source": design.source,
            "hash": problem.data_hash,
            "readings": design.encoding.readings,
            "dropped_lines": design.dropped_lines[:_LISTED_LINES],
            "success": design.encoding.success,
        },
        "notices": problem.notices,
        "models": models,
    }
    return Ladder(problem, fits, best, to_json(summary))
