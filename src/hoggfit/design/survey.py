"""Read the columns that a formula uses, choose the rows, and describe what they hold."""

import numpy as np

from hoggfit.arrays import Bools, Floats, Ints
from hoggfit.design.encoding import Roles
from hoggfit.design.formula import Formula
from hoggfit.errors import InputError, name_lines
from hoggfit.formula.expression import is_pi
from hoggfit.table import Table
from hoggfit.table.columns import Column
from hoggfit.table.labels import quote_some
from hoggfit.terms.inputs import Inputs, Variable


class Survey:
    """The used columns of a training table, cut to the rows that have a value in all of them."""

    def __init__(
        self, formula: Formula, table: Table, roles: Roles, holdout: Bools | None, response_is_label: bool
    ) -> None:
        self.table = table
        factors = formula.factors
        computed = [f.expression for f in factors if f.reads == "numbers"]
        self.slopes = [factor.column for factor in factors if factor.is_plain]
        quantities = [*formula.curve_columns, *(name for each in computed for name in each.names)]
        self.measure_names = list(dict.fromkeys([*formula.response.names, *roles.given.values()]))
        in_order = [*formula.curve_columns, *(name for f in factors for name in f.expression.names)]
        self.variable_names = list(dict.fromkeys([*in_order, *formula.label_columns]))
        self._check_names(formula)

        if response_is_label and not formula.left.node.is_name:
            raise formula.left.node.error("--success and --ranks need the response to be a plain column.")
        outcomes = [formula.left.text] * formula.left.node.is_name
        free = self.slopes + outcomes * (not response_is_label)
        forced = {*quantities, *roles.given.values(), *(set(formula.response.names) - set(outcomes))}
        self.columns: dict[str, Column] = {
            name: table.column(
                name, quantity=name in forced or name in self.measure_names, labels_ok=name not in forced
            )
            for name in dict.fromkeys([*self.measure_names, *self.variable_names])
            if name in forced or name in free
        }
        self.labels = {name: c.values for name, c in self.columns.items() if c.kind == "label"}
        as_labels = [*outcomes * response_is_label, *formula.label_columns]
        self.labels |= {n: table.labels(n) for n in as_labels if n not in self.labels}
        self.rows, self.dropped = self._choose_rows(holdout)
        self.lines = table.lines[self.rows]
        self.inputs = Inputs(len(self.rows), {})
        self.described = {name: self._describe(name) for name in [*self.measure_names, *self.variable_names]}
        self.inputs.variables.update({name: self.described[name] for name in self.variable_names})

    def _check_names(self, formula: Formula) -> None:
        for name in [*self.measure_names, *self.variable_names]:
            hint = f" If it is a parameter, add a statement: {name} ~ 1." * (name in formula.curve_columns)
            self.table.position(name, hint)
        expressions = [factor.expression for factor in formula.factors]
        for expression in [formula.left, *expressions, *([formula.curve] if formula.curve else [])]:
            for node in list(expression.node.walk())[1:]:
                if is_pi(node) and self.table.has("pi"):
                    raise node.error("pi is also a column. Write `pi` for the column or 3.14159265359.")
        if formula.response.node.is_name:
            response = self.table.position(formula.response.text)
            if any(self.table.position(name) == response for name in self.variable_names):
                raise formula.response.node.error("the response cannot also be a predictor or a group.")

    def _choose_rows(self, holdout: Bools | None) -> tuple[Ints, Ints]:
        table = self.table
        offered = np.ones(table.n_rows, dtype=bool) if holdout is None else ~holdout
        gaps = {name: np.isnan(c.values) for name, c in self.columns.items() if c.kind != "label"}
        gaps |= {name: (labels.codes < 0) | gaps.get(name, False) for name, labels in self.labels.items()}
        incomplete = np.logical_or.reduce(list(gaps.values())) & offered
        counts = {name: int((gap & offered).sum()) for name, gap in gaps.items()}
        blame = ", ".join(f'{count:,} in "{name}"' for name, count in counts.items() if count)
        rows, dropped = np.flatnonzero(offered & ~incomplete), np.flatnonzero(incomplete)
        if not len(rows):
            why = f"every row has a missing value ({blame})" if blame else "there are no rows to fit"
            raise InputError(f"{table.name}: {why}.")
        if len(dropped):
            where = name_lines(table.lines[dropped], len(dropped), table.line_unit)
            table.notice(
                f"left out {len(dropped):,} of {int(offered.sum()):,} rows for missing values "
                f"({where}): {blame}."
            )
        return rows, dropped

    def _describe(self, name: str) -> Variable:
        if name in self.labels and name not in self.inputs.codes:
            self._keep_labels(name)
        levels = self.inputs.levels.get(name, ())
        column = self.columns.get(name)
        if column is None or column.kind == "label":
            commonest = levels[int(np.bincount(self.inputs.codes[name]).argmax())]
            return Variable(
                "label", f"labels, {len(levels):,} levels: {quote_some(levels)}", commonest, levels=levels
            )
        x: Floats = column.values if len(self.rows) == self.table.n_rows else column.values[self.rows]
        if np.isinf(x).any():
            raise self.table.bad_values(name, self.rows[np.isinf(x)], "of infinity", "Correct or empty them.")
        origin, reading = 0.0, column.reading
        if column.kind == "date":
            origin = float(np.floor(x.min()))
            x = x - origin
            reading += f", as days since {np.datetime64(int(origin), 'D')}"
        self.inputs.numbers[name] = x
        low, high = float(x.min()), float(x.max())
        reading += f", from {low:.6g} to {high:.6g}"
        middle = float(np.quantile(x, 0.5))
        return Variable(column.kind, reading, middle, low, high, levels, origin, column.habit)

    def _keep_labels(self, name: str) -> None:
        labels = self.labels[name]
        codes = labels.codes[self.rows]
        present = np.bincount(codes, minlength=len(labels.categories)) > 0
        self.inputs.codes[name] = (np.cumsum(present) - 1)[codes]
        self.inputs.levels[name] = tuple(labels.categories[present].tolist())
