"""Which model to try next, and why."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from hoggfit.checks.comparison import beats
from hoggfit.checks.residual_tests import SIGNIFICANCE
from hoggfit.formula import Design
from hoggfit.model.predictors import predictors_of
from hoggfit.model.spec import Spec
from hoggfit.model.statements import Statements

if TYPE_CHECKING:
    from hoggfit.posterior import Fit

type Rung = tuple[Spec, str]

_FAN, _GROUPS = "heteroscedastic", "hierarchical"


def _can_fan(spec: Spec, design: Design, statements: Statements) -> bool:
    if not spec.family.has_sigma or isinstance(statements.beliefs.get("sigma"), float):
        return False
    sigma = predictors_of(spec.plus(_FAN), design)["sigma"]
    return bool(set(sigma.names) - {"Intercept"} or sigma.groups)


def _likelihoods(first: Spec, design: Design) -> list[Spec]:
    """Return the first model and its rivals."""
    names = [
        *first.family.rivals,
        *(["mixture"] if "se" in design.data and first.likelihood != "mixture" else []),
    ]
    return [first, *(Spec.parse(name).plus(*first.traits) for name in names)]


def possible_specs(first: Spec, design: Design, statements: Statements) -> list[Spec]:
    """Return every model that the ladder might reach."""
    specs = _likelihoods(first, design)
    if design.encoding.formula.has_groups and not first.has_groups:
        specs += [spec.plus(_GROUPS) for spec in specs]
    return list(
        dict.fromkeys(specs + [spec.plus(_FAN) for spec in specs if _can_fan(spec, design, statements)])
    )


class Rungs:
    """Yields the ladder's models. The caller adds each one's fit to `fits` before asking for the next."""

    def __init__(self, first: Spec, design: Design, statements: Statements) -> None:
        self._first, self._design = first, design
        self._possible = possible_specs(first, design, statements)
        self.fits: dict[Spec, Fit] = {}

    def __iter__(self) -> Iterator[Rung]:
        return (
            (spec, why) for spec, why in self._proposals() if spec in self._possible and spec not in self.fits
        )

    def _proposals(self) -> Iterator[Rung]:
        first, *rivals = _likelihoods(self._first, self._design)
        yield first, "The simplest Bayesian model of this response."
        yield first.plus(_FAN), "To see whether the scatter changes with the predictors."
        for rival in rivals:
            yield rival, f"To see whether a {_title(rival)} likelihood describes the scatter better."
        if first.plus(_GROUPS) not in self._possible or first.has_groups:
            yield from self._combine(first, rivals)
            return
        yield first.plus(_GROUPS), "The formula has group terms."
        if not self._beats(first.plus(_GROUPS), first):
            yield from self._combine(first, rivals)
        yield from self._combine(first.plus(_GROUPS), [rival.plus(_GROUPS) for rival in rivals])

    def _combine(self, base: Spec, rivals: list[Spec]) -> Iterator[Rung]:
        """Judge the likelihood and the fan again at this level of grouping, since groups hide both."""
        ungrouped = [
            spec.minus(_GROUPS) if spec.minus(_GROUPS) in self.fits else spec for spec in (base, *rivals)
        ]
        leader = max(ungrouped[1:], key=self._elpd, default=None)
        chosen, reasons = base, []
        if leader is not None and (reason := self._likelihood_evidence(base, leader, ungrouped[0])):
            chosen, reasons = leader.plus(*base.traits), [reason]
        if not (fan := self._fan_evidence(base)) and chosen != base:
            yield chosen, f"Because {reasons[0]}."
            fan = self._fan_evidence(chosen)  # outliers can hide a fan too
        if not fan or chosen.plus(_FAN) not in self._possible:
            if reasons:
                yield chosen, f"Because {reasons[0]}."
            return
        both = chosen.plus(_FAN)
        yield both, f"Because {' and '.join([*reasons, fan])}."
        if chosen == base and leader is not None and self._shows(both, "tails_p"):
            yield leader.plus(*both.traits), f"Because heavy tails remain in {both.name}."
        elif chosen != base:
            # A fan can pass for heavy tails and the reverse, so each must show that it is needed.
            if not self._needs_tails(both):
                yield base.plus(_FAN), f"To see whether {both.name} needs its likelihood once the fan is in."
            if not self._needs_fan(both):
                yield chosen, f"To see whether {both.name} needs its fan."

    def _likelihood_evidence(self, base: Spec, rival: Spec, ungrouped: Spec) -> str | None:
        if self._shows(base, "tails_p"):
            return f"the residuals of {base.name} have heavy tails"
        if self.fits[base].record["checks"].get("dispersion", 0) > 1.05:
            return f"counts vary more than {base.name} allows"
        return f"{rival.name} clearly beat {ungrouped.name}" if self._beats(rival, ungrouped) else None

    def _fan_evidence(self, spec: Spec) -> str | None:
        pooled = self._first
        if self._design.encoding.formula.has_sigma:
            return "the formula has a sigma statement"
        if self._shows(spec, "fan_p"):
            return f"the residuals of {spec.name} fan out"
        return (
            f"{pooled.plus(_FAN).name} clearly beat {pooled.name}"
            if self._beats(pooled.plus(_FAN), pooled)
            else None
        )

    def _shows(self, spec: Spec, test: str) -> bool:
        p = self.fits[spec].record["residual_tests"].get(test) if spec in self.fits else None
        return p is not None and p < SIGNIFICANCE

    def _needs_tails(self, spec: Spec) -> bool:
        nu = self.fits[spec].draws.scalars.get("nu")
        return nu is not None and self.fits[spec].converged and float(np.quantile(nu, 0.999)) < 8

    def _needs_fan(self, spec: Spec) -> bool:
        fit = self.fits[spec]
        slopes = fit.draws.coefficients["sigma"].values[1:]
        slopes = slopes[np.ptp(slopes, axis=1) > 0]
        if not (len(slopes) and fit.converged):
            return False
        scores = slopes.mean(axis=1) / slopes.std(axis=1)
        wald = scores @ np.linalg.lstsq(np.atleast_2d(np.corrcoef(slopes)), scores)[0]
        return bool(special.chdtrc(len(slopes), wald) < 1e-8)

    def _elpd(self, spec: Spec) -> float:
        elpd = self.fits[spec].record["elpd_loo"]
        return elpd if self.fits[spec].converged and elpd is not None else -np.inf

    def _beats(self, first: Spec, second: Spec) -> bool:
        if first not in self.fits or second not in self.fits:
            return False
        return beats(self.fits[first], self.fits[second])


def _title(spec: Spec) -> str:
    return f"log-{spec.family.title}" if "log_y" in spec.traits else spec.family.title
