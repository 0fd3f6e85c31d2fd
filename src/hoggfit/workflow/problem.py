"""Turn a table and options into a problem that is known to be fit to run."""

from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property

import numpy as np

from hoggfit.arrays import Bools, Ints
from hoggfit.cores import single_threaded_blas
from hoggfit.design import Design, Roles, learn, parse
from hoggfit.design.hints import hint_at_piles
from hoggfit.design.limits import StatedLimits
from hoggfit.design.outcomes import StatedLabels
from hoggfit.distributions.response import Response
from hoggfit.distributions.support import YES_OR_NO
from hoggfit.distributions.usual import FOR_RANKS
from hoggfit.errors import InputError, name_lines
from hoggfit.model.build import Builder, response_of
from hoggfit.model.recipe import FAN, GROUPS, Recipe
from hoggfit.model.statements import Statements
from hoggfit.table import Table
from hoggfit.workflow import refusals
from hoggfit.workflow.holdout import held_out_rows
from hoggfit.workflow.options import FitOptions
from hoggfit.workflow.plan import Plan, default_start, make_plan, multiplies_response
from hoggfit.workflow.rates import as_counts


@dataclass(frozen=True)
class Problem:
    design: Design
    options: FitOptions
    builder: Builder
    table: Table
    response: Response
    plan: Plan
    named: tuple[str, ...]  # the models asked for in its place, if any
    held_out: Table | None
    clusters: Ints | None  # the groups that --loo-group leaves out
    notices: tuple[str, ...]

    @cached_property
    def data_hash(self) -> str:
        return self.design.data_hash()


def prepare(table: Table, options: FitOptions, masses: tuple[float, ...] = ()) -> Problem:
    """`masses` are those of another run, which this one's scores are to be compared with."""
    named = tuple(
        dict.fromkeys(n for name in (options.models or "").lower().split(",") if (n := "".join(name.split())))
    )
    recipes = [Recipe.parse(name) for name in named if name != "ols"]
    asked = None if options.family in (None, "ols") else Recipe.parse(str(options.family))
    named = named or (("ols",) if options.family == "ols" else ())
    statements, link = Statements.parse(options.prior), refusals.read_link(options.link)
    held = held_out_rows(table, options.holdout) if options.holdout else None
    if named:
        asked = recipes[0] if recipes else Recipe()
    labels = StatedLabels(
        options.success, options.ranks, FOR_RANKS in [r.base for r in [*recipes, asked] if r]
    )
    design = _learn(table, options, options.formula, held, labels)
    recipes = [recipe.for_statements(design.encoding.formula.always_modelled) for recipe in recipes]
    first = asked or default_start(design, response_of(design))
    if first.family.support == YES_OR_NO and (recoded := _as_zero_and_one(table, design)):
        design, asked = _learn(table, options, recoded, held, labels), first
    if asked is None or asked.family.is_count:
        design = as_counts(table, design, is_asked=asked is not None)
    builder = Builder(design, statements, link)
    plan = make_plan(asked, builder, response := builder.response)
    possible = recipes if named else plan.possible
    atoms = [builder.outline(recipe).likelihood.atoms for recipe in possible if recipe.family.support.atoms]
    builder.masses = tuple(sorted(set(masses).union(*atoms)))
    refusals.check_comparable(possible, design)
    if "ols" in named and (
        design.encoding.formula.curve is not None or {"exposure", "trials"} & design.data.keys()
    ):
        raise InputError(
            '"ols" fits a straight formula, with no curve, --exposure or --trials. Remove it from --models.'
        )
    if "ols" in named and design.is_limited:
        raise InputError(
            '"ols" would take every value as exact, so it cannot have censoring or truncation. Use "normal".'
        )
    with single_threaded_blas():
        for recipe in possible or [Recipe()]:
            refusals.check(recipe, builder, options.draws * options.chains)
    if possible:
        _check_statements(builder)
        refusals.check_statements_are_used([builder.outline(recipe) for recipe in possible], design)
    hint_at_piles(table, design, builder.outline(plan.first).likelihood.atoms)
    for notice in _notices(design, possible):
        table.notice(notice)
    if not (asked or link or plan.first.family.is_discrete) and multiplies_response(builder, response):
        table.notice(
            f'the offset is a log, so it is taken to multiply "{design.encoding.response_name}". '
            "If that is a log too, give --link identity."
        )
    clusters = _clusters(table, design, options.loo_group) if options.loo_group else None
    return Problem(
        design,
        options,
        builder,
        table,
        response,
        plan,
        named,
        None if held is None else table.take(held),
        clusters,
        tuple(table.notices),
    )


