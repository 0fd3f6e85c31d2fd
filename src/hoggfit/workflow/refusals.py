"""Refuse, before anything is fitted, data that a model cannot describe."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from hoggfit.design import Design
from hoggfit.design.refusals import too_few_rows
from hoggfit.distributions.family import families, wrappers
from hoggfit.distributions.link import Link, links
from hoggfit.distributions.links.identity import IDENTITY
from hoggfit.distributions.links.log import LOG
from hoggfit.distributions.parameter import LOCATION
from hoggfit.distributions.support import COUNTS
from hoggfit.distributions.usual import FOR_RANKS
from hoggfit.errors import InputError
from hoggfit.memory import check_memory
from hoggfit.model.build import Builder
from hoggfit.model.defaults import between_atoms
from hoggfit.model.parts import Model
from hoggfit.model.recipe import FAN, LOG_LINK, LOG_Y, Recipe
from hoggfit.model.specification import Specification
from hoggfit.workflow.plan import is_saturated

_MOST_STORED_VALUES = 500_000_000  # 4 GB of draws for one model
_DWARFING = 3


def check_roles(design: Design) -> None:
    columns = design.encoding.roles.given
    for role, values in design.data.items():
        design.refuse(
            values < 0, columns[role], f"below 0, which --{role} cannot be", "Correct or remove those rows."
        )
    for role in {"exposure", "trials"}.intersection(design.data):
        impossible = (design.data[role] == 0) & (design.y != 0)
        design.refuse(
            impossible, columns[role], "of 0 where the response is not 0", "Correct or remove those rows."
        )
    formula = design.encoding.formula
    if not formula.transform.is_identity and (ratio := errors_over_spread(design)) is not None:
        raise InputError(
            f'{design.source}: the errors in column "{columns["se"]}" dwarf the response: they are '
            f"{ratio:,.0f} times its whole spread. --se is taken on the scale of {formula.response_text}, "
            f"not of {formula.response.text}. Convert the errors, or model {formula.response.text} itself."
        )


def errors_over_spread(design: Design) -> float | None:
    """Return how many times known errors exceed the response's whole spread, if that cannot be chance."""
    if "se" not in design.data or design.n_rows < 3 or not design.data["se"].all():
        return None
    y, se = design.encoding.transform.forward(np.asarray(design.y)), design.data["se"]
    squares = np.sum(((y - np.average(y, weights=se**-2)) / se) ** 2)
    ratio = float(np.sqrt((len(y) - 1) / squares)) if squares else 0.0
    return ratio if ratio > _DWARFING and special.chdtr(len(y) - 1, squares) < 1e-3 else None


def check_comparable(recipes: Sequence[Recipe], design: Design) -> None:
    kinds = {recipe.family.is_discrete: recipe.name for recipe in recipes}
    causes = {
        "a weight counts observations in one and divides the variance in the other": "weights" in design.data,
        "the response is rescaled": not design.encoding.transform.is_identity,
        "a censored range holds whole steps in one and not in the other": not design.is_exact.all(),
    }
    for cause in (cause for cause, applies in causes.items() if applies and len(kinds) > 1):
        raise InputError(
            f'LOO cannot compare "{kinds[True]}" with "{kinds[False]}", since {cause}. '
            "Fit them in separate runs."
        )


def read_link(name: str | None) -> Link | None:
    usable = {key: link for key, link in links().items() if any(f.accepts(link) for f in families().values())}
    if name is not None and name.lower() not in usable:
        raise InputError(f'--link must be one of {", ".join(usable)}, not "{name}".')
    return None if name is None else usable[name.lower()]


def check_statements_are_used(specs: Sequence[Specification], design: Design) -> None:
    for name in design.encoding.formula.always_modelled:
        if not any(name in spec.likelihood.modelled for spec in specs):
            able = [
                key for key, family in families().items() if any(p.name == name for p in family.parameters)
            ]
            able += [
                key for key, wrapper in wrappers().items() if any(p.name == name for p in wrapper.offered)
            ]
            raise InputError(
                f"The formula has a statement for {name}, which none of the models to be fitted has. It is a "
                f"parameter of {', '.join(able)}: choose that, or remove the statement."
            )


def check(recipe: Recipe, builder: Builder, draws: int) -> None:
    _check_recipe(recipe, builder.design, builder.link)
    _check_specification(builder.outline(recipe), builder.design, draws)
    _check_model(builder.build(recipe), builder.design)


