"""Which rows `--holdout` sets aside."""

from hoggfit.arrays import Bools
from hoggfit.design.conditions import Condition
from hoggfit.errors import InputError
from hoggfit.table import Table
from hoggfit.table.labels import quote_some


def held_out_rows(table: Table, rule: str) -> Bools:
    condition = Condition.read(table, rule)
    held, name = condition.rows(table, "--holdout"), condition.column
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