def read_limits(table: Table, options: FitOptions) -> StatedLimits:
    return StatedLimits.read(
        table,
        options.right_censored,
        options.left_censored,
        options.interval_end,
        options.truncated_below,
        options.truncated_above,
    )


def _learn(table: Table, options: FitOptions, text: str, held: Bools | None, labels: StatedLabels) -> Design:
    formula, roles = parse(text), Roles(options.exposure, options.trials, options.weights, options.se)
    limits = read_limits(table, options)
    design = learn(formula, table, roles, held, labels, limits)
    refusals.check_roles(design)
    if not (empty := ~design.is_informative).any():
        return design
    lines = name_lines(design.lines[empty], int(empty.sum()), design.line_unit)
    table.notice(f"left out for zero exposure, trials or weight, which carries no information: {lines}.")
    aside = np.zeros(table.n_rows, dtype=bool) if held is None else held.copy()
    aside[design.rows[empty]] = True
    return replace(
        learn(formula, table, roles, aside, labels, limits),
        dropped_lines=np.union1d(design.dropped_lines, design.lines[empty]),
    )


def _as_zero_and_one(table: Table, design: Design) -> str | None:
    """Return the formula with a response of two other numbers, such as 1 and 2, rescaled to 0 and 1."""
    formula, values = design.encoding.formula, np.unique(np.asarray(design.y)).tolist()
    if len(values) != 2 or values == [0, 1] or not formula.transform.is_identity:
        return None
    low, high = values
    table.notice(f'the response "{formula.response.text}" counts {high:g} as success and {low:g} as failure.')
    left = f"I((({formula.response_text}) {'-' if low >= 0 else '+'} {abs(low)!r}) / {high - low!r})"
    return formula.text.replace(formula.response_text, left, 1)


def _check_statements(builder: Builder) -> None:
    offered = list(dict.fromkeys(builder.lookup.offered))
    for name in (builder.statements.at_means & builder.lookup.used) - builder.lookup.placed:
        raise InputError(
            f'--prior: "{name}" cannot be stated with predictors at their means. That is for an intercept '
            "with an unbounded prior, and for the sd and correlations of one with correlated slopes."
        )
    for name in builder.statements.priors.keys() - builder.lookup.used:
        near = get_close_matches(name, offered, n=1)
        hint = (
            f'Did you mean "{near[0]}"?'
            if near
            else f"They have {', '.join(offered[:12])}{', ...' * (len(offered) > 12)}."
        )
        raise InputError(
            f'--prior names "{name}", which is not a parameter of any model to be fitted. {hint}'
        )


def _notices(design: Design, recipes: list[Recipe]) -> list[str]:
    formula, notices = design.encoding.formula, []
    if (ratio := refusals.errors_over_spread(design)) is not None:
        notices.append(
            f'the errors in "{design.encoding.roles.se}" are {ratio:,.0f} times the whole spread of '
            f"{formula.response_text}, on whose scale they are taken. Check their units."
        )
    if recipes and formula.has_groups and not any(recipe.has_groups for recipe in recipes):
        notices.append(
            "none of these models uses the formula's group terms. Add +hierarchical to a model's name."
        )
    if (
        recipes
        and formula.states_a_fan
        and not any(FAN in recipe.traits and recipe.family.scale for recipe in recipes)
    ):
        notices.append(
            "none of these models is heteroscedastic, so the formula's sigma statement is not used."
        )
    if any(GROUPS in recipe.traits for recipe in recipes):
        sizes = {
            g.factor: len(g.levels) for predictor in design.predictors.values() for g in predictor.groups
        }
        notices += [
            f'"{name}" has only {n} groups, so its group scale rests largely on its prior.'
            for name, n in sizes.items()
            if n < 5
        ]
    if (
        recipes
        and recipes[0].family.is_discrete
        and np.ptp(y := np.asarray(design.y) / design.data.get("trials", 1.0)) == 0
    ):
        notices.append(
            f"every row has the same outcome ({y[0]:g}), so the size of the estimates comes from the prior."
        )
    return notices


def _clusters(table: Table, design: Design, column: str) -> Ints:
    codes = table.labels(column).codes[design.rows]
    design.refuse(
        codes < 0, column, "missing, which --loo-group cannot place", "Fill in or remove those rows."
    )
    levels, clusters = np.unique(codes, return_inverse=True)
    if len(levels) < 2:
        raise InputError(
            f'--loo-group: column "{column}" of {table.name} has one group, so none can be left out.'
        )
    return clusters
