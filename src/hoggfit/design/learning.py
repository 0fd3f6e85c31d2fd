"""A formula and a training table become an encoding and a design."""

from dataclasses import replace

import numpy as np

from hoggfit.arrays import Bools
from hoggfit.design.arrays import Design
from hoggfit.design.encoding import Encoding, Roles
from hoggfit.design.formula import Formula
from hoggfit.design.hints import describe_limits, give_hints
from hoggfit.design.limits import StatedLimits
from hoggfit.design.outcomes import StatedLabels, read_response
from hoggfit.design.recording import recording_step
from hoggfit.design.refusals import check_columns, check_limits, check_size
from hoggfit.design.survey import Survey
from hoggfit.errors import InputError
from hoggfit.table import Table
from hoggfit.terms.training import Training

_NO_ROLES, _NO_LABELS, _NO_LIMITS = Roles(), StatedLabels(), StatedLimits()
_FEWEST_EXACT = 10  # rows, to show the step by themselves


def learn(
    formula: Formula,
    table: Table,
    roles: Roles = _NO_ROLES,
    holdout: Bools | None = None,
    labels: StatedLabels = _NO_LABELS,
    limits: StatedLimits = _NO_LIMITS,
) -> Design:
    """Choose the rows, learn levels, knots and scales from them, and refuse what cannot be fitted."""
    if formula.response.node.is_name and table.has(formula.response.text) and not labels.are_given:
        limits = limits.with_signs_of(table, formula.response.text)
    survey = Survey(formula, limits.plain(table), roles, holdout, response_is_label=labels.are_given)
    if len(survey.rows) == 1 and formula.factors:
        raise InputError(
            f"{table.name}: 1 usable row cannot determine the effect of any predictor. Add rows."
        )
    training = Training(survey.table, survey.rows, survey.inputs)
    y, outcomes = read_response(formula, survey, training, labels)
    ranges = limits.ranges(table, survey.rows, y, is_training=True)
    exact = y if ranges is None else y[np.isnan(ranges[:, 0])]
    encoding = Encoding(
        formula.learn(training),
        roles,
        survey.inputs.variables,
        measures={name: survey.described[name] for name in survey.measure_names},
        success=outcomes[1] if len(outcomes) == 2 else None,
        failure=outcomes[0] if len(outcomes) == 2 else None,
        missing=tuple(table.options.missing_words),
        ranks=outcomes if len(outcomes) > 2 else (),
        step=recording_step(exact if len(exact) >= _FEWEST_EXACT else y),
        limits=limits,
    )
    check_size(encoding.formula, table.name, len(survey.rows))
    give_hints(survey, formula)
    design = Design(
        encoding=encoding,
        source=table.name,
        lines=survey.lines,
        rows=survey.rows,
        dropped_lines=table.lines[survey.dropped],
        y=y,
        data={role: survey.inputs.numbers[column] for role, column in roles.given.items()},
        columns=survey.inputs.columns(),
        predictors=encoding.predictors(survey.inputs, flagged=False),
        line_unit=table.line_unit,
        ranges=ranges,
        window=limits.window(table, survey.rows, is_training=True),
    )
    check_limits(design)
    describe_limits(table, design)
    check_columns(design)
    return _share_memory(design)


def _share_memory(design: Design) -> Design:
    """Hold a column that is also a column of X only once."""
    shared = {
        column.inputs[0]: values
        for predictor in design.predictors.values()
        for column, values in zip(predictor.columns, predictor.X.T, strict=True)
        if column.is_input
    }
    return replace(design, columns=design.columns | shared)
