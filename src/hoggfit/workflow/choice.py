"""Which model is best."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from hoggfit.checks.comparison import LEAST_DIFFERENCE, beats
from hoggfit.design import Formula
from hoggfit.distributions.links.identity import IDENTITY
from hoggfit.model.specification import Specification
from hoggfit.posterior import Fit
from hoggfit.workflow.complaints import BALANCE_CHECKS, FALSE_OUTLIERS, FORMULA_CHECKS, IMPOSSIBLE
from hoggfit.workflow.problem import Problem

RULE = (
    "The best model passed the gate and has every term that the formula states. For an untransformed "
    "response it also has a mean and expects the observed total, if any such model does. Of those that are "
    "not clearly below the top one, it is the first by these tests: it passes its checks, its intervals "
    "stay where the response can lie, it is on the response's own scale, and it is simplest. If a higher "
    "scorer among them tells a different story, that one is best. Clearly means by more than 4 in elpd "
    "and by more than 2.5 standard errors of the difference, or by more than 10 and by far more than the "
    "rows in the lower model's favour could undo."
)
_GROSS = 7.0  # scales from the line
_NOTHING = 1.0  # in elpd
_APART = 2.0  # posterior sds: from zero, or from each of two estimates, so that their intervals do not meet


class Preference(NamedTuple):
    """What settles a tie, in order. Less is better."""

    fails_checks: bool
    is_off_balance: bool
    strays: bool
    faults_of_likelihood: int
    distance_from_own_scale: int
    complexity: tuple[float, ...]


@dataclass(frozen=True)
class Disagreement:
    other: str  # a tied model with a lower score
    coefficient: str | None  # None if they differ on whether there are outliers


@dataclass(frozen=True)
class Choice:
    best: str
    eligible: list[str]
    tied: list[str]  # the eligible models that are not clearly below the top one of them
    settled_by: list[str]  # the fields of `Preference` on which the others among them lost
    passed_over: str | None  # the top scorer with the formula's terms, if it is not eligible
    for_totals: str | None  # a model with sound totals, if the best one's are not
    disagreement: Disagreement | None


def stated_terms(spec: Specification, formula: Formula) -> int:
    """Count the optional parts of the formula that a model uses: group terms, and later statements."""
    statements = spec.likelihood.modelled.keys() & formula.modelled
    return (formula.has_groups and spec.recipe.has_groups) + len(statements)


def score(fit: Fit) -> float:
    return float(fit.pointwise().sum())


def choose(fits: dict[str, Fit], problem: Problem) -> Choice | None:
    formula = problem.design.encoding.formula
    most = max(stated_terms(fit.spec, formula) for fit in fits.values())
    whole = [fit for fit in fits.values() if fit.converged and stated_terms(fit.spec, formula) == most]
    if not whole:
        return None
    eligible = [fit for fit in whole if FALSE_OUTLIERS not in fit.checks.failed] or whole
    # No score shows what a model makes of the values that were not seen.
    if problem.design.is_limited and any(not fit.checks.failed for fit in eligible):
        eligible = [fit for fit in eligible if IMPOSSIBLE not in fit.checks.failed]
    if formula.transform.is_affine:
        with_mean = [fit for fit in eligible if fit.has_mean]
        eligible = [fit for fit in with_mean if fit.is_balanced] or with_mean or eligible
    top, highest = max(eligible, key=score), max(whole, key=score)
    preferences = {fit: _preference(fit, problem) for fit in eligible}
    beaten = [fit for fit in eligible if beats(top, fit)]
    # A model that adds nothing to a plainer loser is no contender, though noise may blur its own loss.
    tied = [
        fit
        for fit in eligible
        if fit not in beaten
        and not any(
            preferences[loser] < preferences[fit] and score(fit) < score(loser) + _NOTHING for loser in beaten
        )
    ]
    best, disagreement = min(tied, key=preferences.__getitem__), None
    lost_on = {
        next(
            (
                field
                for field, a, b in zip(Preference._fields, preferences[best], other, strict=True)
                if a != b
            ),
            None,
        )
        for other in map(preferences.__getitem__, tied)
    }
    for other in sorted(tied, key=score, reverse=True):
        if score(other) <= score(best):
            break
        if (coefficient := _disputed(best, other, problem)) or _alone_sees_outliers(other, best):
            best, disagreement = other, Disagreement(best.name, coefficient)
    for other in sorted(tied, key=preferences.__getitem__):
        if (
            not disagreement
            and score(other) < score(best)
            and (coefficient := _disputed(best, other, problem))
        ):
            disagreement = Disagreement(other.name, coefficient)
    return Choice(
        best.name,
        [fit.name for fit in eligible],
        [fit.name for fit in tied],
        [field for field in Preference._fields if field in lost_on],
        None if highest is top else highest.name,
        _for_totals(best, eligible),
        disagreement,
    )


def _for_totals(best: Fit, eligible: list[Fit]) -> str | None:
    def fails(fit: Fit, *checks: str) -> bool:
        return not fit.has_mean or bool(set(checks).intersection(fit.checks.failed))

    sound = [fit for fit in eligible if not fails(fit, *BALANCE_CHECKS, IMPOSSIBLE)]
    if not sound or not fails(best, *BALANCE_CHECKS):
        return None
    return max(sound, key=lambda fit: (not fit.checks.failed, score(fit))).name


def _preference(fit: Fit, problem: Problem) -> Preference:
    checks, spec, family = fit.checks, fit.spec, fit.family
    is_own_scale = spec.scale == (problem.builder.link or IDENTITY) or (
        family.is_discrete and problem.response.is_small
    )
    # Beyond a limit only the shape of a likelihood speaks, so a log counts as no further off than a log link.
    is_roundabout = spec.takes_log and not spec.likelihood.limits
    # Poisson is no simpler than Normal for tying its variance to its mean, so it is counted as having one.
    size = _parameter_count(fit) + (not family.parameters)
    return Preference(
        bool(checks.failed),
        fit.encoding.transform.is_affine and "balance" in checks.failed,
        checks.strays,
        len(set(checks.failed) - set(FORMULA_CHECKS)),
        (not is_own_scale) + is_roundabout + (problem.response.is_rating and not family.levels),
        (size, family.is_discrete, len(family.parameters), -score(fit)),
    )


def _parameter_count(fit: Fit) -> float:
    """A pooled group effect counts as half of one."""
    effects = sum(len(term.levels) * len(term.names) / (1 + term.pooled) for term in fit.draws.effects)
    return effects + sum(
        bool(figures.sd) for name, figures in fit.record.parameters.items() if name in fit.priors
    )


def _alone_sees_outliers(fit: Fit, other: Fit) -> bool:
    outliers = fit.checks.outliers
    sees = fit.family.is_robust and outliers.count > 1 and outliers.farthest > _GROSS
    return sees and not other.family.is_robust and score(fit) - score(other) > LEAST_DIFFERENCE


def _disputed(first: Fit, second: Fit, problem: Problem) -> str | None:
    """Return the slope on which two models differ most, if they tell different stories.

    On one scale, that is when its estimates lie far apart. Across scales, only signs compare, and only
    those of terms that share no column with another.
    """
    formula, gaps = problem.design.encoding.formula, {}
    if first.spec.recipe.wrapper != second.spec.recipe.wrapper:  # one's slopes leave out some of the zeros
        return None
    for name in first.likelihood.locations:
        columns = first.spec.predictors(problem.design)[name].columns
        uses = Counter(each for inputs in {c.term: c.inputs for c in columns}.values() for each in inputs)
        for column, coefficient in zip(columns, first.draws.coefficients[name].names, strict=True):
            is_alone = not column.is_basis and all(uses[each] == 1 for each in column.inputs)
            if column.is_intercept and formula.curve is None:
                continue
            a, b = (fit.record.parameters[coefficient] for fit in (first, second))
            if not (a.sd and b.sd):
                continue
            scores = a.mean / a.sd, b.mean / b.sd
            flips = scores[0] * scores[1] < 0 and max(map(abs, scores)) > _APART
            is_alike = first.spec.scale == second.spec.scale or formula.curve is not None
            apart = abs(a.mean - b.mean) / (a.sd + b.sd) if is_alike else 0.0
            if apart > _APART or (flips and (is_alike or is_alone)):
                gaps[coefficient] = max(apart, abs(scores[0] - scores[1]) * flips)
    return max(gaps, key=gaps.__getitem__, default=None)
