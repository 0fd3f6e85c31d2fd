"""Fit one Bayesian model: sample it, score it by LOO, and check it."""

import time
from typing import Any

import numpy as np

from hoggfit.checks.assessment import assess
from hoggfit.checks.loo import psis_loo, total_and_error
from hoggfit.checks.repair import leave_groups_out, repair_loo
from hoggfit.formula import Design
from hoggfit.model.parts import Model
from hoggfit.model.spec import Spec
from hoggfit.model.trace import tape_of
from hoggfit.posterior import Fit, score_summary
from hoggfit.posterior.credibility import group_table
from hoggfit.posterior.means import expected_response
from hoggfit.posterior.record import describe_draws, plain
from hoggfit.workflow.problem import Problem
from hoggfit.workflow.sampling import Sampling


def fit_model(problem: Problem, name: str) -> Fit:
    design, options, spec = problem.design, problem.options, Spec.parse(name)
    started = time.perf_counter()
    model = problem.builder.build(spec)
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
    record["elpd_loo"], record["elpd_se"] = total_and_error(loo.elpd)
    record["p_loo"] = np.sum(loo.lpd - loo.elpd)
    record["pareto_k_max"] = min(np.nan_to_num(loo.pareto_k, nan=0.0, posinf=np.inf).max(), 100.0)

    found, fit.rows = assess(fit, design, loo)
    record |= found
    fit.groups = group_table(fit, design)
    if problem.clusters is not None and fit.converged:
        fit.rows["elpd_group"], unsound = leave_groups_out(model, design, problem.clusters, options.seed)
        elpd, error = total_and_error(fit.pointwise(), problem.clusters)
        record["group_cv"] = {"elpd": elpd, "elpd_se": error, "folds_in_doubt": unsound}
    if problem.held_out is not None:
        observed = fit.observed(problem.held_out)
        assert observed is not None
        record["holdout"] = score_summary(fit.predict(problem.held_out, allow_failed=True), observed)
    fit.record = plain(record)
    return fit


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
