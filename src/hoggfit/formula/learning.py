"""A formula and a training table become an encoding and a design."""

from dataclasses import replace

import numpy as np

from hoggfit.arrays import Bools, Floats
from hoggfit.errors import InputError
from hoggfit.formula.bases import learn_basis
from hoggfit.formula.combinations import learn_combinations
from hoggfit.formula.design import Design
from hoggfit.formula.encoding import Encoding, Roles
from hoggfit.formula.expression import Expression
from hoggfit.formula.factors import Factor
from hoggfit.formula.groups import GroupLevels, find_paths, group_key
from hoggfit.formula.hints import give_hints, name_absent_cells
from hoggfit.formula.matrices import is_label, lay_out
from hoggfit.formula.recording import recording_step
from hoggfit.formula.refusals import check_columns, check_size
from hoggfit.formula.statements import Formula
from hoggfit.formula.survey import Survey
from hoggfit.formula.terms import Grouping
from hoggfit.table import Table
from hoggfit.table.labels import quote_some
from hoggfit.table.spellings import truth_of

_NO_ROLES = Roles()
_OUT_OF_DOMAIN = {
    **dict.fromkeys(("log", "log2", "log10"), "of 0 or less"),
    "log1p": "of -1 or less",
    "sqrt": "below 0",
}


def learn(formula: Formula, table: Table, roles: Roles = _NO_ROLES, holdout: Bools | None = None) -> Design:
    """Choose the rows, learn levels, knots and scales from them, and refuse what cannot be fitted."""
    survey = Survey(formula, table, roles, holdout)
    values = survey.values
    variables = {name: survey.described[name] for name in survey.variable_names}
    y, outcomes = _response(formula, survey)
    factors = dict.fromkeys(factor for side in formula.sides.values() for factor in side.factors)
    labels = [factor for factor in factors if is_label(factor, variables)]
    for factor in labels:
        _check_baseline(factor, variables[factor.column].levels)
    cells = [
        learn_combinations(lay_out(terms, variables), values, table.name) for terms in formula.term_lists
    ]
    encoding = Encoding(
        formula,
        roles,
        variables,
        measures={name: survey.described[name] for name in survey.measure_names},
        bases={},
        groups={},
        success=outcomes[1] if len(outcomes) == 2 else None,
        failure=outcomes[0] if len(outcomes) == 2 else None,
        missing=tuple(table.options.missing_words),
        ranks=outcomes if len(outcomes) > 2 else (),
        step=recording_step(y),
        cells={number: each for number, each in enumerate(cells) if each.seen},
    )
    check_size(encoding, table.name, values.n_rows)
    give_hints(survey)
    for layout in encoding.layouts.values():
        name_absent_cells(table, layout)
    for factor in factors:
        if factor not in labels:
            encoding.bases[factor.key] = learn_basis(factor, _evaluate(factor.expression, survey))
        elif len(levels := variables[factor.column].levels) == 1:
            raise InputError(
                f'{table.name}: column "{factor.column}" is constant ("{levels[0]}" in every row used), '
                "so its effect cannot be estimated. Remove it from the formula."
            )
    for side in formula.sides.values():
        encoding.groups.update({group_key(g): _learn_groups(g, survey) for g in side.groupings})
    design = Design(
        encoding=encoding,
        source=table.name,
        lines=survey.lines,
        rows=survey.rows,
        dropped_lines=table.lines[survey.dropped],
        y=y,
        data={role: values.numbers[column] for role, column in roles.given.items()},
        columns=values.columns(variables),
        predictors=encoding.build_predictors(values, flagged=False),
        line_unit=table.line_unit,
    )
    check_columns(design)
    return _share_memory(design)


def _share_memory(design: Design) -> Design:
    """Hold a column that is also a column of X only once."""
    columns = dict(design.columns)
    for parameter, predictor in design.predictors.items():
        for term in design.encoding.formula.sides[parameter].terms:
            if len(term) == 1 and term[0].kind == "column" and term[0].name in predictor.names:
                columns[term[0].column] = predictor.X[:, predictor.names.index(term[0].name)]
    return replace(design, columns=columns)


