"""Choose coordinates in which the posterior is close to a standard Normal.

Any choice leaves the posterior exact, since the density carries the Jacobian; a poor one only slows
the sampler. Groupings are eliminated from the finest up, which is exact for nested ones and takes
time linear in the levels. What a crossed grouping would fill in is left out.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from hoggfit.arrays import Floats
from hoggfit.distributions.prior import Prior
from hoggfit.inference.arrangement import Arrangement, GroupingSlots
from hoggfit.inference.curvature import Curvature, curvature_at
from hoggfit.kernels.stages import SparseRows
from hoggfit.model.parts import parent_levels


@dataclass(frozen=True)
class Point:
    population: Floats
    effects: Floats  # laid out as the whitened coordinates are
    standard: Floats  # the same, divided by their roots
    hypers: Floats


@dataclass(frozen=True)
class Conditional:
    """The log-likelihood of one stage's effects u given the stages before it, as r'u - u'Du / 2."""

    curvature: Floats  # D, as (blocks, k, k)
    base_gradient: Floats  # r where all earlier quantities are zero
    from_core: Floats  # (core, effects): r's derivative by the core
    from_groups: SparseRows  # (effects, size): and by the coarser large groupings


@dataclass(frozen=True)
class Whitening:
    """The map from whitened coordinates; zero goes to `point`."""

    point: Point
    stages: list[Conditional]  # one for each of the arrangement's
    core_map: Floats  # the population's offsets from (small effects, its own z, 1)
    fold_widths: list[float | None]
    is_crossed: bool
    stretch_vectors: Floats = field(default_factory=lambda: np.empty((0, 0)))
    stretch_gains: Floats = field(default_factory=lambda: np.empty(0))


def whiten(arrangement: Arrangement, point: Point) -> Whitening:
    small, core, size = arrangement.small, arrangement.core, arrangement.size
    curvature = curvature_at(arrangement, point.population, point.effects)
    roots = arrangement.term_roots(point.hypers)
    x = point.effects.copy()
    x[small:core] = 0
    gradient, information = _balancing_gradient(arrangement, point, roots), np.zeros(size)

    def conditional(
        span: slice, own: Floats, with_core: Floats, with_groups: sparse.csr_array
    ) -> Conditional:
        information[span] = np.einsum("gii->gi", own).ravel()
        to_zero = (own @ x[span].reshape(*own.shape[:2], 1)).ravel()
        to_zero += with_core @ x[: with_core.shape[1]] + with_groups @ x
        starts, columns = with_groups.indptr.astype(np.uint32), with_groups.indices.astype(np.uint32)
        from_core, from_groups = (
            np.ascontiguousarray(-with_core.T),
            SparseRows(starts, columns, -with_groups.data),
        )
        return Conditional(own, gradient[span] + to_zero, from_core, from_groups)

    stages, is_crossed = list[Conditional](), False
    for number in reversed(range(len(arrangement.large))):
        span = arrangement.large[number].span
        own, coupling, left_out = _eliminate(arrangement, number, curvature, roots)
        stages.insert(0, conditional(span, own, curvature.with_core[span], coupling))
        is_crossed |= left_out

    reduced = curvature.with_core[:core]
    root = inverse_root(reduced[small:, small:])
    following = -root @ (root.T @ reduced[small:, :small])
    own = reduced[:small, :small] + reduced[:small, small:] @ following
    own = np.ascontiguousarray((own + own.T) / 2)
    first = conditional(slice(0, small), own[None], np.empty((small, 0)), sparse.csr_array((small, size)))
    return Whitening(
        point=point,
        stages=[first, *stages],
        core_map=np.hstack([following, root, -(following @ x[:small])[:, None]]),
        fold_widths=[_fold_width(hyper.prior, information[hyper.slots]) for hyper in arrangement.hypers],
        is_crossed=is_crossed,
    )


def inverse_root(precision: Floats) -> Floats:
    """Return R with R R' = the inverse, in any units, and finite even if the matrix is nearly singular."""
    scale = np.sqrt(np.maximum(np.diag(precision), 1e-300))
    sizes, directions = np.linalg.eigh(precision / scale / scale[:, None])
    return (directions / np.sqrt(np.maximum(sizes, 1e-14))) @ directions.T / scale[:, None]


def _balancing_gradient(arrangement: Arrangement, point: Point, roots: list[Floats]) -> Floats:
    """Return the likelihood's gradient by each effect that would just balance its prior at the point."""
    gradient = np.zeros(arrangement.size)
    for index, term in enumerate(arrangement.model.varying):
        slots, root = arrangement.term_slots[index], roots[index]
        inverse = np.linalg.inv(root + np.eye(term.width) * (root == 0))
        gradient[slots] = np.einsum("gji,gj->gi", inverse[term.classes], point.standard[slots])
    return gradient


def _eliminate(
    arrangement: Arrangement, number: int, curvature: Curvature, roots: list[Floats]
) -> tuple[Floats, sparse.csr_array, bool]:
    """Integrate one large grouping out of `curvature`.

    Returns its own blocks, its coupling to the large groupings before it, and whether fill was left out.
    """
    grouping, earlier = arrangement.large[number], arrangement.large[:number]
    span, k, core = grouping.span, grouping.width, arrangement.core
    rows = curvature.among_groups[span].tocoo()
    own: Floats = np.zeros((grouping.levels * k, k))
    inside = (rows.col >= span.start) & (rows.col < span.stop)
    own[rows.row[inside], (rows.col[inside] - span.start) % k] = rows.data[inside]
    own = own.reshape(-1, k, k)
    root = _level_roots(arrangement, grouping, roots)
    covariance = root @ np.linalg.solve(root.mT @ own @ root + np.eye(k), root.mT)
    to_core = curvature.with_core[span]
    solved = (covariance @ to_core.reshape(grouping.levels, k, core)).reshape(len(to_core), core)
    curvature.with_core[:core] -= to_core.T @ solved

    def coupled(groupings: list[GroupingSlots]) -> sparse.csr_array:
        wanted = np.zeros(arrangement.size, dtype=bool)
        for other in groupings:
            wanted[other.span] = True
        kept = wanted[rows.col]
        return sparse.csr_array((rows.data[kept], (rows.row[kept], rows.col[kept])), rows.shape)

    coupling = coupled(earlier)
    parents = [other for other in earlier if parent_levels(grouping.codes, other.codes) is not None]
    if earlier:
        curvature.with_core -= coupling.T @ solved
    if parents:
        to_parents, count = coupled(parents), np.arange(grouping.levels + 1)
        through = to_parents.T @ sparse.bsr_array((covariance, count[:-1], count)).tocsr()
        sideways = through @ (coupling - to_parents)
        curvature.among_groups = sparse.csr_array(
            curvature.among_groups - through @ to_parents - sideways - sideways.T
        )
    return own, coupling, len(parents) < len(earlier)


def _level_roots(arrangement: Arrangement, grouping: GroupingSlots, roots: list[Floats]) -> Floats:
    stacked, first = np.zeros((grouping.levels, grouping.width, grouping.width)), 0
    for index in grouping.terms:
        term = arrangement.model.varying[index]
        own = slice(first, first := first + term.width)
        stacked[:, own, own] = roots[index][term.classes]
    return stacked


def _fold_width(prior: Prior | float, information: Floats) -> float | None:
    """A group sd stops looking like zero at about a typical level's standard error."""
    if not isinstance(prior, Prior) or not len(information):
        return None
    return float((max(np.median(information), 0.0) + prior.canonical().scale ** -2) ** -0.5)