def _check_recipe(recipe: Recipe, design: Design, link: Link | None) -> None:
    family, encoding, traits = recipe.family, design.encoding, recipe.traits
    formula, roles, model = encoding.formula, encoding.roles.given, f'Model "{recipe.name}"'
    for role in roles.keys() - set(family.roles):
        able = ", ".join(name for name, other in families().items() if role in other.roles)
        raise InputError(
            f"{model} cannot use --{role}, which is for {able}. Drop it or choose another model."
        )
    if link is not None and not family.accepts(link):
        able = ", ".join(name for name, other in families().items() if other.accepts(link))
        raise InputError(
            f"{model} cannot use --link {link.name}, which is for {able}. Drop it or choose one of those."
        )
    dispersion = family.dispersion.name if family.dispersion else None
    is_ordinal, has_atoms = recipe.base == FOR_RANKS, recipe.wrapper or family.support.atoms
    needs = {
        "needs --trials, the column with the number of trials": "trials" in family.roles
        and "trials" not in roles,
        "needs a group term in the formula, such as (1 | g)": recipe.has_groups
        and not any(term.has_groups for term in formula.terms),
        "would take a log twice. Remove log_y or the formula's transform": LOG_Y in traits
        and not encoding.transform.is_affine,
        "cannot use --se, which is on the scale of the formula's left side": LOG_Y in traits
        and "se" in roles,
        "cannot put a link on a curve. Write exp() in the curve": (LOG_LINK in traits or link is not None)
        and formula.curve is not None,
        "already has its coefficients on the log scale. Drop --link": (
            LOG_LINK in traits and link not in (None, LOG)
        )
        or (LOG_Y in traits and link not in (None, IDENTITY)),
        f"lets {dispersion} vary, and the curve has a parameter of that name. Rename it": FAN in traits
        and dispersion in formula.locations,
        f"cannot fit {formula.response_text}. Model the response itself": not family.scale
        and not encoding.transform.is_affine,
        f"cannot fit {formula.response_text}. Give the response as it is": not encoding.transform.is_identity
        and (is_ordinal or has_atoms or (family.is_discrete and design.is_limited)),
        "has no closed CDF, so it cannot be censored or truncated. Choose another model": design.is_limited
        and not family.has_tails,
        "has thresholds in place of an intercept. Give a straight formula, with no 0 +": is_ordinal
        and not (formula.curve is None and design.predictors[LOCATION].has_intercept),
    }
    for fault, applies in needs.items():
        if applies:
            raise InputError(f"{model} {fault}.")


def _check_specification(spec: Specification, design: Design, draws: int) -> None:
    family, model = spec.family, f'Model "{spec.name}"'
    # Counts and known errors bring their own scatter.
    if is_saturated(design) and (family.support != COUNTS or family.parameters) and "se" not in design.data:
        raise too_few_rows(design.encoding.formula, design.source, design.n_rows)
    _check_response(spec, design)
    predictors = spec.predictors(design).values()
    count = sum(len(p.names) + sum(len(g.levels) * len(g.names) for g in p.groups) for p in predictors)
    if count * draws > _MOST_STORED_VALUES:
        raise InputError(
            f"{model} has {count:,} parameters, and {draws:,} draws of each pass the limit of "
            f"{_MOST_STORED_VALUES:,} values. Use fewer --draws, or coarser groups."
        )
    check_memory(count * draws, f"{model}, with {count:,} parameters,", "Use fewer --draws.")


def _check_response(spec: Specification, design: Design) -> None:
    encoding, likelihood = design.encoding, spec.likelihood
    response, data = encoding.response_name, likelihood.data(design)
    y = data["y"]
    if spec.takes_log:
        design.refuse(
            ~np.isfinite(y),
            response,
            "of 0 or less, which have no log",
            "For zeros, use log_y+hurdle. Or drop log_y.",
        )
    if spec.family.scale and likelihood.link.lower == 0 and not (y > 0).any():
        raise InputError(
            f'{design.source}: column "{response}" is never above 0, as a log link needs. Drop the link.'
        )
    for bad, role, what, remedy in likelihood.violations(data):
        design.refuse(bad, encoding.roles.given.get(role, response), what, remedy)
    if spec.family.support.atoms and len(np.unique(between_atoms(likelihood, data))) < 2:
        ends = " and ".join(f"{atom:g}" for atom in likelihood.atoms)
        raise InputError(
            f'{design.source}: the response "{response}" has under two values other than {ends}, so there '
            "are no amounts to model. Fit it as yes or no."
        )
    if not spec.family.is_discrete and "se" not in data and np.ptp(y) == 0 and design.ranges is None:
        rows = "its only row" if len(y) == 1 else "every row used"
        raise InputError(
            f'{design.source}: the response "{response}" is {y[0]:g} in {rows}, so there is no '
            "scatter to model."
        )


def _check_model(model: Model, design: Design) -> None:
    scale = model.scalars.get(family.scale.name) if (family := model.likelihood.family).scale else None
    if scale == 0:
        column = str(design.encoding.roles.se)
        design.refuse(
            model.data["se"] == 0,
            column,
            "of 0, and sigma is fixed at 0",
            "Give their errors, or free sigma.",
        )
    likelihood = model.likelihood
    if (
        likelihood.family.is_discrete
        or "se" in model.data
        or isinstance(scale, float)
        or not design.is_exact.all()
    ):
        return
    y, mu = model.data["y"], likelihood.location(model.linear_values(model.start), model.data)
    if np.abs(y - mu).max() <= 1e-14 * np.abs(y).max():
        raise InputError(
            f'{design.source}: the formula fits "{design.encoding.response_name}" exactly in all '
            f"{len(y):,} rows, so "
            "there is no scatter to model. Add rows, or remove a predictor that is computed from "
            "the response."
        )
