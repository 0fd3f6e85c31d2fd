"""Fit one Bayesian model: sample it, score it by LOO, and check it."""

import time
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from hoggfit.checks import sensitivity
from hoggfit.checks.assessment import Assessment, assess
from hoggfit.checks.comparison import Units
from hoggfit.checks.group_folds import leave_groups_out
from hoggfit.checks.loo import psis_loo
from hoggfit.checks.repair import repair_loo
from hoggfit.checks.row_figures import fitted_values
from hoggfit.distributions.prior import Prior
from hoggfit.inference.arrangement import Arrangement
from hoggfit.inference.centre import NoFiniteStart, find_centre, first_point
from hoggfit.kernels.trace import tape_of
from hoggfit.model.parts import Model
from hoggfit.model.recipe import Recipe
from hoggfit.posterior import Fit
from hoggfit.posterior.credibility import group_table
from hoggfit.posterior.fit import digest_of
from hoggfit.posterior.record import plain
from hoggfit.workflow.complaints import Complaints
from hoggfit.workflow.estimates import estimates
from hoggfit.workflow.problem import Problem
from hoggfit.workflow.sampling import Sampling

_PRESSED = 1.3  # in sds from the mean; a half-Normal against its limit has 1.32
_LISTED_OUTLIERS = 100


def fit_model(problem: Problem, name: str, is_optional: bool = False) -> Fit:
    design, options = problem.design, problem.options
    started = time.perf_counter()
    solution, model = _best_solution(problem, Recipe.parse(name))
    sampling = Sampling(model, options, is_optional)
    draws, convergence = sampling.run()
    record = _sampling_record(sampling) | {"fit_seconds": time.perf_counter() - started}
    record |= {"training_digest": digest_of(design.row_keys())} | (
        {"curve_solution": solution} if solution else {}
    )
    tape, floor = tape_of(model.likelihood), model.spec.sigma_floor
    fit = Fit(
        name,
        design.encoding,
        options.prob,
        model.prior_texts,
        record,
        draws,
        tape,
        sigma_floor=floor,
        training=design,
    )
    record |= estimates(fit, design)

    started = time.perf_counter()
    loo = psis_loo(fit.row_draws(design), fit.tape, convergence.efficiency, name)
    record["loo_seconds"] = time.perf_counter() - started
    centre = sampling.modes.dominant if sampling.modes else None
    loo, record["loo"] = repair_loo(fit, model, design, loo, centre, options.seed)
    record["repair_seconds"] = time.perf_counter() - started - record["loo_seconds"]
    record["pareto_k_max"] = min(np.nan_to_num(loo.pareto_k, nan=0.0, posinf=np.inf).max(), 100.0)

    found = assess(fit, design, loo, problem.response.support)
    fit.rows, overall = found.rows, found.balance and found.balance.overall
    record |= {"checks": _checks_record(fit, model, found, problem), "residual_tests": found.residual_tests}
    record["balance"] = overall and overall.ratio
    if (
        found.balance
        and found.balance.is_biased
        and found.balance.overall.is_absurd
        and not fit.likelihood.transform.is_affine
    ):
        record |= {"mean_exists": False, "mean_withheld": True}
        fit.rows["fitted"] = fitted_values(fit, design)
    fit.groups = group_table(fit, design)
    _add_scores(fit, model, found, problem)
    fit.record = plain(record)
    return fit


def _sampling_record(sampling: Sampling) -> dict[str, Any]:
    model, options, convergence, last = sampling.model, sampling.options, sampling.last, sampling.tries[-1]
    assert convergence is not None
    coefficients = {name.partition("~")[2] or name for each in model.linears for name in each.names}
    return {
        "converged": last["passed"],
        "rhat_max": convergence.rhat_max,
        "ess_min": convergence.ess_min,
        "divergences": convergence.divergences,
        "sampler": last["sampler"],
        "sampler_reason": last["reason"],
        "tries": sampling.tries,
        "n_tries": len(sampling.tries),
        "second_mode_share": sampling.modes.rival_share if sampling.modes else 0.0,
        "groups_in_one_mode": sampling.modes.groups_left if sampling.modes else 0,
        "settings": {
            "draws": last["draws"],
            "tune": last["tune"],
            "chains": options.chains,
            "seed": options.seed,
            "prior": options.prior,
        },
        "centering": "predictors centred and scaled"
        + "; group effects whitened" * bool(model.varying and last["sampler"] != "pymc"),
        "n_features": len(coefficients - {"Intercept"}),
    }


