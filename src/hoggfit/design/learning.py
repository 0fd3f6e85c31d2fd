"""A formula and a training table become an encoding and a design."""

from dataclasses import replace

from hoggfit.arrays import Bools
from hoggfit.design.arrays import Design
from hoggfit.design.encoding import Encoding, Roles
from hoggfit.design.formula import Formula
from hoggfit.design.hints import give_hints
from hoggfit.design.outcomes import read_response
from hoggfit.design.recording import recording_step
from hoggfit.design.refusals import check_columns, check_size
from hoggfit.design.survey import Survey
from hoggfit.table import Table
from hoggfit.terms.training import Training

_NO_ROLES = Roles()


def learn(
    formula: Formula,
    table: Table,
    roles: Roles = _NO_ROLES,
    holdout: Bools | None = None,
    success: str | None = None,
) -> Design:
    """Choose the rows, learn levels, knots and scales from them, and refuse what cannot be fitted."""
    survey = Survey(formula, table, roles, holdout, response_is_label=success is not None)
    training = Training(table, survey.rows, survey.inputs)
    y, outcomes = read_response(formula, survey, training, success)
    encoding = Encoding(
        formula.learn(training),
        roles,
        survey.inputs.variables,
        measures={name: survey.described[name] for name in survey.measure_names},
        success=outcomes[1] if len(outcomes) == 2 else None,
        failure=outcomes[0] if len(outcomes) == 2 else None,
        missing=tuple(table.options.missing_words),
        ranks=outcomes if len(outcomes) > 2 else (),
        step=recording_step(y),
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
    )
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
