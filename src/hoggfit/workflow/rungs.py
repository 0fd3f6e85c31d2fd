"""Which model to try next, and why."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from hoggfit.checks.comparison import beats
from hoggfit.checks.residual_tests import is_significant
from hoggfit.distributions.usual import FOR_RANKS
from hoggfit.model.recipe import FAN, GROUPS, LOG_Y, Recipe
from hoggfit.posterior import Fit
from hoggfit.workflow.complaints import IMPOSSIBLE
from hoggfit.workflow.further import Rung, further_rungs, is_hopeless
from hoggfit.workflow.problem import Problem


class Rungs:
    """Yields the ladder's models. The caller adds each one's fit to `fits` before asking for the next."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._plan, self._first = problem, problem.plan, problem.plan.first
        self._formula, self._possible = problem.design.encoding.formula, problem.plan.possible
        self.fits: dict[Recipe, Fit] = {}

    def __iter__(self) -> Iterator[Rung]:
        for recipe, why in self._proposals():
            if recipe in self._possible and recipe not in self.fits:
                yield recipe, why
        yield from further_rungs(self._problem, self.fits)

    def is_essential(self, recipe: Recipe) -> bool:
        """Whether it has just the formula's terms, and the first likelihood or a rival of its own."""
        if self._problem.design.is_limited and self._plan.later and not recipe.is_bounded:
            return False
        formula, is_own = (
            self._formula,
            recipe in self._possible and recipe.minus(FAN, GROUPS) not in self._plan.later,
        )
        return is_own and (recipe.has_groups, FAN in recipe.traits) == (
            formula.has_groups,
            formula.states_a_fan,
        )

    def _proposals(self) -> Iterator[Rung]:
        first, plan = self._first, self._plan
        yield first, "The simplest Bayesian model of this response."
        is_futile = self._is_futile_beyond_limits()
        if not is_futile:
            yield first.plus(FAN), "To see whether the scatter changes with the predictors."
            for rival in plan.rivals:
                yield rival, f"To see whether {_titled(rival)} likelihood describes the scatter better."
        groups = [GROUPS] * (first.plus(GROUPS) in self._possible)
        yield (base := first.plus(*groups)), "The formula has group terms."
        later = [recipe.plus(*groups, *[FAN] * self._must_fan(recipe)) for recipe in plan.later]
        for recipe in later:
            if not is_hopeless(recipe, self.fits):
                yield recipe, _why_later(recipe)
        if not (is_futile or self._is_on_the_wrong_scale(base, later)):
            yield from self._combine(base, [rival.plus(*groups) for rival in plan.rivals])
        for recipe in later:
            if self._shows_fan(recipe) and self._is_a_contender(recipe):
                yield recipe.plus(FAN), f"Because the residuals of {recipe.name} fan out."

    def _is_futile_beyond_limits(self) -> bool:
        """Whether the first model puts unseen amounts below 0, where its dearer relatives would do so too."""
        fit, has_bounded = self.fits[self._first], any(recipe.is_bounded for recipe in self._plan.later)
        is_astray = not fit.converged or IMPOSSIBLE in fit.checks.failed
        return bool(fit.likelihood.limits) and has_bounded and is_astray

    def _must_fan(self, recipe: Recipe) -> bool:
        return self._formula.states_a_fan and bool(recipe.family.scale) and recipe.plus(FAN) in self._possible

    def _is_on_the_wrong_scale(self, base: Recipe, later: list[Recipe]) -> bool:
        """Whether it predicts impossible values, and a likelihood that cannot has beaten all of its kind."""
        own_kind = [recipe for recipe in self.fits if recipe not in later and self.fits[recipe].converged]
        return (
            self.fits[base].converged
            and IMPOSSIBLE in self.fits[base].checks.failed
            and any(
                all(self._beats(recipe, other) for other in own_kind) for recipe in later if recipe.is_bounded
            )
        )

    def _is_a_contender(self, recipe: Recipe) -> bool:
        """A mixture is given a fan only beside known errors: otherwise outliers and fan are too alike."""
        if recipe.family.is_robust and not self.fits[recipe].encoding.roles.se:
            return False
        others = [other for other in self.fits if FAN not in other.traits]
        return not any(self._beats(other, recipe) and self.fits[other].is_balanced for other in others)

    def _combine(self, base: Recipe, rivals: list[Recipe]) -> Iterator[Rung]:
        """Judge the likelihood and the fan again at this level of grouping, since groups hide both."""
        ungrouped = [
            recipe.minus(GROUPS) if recipe.minus(GROUPS) in self.fits else recipe
            for recipe in (base, *rivals)
        ]
        leader = max(ungrouped[1:], key=self._elpd, default=None)
        chosen, reasons = base, []
        if leader is not None and (reason := self._likelihood_evidence(base, leader, ungrouped[0])):
            chosen, reasons = leader.plus(*base.traits), [reason]
        if not (fan := self._fan_evidence(base)) and chosen != base:
            yield chosen, f"Because {reasons[0]}."
            fan = self._fan_evidence(chosen)  # outliers can hide a fan too
        if not fan or chosen.plus(FAN) not in self._possible:
            if reasons:
                yield chosen, f"Because {reasons[0]}."
            return
        both = chosen.plus(FAN)
        yield both, f"Because {' and '.join([*reasons, fan])}."
        if chosen == base and leader is not None and self._shows_tails(both):
            yield leader.plus(*both.traits), f"Because heavy tails remain in {both.name}."
        elif chosen != base:
            # A fan can pass for heavy tails and the reverse, so each must show that it is needed.
            if not self._needs_tails(both):
                yield base.plus(FAN), f"To see whether {both.name} needs its likelihood once the fan is in."
            if not self._needs_fan(both):
                yield chosen, f"To see whether {both.name} needs its fan."

    def _likelihood_evidence(self, base: Recipe, rival: Recipe, ungrouped: Recipe) -> str | None:
        if self._shows_tails(base):
            return f"the residuals of {base.name} have heavy tails"
        if (self.fits[base].checks.dispersion or 0) > 1.05:
            return f"counts vary more than {base.name} allows"
        return f"{rival.name} clearly beat {ungrouped.name}" if self._beats(rival, ungrouped) else None

    def _fan_evidence(self, recipe: Recipe) -> str | None:
        pooled = self._first
        if self._formula.states_a_fan and recipe.family.scale:
            return "the formula has a sigma statement"
        if self._shows_fan(recipe):
            return f"the residuals of {recipe.name} fan out"
        return (
            f"{pooled.plus(FAN).name} clearly beat {pooled.name}"
            if self._beats(pooled.plus(FAN), pooled)
            else None
        )

    def _shows_fan(self, recipe: Recipe) -> bool:
        return recipe in self.fits and is_significant(self.fits[recipe].record.residual_tests.fan_p)

    def _shows_tails(self, recipe: Recipe) -> bool:
        return recipe in self.fits and is_significant(self.fits[recipe].record.residual_tests.tails_p)

    def _needs_tails(self, recipe: Recipe) -> bool:
        freedom = recipe.family.degrees_of_freedom
        nu = self.fits[recipe].draws.scalars.get(freedom.name) if freedom else None
        return nu is not None and self.fits[recipe].converged and float(np.quantile(nu, 0.999)) < 8

    def _needs_fan(self, recipe: Recipe) -> bool:
        fit = self.fits[recipe]
        assert recipe.family.dispersion is not None
        slopes = fit.draws.coefficients[recipe.family.dispersion.name].values[1:]
        slopes = slopes[np.ptp(slopes, axis=1) > 0]
        if not (len(slopes) and fit.converged):
            return False
        scores = slopes.mean(axis=1) / slopes.std(axis=1)
        wald = scores @ np.linalg.lstsq(np.atleast_2d(np.corrcoef(slopes)), scores)[0]
        return bool(special.chdtrc(len(slopes), wald) < 1e-8)

    def _elpd(self, recipe: Recipe) -> float:
        elpd = self.fits[recipe].record.elpd_loo
        return elpd if self.fits[recipe].converged and elpd is not None else -np.inf

    def _beats(self, first: Recipe, second: Recipe) -> bool:
        return first in self.fits and second in self.fits and beats(self.fits[first], self.fits[second])


def _titled(recipe: Recipe) -> str:
    title = recipe.family.title.replace(
        recipe.base.title, "log-" * (LOG_Y in recipe.traits) + recipe.base.title
    )
    return f"{'an' if title[0] in 'aeiou' else 'a'} {title}"


def _why_later(recipe: Recipe) -> str:
    if not recipe.is_bounded:
        return (
            "To see whether a few rows follow another law. Outliers can hide one another from a simpler fit."
        )
    support = recipe.family.support
    if support.atoms:
        ends = "zeros or ones" if support.upper == 1 else "zeros"
        return f"The response has exact {ends} among other values, as {_titled(recipe)} likelihood has it."
    if recipe.base == FOR_RANKS:
        return "The response is a rank on a short scale, whose steps need not be equal."
    kind = "a whole number" if support.step else "between 0 and 1" if support.upper == 1 else "above 0"
    return f"The response is always {kind}, as {_titled(recipe)} likelihood has it."
