"""What the ladder found, in plain words."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hoggfit.checks.comparison import Choice, beats
from hoggfit.checks.residual_tests import SIGNIFICANCE
from hoggfit.errors import name_lines
from hoggfit.model.spec import Spec
from hoggfit.posterior import Fit, OlsFit

_METHODS = {
    "integration": "integrating out their group's effect",
    "refit": "refitting",
    "k-fold": "K-fold refits",
}
_ROWS_TO_JUDGE = 20


def _listed(items: list[str], most: int = 5) -> str:
    shown = items[:most] + [f"{len(items) - most} more"] * (len(items) > most)
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def _failure(fit: Fit | OlsFit) -> str:
    return (
        f"failed the convergence gate in {len(fit.record['tries'])} tries "
        f"({', '.join(fit.record['tries'][-1]['faults'])})"
    )


def progress_line(fit: Fit | OlsFit) -> str:
    if not fit.converged:
        return _failure(fit)
    elpd = fit.record.get("elpd_loo")
    return f"fitted in {fit.record['fit_seconds']:.2f} s" + ("" if elpd is None else f", elpd {elpd:,.1f}")


def _simpler(fit: Fit, fits: Mapping[str, Fit]) -> list[Fit]:
    """Return the passing fits that this one extends by a single step, or else the best before it."""
    spec = fit.spec
    steps = [spec.minus(trait) for trait in spec.traits - {"log_y"}]
    rivals = [
        other.spec for other in fits.values() if other.spec.traits - {"log_y"} == spec.traits - {"log_y"}
    ]
    steps += rivals[: rivals.index(spec)][:1]
    earlier = [other for other in list(fits.values())[: list(fits).index(fit.name)] if other.converged]
    nearest = [other for other in fits.values() if other.spec in steps and other.converged]
    return nearest or sorted(earlier, key=lambda other: other.pointwise().sum())[-1:]


def _tails(fit: Fit, fits: Mapping[str, Fit]) -> str | None:
    figures = fit.record["parameters"].get("nu")
    if not figures or not figures["sd"]:
        return None
    nu = float(np.median(fit.draws.scalars["nu"]))
    reading = "heavy contamination" if nu < 5 else "moderate tails" if nu <= 30 else "effectively Gaussian"
    said = f"nu is about {nu:.1f} ({figures['hdi_low']:.1f} to {figures['hdi_high']:.1f})"
    normals = [other for other in fits.values() if other.spec == Spec("normal", fit.spec.traits)]
    if not normals:
        return f"{said}, which reads as {reading}."
    if beats(fit, normals[0]):
        return f"{said}: {reading}."
    return f"{said}, but Student-t does not clearly beat Normal, so there is no evidence of heavy tails."


def _outliers(fit: Fit) -> str | None:
    if fit.rows is None or "outlier_probability" not in fit.rows:
        return None
    unit = fit.training.line_unit.replace("line", "file line") if fit.training else "line"
    lines = fit.rows["line"][fit.rows["outlier_probability"] > 0.5]
    return (
        f"More likely outliers than not: {name_lines(lines, len(lines), unit)}. No row was deleted."
        if len(lines)
        else None
    )


def finding(fit: Fit | OlsFit, fits: Mapping[str, Fit]) -> str:
    if not fit.converged:
        return f"It {_failure(fit)}, so it cannot be best."
    record, said = fit.record, list[str | None]()
    if "chi2" in record:
        said.append(f"Chi-squared is {record['chi2']:.1f} on {record['dof']} degrees of freedom.")
    if isinstance(fit, Fit):
        for other in _simpler(fit, fits):
            gain = fit.pointwise() - other.pointwise()
            how = (
                "clearly better than"
                if beats(fit, other)
                else "clearly worse than"
                if beats(other, fit)
                else "not clearly different from"
            )
            said.append(f"It is {how} {other.name} (elpd {gain.sum():+,.1f}).")
        said += [_tails(fit, fits), _outliers(fit)]
        if dispersion := record["checks"].get("dispersion"):
            said.append(f"The variance of the counts is {dispersion:.2f} times what it expects.")
    if (tests := record["residual_tests"]) and fit.rows is not None:
        signs = {"fan_p": "a fan shape", "tails_p": "heavy tails"}
        shown = [
            f"{sign} (p = {tests[key]:.1g})".replace("= 0)", "< 1e-300)")
            for key, sign in signs.items()
            if tests[key] is not None and tests[key] < SIGNIFICANCE
        ]
        clear = (
            "Its residuals show no fan shape and no heavy tails." if len(fit.rows) >= _ROWS_TO_JUDGE else None
        )
        said.append(f"Its residuals show {' and '.join(shown)}." if shown else clear)
    if problems := record.get("checks", {}).get("problems"):
        said.append(f"Checks: {'; '.join(problems)}.")
    return " ".join(filter(None, said)) or "Its checks found nothing amiss, or had too few rows to tell."


def verdict(
    fits: Mapping[str, Fit | OlsFit], models: Mapping[str, Any], choice: Choice | None, groups: str | None
) -> list[str]:
    bayesian = {name: fit for name, fit in fits.items() if isinstance(fit, Fit)}
    failed = [
        f"{name} {_failure(fit)} and was not considered." for name, fit in fits.items() if not fit.converged
    ]
    if not bayesian:
        return [f"Only least squares was fitted. {models['ols']['finding']}"]
    if choice is None:
        return [
            "No model passed the convergence gate, so none can be trusted. Simplify the formula, "
            "tighten --prior or raise --draws.",
            *failed,
        ]
    best = bayesian[choice.best]
    said: list[str | None] = [_choice(models, choice)]
    if groups:
        said.append(f'Models were compared on groups of "{groups}" that they had not seen.')
        if unsound := [
            name for name, model in models.items() if model.get("group_cv", {}).get("folds_in_doubt")
        ]:
            said.append(
                f"Some of those refits did not converge, so the scores of {_listed(unsound)} are rough."
            )
    checks = best.record["checks"]
    if checks["problems"]:
        said.append(f"Even the best model fits badly: {'; '.join(checks['problems'])}.")
    said += [f'Try the formula "{each["formula"]}".' for each in checks["curvature"][:1] if each["formula"]]
    said += [_tails(best, bayesian), _outliers(best), *_cautions(best), *failed]
    with_mean = [name for name, fit in bayesian.items() if fit.converged and fit.has_mean]
    if with_mean and not best.has_mean:
        name = max(with_mean, key=lambda name: models[name]["elpd_diff"])
        said.append(f"For means and totals, as in pricing, the top model that has them is {name}.")
    said += [
        _loo_account(fit)
        for fit in bayesian.values()
        if fit.converged and (fit is best or fit.record["loo"]["rows_in_doubt"])
    ]
    if not checks["problems"]:
        covered = f": {best.prob:.0%} intervals hold {checks['metrics']['loo_coverage']:.0%} of left-out rows"
        said.append(f"Its checks pass{'' if best.family.is_discrete else covered}.")
    return list(filter(None, said))


def _choice(models: Mapping[str, Any], choice: Choice) -> str:
    others = [name for name in choice.tied if name != choice.best]
    if others:
        return (
            f"The best model is {choice.best}: it cannot be told apart from {_listed(others)}, and it "
            "is the simplest of them."
        )
    below = [name for name, model in models.items() if model["elpd_diff"] is not None and name != choice.best]
    if not below:
        return f"The best model is {choice.best}, the only Bayesian one that was fitted and passed the gate."
    runner = max(below, key=lambda name: models[name]["elpd_diff"])
    gap, error = -models[runner]["elpd_diff"], models[runner]["elpd_diff_se"]
    lopsided = " That error is large only because the other misses a few rows badly." * (gap < 2 * error)
    return (
        f"The best model is {choice.best}: it clearly beats the next, {runner}, by {gap:,.1f} ± "
        f"{error:,.1f} in elpd.{lopsided}"
    )


def _cautions(fit: Fit) -> list[str]:
    record, said = fit.record, []
    if (share := record["second_mode_share"]) > 0.01:
        handled = (
            "The draws follow the larger."
            if fit.draws.effects
            else "The draws cover both, so means and intervals blend them."
        )
        said.append(
            "The posterior has two modes: a second cluster of points supports another line, with "
            f"about {share:.0%} of the probability. {handled}"
        )
    if driven := record["checks"]["prior_driven"]:
        said.append(
            f"The prior matters for {_listed(driven)}: check that you accept it, or state your own "
            "with --prior."
        )
    if separated := record["checks"].get("separated"):
        said.append(
            f"Outcomes are perfectly separated by {_listed(separated)}; the prior sets how far that goes."
        )
    if not fit.has_mean:
        name = fit.encoding.response_name
        said.append(
            f"With {fit.family.title} errors on a transformed scale, {name} has no mean; use the median."
        )
    return said


def _loo_account(fit: Fit) -> str | None:
    loo = fit.record["loo"]
    if not loo["high_k_rows"]:
        return None
    how = _listed([f"{count} by {_METHODS[method]}" for method, count in loo["repaired"].items()] or ["none"])
    left = loo["rows_in_doubt"]
    doubt = f"Doubt remains for {name_lines(loo['lines_in_doubt'], left)}." if left else "No doubt remains."
    return (
        f"LOO for {fit.name} had {loo['high_k_rows']} row{'s' * (loo['high_k_rows'] > 1)} with a high "
        f"Pareto k; it rescored {how}. {doubt}"
    )
