"""A linear predictor as arrays. Every kind of term comes down to these, and nothing above sees more."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from hoggfit.arrays import Bools, Floats, Ints
from hoggfit.formula.syntax import Node
from hoggfit.terms.status import Status, merge_status

type Rows = Ints | Bools | slice


def take_rows[T: Any](arrays: Mapping[str, T], rows: Rows) -> dict[str, T]:
    return {name: values[rows] for name, values in arrays.items()}


@dataclass(frozen=True)
class Column:
    """What one coefficient multiplies."""

    name: str
    term: str  # a prior may name it, for all of its columns
    inputs: tuple[str, ...] = ()  # the table's columns that it is made of, once for each factor
    is_input: bool = False  # it is that one column, unchanged
    is_basis: bool = False  # it means something only with the rest of its term
    prior_width: float = 1.0  # for an indicator: how many times wider than a plain one's its prior is

    @property
    def is_intercept(self) -> bool:
        return not self.inputs


INTERCEPT = Column("Intercept", "Intercept")


@dataclass(frozen=True)
class GroupDesign:
    """Effects that vary by group, and are pooled by a scale that is learnt.

    In new rows, code len(levels) + i stands for new_levels[i], and -1 for a row whose label or slope
    cannot be used. `by_codes` gives the class of each level and then of each new level.
    """

    factor: str
    levels: tuple[str, ...]
    codes: Ints
    Z: Floats
    names: tuple[str, ...]
    inputs: tuple[str, ...]  # the table's columns that say which group a row is in
    node: Node  # where the formula has it
    correlated: bool = True
    new_levels: tuple[str, ...] = ()
    by_levels: tuple[str, ...] = ()
    by_codes: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    status: Status = field(default_factory=dict)

    def take(self, rows: Rows) -> "GroupDesign":
        return replace(self, codes=self.codes[rows], Z=self.Z[rows], status=take_rows(self.status, rows))


@dataclass(frozen=True)
class Predictor:
    """X @ coefficients + each group's Z · effects + offset. `status` leaves the groups aside."""

    X: Floats  # in the user's units
    columns: tuple[Column, ...] = ()
    groups: tuple[GroupDesign, ...] = ()
    offset: Floats | None = None
    status: Status = field(default_factory=dict)

    @classmethod
    def sum_of(cls, parts: Sequence["Predictor"]) -> "Predictor":
        matrices = [part.X for part in parts if part.columns] or [parts[0].X]
        offsets = [part.offset for part in parts if part.offset is not None]
        return cls(
            matrices[0] if len(matrices) == 1 else np.asfortranarray(np.hstack(matrices)),
            tuple(column for part in parts for column in part.columns),
            tuple(group for part in parts for group in part.groups),
            np.sum(offsets, axis=0) if offsets else None,
            merge_status([part.status for part in parts], len(parts[0].X)),
        )

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def terms(self) -> tuple[str, ...]:
        return tuple(column.term for column in self.columns)

    @property
    def has_intercept(self) -> bool:
        return bool(self.columns) and self.columns[0].is_intercept

    @property
    def inputs(self) -> tuple[str, ...]:
        """The table's columns that X is made of."""
        return tuple(dict.fromkeys(name for column in self.columns for name in column.inputs))

    def take(self, rows: Rows) -> "Predictor":
        return replace(
            self,
            X=self.X[rows],
            groups=tuple(group.take(rows) for group in self.groups),
            offset=None if self.offset is None else self.offset[rows],
            status=take_rows(self.status, rows),
        )
