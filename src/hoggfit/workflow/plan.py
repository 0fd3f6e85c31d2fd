"""Which likelihoods the ladder tries, given the response and what the user has stated."""

from dataclasses import dataclass

from hoggfit.distributions.families import families
from hoggfit.distributions.prior import Prior
from hoggfit.formula import Design
from hoggfit.model.predictors import predictors_of
from hoggfit.model.recipe import Recipe
from hoggfit.model.response import Response
from hoggfit.model.statements import Statements

FAN, GROUPS = "heteroscedastic", "hierarchical"


@dataclass(frozen=True)
class Plan:
    first: Recipe
    rivals: list[Recipe]  # the first's own, which are fitted beside it
    later: list[Recipe]  # other readings of the response, which are fitted with the formula's group terms
    possible: list[Recipe]  # every model that the ladder might reach
    reads_response: bool  # whether every likelihood that suits the response is among them


def default_start(design: Design) -> Recipe:
    assert design.y is not None
    if "trials" in design.data:
        return Recipe("binomial")
    if "exposure" in design.data:
        return Recipe("poisson")
    low, high = design.y.min(), design.y.max()
    two_valued = ((design.y == low) | (design.y == high)).all() and (
        {low, high} <= {0, 1} or (low < high and design.n_rows > 2)
    )
    is_plain = design.encoding.transform.is_identity and "se" not in design.data
    return Recipe("bernoulli" if two_valued and is_plain else "normal")


def is_pinned(design: Design, statements: Statements) -> bool:
    """Whether the user has said something that holds only on the scale of the formula's left side."""
    formula = design.encoding.formula
    unitless = {p.name for family in families().values() for p in family.parameters if p.kind == "shape"}
    stated = [
        name
        for name, prior in statements.priors.items()
        if name not in unitless and not (isinstance(prior, Prior) and prior.kind == "LKJ")
    ]
    return bool(
        "se" in design.data
        or formula.curve
        or formula.has_sigma
        or not formula.transform.is_identity
        or stated
    )


def make_plan(asked: Recipe | None, design: Design, response: Response, statements: Statements) -> Plan:
    first, pinned = asked or default_start(design), is_pinned(design, statements)
    reads = asked is None and not pinned
    is_open = asked is None and first == Recipe()
    # A statement about a robust likelihood's own parameter shows that the user expects it to be fitted.
    robust = {p.name for family in families().values() if family.is_robust for p in family.parameters}
    may_skip_robust = is_open and robust.isdisjoint(statements.priors)
    if may_skip_robust and reads and (response.is_plainly_counts or _is_table_of_counts(design, response)):
        first, is_open = Recipe("poisson"), False
    names = list(first.family.rivals) * (not is_saturated(design))
    # On a short scale, or above many zeros, a mixture would call ordinary rows outliers.
    may_have_outliers = not (response.is_rating or response.has_many_zeros) or not may_skip_robust
    later = ["mixture"] * (
        ((is_open and may_have_outliers) or "se" in design.data) and first.likelihood != "mixture"
    )
    if is_open and reads:
        # A weight means one thing to a count and another to a measurement, so the two would not compare.
        if response.may_be_counts and "weights" not in design.data:
            # Large numbers are seldom Poisson, and the negative binomial tells cheaply whether they can be.
            later += ["poisson", "negative_binomial"][:: 1 if response.is_small else -1]
        later += ["gamma", "log_y"] * response.is_amount + ["beta"] * response.is_share

    def specs(names: list[str]) -> list[Recipe]:
        found = [Recipe.parse(name).plus(*first.traits) for name in names]
        # A robust likelihood would take a pile of equal values for the whole story.
        return [
            spec for spec in found if not (may_skip_robust and response.has_pile and spec.family.is_robust)
        ]

    rivals, others = specs(names), specs(later * (not is_saturated(design)))
    possible = [first, *rivals, *others]
    if design.encoding.formula.has_groups and not first.has_groups:
        possible += [spec.plus(GROUPS) for spec in possible]
    possible += [spec.plus(FAN) for spec in possible if _can_fan(spec, design, statements)]
    return Plan(first, rivals, others, list(dict.fromkeys(possible)), reads)


def is_saturated(design: Design) -> bool:
    """Whether no row is left over to show the scatter."""
    return design.n_rows <= max(1, sum(len(predictor.names) for predictor in design.predictors.values()))


def _is_table_of_counts(design: Design, response: Response) -> bool:
    by_labels = all(variable.kind == "label" for variable in design.encoding.variables.values())
    return response.may_be_counts and by_labels and bool(design.columns) and is_saturated(design)


def _can_fan(spec: Recipe, design: Design, statements: Statements) -> bool:
    if not spec.family.has_sigma or isinstance(statements.priors.get("sigma"), float):
        return False
    sigma = predictors_of(spec.plus(FAN), design)["sigma"]
    return bool(set(sigma.names) - {"Intercept"} or sigma.groups)
