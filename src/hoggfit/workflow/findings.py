"""What each rung found, in plain words."""

from collections.abc import Mapping

import numpy as np

from hoggfit.checks.comparison import beats
from hoggfit.checks.residual_tests import SIGNIFICANCE
from hoggfit.errors import name_lines
from hoggfit.model.recipe import Recipe
from hoggfit.posterior import Fit, OlsFit

_ROWS_TO_JUDGE, _NAMED_OUTLIERS = 20, 12
_RIVAL_SHARE = 0.25  # with so large a second mode, every row is an outlier from one line or the other
_TELLING_NU = 15  # the default prior has over half of its mass above this


def listed(items: list[str], most: int = 5) -> str:
    shown = items[:most] + [f"{len(items) - most} more"] * (len(items) > most)
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def failure(fit: Fit | OlsFit) -> str:
    tries = fit.record["tries"]
    count = f"{len(tries)} tries" if len(tries) > 1 else "1 try"
    return f"failed the convergence gate in {count} ({', '.join(tries[-1]['faults'])})"


def progress_line(fit: Fit | OlsFit) -> str:
    if not fit.converged:
        return failure(fit)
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


def tails(fit: Fit, fits: Mapping[str, Fit]) -> str | None:
    figures = fit.record["parameters"].get("nu")
    if not figures or not figures["sd"]:
        return None
    nu = float(np.median(fit.draws.scalars["nu"]))
    reading = "heavy contamination" if nu < 5 else "moderate tails" if nu <= 30 else "effectively Gaussian"
    said = f"nu is about {nu:.1f} ({figures['hdi_low']:.1f} to {figures['hdi_high']:.1f})"
    normals = [other for other in fits.values() if other.spec == Recipe("normal", fit.spec.traits)]
    if not normals:
        return f"{said}, which reads as {reading}."
    if beats(fit, normals[0]) or figures["hdi_high"] < _TELLING_NU:
        return f"{said}: {reading}."
    return f"{said}, but Student-t does not clearly beat Normal, so there is no evidence of heavy tails."


def outliers(fit: Fit) -> str | None:
    found = fit.record["checks"]["outliers"]
    if not found["count"] or fit.record["second_mode_share"] > _RIVAL_SHARE:
        return None
    unit = fit.training.line_unit.replace("line", "file line") if fit.training else "line"
    lines = name_lines(sorted(found["lines"][:_NAMED_OUTLIERS]), found["count"], unit, _NAMED_OUTLIERS)
    if not fit.family.is_robust:
        return f"Far beyond what it expects, and worth checking: {lines}. No row was deleted."
    return f"Outliers, to which it gives little weight: {lines}. No row was deleted."


def finding(fit: Fit | OlsFit, fits: Mapping[str, Fit]) -> str:
    if not fit.converged:
        return f"It {failure(fit)}, so it cannot be best."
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
            said.append(f"It is {how} {other.name} (elpd {gain.sum():+z,.1f}).")
        said += [tails(fit, fits), outliers(fit)]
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
