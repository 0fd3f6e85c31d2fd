"""Which likelihoods the ladder tries, given the response and what the user has stated."""

from dataclasses import dataclass

import numpy as np

from hoggfit.design import Design
from hoggfit.distributions.family import Family, all_parameters, families
from hoggfit.distributions.links.log import LOG
from hoggfit.distributions.parameter import LOCATION
from hoggfit.distributions.prior import Prior
from hoggfit.distributions.response import Response
from hoggfit.distributions.usual import FOR_AMOUNTS, FOR_COUNTS, FOR_LOSSES, FOR_SHARES, HURDLE, first_family
from hoggfit.model.build import Builder
from hoggfit.model.recipe import FAN, GROUPS, LOG_LINK, LOG_Y, Recipe
from hoggfit.model.specification import Specification
from hoggfit.model.statements import Statements
from hoggfit.workflow.rates import counts_behind

_LARGEST_LOG = 50.0  # an offset beyond this is no log of anything
_FEWEST_VALUES = 4  # for a hurdle to have a scatter to fit beside its zeros and ones


@dataclass(frozen=True)
class Plan:
    first: Recipe
    rivals: list[Recipe]  # the first's own, which are fitted beside it
    later: list[Recipe]  # other readings of the response, which are fitted with the formula's group terms
    possible: list[Recipe]  # every model that the ladder might reach
    reads_response: bool  # whether every likelihood that suits the response is among them


def default_start(design: Design, response: Response) -> Recipe:
    family = first_family(response, not design.encoding.transform.is_identity)
    # A rate that is given with --exposure is no amount. A model of counts refuses it, with the remedy.
    is_rate = family == FOR_LOSSES and not response.is_whole and counts_behind(design, "exposure") is not None
    return Recipe((FOR_COUNTS if is_rate else family).name)


def is_pinned(design: Design, statements: Statements) -> bool:
    """Whether the user has said something that holds only on the scale of the formula's left side."""
    formula = design.encoding.formula
    unitless = {name for name, parameter in all_parameters().items() if parameter.kind == "shape"}
    stated = [
        name
        for name, prior in statements.priors.items()
        if name not in unitless and not (isinstance(prior, Prior) and prior.kind == "LKJ")
    ]
    return bool(
        "se" in design.data
        or formula.curve
        or formula.states_a_fan
        or not formula.transform.is_identity
        or stated
    )


def make_plan(asked: Recipe | None, builder: Builder, response: Response) -> Plan:
    design, statements, formula = builder.design, builder.statements, builder.design.encoding.formula
    reads = asked is None and not is_pinned(design, statements)
    # A statement about a robust likelihood's own parameter shows that the user expects it to be fitted.
    robust = {p.name for family in families().values() if family.is_robust for p in family.parameters}
    expects_robust = not robust.isdisjoint(statements.priors)
    first = asked or default_start(design, response)
    if asked is None and first == Recipe():
        if multiplies_response(builder, response):
            first = _multiplicative(response)
        elif reads and not expects_robust and _are_counts(design, response):
            first = Recipe(FOR_COUNTS.name)
    first = _first_that_honours(first, asked is not None, builder, response)
    is_open = asked is None and first == Recipe()
    may_skip_robust = is_open and not expects_robust

    rivals = [Recipe.parse(name) for name in first.base.rivals]
    later = [
        Recipe(family.name)
        for family in families().values()
        if family.discount_is_probability
        and family != first.base
        and ("se" in design.data or (is_open and (family.suits(response) or expects_robust)))
    ]
    if is_open and reads:
        later += [Recipe(family.name) for family in _suited(response) if not family.is_robust]
        later += [Recipe(traits=frozenset([LOG_Y]))] * response.is_amount
        later += _hurdles(response)

    def worth_trying(recipes: list[Recipe]) -> list[Recipe]:
        # A robust likelihood would take a pile of equal values for the whole story.
        return [
            recipe.plus(*first.traits)
            for recipe in recipes * (not is_saturated(design))
            if honours(recipe.plus(*first.traits), builder)
            and not (may_skip_robust and response.has_pile and recipe.family.is_robust)
        ]

    rivals, later = worth_trying(rivals), worth_trying(later)
    possible = [first, *rivals, *later]
    if formula.has_groups and not first.has_groups:
        possible += [recipe.plus(GROUPS) for recipe in possible]
    possible += [recipe.plus(FAN) for recipe in possible if can_fan(recipe, builder)]
    return Plan(first, rivals, later, list(dict.fromkeys(possible)), reads)


