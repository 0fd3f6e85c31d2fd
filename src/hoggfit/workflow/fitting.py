"""Fit one Bayesian model: sample it, score it by LOO, and check it."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from hoggfit.checks.assessment import assess
from hoggfit.checks.comparison import Units
from hoggfit.checks.loo import psis_loo
from hoggfit.checks.repair import leave_groups_out, repair_loo
from hoggfit.families.prior import Prior
from hoggfit.formula import Design
from hoggfit.inference.arrangement import Arrangement
from hoggfit.inference.centre import NoFiniteStart, find_centre, first_point
from hoggfit.model.parts import Model
from hoggfit.model.spec import Spec
from hoggfit.model.trace import tape_of
from hoggfit.posterior import Fit, score_summary
from hoggfit.posterior.credibility import group_table
from hoggfit.posterior.means import expected_response
from hoggfit.posterior.record import describe_draws, plain
from hoggfit.workflow.problem import Problem
from hoggfit.workflow.sampling import Sampling

_PRESSED = 1.3  # in sds from the mean; a half-Normal against its limit has 1.32


def fit_model(problem: Problem, name: str) -> Fit:
    design, options, spec = problem.design, problem.options, Spec.parse(name)
    started = time.perf_counter()
    solution, model = _best_solution(problem, spec)
    sampling = Sampling(model, options)
    draws, convergence = sampling.run()
    last = sampling.tries[-1]
    record: dict[str, Any] = {
        "converged": not convergence.faults,
        "fit_seconds": time.perf_counter() - started,
        "rhat_max": convergence.rhat_max,
        "ess_min": convergence.ess_min,
        "divergences": convergence.divergences,
        "sampler": last["sampler"],
        "sampler_reason": last["reason"],
        "tries": sampling.tries,
        "n_tries": len(sampling.tries),
        **({"curve_solution": solution} if solution else {}),
        "second_mode_share": sampling.rival_mode_share,
        "settings": {
            "draws": last["draws"],
            "tune": last["tune"],
            "chains": options.chains,
            "seed": options.seed,
            "prior": options.prior,
        },
        "centering": "predictors centred and scaled"
        + "; group effects whitened" * bool(model.terms and last["sampler"] != "pymc"),
        "n_features": len(
            {n.partition("~")[2] or n for each in model.linears for n in each.names} - {"Intercept"}
        ),
    }
    fit = Fit(
        name,
        design.encoding,
        options.prob,
        model.priors,
        record,
        draws,
        tape_of(model.likelihood),
        training=design,
    )
    record |= _estimates(fit, model, design)

    started = time.perf_counter()
    loo = psis_loo(fit.row_draws(design), fit.tape, convergence.efficiency, name)
    record["loo_seconds"] = time.perf_counter() - started
    loo, record["loo"] = repair_loo(fit, model, design, loo, sampling.centre, options.seed)
    record["repair_seconds"] = time.perf_counter() - started - record["loo_seconds"]
    record["pareto_k_max"] = min(np.nan_to_num(loo.pareto_k, nan=0.0, posinf=np.inf).max(), 100.0)

    found, fit.rows = assess(fit, design, loo)
    record |= found
    record["checks"]["prior_driven"] += [
        name for name in _at_a_bound(fit, model) if name not in record["checks"]["prior_driven"]
    ]
    units = Units.of(fit.rows)
    record["elpd_loo"], record["elpd_se"] = units.total_and_error(fit.pointwise())
    record["p_loo"] = np.sum((loo.lpd - loo.elpd) * (1 if units.repeats is None else units.repeats))
    fit.groups = group_table(fit, design)
    if problem.clusters is not None and fit.converged:
        fit.rows["elpd_group"], unsound = leave_groups_out(model, design, problem.clusters, options.seed)
        fit.rows["cluster"] = problem.clusters
        elpd, error = Units.of(fit.rows).total_and_error(fit.pointwise())
        record["group_cv"] = {"elpd": elpd, "elpd_se": error, "folds_in_doubt": unsound}
    if problem.held_out is not None:
        observed = fit.observed(problem.held_out)
        assert observed is not None
        record["holdout"] = score_summary(fit.predict(problem.held_out, allow_failed=True), observed)
    fit.record = plain(record)
    return fit


def _best_solution(problem: Problem, spec: Spec) -> tuple[int, Model]:
    """A curve may have mirror-image solutions that fit alike until its group terms tell them apart."""
    models = [problem.builder.build(spec, number) for number in range(problem.builder.solutions(spec))]

    def mass(model: Model) -> float:
        arrangement = Arrangement(model)
        try:
            return float(
                np.nan_to_num(
                    find_centre(arrangement, first_point(arrangement, model.start)).log_mass, nan=-np.inf
                )
            )
        except NoFiniteStart:
            return -np.inf

    # The first has the most natural signs, so another must do clearly better.
    number = int(np.argmax([mass(m) - 3 * (m is not models[0]) for m in models])) if len(models) > 1 else 0
    return number, models[number]


def _at_a_bound(fit: Fit, model: Model) -> Iterator[str]:
    """Yield the parameters that press against a limit of their prior, which power-scaling cannot see."""
    names = [*(name for linear in model.linears for name in linear.names), *model.scalars]
    for name, prior in zip(names, model.beliefs, strict=True):
        if isinstance(prior, Prior):
            figures, limits = fit.record["parameters"][name], {prior.lower, prior.upper} - {prior.floor}
            if any(abs(figures["mean"] - limit) < _PRESSED * figures["sd"] for limit in limits):
                yield name


def _estimates(fit: Fit, model: Model, design: Design) -> dict[str, Any]:
    named, likelihood = fit.draws.parameters(), model.likelihood
    figures = describe_draws(np.array(list(named.values())).reshape(-1, fit.draws.count), fit.prob)
    parameters = {name: {key: values[i] for key, values in figures.items()} for i, name in enumerate(named)}
    noise = {name: parameters[name]["mean"] for name in model.scalars}
    with np.errstate(all="ignore"):
        values = fit.row_draws(design).values(np.arange(0, design.n_rows, -(-design.n_rows // 128)))
        mean = expected_response(likelihood, values)
        if "sigma" in likelihood.predictors:  # a typical row's, to set beside the models where it is constant
            noise["sigma"] = np.exp(np.log(values["sigma"]).mean())
        estimates = {
            "parameters": parameters,
            "noise": noise,
            "mean_exists": mean is not None and not np.isnan(mean).any(),
        }
        if likelihood.curve is None and (likelihood.link != "identity" or likelihood.transform.is_log):
            estimates["odds_ratios" if likelihood.link == "logit" else "relativities"] = {
                name: {
                    "median": np.exp(np.median(named[name])),
                    "low": np.exp(parameters[name]["hdi_low"]),
                    "high": np.exp(parameters[name]["hdi_high"]),
                }
                for name in model.linears[0].names
            }
    return estimates
