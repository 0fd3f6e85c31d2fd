"""Rows become integer group codes. A nested label is keyed by its whole path."""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hoggfit.arrays import Floats, Ints
from hoggfit.formula.design import GroupTerm, Status, merge_status
from hoggfit.formula.terms import Grouping
from hoggfit.formula.variables import Values


@dataclass(frozen=True)
class GroupLevels:
    """The groups seen in training and, under gr(by=), the class of each."""

    levels: tuple[str, ...]
    by_codes: tuple[int, ...] = ()

    @cached_property
    def positions(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}


def group_key(grouping: Grouping) -> str:
    return json.dumps([*grouping.columns, grouping.by], ensure_ascii=False)


def find_paths(columns: tuple[str, ...], values: Values) -> tuple[Ints, tuple[str, ...], Ints]:
    """Return each row's path (-1 if a label is missing), the paths' labels, and the first row of each."""
    complete = np.flatnonzero(np.logical_and.reduce([values.codes[name] >= 0 for name in columns]))
    paths = np.zeros(len(complete), dtype=np.int64)
    for name in columns:
        combined = paths * len(values.levels[name]) + values.codes[name][complete]
        paths, distinct = pd.factorize(combined, sort=True)
    first = np.empty(len(distinct), dtype=np.int64)
    first[paths[::-1]] = complete[::-1]
    codes = np.full(values.n_rows, -1)
    codes[complete] = paths
    parts = [[values.levels[name][code] for code in values.codes[name][first].tolist()] for name in columns]
    labels = parts[0] if len(parts) == 1 else [":".join(map(_quoted, p)) for p in zip(*parts, strict=True)]
    return codes, tuple(labels), first


def _quoted(label: str) -> str:
    return json.dumps(label, ensure_ascii=False) if ":" in label or label.startswith('"') else label


def build_group_term(
    grouping: Grouping,
    known: GroupLevels,
    by_levels: tuple[str, ...],
    values: Values,
    slopes: tuple[Floats, tuple[str, ...], Status],
) -> GroupTerm:
    matrix, names, slope_status = slopes
    paths, labels, _ = find_paths(grouping.columns, values)
    positions = np.array([known.positions.get(label, -1) for label in labels], dtype=np.int64)
    fresh = np.flatnonzero(positions < 0)
    n_known = len(known.levels)
    positions[fresh] = n_known + np.arange(len(fresh))
    codes = np.append(positions, -1)[paths]
    new_levels = [labels[index] for index in fresh]
    flags = {"missing_input": codes < 0}
    by_codes = np.array(known.by_codes, dtype=np.int64)
    if grouping.by is not None:
        # A new group takes its spread from its own row's class, whatever other rows say.
        classes, is_new = values.codes[grouping.by], codes >= n_known
        flags["missing_input"] |= is_new & (classes < 0)
        flags["unknown_level"] = is_new & (classes >= len(by_levels))
        pairs, inverse = np.unique(np.stack([codes[is_new], classes[is_new]]), axis=1, return_inverse=True)
        codes[is_new] = n_known + inverse.ravel()
        new_levels = [new_levels[code - n_known] for code in pairs[0]]
        by_codes = np.append(by_codes, np.where(pairs[1] < len(by_levels), pairs[1], -1))
    status = merge_status([slope_status, flags], values.n_rows)
    unusable = status["missing_input"] | status["unknown_level"]
    codes[unusable] = -1
    matrix[unusable] = 0.0
    status["new_group"] = codes >= n_known
    return GroupTerm(
        factor=grouping.name,
        levels=known.levels,
        codes=codes,
        Z=matrix,
        names=names,
        correlated=grouping.correlated,
        new_levels=tuple(new_levels),
        by=grouping.by,
        by_levels=by_levels,
        by_codes=by_codes,
        status=status,
    )
