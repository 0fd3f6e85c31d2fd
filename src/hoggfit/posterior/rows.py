"""Draws of each row's distribution, by blocks of rows so that nothing of size rows × draws is held."""

import hashlib
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from hoggfit.arrays import Bools, Floats, Ints
from hoggfit.cores import blocks
from hoggfit.design import Design
from hoggfit.distributions.family import Values
from hoggfit.model.linear import linear_predictor
from hoggfit.model.specification import Specification
from hoggfit.posterior.draws import Draws, Effects
from hoggfit.posterior.steps import cdf_range
from hoggfit.terms.predictor import GroupDesign

_BLOCK_VALUES = 128_000  # a block's arrays stay in the second-level cache
_PAD = 8  # BLAS sums a lone row in another order, which would make its last digit depend on the batch


def keyed_generator(*key: object) -> np.random.Generator:
    return np.random.default_rng(int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:16]))


def even_shares(count: int, *key: object) -> Floats:
    """Return evenly spaced probabilities in an order of the key's own: far steadier than random ones."""
    return (keyed_generator(*key).permutation(count) + 0.5) / count


class RowDraws:
    def __init__(self, spec: Specification, draws: Draws, design: Design) -> None:
        self.draws, self.design = draws, design
        self.likelihood, self.predictors = spec.likelihood, spec.predictors(design)
        self.groups = [group for predictor in self.predictors.values() for group in predictor.groups]
        self.data = self.likelihood.data(design)
        self.repeats = self.likelihood.repeats(self.data)
        if self.repeats is not None:  # everything here is of one observation
            self.data["weights"] = self.data["weights"] / self.repeats
        self.block_rows = _PAD * int(
            np.clip(_BLOCK_VALUES // (_PAD * draws.count), 1, 16 if self.groups else 1024)
        )

    @cached_property
    def is_new(self) -> Bools:
        """Whether each row is in a group that the draws know nothing of."""
        flags = [group.codes >= len(group.levels) for group in self.groups]
        return np.logical_or.reduce([np.zeros(self.design.n_rows, dtype=bool), *flags])

    def order(self) -> Ints:
        """Return the rows sorted by group, so that a block reads few groups' effects."""
        if not self.groups:
            return np.arange(self.design.n_rows)
        return np.argsort(max(self.groups, key=lambda group: len(group.levels)).codes, kind="stable")

    def blocks(self, rows: Ints | None = None, times: int = 1) -> list[Ints]:
        rows = self.order() if rows is None else rows
        return [rows[block] for block in blocks(len(rows), times * self.block_rows)]

    def linear(self, rows: Ints, without: str | None = None, draw_new: bool = True) -> Floats:
        """Return the linear predictors, (predictors, rows, draws), leaving out the grouping named
        `without`. A new group's effects are drawn from the population, or else are zero.
        """
        count = len(rows)
        rows = np.concatenate([rows, np.repeat(rows[-1], -count % _PAD)])
        linear = np.empty((len(self.predictors), len(rows), self.draws.count))
        for out, (name, predictor) in zip(linear, self.predictors.items(), strict=True):
            groups = []
            for group, effects in zip(self.groups, self.draws.effects, strict=True):
                if effects.predictor == name and effects.factor != without:
                    levels, places = np.unique(group.codes[rows], return_inverse=True)
                    groups.append((group.Z[rows], places, _effects_of(levels, group, effects, draw_new)))
            linear_predictor(predictor.X[rows], self.draws.coefficients[name].values, groups, out)
        return np.ascontiguousarray(linear[:, :count])

    def inputs(
        self, rows: Ints, linear: Floats | None = None
    ) -> tuple[dict[str, Floats], dict[str, Floats], dict[str, Floats]]:
        """Return the linear predictors, scalars and data, which broadcast to (rows, draws)."""
        by_name = dict(zip(self.predictors, self.linear(rows) if linear is None else linear, strict=True))
        return by_name, self.draws.scalars, {name: values[rows, None] for name, values in self.data.items()}

    def values(self, rows: Ints, linear: Floats | None = None) -> dict[str, Any]:
        return self.likelihood.values(*self.inputs(rows, linear))

    def cdf_range(self, rows: Ints, values: Values) -> Floats:
        """Return the CDF at both ends of each row's cell, on a new first axis."""
        assert self.design.y is not None
        return cdf_range(self.likelihood, values, self.design.y[rows])


def _effects_of(levels: Ints, group: GroupDesign, effects: Effects, draw_new: bool) -> Floats:
    known = len(effects.levels)
    values = effects.values[np.clip(levels, 0, known - 1)]
    values[levels >= known] = 0.0
    for place in np.flatnonzero((levels >= known) & draw_new):
        # Keyed by label, so that a new group's rows move together in any batch, and apart from others'.
        key = effects.prefix, effects.factor, group.new_levels[levels[place] - known]
        noise = special.ndtri([even_shares(values.shape[2], *key, name) for name in effects.names])
        root = effects.root[group.by_codes[levels[place]] if len(effects.root) > 1 else 0]
        values[place] = (root * noise).sum(axis=1)
    return values
