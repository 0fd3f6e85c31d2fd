"""The rungs that only evidence calls for: models of the zeros, a family's reserves, and ranks."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy import special

from hoggfit.checks.comparison import beats
from hoggfit.checks.residual_tests import is_significant
from hoggfit.distributions.family import Misfit, families
from hoggfit.distributions.parameter import LOCATION
from hoggfit.distributions.support import COUNTS
from hoggfit.distributions.usual import FOR_RANKS, HURDLE, ZERO_INFLATED
from hoggfit.errors import InputError
from hoggfit.model.recipe import FAN, GROUPS, VARYING_ZEROS, Recipe
from hoggfit.posterior import Fit
from hoggfit.workflow import refusals
from hoggfit.workflow.choice import score, stated_terms
from hoggfit.workflow.plan import can_fan, honours
from hoggfit.workflow.problem import Problem

type Rung = tuple[Recipe, str]
type Fits = Mapping[Recipe, Fit]

_HOPELESS_SPREAD = 3
_SKEWED = 2.5  # standard errors
# Predictive p-values keep close to a half under the right model, so these are seldom reached by chance.
_FEW_ZEROS_EXPECTED, _MANY_SMALL_COUNTS_EXPECTED = 0.15, 0.9
_OVERDISPERSED = 0.05


def further_rungs(problem: Problem, fits: Fits) -> Iterator[Rung]:
    """The caller adds each one's fit to `fits` before asking for the next."""
    for kind in (_reserves, _zeros, _varying_zeros, _ranks, _fan):
        for recipe, why in kind(problem, fits):
            if recipe not in fits and _can_fit(problem, recipe):
                yield recipe, why


def is_hopeless(recipe: Recipe, fits: Fits) -> bool:
    """Whether it is a count model with no dispersion, where its rival has found a vast one."""
    for name in recipe.base.rivals * recipe.base.is_count:
        fit = fits.get(rival := Recipe.parse(name).plus(*recipe.traits))
        if fit and fit.converged:
            typical = _typical(fit)
            return bool(rival.base.spread(typical) > _HOPELESS_SPREAD * recipe.base.spread(typical))
    return False


def _typical(fit: Fit) -> dict[str, float]:
    assert fit.rows is not None
    return {LOCATION: fit.rows["fitted"].median(), **fit.record.noise}


def _can_fit(problem: Problem, recipe: Recipe) -> bool:
    try:
        refusals.check_comparable([problem.plan.first, recipe], problem.design)
        refusals.check(recipe, problem.builder, problem.options.draws * problem.options.chains)
    except InputError:
        return False
    return honours(recipe, problem.builder)


def _whole(problem: Problem, fits: Fits) -> list[Fit]:
    """Return the fits with all the formula's terms."""
    formula = problem.design.encoding.formula
    most = max(stated_terms(fit.spec, formula) for fit in fits.values())
    return [fit for fit in fits.values() if stated_terms(fit.spec, formula) == most]


def _contenders(problem: Problem, fits: Fits) -> list[Fit]:
    """Return those of them that passed, the top scorer first."""
    return sorted((fit for fit in _whole(problem, fits) if fit.converged), key=score, reverse=True)


def _skew(fit: Fit) -> int:
    z = fit.record.residual_tests.skew_z or 0.0
    return int(np.sign(z)) * (abs(z) > _SKEWED)