def is_saturated(design: Design) -> bool:
    """Whether no row is left over to show the scatter."""
    return design.n_rows <= max(1, sum(len(predictor.names) for predictor in design.predictors.values()))


def _suited(response: Response) -> list[Family]:
    """Counts come first. Large ones are seldom Poisson, and a dispersion tells cheaply if they can be."""
    order = 1 if response.is_small else -1
    suited = [family for family in families().values() if family.suits(response)]
    return sorted(suited, key=lambda f: (not f.is_count, order * len(f.parameters), -f.support.upper))


def _hurdles(response: Response) -> list[Recipe]:
    """For amounts with zeros, and for shares with zeros or ones."""
    if 0 < len(response.levels) < _FEWEST_VALUES:
        return []
    names = [FOR_SHARES.name] * response.is_share_with_ends
    names += [FOR_AMOUNTS.name, LOG_Y] * response.is_amount_with_zeros
    return [Recipe.parse(f"{name}+{HURDLE}") for name in names]


def multiplies_response(builder: Builder, response: Response) -> bool:
    """Whether an offset is a log, and the response may not be one already."""
    formula = builder.design.encoding.formula
    is_as_given = formula.transform.is_identity and builder.link in (None, LOG)
    return formula.implied_link == LOG and is_as_given and response.support.lower >= 0


def _multiplicative(response: Response) -> Recipe:
    """The usual model with a log link."""
    if response.is_censored and response.is_plainly_counts:
        return Recipe(FOR_COUNTS.name)
    usual = [FOR_LOSSES] * response.has_many_zeros + [FOR_COUNTS, FOR_AMOUNTS, FOR_LOSSES]
    suited = [family for family in usual if family.suits(response) and "se" not in response.roles]
    return Recipe(suited[0].name) if suited else Recipe(traits=frozenset([LOG_LINK]))


def _are_counts(design: Design, response: Response) -> bool:
    """Whether nobody would take them for measurements."""
    by_labels = all(variable.kind == "label" for variable in design.encoding.variables.values())
    is_table = response.may_be_counts and by_labels and bool(design.columns) and is_saturated(design)
    return response.is_plainly_counts or is_table


def honours(recipe: Recipe, builder: Builder) -> bool:
    """Whether it has each parameter that has a statement, and can take the limits, link and offset."""
    design, link = builder.design, builder.link
    spec = Specification.of(recipe, design.encoding, link, builder.response)
    family, formula = spec.family, design.encoding.formula
    if spec.likelihood.limits and not family.has_tails:
        return False
    if family.thresholds and not (formula.curve is None and design.predictors[LOCATION].has_intercept):
        return False
    has_parameters = {p.name for p in family.parameters}.issuperset(formula.always_modelled)
    if link is not None:
        return has_parameters and family.accepts(link) and LOG_Y not in recipe.traits
    offset = design.predictors[LOCATION].offset if LOCATION in design.predictors else None
    overflows = offset is not None and recipe.is_bounded and np.abs(offset).max() > _LARGEST_LOG
    return has_parameters and not overflows


def _first_that_honours(usual: Recipe, is_asked: bool, builder: Builder, response: Response) -> Recipe:
    """If none does it is the usual one, which is then refused with the reason."""
    others = [Recipe.parse(name).plus(*usual.traits) for name in usual.base.rivals]
    if not is_asked:
        has_statements = bool(builder.design.encoding.formula.always_modelled)
        suited = [Recipe(family.name) for family in _suited(response)]
        others += [*suited, *_hurdles(response)] if response.is_small else [*_hurdles(response), *suited]
        others += [*(Recipe(name) for name in families() if has_statements), Recipe()]
    first = next((recipe for recipe in [usual, *others] if honours(recipe, builder)), usual)
    return first.for_statements(builder.design.encoding.formula.always_modelled)


def can_fan(recipe: Recipe, builder: Builder) -> bool:
    dispersion, formula = recipe.family.dispersion, builder.design.encoding.formula
    if dispersion is None or dispersion.name in (*formula.always_modelled, *formula.locations):
        return False
    if isinstance(builder.statements.priors.get(dispersion.name), float):
        return False
    predictor = builder.outline(recipe.plus(FAN)).predictors(builder.design)[dispersion.name]
    return bool(predictor.inputs or predictor.groups or predictor.offset is not None)
