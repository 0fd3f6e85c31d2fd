"""Fit one Bayesian model: sample it, score it by LOO, and check it."""

import time
from dataclasses import replace

import numpy as np

from hoggfit.checks.assessment import Assessment, assess
from hoggfit.checks.comparison import Units
from hoggfit.checks.convergence import Convergence
from hoggfit.checks.group_folds import leave_groups_out
from hoggfit.checks.loo import psis_loo
from hoggfit.checks.repair import repair_loo
from hoggfit.checks.row_figures import fitted_values
from hoggfit.inference.arrangement import Arrangement
from hoggfit.inference.centre import NoFiniteStart, find_centre, first_point
from hoggfit.kernels.trace import tape_of
from hoggfit.model.parts import Model
from hoggfit.model.recipe import Recipe
from hoggfit.posterior import Fit
from hoggfit.posterior.credibility import group_table
from hoggfit.posterior.fit import digest_of
from hoggfit.results.estimates import GroupScores
from hoggfit.results.record import PosteriorRecord
from hoggfit.workflow.complaints import Complaints
from hoggfit.workflow.estimates import add_estimates
from hoggfit.workflow.problem import Problem
from hoggfit.workflow.sampling import Sampling


def fit_model(problem: Problem, name: str, is_optional: bool = False) -> Fit:
    design, options = problem.design, problem.options
    started = time.perf_counter()
    solution, model = _best_solution(problem, Recipe.parse(name))
    sampling = Sampling(model, options, is_optional)
    draws, convergence = sampling.run()
    record = _sampling_record(problem, sampling, convergence)
    record.fit_seconds, record.curve_solution = time.perf_counter() - started, solution or None
    fit = Fit(
        name=name,
        encoding=design.encoding,
        spec=model.spec,
        prob=options.prob,
        priors=model.prior_texts,
        record=record,
        draws=draws,
        tape=tape_of(model.likelihood),
        training=design,
    )
    add_estimates(fit, design)

    started = time.perf_counter()
    loo = psis_loo(fit.row_draws(design), fit.tape, convergence.efficiency, name)
    record.loo_seconds = time.perf_counter() - started
    centre = sampling.modes.dominant if sampling.modes else None
    loo, record.loo = repair_loo(fit, model, design, loo, centre, options.seed)
    record.repair_seconds = time.perf_counter() - started - record.loo_seconds
    record.pareto_k_max = min(np.nan_to_num(loo.pareto_k, nan=0.0, posinf=np.inf).max(), 100.0)

    is_counted = problem.plan.first.family.is_discrete or problem.response.is_small
    found = assess(fit, model, design, loo, problem.response.support, is_counted)
    _add_checks(fit, found, problem)
    fit.groups = group_table(fit, design)
    _add_scores(fit, model, found, problem)
    return fit


def _sampling_record(problem: Problem, sampling: Sampling, convergence: Convergence) -> PosteriorRecord:
    model, options, last = sampling.model, sampling.options, sampling.tries[-1]
    predictors = model.spec.predictors(problem.design).values()
    return PosteriorRecord(
        converged=last.passed,
        rhat_max=convergence.rhat_max,
        ess_min=convergence.ess_min,
        divergences=convergence.divergences,
        sampler=last.sampler,
        sampler_reason=last.reason,
        tries=sampling.tries,
        n_tries=len(sampling.tries),
        second_mode_share=sampling.modes.rival_share if sampling.modes else 0.0,
        groups_in_one_mode=sampling.modes.groups_left if sampling.modes else 0,
        group_counts={term.factor: len(term.levels) for term in model.varying} or None,
        settings={
            "draws": last.draws,
            "tune": last.tune,
            "chains": options.chains,
            "seed": options.seed,
            "prior": options.prior,
        },
        centering="predictors centred and scaled"
        + "; group effects whitened" * bool(model.varying and sampling.modes),
        n_features=len({c.name for each in predictors for c in each.columns if not c.is_intercept}),
        training_digest=digest_of(problem.design.row_keys()),
    )


def _add_checks(fit: Fit, found: Assessment, problem: Problem) -> None:
    record, balance = fit.record, found.checks.balance
    complaints = list(Complaints(fit, found.checks, problem.response, problem.plan.reads_response))
    record.checks = replace(
        found.checks,
        failed=list(dict.fromkeys(each.check for each in complaints)),
        problems=[each.finding for each in complaints],
        complaints=complaints,
    )
    fit.rows, record.residual_tests = found.rows, found.residual_tests
    record.balance = balance.overall.ratio if balance else None
    if balance and balance.is_biased and balance.overall.is_absurd and not fit.likelihood.transform.is_affine:
        record.mean_exists, record.mean_withheld = False, True
        fit.rows["fitted"] = fitted_values(fit, problem.design)


def _add_scores(fit: Fit, model: Model, found: Assessment, problem: Problem) -> None:
    """A fit that failed the gate gets none, as its draws are not of the posterior."""
    record, rows = fit.record, found.rows
    if fit.converged and problem.clusters is not None:
        rows["elpd_group"], unsound = leave_groups_out(
            model, problem.design, problem.clusters, problem.options.seed
        )
    if fit.converged and not np.isfinite(rows.filter(like="elpd").to_numpy()).all():
        record.converged = False
        record.tries[-1] = replace(record.tries[-1], passed=False, faults=["a row with no finite score"])
    if not fit.converged:
        rows["elpd_loo"] = np.nan
        return
    record.elpd_loo, record.elpd_se = Units.of(rows).total_and_error(rows["elpd_loo"].to_numpy())
    record.p_loo = found.p_loo
    if problem.clusters is not None:
        rows["cluster"] = problem.clusters
        record.group_cv = GroupScores(*Units.of(rows).total_and_error(fit.pointwise()), unsound)
    if problem.held_out is not None:
        record.holdout = fit.summarise(problem.held_out, fit.predict(problem.held_out))


def _best_solution(problem: Problem, recipe: Recipe) -> tuple[int, Model]:
    """A curve may have mirror-image solutions that fit alike until its group terms tell them apart."""
    spec = problem.builder.resolve(recipe)
    models = [problem.builder.assemble(spec, number) for number in range(problem.builder.solutions(spec))]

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