def _reserves(problem: Problem, fits: Fits) -> Iterator[Rung]:
    """They are left alone if another family leads, and leaves nothing to mend."""
    contenders, design = _contenders(problem, fits), problem.design
    # Under a limit, a failure to converge is a sign of the wrong shape too.
    failed = [fit for fit in _whole(problem, fits) if not fit.converged]
    for fit in contenders + failed * design.is_limited:
        recipe = fit.spec.recipe
        is_open = (
            design.is_limited
            or contenders[0].checks.failed
            or _skew(contenders[0])
            or not beats(contenders[0], fit)
        )
        if FAN in recipe.traits or not (recipe.base.reserves and is_open):
            continue
        rows, typical = design.n_rows, _typical(fit)
        misfit = Misfit(
            _skew(fit),
            is_overdispersed=special.chdtrc(rows, rows * (fit.checks.dispersion or 0)) < _OVERDISPERSED,
            variation=0.0
            if fit.family.is_discrete
            else float(recipe.base.spread(typical) / typical[LOCATION]),
            is_limited=design.is_limited,
        )
        for name in recipe.base.reserves:
            if reason := families()[name].mends(misfit):
                yield Recipe(name, recipe.traits), f"To follow {recipe.name}, because {reason}."


def _zeros(problem: Problem, fits: Fits) -> Iterator[Rung]:
    """A dispersion can soak up extra zeros, at the price of too many small counts."""
    counts = [fit for fit in _contenders(problem, fits) if fit.family.support == COUNTS]
    plain = [fit for fit in counts if not (fit.spec.recipe.wrapper or FAN in fit.spec.recipe.traits)]
    if not (plain and problem.response.zeros):
        return
    recipe, found = plain[0].spec.recipe, plain[0].checks.predictive
    zeros, small = found["zeros"], found.get("small_counts")
    if zeros.fails and zeros.observed < zeros.expected:
        trait, why = HURDLE, f"Because the data have fewer zeros than {recipe.name} expects."
    elif zeros.p < _FEW_ZEROS_EXPECTED or (small and small.p > _MANY_SMALL_COUNTS_EXPECTED and zeros.p < 0.5):
        trait, why = ZERO_INFLATED, f"Because the data have more zeros than {recipe.name} expects."
    else:
        return
    yield recipe.plus(trait), why
    for name, family in families().items():
        simpler = Recipe(name, recipe.plus(trait).traits)
        if recipe.likelihood in (*family.rivals, *family.reserves) and not is_hopeless(simpler, fits):
            yield simpler, f"To see whether {recipe.plus(trait).name} needs its dispersion."


def _varying_zeros(problem: Problem, fits: Fits) -> Iterator[Rung]:
    stated = problem.design.encoding.formula.modelled
    apart = [fit for fit in _contenders(problem, fits) if fit.family.zero_parameter]
    # A predictor for the zeros adds about as much to each, so only those that could be best get one.
    of_means = [fit for fit in apart if not fit.spec.takes_log]
    plainest = sorted((fit for fit in apart if not beats(apart[0], fit)), key=lambda fit: len(fit.priors))
    for fit in dict.fromkeys([*apart[:1], *of_means[:1], *plainest[:1]]):
        is_shared = fit.family.zero_parameter and fit.family.zero_parameter.name not in stated
        if is_shared and is_significant(fit.record.residual_tests.zeros_p):
            yield fit.spec.recipe.plus(VARYING_ZEROS), "Because the zeros follow the predictors."


def _ranks(problem: Problem, fits: Fits) -> Iterator[Rung]:
    """A short scale that starts at 0, or below it, looks like a count until the counts' models fail."""
    all_fail = all(fit.checks.failed for fit in _contenders(problem, fits))
    if problem.plan.reads_response and problem.response.may_be_rating and all_fail:
        recipe = Recipe(FOR_RANKS.name).plus(*[GROUPS] * problem.design.encoding.formula.has_groups)
        yield recipe, "The response has few values, and no other model suits them."


def _fan(problem: Problem, fits: Fits) -> Iterator[Rung]:
    """The planned rungs have had theirs judged."""
    for leader in _contenders(problem, fits)[:1]:
        recipe, fans_out = leader.spec.recipe, is_significant(leader.record.residual_tests.fan_p)
        if fans_out and recipe not in problem.plan.possible and can_fan(recipe, problem.builder):
            yield recipe.plus(FAN), f"Because the residuals of {recipe.name} fan out."