def _checks_record(fit: Fit, model: Model, found: Assessment, problem: Problem) -> dict[str, Any]:
    complaints = list(Complaints(fit, found, problem.response, problem.plan.reads_response))
    calibration, moved = found.calibration, sensitivity.by_parameter(fit.draws, model.scalars)
    driven = [
        name for name in sorted(moved, key=lambda name: -moved[name]) if moved[name] > sensitivity.THRESHOLD
    ]
    optional = {"dispersion": found.dispersion, "separated": found.separated}
    return {
        "failed": list(dict.fromkeys(each.check for each in complaints)),
        "problems": [each.finding for each in complaints],
        "complaints": [asdict(each) for each in complaints],
        **asdict(calibration),
        "predictive": {name: asdict(each) for name, each in found.statistics.items()},
        "impossible": asdict(found.impossible) | {"strays": found.impossible.strays},
        "balance": found.balance and asdict(found.balance),
        "serial": found.serial and asdict(found.serial),
        "curvature": [asdict(each) for each in found.curves],
        "robust_errors": [asdict(each) for each in found.too_narrow],
        "outliers": {
            "count": len(found.outlier_lines),
            "lines": found.outlier_lines[:_LISTED_OUTLIERS],
            "farthest": found.farthest,
        },
        "prior_sensitivity": moved,
        "prior_driven": list(dict.fromkeys([*driven, *_at_a_bound(fit, model)])),
        "influential_rows": found.influential_rows,
        **{key: value for key, value in optional.items() if value is not None},
        "metrics": {
            "loo_pit_distance": calibration.pit_distance,
            "loo_coverage": calibration.at(fit.prob).observed,
            "loo_coverage_50": calibration.at(0.5).observed,
            **{f"ppc_{name}_p": each.p for name, each in found.statistics.items()},
            "dispersion": found.dispersion,
            "curvature_share": max((each.share for each in found.curves), default=0.0),
            "prior_sensitivity_max": max(moved.values(), default=0.0),
            "influence_max": found.influential_rows[0]["influence"],
        },
    }


def _add_scores(fit: Fit, model: Model, found: Assessment, problem: Problem) -> None:
    """A fit that failed the gate gets none, as its draws are not of the posterior."""
    record, rows = fit.record, found.rows
    if fit.converged and problem.clusters is not None:
        rows["elpd_group"], unsound = leave_groups_out(
            model, problem.design, problem.clusters, problem.options.seed
        )
    if fit.converged and not np.isfinite(rows.filter(like="elpd").to_numpy()).all():
        record["converged"] = False
        record["tries"][-1] |= {"passed": False, "faults": ["a row with no finite score"]}
    if not fit.converged:
        rows["elpd_loo"] = np.nan
        record |= dict.fromkeys(("elpd_loo", "elpd_se", "p_loo"))
        return
    record["elpd_loo"], record["elpd_se"] = Units.of(rows).total_and_error(rows["elpd_loo"].to_numpy())
    record["p_loo"] = found.p_loo
    if problem.clusters is not None:
        rows["cluster"] = problem.clusters
        elpd, error = Units.of(rows).total_and_error(fit.pointwise())
        record["group_cv"] = {"elpd": elpd, "elpd_se": error, "folds_in_doubt": unsound}
    if problem.held_out is not None:
        record["holdout"] = fit.summarise(problem.held_out, fit.predict(problem.held_out))


def _best_solution(problem: Problem, spec: Recipe) -> tuple[int, Model]:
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
    for name, prior in zip(names, model.priors, strict=True):
        if isinstance(prior, Prior):
            figures, limits = fit.record["parameters"][name], {prior.lower, prior.upper} - {prior.floor}
            if any(abs(figures["mean"] - limit) < _PRESSED * figures["sd"] for limit in limits):
                yield name
