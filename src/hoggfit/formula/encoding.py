"""All that was learnt from the training table, and its use on new rows."""

from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.formula.combinations import Combinations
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

    `success` and `failure` are the levels of a text response, coded 1 and 0; `ranks` are those of an
    ordered one, coded from 1. `missing` is what --missing named in training, which holds for new rows too.
    `step` is the one that the response was recorded in, or 0. With `is_rate`, the table gives the response
    per unit of exposure, and designs hold it as a count. `cells` is keyed by place in `formula.term_lists`.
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
    ranks: tuple[str, ...] = ()
    step: float = 0.0
    is_rate: bool = False
    cells: dict[int, Combinations] = field(default_factory=dict)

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
        return {
            terms: self.cells.get(number, Combinations({}, {})).applied_to(lay_out(terms, self.variables))
            for number, terms in enumerate(self.formula.term_lists)
        }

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
            "ranks": list(self.ranks),
            "step": self.step,
            "is_rate": self.is_rate,
            "cells": {str(number): cells.to_json() for number, cells in self.cells.items()},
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
            ranks=tuple(stored["ranks"]),
            step=stored["step"],
            is_rate=stored["is_rate"],
            cells={int(number): Combinations.from_json(cells) for number, cells in stored["cells"].items()},
        )

    def apply(self, table: Table) -> Design:
        """Encode new rows. Every row is kept; those that cannot be scored are flagged."""
        table = table.with_missing(self.missing)
        values = read_new_rows(table, self.variables)
        data = {
            role: read_new_numbers(table, column, habit=self.measures[column].habit)
            for role, column in self.roles.given.items()
            if table.has(column) or (role in _NEEDED_TO_PREDICT and not self.is_rate)
        }
        y = self.observed(table)
        if self.is_rate:  # a rate is known whatever the exposure, which is then taken as 1
            exposure = data.get("exposure", np.zeros(table.n_rows))
            data["exposure"] = np.where(np.isnan(exposure) | (exposure == 0), 1.0, exposure)
            y = None if y is None else np.round(y * np.where(exposure > 0, exposure, np.nan))
        flags: list[Status] = [{"missing_input": np.isnan(data[r])} for r in _NEEDED_TO_PREDICT if r in data]
        flags += [number_status(values.numbers[n], self.variables[n]) for n in self.formula.curve_columns]
        return Design(
            encoding=self,
            source=table.name,
            lines=table.lines,
            rows=np.arange(table.n_rows),
            dropped_lines=table.lines[:0],
            y=y,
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

    def observed(self, table: Table) -> Floats | None:
        """Return the response as the table gives it, if it does."""
        response = self.formula.response
        if not all(table.has(name) for name in response.names):
            return None
        measures = {name: self.measures[name] for name in response.names}
        if (outcome := measures[response.names[0]]).kind == "label":
            codes, _ = read_new_labels(table, response.names[0], outcome.levels)
            known = (codes >= 0) & (codes < len(outcome.levels))
            coded = codes + 1 if self.ranks else codes == outcome.levels.index(str(self.success))
            return np.where(known, coded, np.nan)
        numbers = read_new_rows(table, measures).numbers
        y = response.evaluate(numbers)
        return np.where(np.isfinite(y + sum(numbers.values())), y, np.nan)


def _to_lists(record: Variable | GroupLevels) -> dict[str, Any]:
    stored = {field.name: getattr(record, field.name) for field in fields(record)}
    return {name: list(value) if isinstance(value, tuple) else value for name, value in stored.items()}


def _to_tuples(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()}
