"""Where each of a model's quantities lies in the sampler's vectors."""

from dataclasses import dataclass
from itertools import batched
from typing import Any

import numpy as np

from hoggfit.arrays import Floats, Ints
from hoggfit.distributions.prior import Prior
from hoggfit.kernels import row_kernels
from hoggfit.kernels.jit import address, addresses
from hoggfit.kernels.trace import tape_of
from hoggfit.model.parts import Model

FEW_LEVELS = 16  # with no more than this, a grouping's scale also sways the population's spread


@dataclass(frozen=True)
class GroupingSlots:
    """The terms that share a grouping factor. A level's effects lie side by side."""

    terms: tuple[int, ...]
    codes: Ints
    levels: int
    width: int
    first: int

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + self.levels * self.width)


@dataclass(frozen=True)
class Hyper:
    """A group sd or partial correlation."""

    prior: Prior | float
    slots: Ints  # the effects that it scales; none for a correlation
    levels: int


class Arrangement:
    """Whitened coordinates run: small groupings, the free population, large groupings from coarse to fine.

    The free group scales follow them.
    """

    def __init__(self, model: Model, few_levels: int = FEW_LEVELS) -> None:
        self.model = model
        self.population, self.free = len(model.priors), len(model.free)
        self._place_groupings(few_levels)
        self._place_roots()
        self.free_hypers = [i for i, hyper in enumerate(self.hypers) if isinstance(hyper.prior, Prior)]
        self.dimension = self.size + len(self.free_hypers)
        self.width = self.population + self.size + self.roots + 1
        self.row_fields = self._row_fields()

    def _place_groupings(self, few_levels: int) -> None:
        terms = self.model.varying
        by_factor: dict[str, list[int]] = {}
        for index, term in sorted(enumerate(terms), key=lambda each: len(each[1].levels)):
            by_factor.setdefault(term.factor, []).append(index)
        self.small, self.large = 0, list[GroupingSlots]()
        self.size = self.free
        self.term_slots: dict[int, Ints] = {}  # (levels, k) places among the whitened coordinates
        for members in by_factor.values():
            levels, width = len(terms[members[0]].levels), sum(terms[i].width for i in members)
            is_small = (
                not self.large and levels <= few_levels and self.small + levels * width <= 4 * few_levels
            )
            grouping = GroupingSlots(
                tuple(members), terms[members[0]].codes, levels, width, self.small if is_small else self.size
            )
            slots = np.arange(grouping.span.start, grouping.span.stop).reshape(levels, width)
            for index in members:
                self.term_slots[index], slots = np.split(slots, [terms[index].width], axis=1)
            self.size += levels * width
            if is_small:
                self.small += levels * width
            else:
                self.large.append(grouping)
        self.core = self.small + self.free

    def _place_roots(self) -> None:
        self.hypers, self.root_starts, table = list[Hyper](), list[int](), []
        self.root_row, self.root_place = np.zeros((2, self.size), dtype=np.int64)
        self.roots = 0
        for index, term in enumerate(self.model.varying):
            k, slots = term.width, self.term_slots[index]
            places = np.arange(k) if term.correlation else np.zeros(k, dtype=np.int64)
            self.root_place[slots] = places
            self.root_row[slots] = (
                self.roots + term.classes[:, None] * k * k + np.arange(k) * (k + 1) - places
            )
            self.root_starts.append(self.roots)
            for number, sds in enumerate(term.sds):
                table.append((k, term.correlation is not None, self.roots, len(self.hypers)))
                members = slots[term.classes == number]
                self.hypers += [Hyper(prior, members[:, j], len(members)) for j, prior in enumerate(sds)]
                shapes = [term.partial_correlation_shape(j) for _, j in term.pairs]
                self.hypers += [
                    Hyper(Prior("LKJ", (shape,)), members[:0, 0], len(members)) for shape in shapes
                ]
                self.roots += k * k
        self.root_table = np.array(table, dtype=np.int64).reshape(-1, 4)

    def _row_fields(self) -> dict[str, Any]:
        model, likelihood = self.model, self.model.likelihood
        kernel, self._row_arrays = row_kernels.over_rows(
            tape_of(likelihood), likelihood.predictors, likelihood.scalars, model.data
        )
        quads, group_columns, maps = [], [], [np.empty((0, self.population))]
        self._ones = np.ones(model.n_rows)
        for number, linear in enumerate(model.linears):
            dense, first = linear.basis.columns, model.slots[linear.predictor].start
            if compact := linear.basis.compact:
                dense, first = compact.columns, self.width + 1 + sum(map(len, maps))
                maps.append(compact.to_weights @ np.eye(self.population)[model.slots[linear.predictor]])
                group_columns += [
                    (number, address(self._ones), address(codes), first, 1) for codes in compact.codes
                ]
            columns = [(address(column), slot) for slot, column in enumerate(dense, first)]
            for some in batched(columns, 4):
                # The slot past the last value is always zero, and pads a set to four.
                where, places = zip(*some, *[(some[0][0], self.width)] * (4 - len(some)), strict=True)
                quads.append((number, *where, *places))
        for index, term in enumerate(model.varying):
            slots, number = self.term_slots[index], likelihood.predictors.index(term.predictor)
            stride = slots[1, 0] - slots[0, 0] if len(slots) > 1 else 0
            for column, first in zip(term.columns, slots[0], strict=True):
                group_columns.append(
                    (number, address(column), address(term.codes), self.population + first, stride)
                )
        return {
            "rows": model.n_rows,
            "weights": sum(map(len, maps)),
            "to_weights": np.vstack(maps),
            "kernel": kernel,
            "row_table": addresses(self._row_arrays),
            "predictors": len(likelihood.predictors),
            "scalars": len(likelihood.scalars),
            "quads": len(quads),
            "quad_table": np.array(quads, dtype=np.int64),
            "group_columns": len(group_columns),
            "group_table": np.array(group_columns, dtype=np.int64),
        }

    @property
    def cost(self) -> float:
        """Rough nanoseconds per gradient. Effort is set by this, never by a clock, so that results repeat."""
        columns = 4 * self.row_fields["quads"] + 8 * self.row_fields["group_columns"]
        return (
            500 + self.model.n_rows * (2 + 0.2 * columns) + 30 * self.size + 2 * self.small**3 + self.free**2
        )

    def term_roots(self, hypers: Floats) -> list[Floats]:
        """Return each term's roots, (classes, k, k), from the values of all the sds and partials."""
        roots, values = [], iter(hypers)
        for term in self.model.varying:
            sizes = term.width, len(term.pairs)
            roots.append(
                np.array([term.root(*([next(values) for _ in range(n)] for n in sizes)) for _ in term.sds])
            )
        return roots

    def split(self, values: Floats) -> tuple[Floats, list[Floats], list[Floats]]:
        """Return views of the population, each term's effects and each term's roots; later axes are draws."""
        effects, roots, rest = [], [], values.shape[1:]
        for index, term in enumerate(self.model.varying):
            slots, k = self.term_slots[index], term.width
            stride = slots[1, 0] - slots[0, 0] if len(slots) > 1 else k
            first = self.population + slots[0, 0]
            effects.append(np.lib.stride_tricks.as_strided(
                values[first:], (len(slots), k, *rest), (stride * values.strides[0], *values.strides)
            ))  # fmt: skip
            first = self.population + self.size + self.root_starts[index]
            roots.append(values[first : first + len(term.sds) * k * k].reshape(-1, k, k, *rest))
        return values[: self.population], effects, roots
