"""Run every check on a fit, and say in words what is wrong."""

from typing import Any

import numpy as np
import pandas as pd

from hoggfit.arrays import Floats
from hoggfit.checks import predictive, residual_tests, sensitivity
from hoggfit.checks.loo import Loo
from hoggfit.formula import Design
from hoggfit.model.predictors import predictors_of
from hoggfit.posterior.fit import Fit

_INFLUENTIAL, _OBSERVATIONS = 5, 20_000
# On large tables any flaw is significant, so a complaint also needs a flaw of this size.
_LEAST_PIT_DISTANCE, _LEAST_RATIO, _LEAST_ZERO_GAP = 0.04, 1.1, 0.02
_RARE = 0.005


def assess(fit: Fit, design: Design, loo: Loo) -> tuple[dict[str, Any], pd.DataFrame]:
    """Return the record's "checks" and "residual_tests", and the table of rows."""
    cdf, figures = predictive.row_figures(fit, design, loo)
    figures |= predictive.pit_and_residual(cdf)
    columns: dict[str, Any] = {
        "line": design.lines,
        "key": design.row_keys(),
        "elpd_loo": loo.elpd,
        "pareto_k": loo.pareto_k.copy(),
    }
    observations, judged = design, figures
    if (repeats := fit.likelihood.repeats(design.data)) is not None:
        columns |= {"elpd_loo": loo.elpd * repeats, "repeats": repeats}
        # Rows that stand for several observations are checked in proportion.
        count = int(min(repeats.sum(), max(design.n_rows, _OBSERVATIONS)))
        chosen = np.searchsorted(np.cumsum(repeats), (np.arange(count) + 0.5) * repeats.sum() / count)
        observations, judged = design.take(chosen), predictive.pit_and_residual(cdf[chosen])
    location = observations.predictors[fit.likelihood.locations[0]].X
    named = {name: values for name, values in fit.draws.parameters().items() if np.ptp(values)}
    moved = sensitivity.prior_sensitivity(
        np.array(list(named.values())).reshape(-1, fit.draws.count), fit.draws.log_prior
    )
    influence = np.nan_to_num(loo.lpd - loo.elpd)
    checks = {
        **predictive.calibration(judged["loo_pit"], fit.prob),
        "predictive": predictive.predictive_checks(fit, observations),
        "curvature": residual_tests.curvature(judged["residual"], observations, location),
        "prior_sensitivity": dict(zip(named, moved, strict=True)),
        "prior_driven": [list(named)[i] for i in np.argsort(-moved) if moved[i] > sensitivity.THRESHOLD],
        "influential_rows": [
            {
                "line": design.lines[row],
                "influence": influence[row],
                "pareto_k": loo.pareto_k[row],
                "residual": figures["residual"][row],
            }
            for row in np.argsort(-influence, kind="stable")[:_INFLUENTIAL]
        ],
    }
    if fit.family.is_discrete and fit.family.highest != 1:
        checks["dispersion"] = predictive.dispersion(fit, observations)
    if fit.family.is_discrete:
        checks["separated"] = _separating(fit, design, figures["fitted"])
    checks["problems"] = _problems(checks, fit.prob, observations.n_rows)
    checks["metrics"] = {
        "loo_pit_distance": checks["pit_distance"],
        "loo_coverage": _coverage(checks, fit.prob),
        "loo_coverage_50": _coverage(checks, 0.5),
        **{f"ppc_{name}_p": check["p"] for name, check in checks["predictive"].items()},
        "dispersion": checks.get("dispersion"),
        "curvature_share": max((each["share"] for each in checks["curvature"]), default=0.0),
        "prior_sensitivity_max": moved.max(initial=0.0),
        "influence_max": influence.max(),
    }
    tests = {}
    if fit.family.has_sigma:
        sigma = predictors_of(fit.spec.plus("heteroscedastic"), design)["sigma"]
        tests = residual_tests.fan_and_tails(figures["residual"], sigma.X)
    return {"checks": checks, "residual_tests": tests}, pd.DataFrame(columns | figures, copy=False)


def _separating(fit: Fit, design: Design, fitted: Floats) -> list[str]:
    """Return what predicts some outcomes perfectly, leaving the data with no bound on its effect."""
    size = design.data.get("trials", 1.0)
    share = fit.likelihood.data(design)["y"] / size
    never, always = share == 0, (share == 1) & (fit.likelihood.link == "logit")
    if never.all() or always.all():
        return []
    if (never | always).all() and (fitted / size)[never].max() < (fitted / size)[always].min():
        return ["the predictors"]
    terms, found = design.predictors[fit.likelihood.locations[0]].terms, []
    for name, column in design.columns.items():
        if isinstance(column, pd.Categorical) and {name, f"`{name}`", f"C({name})"}.intersection(terms):
            rows = np.bincount(column.codes)
            pure = (np.bincount(column.codes, never) == rows) | (np.bincount(column.codes, always) == rows)
            found += [f"{name}[{column.categories[level]}]" for level in np.flatnonzero(pure)]
    return found


def _coverage(checks: dict[str, Any], mass: float) -> float:
    return float(next(each["observed"] for each in checks["coverage"] if each["nominal"] == mass))


def _problems(checks: dict[str, Any], prob: float, count: int) -> list[str]:
    problems, covered = [], _coverage(checks, prob)
    if abs(covered - prob) > max(0.02, 3.3 * np.sqrt(prob * (1 - prob) / count) + 1 / count):
        problems.append(f"its {prob:.0%} intervals hold {covered:.0%} of left-out rows")
    if checks["pit_p"] < 0.001 and checks["pit_distance"] > _LEAST_PIT_DISTANCE:
        problems.append(
            f"the shape of its errors is wrong (LOO-PIT is {checks['pit_distance']:.2f} from uniform)"
        )
    for name, check in checks["predictive"].items():
        observed, expected = check["observed"], check["expected"]
        if min(check["p"], 1 - check["p"]) >= _RARE:
            continue
        more = observed > expected
        if name == "zeros" and abs(observed - expected) > _LEAST_ZERO_GAP:
            problems.append(f"the data have {observed:.0%} zeros where it expects {expected:.0%}")
        elif name in ("spread", "tails") and not 1 / _LEAST_RATIO < observed / expected < _LEAST_RATIO:
            wording = {"spread": ("less spread", "more spread"), "tails": ("lighter tails", "heavier tails")}
            problems.append(f"the data have {wording[name][int(more)]} than it predicts")
        elif (
            name == ("maximum" if more else "minimum")
            and max(observed - check["high"], check["low"] - observed) > check["high"] - check["low"]
        ):
            problems.append(
                f"the data's {name}, {observed:.4g}, is far beyond the {expected:.4g} that it expects"
            )
    problems += [f"the residuals curve with {each['predictor']}" for each in checks["curvature"]]
    return problems