def _response(formula: Formula, survey: Survey) -> tuple[Floats, tuple[str, ...]]:
    """Return y on its own scale and, for a text response, its levels from the lowest up."""
    name, table = formula.response.names[0], survey.table
    for column in survey.measure_names:
        if survey.described[column].kind == "date":
            raise InputError(f'{table.name}: column "{column}" holds dates, which can only be predictors.')
    if survey.described[name].kind != "label":
        y = _evaluate(formula.response, survey)
        _evaluate(formula.left, survey)
        if (folded := np.isnan(formula.transform.forward(y))).any():
            remedy = f"{formula.response_text} could not be turned back into it. Model another scale."
            raise table.bad_values(
                formula.response.text, survey.rows[folded], "below 0 under a power", remedy
            )
        return y, ()
    levels, codes = survey.described[name].levels, survey.values.codes[name]
    truths, is_ordered = [truth_of(level) for level in levels], survey.labels[name].ordered
    if len(levels) > 2 and is_ordered:
        table.notice(
            f'the response "{name}" is read as the ranks 1 to {len(levels)} of {quote_some(levels)}.'
        )
        return codes.astype(float) + 1, levels
    if len(levels) > 2 or truths == [None]:
        raise InputError(
            f'{table.name}: the response "{name}" is text with {len(levels):,} '
            f"level{'s' * (len(levels) > 1)} ({quote_some(levels)}). It must be numbers, two labels, or an "
            "ordered categorical."
        )
    if len(levels) == 1:
        success, failure = (levels[0], "False") if truths[0] else ("True", levels[0])
    else:
        success, failure = levels if truths == [True, False] and not is_ordered else reversed(levels)
    table.notice(f'the response "{name}" counts "{success}" as 1 and "{failure}" as 0.')
    reading = f'two labels, "{success}" as 1 and "{failure}" as 0'
    survey.described[name] = replace(survey.described[name], reading=reading, levels=(failure, success))
    return np.array([float(level == success) for level in levels])[codes], (failure, success)


def _evaluate(expression: Expression, survey: Survey) -> Floats:
    """Evaluate on the training rows, blaming the innermost step that has no finite value."""
    numbers = survey.values.numbers
    result = expression.evaluate(numbers)
    if np.isfinite(result).all():
        return result
    for node in reversed(list(expression.node.walk())):
        step = Expression(node)
        if node.is_name or not step.names or not (bad := ~np.isfinite(step.evaluate(numbers))).any():
            continue
        column, what = step.names[0], f"for which {node.text} is not a finite number"
        remedy = "Correct or remove those rows, or change the formula."
        if node.kind == "call" and node.value in _OUT_OF_DOMAIN:
            column, what = Expression(node.children[0]).text, _OUT_OF_DOMAIN[node.value]
            remedy = f"{node.text} is not defined there. {remedy}"
        elif len(step.names) > 1:
            column, what = step.text, "with no finite result"
        raise survey.table.bad_values(column, survey.rows[bad], what, remedy)
    raise expression.node.error("this is not a finite number.")


def _check_baseline(factor: Factor, levels: tuple[str, ...]) -> None:
    if factor.baseline is not None and factor.baseline not in levels:
        raise factor.expression.node.error(
            f'"{factor.baseline}" is not among this column\'s levels: {quote_some(levels)}.'
        )


def _learn_groups(grouping: Grouping, survey: Survey) -> GroupLevels:
    codes, levels, first = find_paths(grouping.columns, survey.values)
    if len(levels) == 1:
        raise grouping.node.error(
            f'"{grouping.name}" has one group ("{levels[0]}") in {survey.table.name}, so nothing can vary '
            "by it. Remove it from the formula."
        )
    if grouping.by is None:
        return GroupLevels(levels)
    classes = survey.values.codes[grouping.by]
    if (astray := classes != classes[first][codes]).any():
        raise survey.table.bad_values(
            grouping.by,
            survey.rows[astray],
            f'unlike that of earlier rows in the same "{grouping.name}"',
            f"Each group needs one class: write gr({grouping.by}:{grouping.name}, by={grouping.by}).",
        )
    return GroupLevels(levels, tuple(classes[first].tolist()))
