"""Climb the ladder, compare its models and sum them up."""

import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from hoggfit.checks.comparison import RULE, Choice, Units, choose, stacking_weights
from hoggfit.cores import single_threaded_blas
from hoggfit.families.location_scale import LocationScale
from hoggfit.posterior import Fit, OlsFit
from hoggfit.posterior.record import plain
from hoggfit.workflow import verdict
from hoggfit.workflow.fitting import fit_model
from hoggfit.workflow.ols import fit_ols
from hoggfit.workflow.problem import Problem
from hoggfit.workflow.rungs import Rungs

_LISTED_LINES = 1000


@dataclass(frozen=True)
class Ladder:
    problem: Problem
    fits: dict[str, Fit | OlsFit]
    best: str | None
    summary: dict[str, Any]


def climb(problem: Problem, on_fit: Callable[[Fit | OlsFit], None] = lambda _: None) -> Ladder:
    fits: dict[str, Fit | OlsFit] = {}
    reasons: dict[str, str] = {}

    def add(name: str, why: str) -> Any:
        with single_threaded_blas():
            fit = fit_ols(problem.design, problem.options.prob) if name == "ols" else fit_model(problem, name)
        fits[name], reasons[name] = fit, why
        logging.getLogger("hoggfit").info("%s: %s", name, verdict.progress_line(fit))
        on_fit(fit)
        return fit

    for name in problem.named:
        add(name, "Asked for by name.")
    if not problem.named:
        first = problem.first
        if isinstance(first.family, LocationScale) and problem.design.encoding.formula.curve is None:
            add("ols", "The simplest fit, as a yardstick and to see where it fails.")
        rungs = Rungs(first, problem.design, problem.builder.statements)
        for spec, why in rungs:
            rungs.fits[spec] = add(spec.name, why)
    with single_threaded_blas():
        return _sum_up(problem, fits, reasons)


def _complexity(fit: Fit) -> float:
    """Count the free parameters; a pooled group effect counts as half of one."""
    effects = sum(len(term.levels) * len(term.names) / (1 + term.pooled) for term in fit.draws.effects)
    return effects + sum(bool(figures["sd"]) for figures in fit.record["parameters"].values())


def _sum_up(problem: Problem, fits: dict[str, Fit | OlsFit], reasons: dict[str, str]) -> Ladder:
    design, clusters = problem.design, problem.clusters
    bayesian = {name: fit for name, fit in fits.items() if isinstance(fit, Fit)}
    pointwise = {name: fit.pointwise() for name, fit in bayesian.items()}
    passed = {
        name: np.nan_to_num(pointwise[name], nan=-1e100, neginf=-1e100)
        for name, fit in bayesian.items()
        if fit.converged
    }
    models = {
        name: fit.summary() | dict.fromkeys(("weight", "elpd_diff", "elpd_diff_se"))
        for name, fit in fits.items()
    }
    choice: Choice | None = None
    for name in bayesian:
        models[name]["weight"] = 0.0
    if passed:
        units = Units.of(bayesian[next(iter(passed))].rows)
        choice = choose(passed, {name: _complexity(bayesian[name]) for name in passed}, units)
        for name, weight in zip(
            passed, stacking_weights(np.array(list(passed.values())), units.repeats), strict=True
        ):
            difference, error = units.total_and_error(passed[name] - passed[choice.top])
            models[name] |= {"weight": weight, "elpd_diff": difference, "elpd_diff_se": error}
    for name, fit in fits.items():
        models[name] |= {"why": reasons[name], "finding": verdict.finding(fit, bayesian)}
    best = choice.best if choice else None if bayesian else "ols"
    summary = {
        "best": best,
        "rows_used": design.n_rows,
        "rows_dropped": len(design.dropped_lines),
        "rows_held_out": 0 if problem.held_out is None else problem.held_out.n_rows,
        "verdict": verdict.verdict(fits, models, choice, problem.options.loo_group),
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
    return Ladder(problem, fits, best, plain(summary))
