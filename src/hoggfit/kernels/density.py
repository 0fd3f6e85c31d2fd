"""The log posterior and its gradient in whitened coordinates.

Stages are whitened in turn, each given those before it: all small group terms as one block, the
population, then each large grouping, a block per level.
"""

from hoggfit.kernels.blocks import pull_block, push_block
from hoggfit.kernels.jit import Pointer, Record, at, floats, inner, ints
from hoggfit.kernels.layout import unpack
from hoggfit.kernels.priors import fill_population, fill_roots, pull_population, pull_roots
from hoggfit.kernels.rows import log_likelihood

STAGE = 4  # its first coordinate, its number of blocks, their width, and where their curvatures start


@inner
def _dot(a: Pointer, b: Pointer, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += a[i] * b[i]
    return total


@inner
def _add(target: Pointer, weight: float, source: Pointer, count: int) -> None:
    for i in range(count):
        target[i] += weight * source[i]


@inner
def _stretch(t: Record, vector: Pointer) -> None:
    """Lengthen the few orthogonal directions that whitening block by block leaves too short."""
    for index in range(t.stretches):
        direction = at(floats(t.stretch_vectors), index * t.size)
        _add(vector, floats(t.stretch_gains)[index] * _dot(direction, vector, t.size), direction, t.size)


@inner
def _push_stage(t: Record, stage: Pointer) -> float:
    first, count, k, offset = stage[0], stage[1], stage[2], stage[3]
    x, shift, core = at(floats(t.values), t.population), floats(t.shift), t.small + t.free
    for i in range(first, first + count * k):
        total = floats(t.pull)[i]
        for place in range(ints(t.sparse_starts)[i], ints(t.sparse_starts)[i + 1]):
            total -= floats(t.sparse_values)[place] * x[ints(t.sparse_columns)[place]]
        shift[i] = total
    for j in range(min(core, first)):
        _add(at(shift, first), -x[j], at(floats(t.core_coupling), j * t.size + first), count * k)
    density = 0.0
    for block in range(count):
        # Literal widths let the compiler unroll the two commonest cases.
        if k == 1:
            density += push_block(t, first + block, 1, offset + block, 0)
        elif k == 2:
            density += push_block(t, first + 2 * block, 2, offset + 4 * block, 1)
        else:
            density += push_block(t, first + k * block, k, offset + k * k * block, k)
    return density


@inner
def _pull_stage(t: Record, stage: Pointer, gradient: Pointer) -> None:
    first, count, k, offset = stage[0], stage[1], stage[2], stage[3]
    by_x, by_pull, core = at(floats(t.slopes), t.population), floats(t.shift), t.small + t.free
    for block in range(count):
        if k == 1:
            pull_block(t, first + block, 1, offset + block, 0, gradient)
        elif k == 2:
            pull_block(t, first + 2 * block, 2, offset + 4 * block, 1, gradient)
        else:
            pull_block(t, first + k * block, k, offset + k * k * block, k, gradient)
    for j in range(min(core, first)):
        by_x[j] -= _dot(at(by_pull, first), at(floats(t.core_coupling), j * t.size + first), count * k)
    for i in range(first, first + count * k):
        for place in range(ints(t.sparse_starts)[i], ints(t.sparse_starts)[i + 1]):
            by_x[ints(t.sparse_columns)[place]] -= floats(t.sparse_values)[place] * by_pull[i]


@inner
def _log_density(t: Record, position: Pointer, gradient: Pointer) -> float:
    z, x, by_x = floats(t.whitened), at(floats(t.values), t.population), at(floats(t.slopes), t.population)
    stages, core, last = ints(t.stage_table), t.small + t.free, t.population + t.size + t.roots
    for i in range(last + 2 + t.weights):
        floats(t.slopes)[i] = 0.0
    for i in range(t.size):
        z[i] = position[i]
    _stretch(t, z)
    root_prior, density = fill_roots(t, position)
    density += _push_stage(t, stages)
    for i in range(t.free):
        weights = at(floats(t.core_map), i * (core + 1))
        x[t.small + i] = (
            _dot(weights, x, t.small) + _dot(at(weights, t.small), at(z, t.small), t.free) + weights[core]
        )
    for index in range(1, t.stages):
        density += _push_stage(t, at(stages, STAGE * index))
    prior, jacobian = fill_population(t)
    floats(t.values)[last] = prior + root_prior
    for i in range(t.weights):
        floats(t.values)[last + 2 + i] = _dot(
            at(floats(t.to_weights), i * t.population), floats(t.values), t.population
        )
    density += prior + root_prior + jacobian + log_likelihood(t)

    for i in range(t.weights):
        _add(
            floats(t.slopes),
            floats(t.slopes)[last + 2 + i],
            at(floats(t.to_weights), i * t.population),
            t.population,
        )
    pull_population(t)
    for index in range(t.stages - 1, 0, -1):
        _pull_stage(t, at(stages, STAGE * index), gradient)
    for i in range(t.small, core):
        gradient[i] = 0.0
    for i in range(t.free):
        weights = at(floats(t.core_map), i * (core + 1))
        _add(by_x, by_x[t.small + i], weights, t.small)
        _add(at(gradient, t.small), by_x[t.small + i], at(weights, t.small), t.free)
    _pull_stage(t, stages, gradient)
    pull_roots(t, position, gradient)
    _stretch(t, gradient)
    return density


def log_density(layout: int, position: int, gradient: int, density: int, _: int) -> int:
    """Takes addresses, as a callback does. Also leaves the parameter values in the layout's `values`."""
    floats(density)[0] = _log_density(unpack(layout), floats(position), floats(gradient))
    return 0
