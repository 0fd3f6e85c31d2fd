"""Where each of a model's quantities lies in the sampler's vectors."""

from dataclasses import dataclass

import numpy as np

from hoggfit.arrays import Floats, Ints
from hoggfit.distributions.prior import Prior
from hoggfit.inference.row_design import RowDesign
from hoggfit.kernels.records import IndexMatrices, Indices
from hoggfit.model.parts import Model

FEW_LEVELS = 16  # with no more than this, a grouping's scale also sways the population's sds
_MOST_SMALL_PER_LEVEL = 4  # times that many effects may be whitened as one block, whose cost is cubic
_CALL_COST, _EFFECT_COST = 500, 30  # nanoseconds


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


@dataclass(frozen=True)
class CovarianceSlots:
    """The covariance of one term's effects, for one class of its levels."""

    width: int
    sds: slice  # among the hypers
    partials: slice
    root: slice  # among the roots' entries


@dataclass(frozen=True)
class StageSlots:
    """Effects that are whitened together, as blocks of one width. The arrays are those of `Blocks`."""

    span: slice
    root_slots: IndexMatrices
    first_columns: Indices


class Arrangement:
    """Whitened coordinates run: small groupings, the free population, large groupings from coarse to fine.

    There are `size` of them, of which the first two parts are the `core`. The free group scales follow,
    to make up the sampler's `dimension`. A draw has `width` values: the population, what the whitened
    coordinates become, the entries of the covariance roots, and the log prior.
    """

    def __init__(self, model: Model, few_levels: int = FEW_LEVELS) -> None:
        self.model = model
        self.population, self.free = len(model.priors), len(model.free)
        self._place_groupings(few_levels)
        self._place_roots()
        self.free_hypers = [i for i, hyper in enumerate(self.hypers) if isinstance(hyper.prior, Prior)]
        self.dimension = self.size + len(self.free_hypers)
        self.width = self.population + self.size + self.roots + 1
        self.stages = self._stages()
        self.rows = RowDesign(model, self.term_slots)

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
                not self.large
                and levels <= few_levels
                and self.small + levels * width <= _MOST_SMALL_PER_LEVEL * few_levels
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
        self.hypers, self.covariances, self.root_starts = list[Hyper](), list[CovarianceSlots](), list[int]()
        self.roots = 0
        for index, term in enumerate(self.model.varying):
            self.root_starts.append(self.roots)
            for number, sds in enumerate(term.sds):
                members = self.term_slots[index][term.classes == number]
                of_sds = self._add_hypers(
                    [Hyper(sd, members[:, j], len(members)) for j, sd in enumerate(sds)]
                )
                partials = [Prior("LKJ", (term.partial_correlation_shape(j),)) for _, j in term.pairs]
                of_partials = self._add_hypers(
                    [Hyper(each, members[:0, 0], len(members)) for each in partials]
                )
                root = slice(self.roots, self.roots + term.width**2)
                self.covariances.append(CovarianceSlots(term.width, of_sds, of_partials, root))
                self.roots = root.stop

    def _add_hypers(self, hypers: list[Hyper]) -> slice:
        self.hypers += hypers
        return slice(len(self.hypers) - len(hypers), len(self.hypers))

    def _stages(self) -> list[StageSlots]:
        """Return the small groupings as one block, then each large grouping with a block for each level."""
        # For each effect, the slot of its root's diagonal entry, and how many entries its row has before it.
        diagonal, before = np.zeros((2, self.size), dtype=np.int64)
        for index, term in enumerate(self.model.varying):
            k, slots = term.width, self.term_slots[index]
            diagonal[slots] = self.root_starts[index] + term.classes[:, None] * k * k + np.arange(k) * (k + 1)
            before[slots] = np.arange(k) if term.correlation else 0

        def stage(span: slice, blocks: int, width: int) -> StageSlots:
            columns = np.arange(width)
            root_slots = diagonal[span].reshape(blocks, width, 1) + columns - columns[:, None]
            first_columns = columns - before[span][:width]
            return StageSlots(span, root_slots.astype(np.uint32), first_columns.astype(np.uint32))

        return [
            stage(slice(0, self.small), 1, self.small),
            *(stage(g.span, g.levels, g.width) for g in self.large),
        ]

    @property
    def cost(self) -> float:
        """Rough nanoseconds per gradient. Effort is set by this, never by a clock, so that results repeat."""
        return _CALL_COST + self.rows.cost + _EFFECT_COST * self.size + 2 * self.small**3 + self.free**2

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
