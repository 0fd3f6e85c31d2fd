"""All that was learnt from the training table."""

from dataclasses import dataclass

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.design.formula import Formula
from hoggfit.design.limits import StatedLimits
from hoggfit.design.new_rows import read_new_labels, read_new_rows
from hoggfit.formula.transform import Transform
from hoggfit.table import Table
from hoggfit.terms.inputs import Inputs, Variable
from hoggfit.terms.predictor import Predictor

_NO_LIMITS = StatedLimits()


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
    per unit of exposure, and designs hold it as a count.
    """

    formula: Formula  # with what its terms have learnt
    roles: Roles
    variables: dict[str, Variable]
    measures: dict[str, Variable]
    success: str | None = None
    failure: str | None = None
    missing: tuple[str, ...] = ()
    ranks: tuple[str, ...] = ()
    step: float = 0.0
    is_rate: bool = False
    limits: StatedLimits = _NO_LIMITS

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

    def is_logged(self, column: str) -> bool:
        """Whether it is above 0, and the formula takes its log."""
        logs = [factor.expression.names for factor in self.formula.factors if factor.is_logarithm]
        return (column,) in logs and (self.variables[column].low or 0) > 0

    def predictors(self, inputs: Inputs, flagged: bool) -> dict[str, Predictor]:
        return {
            name: Predictor.sum_of([term.encode(inputs, flagged) for term in side])
            for name, side in self.formula.sides.items()
        }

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
        numbers = read_new_rows(self.limits.plain(table), measures).numbers
        y = response.evaluate(numbers)
        return np.where(np.isfinite(y + sum(numbers.values())), y, np.nan)
