"""What each rung found, in plain words."""

from collections.abc import Mapping

import numpy as np

from hoggfit.checks.comparison import beats
from hoggfit.checks.residual_tests import is_significant
from hoggfit.errors import name_lines
from hoggfit.model.recipe import LOG_Y, Recipe
from hoggfit.posterior import Fit, OlsFit

_ROWS_TO_JUDGE, _NAMED_OUTLIERS = 20, 12
_RIVAL_SHARE = 0.25  # with so large a second mode, every row is an outlier from one line or the other
_TELLING_NU = 15  # the default prior has over half of its mass above this


def listed(items: list[str], most: int = 5) -> str:
    shown = items[:most] + [f"{len(items) - most} more"] * (len(items) > most)
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def failure(fit: Fit) -> str:
    tries = fit.record.tries
    count = f"{len(tries)} tries" if len(tries) > 1 else "1 try"
    return f"failed the convergence gate in {count} ({', '.join(tries[-1].faults)})"


def progress_line(fit: Fit) -> str:
    if not fit.converged:
        return failure(fit)
    return f"fitted in {fit.record.fit_seconds:.2f} s, elpd {fit.record.elpd_loo:,.1f}"


def _simpler(fit: Fit, fits: Mapping[str, Fit]) -> list[Fit]:
    """Return the passing fits that this one extends by a single step, or else the best before it."""
    recipe = fit.spec.recipe
    steps = [recipe.minus(trait) for trait in recipe.traits - {LOG_Y}]
    rivals = [
        other.spec.recipe
        for other in fits.values()
        if other.spec.recipe.traits - {LOG_Y} == recipe.traits - {LOG_Y}
    ]
    steps += rivals[: rivals.index(recipe)][:1]
    earlier = [other for other in list(fits.values())[: list(fits).index(fit.name)] if other.converged]
    nearest = [other for other in fits.values() if other.spec.recipe in steps and other.converged]
    return nearest or sorted(earlier, key=lambda other: other.pointwise().sum())[-1:]


def tails(fit: Fit, fits: Mapping[str, Fit]) -> str | None:
    freedom = fit.family.degrees_of_freedom
    figures = fit.record.parameters.get(freedom.name) if freedom else None
    if not (freedom and figures) or not figures.sd:
        return None
    nu = float(np.median(fit.draws.scalars[freedom.name]))
    reading = "heavy contamination" if nu < 5 else "moderate tails" if nu <= 30 else "effectively Gaussian"
    said = f"{freedom.name} is about {nu:.1f} ({figures.hdi_low:.1f} to {figures.hdi_high:.1f})"
    normals = [other for other in fits.values() if other.spec.recipe == Recipe(traits=fit.spec.recipe.traits)]
    if not normals:
        return f"{said}, which reads as {reading}."
    if beats(fit, normals[0]) or figures.hdi_high < _TELLING_NU:
        return f"{said}: {reading}."
    tie = f"{fit.family.title} does not clearly beat Normal"
    return f"{said}, but {tie}, so there is no evidence of heavy tails."


def outliers(fit: Fit) -> str | None:
    found = fit.checks.outliers
    if not found.count or fit.record.second_mode_share > _RIVAL_SHARE:
        return None
    unit = fit.training.line_unit.replace("line", "file line") if fit.training else "line"
    lines = name_lines(sorted(found.lines[:_NAMED_OUTLIERS]), found.count, unit, _NAMED_OUTLIERS)
    if not fit.family.is_robust:
        return f"Far beyond what it expects, and worth checking: {lines}. No row was deleted."
    return f"Outliers, to which it gives little weight: {lines}. No row was deleted."


def least_squares_finding(fit: OlsFit) -> str:
    chi2 = fit.record.chi2
    misfit = None if chi2 is None else f"Chi-squared is {chi2:.1f} on {fit.record.dof} degrees of freedom."
    return _joined([misfit, _residuals(fit)])


def finding(fit: Fit, fits: Mapping[str, Fit]) -> str:
    if not fit.converged:
        return f"It {failure(fit)}, so it cannot be best."
    said: list[str | None] = []
    for other in _simpler(fit, fits):
        better, worse = beats(fit, other), beats(other, fit)
        how = (
            "clearly better than"
            if better
            else "clearly worse than"
            if worse
            else "not clearly different from"
        )
        said.append(f"It is {how} {other.name} (elpd {(fit.pointwise() - other.pointwise()).sum():+z,.1f}).")
    said += [tails(fit, fits), outliers(fit)]
    if dispersion := fit.checks.dispersion:
        said.append(f"The variance of the counts is {dispersion:.2f} times what it expects.")
    problems = fit.checks.problems
    return _joined([*said, _residuals(fit), f"Checks: {'; '.join(problems)}." if problems else None])


def _residuals(fit: Fit | OlsFit) -> str | None:
    tests = fit.record.residual_tests
    tested = {
        sign: p for sign, p in (("fan shape", tests.fan_p), ("heavy tails", tests.tails_p)) if p is not None
    }
    shown = [
        f"{sign.replace('fan', 'a fan')} (p {f'= {p:.1g}' if p else '< 1e-300'})"
        for sign, p in tested.items()
        if is_significant(p)
    ]
    if shown:
        return f"Its residuals show {' and '.join(shown)}."
    has_enough = fit.rows is not None and len(fit.rows) >= _ROWS_TO_JUDGE
    return f"Its residuals show no {' and no '.join(tested)}." if tested and has_enough else None


def _joined(sentences: list[str | None]) -> str:
    return " ".join(filter(None, sentences)) or "Its checks found nothing amiss, or had too few rows to tell."
