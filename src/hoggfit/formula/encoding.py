"""All that was learnt from the training table, and its use on new rows."""

from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.formula.design import Design, Predictor, Status, merge_status
from hoggfit.formula.groups import GroupLevels, build_group_term, group_key
from hoggfit.formula.matrices import Layout, lay_out
from hoggfit.formula.statements import Formula, parse
from hoggfit.formula.terms import Term
from hoggfit.formula.transform import Transform
from hoggfit.formula.variables import (
    Values,
    Variable,
    number_status,
    read_new_labels,
    read_new_numbers,
    read_new_rows,
)
from hoggfit.table import Table

_NEEDED_TO_PREDICT = ("exposure", "trials")


@dataclass(frozen=True)
class Roles:
    """Names of the columns that are neither response nor predictor."""

    exposure: str | None = None
    trials: str | None = None
    weights: str | None = None
    se: str | None = None

    @property
    def given(self) -> dict[str, str]:
        return {role: column for role, column in vars(self).items() if column is not None}


@dataclass(frozen=True)
class Encoding:
    """`variables` holds the predictor and group columns, `measures` those of the response and the roles.

    `success` and `failure` are the levels of a text response, coded 1 and 0. `missing` is what --missing
    named in training, which holds for new rows too.
    """

    formula: Formula
    roles: Roles
    variables: dict[str, Variable]
    measures: dict[str, Variable]
    bases: dict[str, list[float]]
    groups: dict[str, GroupLevels]
    success: str | None = None
    failure: str | None = None
    missing: tuple[str, ...] = ()

    @property
    def response_name(self) -> str:
        return self.formula.response.text

    @property
    def transform(self) -> Transform:
        return self.formula.transform

    @property
    def readings(self) -> dict[str, str]:
        """One line on how each column was read, the response first."""
        return {name: variable.reading for name, variable in (self.measures | self.variables).items()}

    @cached_property
    def layouts(self) -> dict[tuple[Term, ...], Layout]:
        sides = self.formula.sides.values()
        term_lists = [*(side.terms for side in sides), *(g.terms for side in sides for g in side.groupings)]
        return {terms: lay_out(terms, self.variables) for terms in term_lists}

    def to_json(self) -> dict[str, Any]:
        return {
            "formula": self.formula.text,
            "roles": asdict(self.roles),
            "variables": {name: _to_lists(variable) for name, variable in self.variables.items()},
            "measures": {name: _to_lists(variable) for name, variable in self.measures.items()},
            "bases": self.bases,
            "groups": {key: _to_lists(levels) for key, levels in self.groups.items()},
            "success": self.success,
            "failure": self.failure,
            "missing": list(self.missing),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Encoding":
        return cls(
            formula=parse(stored["formula"]),
            roles=Roles(**stored["roles"]),
            variables={name: Variable(**_to_tuples(kept)) for name, kept in stored["variables"].items()},
            measures={name: Variable(**_to_tuples(kept)) for name, kept in stored["measures"].items()},
            bases=stored["bases"],
            groups={key: GroupLevels(**_to_tuples(kept)) for key, kept in stored["groups"].items()},
            success=stored["success"],
            failure=stored["failure"],
            missing=tuple(stored["missing"]),
        )

    def apply(self, table: Table) -> Design:
        """Encode new rows. Every row is kept; those that cannot be scored are flagged."""
        table = table.with_missing(self.missing)
        values = read_new_rows(table, self.variables)
        data = {
            role: read_new_numbers(table, column, habit=self.measures[column].habit)
            for role, column in self.roles.given.items()
            if role in _NEEDED_TO_PREDICT or table.has(column)
        }
        flags: list[Status] = [{"missing_input": np.isnan(data[r])} for r in _NEEDED_TO_PREDICT if r in data]
        flags += [number_status(values.numbers[n], self.variables[n]) for n in self.formula.curve_columns]
        return Design(
            encoding=self,
            source=table.name,
            lines=table.lines,
            rows=np.arange(table.n_rows),
            dropped_lines=table.lines[:0],
            y=self._observed(table),
            data=data,
            columns=values.columns(self.variables),
            predictors=self.build_predictors(values, flagged=True),
            common_status=merge_status(flags, table.n_rows),
            line_unit=table.line_unit,
        )

    def build_predictors(self, values: Values, flagged: bool) -> dict[str, Predictor]:
        def build(layout: Layout) -> tuple[Floats, Status]:
            if flagged:
                return layout.flagged_matrix(values, self.bases)
            return layout.matrix(values, self.bases), merge_status([], values.n_rows)

        predictors = {}
        for name, side in self.formula.sides.items():
            groups = []
            for grouping in side.groupings:
                layout = self.layouts[grouping.terms]
                matrix, status = build(layout)
                by_levels = () if grouping.by is None else self.variables[grouping.by].levels
                slopes = (matrix, layout.names(intercept="1"), status)
                groups.append(
                    build_group_term(grouping, self.groups[group_key(grouping)], by_levels, values, slopes)
                )
            layout = self.layouts[side.terms]
            matrix, status = build(layout)
            unusable = status["missing_input"] | status["unknown_level"]
            predictors[name] = Predictor(
                matrix, layout.names(), layout.terms, tuple(groups), unusable, status
            )
        return predictors

    def _observed(self, table: Table) -> Floats | None:
        response = self.formula.response
        if not all(table.has(name) for name in response.names):
            return None
        measures = {name: self.measures[name] for name in response.names}
        if (outcome := measures[response.names[0]]).kind == "label":
            codes, _ = read_new_labels(table, response.names[0], outcome.levels)
            known = (codes >= 0) & (codes < len(outcome.levels))
            return np.where(known, codes == outcome.levels.index(str(self.success)), np.nan)
        numbers = read_new_rows(table, measures).numbers
        y = response.evaluate(numbers)
        return np.where(np.isfinite(y + sum(numbers.values())), y, np.nan)


def _to_lists(record: Variable | GroupLevels) -> dict[str, Any]:
    stored = {field.name: getattr(record, field.name) for field in fields(record)}
    return {name: list(value) if isinstance(value, tuple) else value for name, value in stored.items()}


def _to_tuples(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()}
