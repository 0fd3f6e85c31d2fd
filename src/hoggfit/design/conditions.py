"""The rows that meet a condition such as `year>=2024`, `status=alive` or `paid>=limit`."""

import operator
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hoggfit.arrays import Bools, Floats
from hoggfit.errors import InputError
from hoggfit.table import Table, read_table
from hoggfit.table.labels import match_labels, quote_some, tidy_label
from hoggfit.table.spellings import truth_of

_COMPARISONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_RULE = re.compile(rf"\s*(`[^`]+`|[^<>=]+?)\s*({'|'.join(_COMPARISONS)})\s*(.+?)\s*")


@dataclass(frozen=True)
class Condition:
    """With no `edge`, it is the column's last value. A row with an empty cell meets none."""

    column: str
    sign: str = "="
    edge: str | None = None
    edge_is_column: bool = False

    @classmethod
    def read(cls, table: Table, text: str) -> "Condition":
        if table.has(text) or not (parts := _RULE.fullmatch(text)):
            return cls(text.strip("`"))
        name, edge = parts[1].strip("`"), parts[3]
        is_column = (
            table.has(edge.strip("`")) and not edge[0].isdigit() and table.column(name).kind != "label"
        )
        return cls(name, parts[2], edge.strip("`" if is_column else "\"'"), is_column)

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column, str(self.edge)) if self.edge_is_column else (self.column,)

    def rows(self, table: Table, option: str, is_strict: bool = True) -> Bools:
        """Unless it `is_strict`, the table need not have the label that it names."""
        column = table.column(self.column, quantity=self.edge_is_column)
        edge: float | Floats
        if column.kind == "label":
            values, edge = self._ranks(table, option, is_strict)
        else:
            values = table.lenient(self.column, column.kind, column.habit)
            if self.edge is None:
                edge = np.nanmax(values)
            elif self.edge_is_column:
                edge = table.column(self.edge, quantity=True, labels_ok=False).values
            else:
                edge = read_table(pd.DataFrame({self.column: [self.edge]})).lenient(self.column, column.kind)[
                    0
                ]
        return _COMPARISONS[self.sign](values, edge) & ~np.isnan(values + edge)

    def _ranks(self, table: Table, option: str, is_strict: bool) -> tuple[Floats, float]:
        labels, name = table.labels(self.column), self.column
        order = list(labels.categories) if labels.ordered else natural_order(list(labels.categories))
        if order is None and not (self.edge is not None and self.sign in ("=", "==", "!=")):
            raise InputError(
                f'{option}: the labels of "{name}" in {table.name} have no order. Name one, as in '
                f'"{name}={labels.categories[-1]}".'
            )
        order = order or list(labels.categories)
        edge = (
            len(order) - 1 if self.edge is None else match_labels([tidy_label(self.edge)], tuple(order))[0][0]
        )
        if is_strict and not 0 <= edge < len(order):
            raise InputError(
                f'{option}: column "{name}" of {table.name} has no label "{self.edge}". '
                f"It has {quote_some(order)}."
            )
        codes = labels.reorder_categories(order).codes
        return np.where(codes < 0, np.nan, codes), edge


def natural_order(labels: list[str]) -> list[str] | None:
    """Labels have one if they differ in their numbers alone. False and true count as 0 and 1."""
    texts = {label: label if (truth := truth_of(label)) is None else str(int(truth)) for label in labels}
    if len({re.sub(r"\d+", "0", text) for text in texts.values()}) > 1:
        return None
    return sorted(labels, key=lambda label: [int(digits) for digits in re.findall(r"\d+", texts[label])])
