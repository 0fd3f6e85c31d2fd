"""Which rows `--holdout` sets aside."""

import operator
import re

import numpy as np
import pandas as pd

from hoggfit.arrays import Bools
from hoggfit.errors import InputError
from hoggfit.table import Table, read_table
from hoggfit.table.labels import quote_some
from hoggfit.table.spellings import truth_of

_COMPARISONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_RULE = re.compile(r"\s*(`[^`]+`|[^<>=]+?)\s*(>=|<=|==|=|>|<)\s*(.+?)\s*")


def held_out_rows(table: Table, rule: str) -> Bools:
    """A bare column name means its last value. Labels have an order if one is declared, or if they differ in
    numbers alone.
    """
    parts = None if table.has(rule) else _RULE.fullmatch(rule)
    name = (parts[1] if parts else rule).strip("`")
    column = table.column(name)
    if column.kind == "label":
        labels = table.labels(name)
        order = list(labels.categories)
        if not labels.ordered:
            order.sort(key=lambda label: _pattern_and_numbers(label)[1])
        is_ordered = labels.ordered or len({_pattern_and_numbers(label)[0] for label in order}) == 1
        if not (is_ordered or (parts and parts[2] in ("=", "=="))):
            raise InputError(
                f'--holdout: the labels of "{name}" in {table.name} have no order. Name one, as in '
                f'"{name}={order[-1]}".'
            )
        if parts and parts[3].strip("\"'") not in order:
            raise InputError(f'--holdout: column "{name}" of {table.name} has no label "{parts[3]}".')
        codes = labels.reorder_categories(order).codes
        values = np.where(codes < 0, np.nan, codes)
        edge: float = order.index(parts[3].strip("\"'")) if parts else len(order) - 1
    else:
        values = table.lenient(name, column.kind, column.habit)
        edge = (
            read_table(pd.DataFrame({name: [parts[3]]})).lenient(name, column.kind)[0]
            if parts
            else np.nanmax(values)
        )
    held = _COMPARISONS[parts[2] if parts else "="](values, edge)
    if held.all() or not held.any():
        raise InputError(
            f'--holdout "{rule}" matches {"every" if held.any() else "no"} row of {table.name}. '
            'Give a rule that splits the rows, such as "year>=2024".'
        )
    shown = quote_some(
        [str(label) for label in table.take(held).labels(name).remove_unused_categories().categories]
    )
    table.notice(f'held out {held.sum():,} of {table.n_rows:,} rows, where "{name}" is {shown}.')
    return held


def _pattern_and_numbers(label: str) -> tuple[str, list[int]]:
    """False and true count as 0 and 1, so that a column of flags holds out its true rows."""
    text = label if (truth := truth_of(label)) is None else str(int(truth))
    return re.sub(r"\d+", "0", text), [int(digits) for digits in re.findall(r"\d+", text)]
