"""Read new rows to match what training saw."""

import numpy as np

from hoggfit.arrays import Floats, Ints
from hoggfit.table import Table
from hoggfit.table.labels import match_labels
from hoggfit.terms.inputs import Inputs, Variable


def read_new_rows(table: Table, variables: dict[str, Variable]) -> Inputs:
    """Read each column as the kind that it was in training, whatever it looks like here."""
    inputs = Inputs(table.n_rows, variables)
    for name, variable in variables.items():
        if variable.kind != "label":
            inputs.numbers[name] = read_new_numbers(table, name, variable.kind, variable.habit)
            inputs.numbers[name] -= variable.origin
        if variable.levels:
            inputs.codes[name], inputs.levels[name] = read_new_labels(table, name, variable.levels)
    return inputs


def read_new_numbers(table: Table, name: str, kind: str = "number", habit: str | None = None) -> Floats:
    numbers = table.lenient(name, kind, habit)
    numbers[np.isinf(numbers)] = np.nan
    return numbers


def read_new_labels(table: Table, name: str, known: tuple[str, ...]) -> tuple[Ints, tuple[str, ...]]:
    codes, found = table.label_codes(name)
    positions, levels, lookalikes = match_labels(found, known)
    if lookalikes:
        label, level = lookalikes[0]
        table.notice(f'column "{name}" has "{label}", which is taken as new although training had "{level}".')
    return np.append(positions, -1)[codes], levels
