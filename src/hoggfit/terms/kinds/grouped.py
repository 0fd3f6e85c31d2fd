"""(1 + x | g): effects that vary by group. A nested label is keyed by its whole path."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from hoggfit.arrays import Ints
from hoggfit.documents import unstored
from hoggfit.formula.arguments import bind_arguments
from hoggfit.formula.limits import MAX_GROUP_COLUMNS
from hoggfit.formula.syntax import Node
from hoggfit.terms.factor import Factor
from hoggfit.terms.inputs import Inputs
from hoggfit.terms.matrix import Matrix
from hoggfit.terms.predictor import GroupDesign, Predictor
from hoggfit.terms.products import expand, read_products, summands
from hoggfit.terms.status import is_unusable, merge_status
from hoggfit.terms.term import Term
from hoggfit.terms.training import Training

_NOWHERE = Node("end")


@dataclass(frozen=True, kw_only=True)
class Grouped(Term):
    """One (slopes | columns), after nesting is expanded. Under gr(by=), each class has its own spread."""

    kind = "grouped"
    functions: ClassVar = {"gr": "It belongs after a bar, as in (1 | gr(region, by=type))."}
    has_groups = True

    slopes: Matrix
    columns: tuple[str, ...]
    correlated: bool
    by: str | None
    node: Node = unstored(_NOWHERE)
    levels: tuple[str, ...] = ()
    by_codes: tuple[int, ...] = ()  # the class of each level

    @classmethod
    def read(cls, summand: Node) -> Sequence[Self]:
        if (bar := summand).kind != "bar":
            return ()
        if len(bar.children) > 2:
            raise bar.error("a group term has one bar. For nested groups write (1 | a/b).")
        if any(node.kind == "bar" for node in bar.children[0].walk()):
            raise bar.error("group terms cannot hold group terms. For nested groups write (1 | a/b).")
        if not (products := read_products(summands(bar.children[0]))):
            raise bar.children[0].error("no term is left. For an intercept alone write 1.")
        groups, by = bar.children[1].unwrapped(), None
        if groups.is_call("gr"):
            if (by := bind_arguments(groups, ("by",)).get("by")) and not by.is_name:
                raise by.error("expected a column name, as in gr(region, by=type).")
            groups = groups.children[0]
        if not (paths := expand(groups)):
            raise groups.error("no group column is left.")
        return [
            cls(
                text=f"({bar.text})",
                slopes=Matrix(products),
                columns=tuple(map(_group_column, path)),
                correlated=bar.operators == ("|",),
                by=by.value if by else None,
                node=bar,
            )
            for path in paths
        ]

    @property
    def name(self) -> str:
        return ":".join(self.columns)

    @property
    def factors(self) -> tuple[Factor, ...]:
        return self.slopes.factors

    @property
    def label_columns(self) -> tuple[str, ...]:
        return (*self.columns, self.by) if self.by else self.columns

    @property
    def values_per_row(self) -> int:
        return self.slopes.width

    def learn(self, training: Training) -> Self:
        slopes = self.slopes.learn(training)
        if slopes.width > MAX_GROUP_COLUMNS:
            raise self.node.error(
                f"this varies {slopes.width:,} coefficients by group; the limit is {MAX_GROUP_COLUMNS}."
            )
        codes, levels, first = _find_paths(self.columns, training.inputs)
        if len(levels) == 1:
            raise self.node.error(
                f'"{self.name}" has one group ("{levels[0]}") in {training.table.name}, so nothing can vary '
                "by it. Remove it from the formula."
            )
        if self.by is None:
            return replace(self, slopes=slopes, levels=levels)
        classes = training.inputs.codes[self.by]
        if (astray := classes != classes[first][codes]).any():
            raise training.bad_values(
                astray,
                self.by,
                f'unlike that of earlier rows in the same "{self.name}"',
                f"Each group needs one class: write gr({self.by}:{self.name}, by={self.by}).",
            )
        return replace(self, slopes=slopes, levels=levels, by_codes=tuple(classes[first].tolist()))

    def encode(self, inputs: Inputs, flagged: bool) -> Predictor:
        Z, slope_status = self.slopes.encode(inputs, flagged)
        (codes, new_levels), n_known = self._codes(inputs), len(self.levels)
        flags = {"missing_input": codes < 0}
        by_codes = np.array(self.by_codes, dtype=np.int64)
        by_levels = inputs.variables[self.by].levels if self.by else ()
        if self.by:
            # A new group takes its spread from its own row's class, whatever other rows say.
            classes, is_new = inputs.codes[self.by], codes >= n_known
            flags["missing_input"] |= is_new & (classes < 0)
            flags["unknown_level"] = is_new & (classes >= len(by_levels))
            pairs, inverse = np.unique(
                np.stack([codes[is_new], classes[is_new]]), axis=1, return_inverse=True
            )
            codes[is_new] = n_known + inverse.ravel()
            new_levels = [new_levels[code - n_known] for code in pairs[0]]
            by_codes = np.append(by_codes, np.where(pairs[1] < len(by_levels), pairs[1], -1))
        status = merge_status([slope_status, flags], inputs.n_rows)
        codes[is_unusable(status)], Z[is_unusable(status)] = -1, 0.0
        status["new_group"] = codes >= n_known
        group = GroupDesign(
            factor=self.name,
            levels=self.levels,
            codes=codes,
            Z=Z,
            names=tuple("1" if column.is_intercept else column.name for column in self.slopes.columns),
            inputs=self.columns,
            node=self.node,
            correlated=self.correlated,
            new_levels=tuple(new_levels),
            by_levels=by_levels,
            by_codes=by_codes,
            status=status,
        )
        return Predictor(np.empty((inputs.n_rows, 0)), groups=(group,))

    def _codes(self, inputs: Inputs) -> tuple[Ints, list[str]]:
        """Return each row's place among the known levels and then the new ones, and the new ones."""
        paths, labels, _ = _find_paths(self.columns, inputs)
        places = np.array([self._places.get(label, -1) for label in labels], dtype=np.int64)
        fresh = np.flatnonzero(places < 0)
        places[fresh] = len(self.levels) + np.arange(len(fresh))
        return np.append(places, -1)[paths], [labels[index] for index in fresh]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}


def _group_column(factor: Factor) -> str:
    if factor.reads == "numbers":
        raise factor.expression.node.error("groups are columns, as in (1 | g), (1 | a/b) or (1 | a:b).")
    return factor.column


def _find_paths(columns: tuple[str, ...], inputs: Inputs) -> tuple[Ints, tuple[str, ...], Ints]:
    """Return each row's path (-1 if a label is missing), the paths' labels, and the first row of each."""
    complete = np.flatnonzero(np.logical_and.reduce([inputs.codes[name] >= 0 for name in columns]))
    paths = np.zeros(len(complete), dtype=np.int64)
    for name in columns:
        combined = paths * len(inputs.levels[name]) + inputs.codes[name][complete]
        paths, distinct = pd.factorize(combined, sort=True)
    first = np.empty(len(distinct), dtype=np.int64)
    first[paths[::-1]] = complete[::-1]
    codes = np.full(inputs.n_rows, -1)
    codes[complete] = paths
    parts = [[inputs.levels[name][code] for code in inputs.codes[name][first].tolist()] for name in columns]
    labels = parts[0] if len(parts) == 1 else [":".join(map(_quoted, p)) for p in zip(*parts, strict=True)]
    return codes, tuple(labels), first


def _quoted(label: str) -> str:
    return json.dumps(label, ensure_ascii=False) if ":" in label or label.startswith('"') else label


TERM = Grouped
