"""A stage of the whitening: blocks of group effects that are independent given the stages before them."""

from dataclasses import dataclass

from hoggfit.kernels.blocks import Blocks, backward_block, forward_block
from hoggfit.kernels.jit import inner
from hoggfit.kernels.records import Indices, Matrix, Vector
from hoggfit.kernels.vectors import Quantity, add_product, add_transposed_product, copy


@dataclass(frozen=True)
class SparseRows:
    """A matrix in compressed sparse row form."""

    starts: Indices
    columns: Indices
    entries: Vector


@dataclass(frozen=True)
class Stage:
    """The blocks' r is linear in what is already set: the core, and the coarser groupings."""

    blocks: Blocks
    r: Quantity  # that of the blocks, end to end
    base_r: Vector
    earlier: Quantity  # all that lies before this stage, the core first
    from_core: Matrix  # (core, effects)
    from_groups: SparseRows  # (effects, earlier)


@inner
def forward_stage(stage: Stage) -> float:
    """Set the effects. Returns their standardised log density plus the log Jacobian."""
    r, earlier, sparse, blocks = stage.r.values, stage.earlier.values, stage.from_groups, stage.blocks
    copy(r, stage.base_r)
    add_transposed_product(r, stage.from_core, earlier)
    for i in range(len(r) if len(sparse.entries) else 0):
        shift = 0.0
        for place in range(sparse.starts[i], sparse.starts[i + 1]):
            shift += sparse.entries[place] * earlier[sparse.columns[place]]
        r[i] += shift
    count, width = blocks.z.shape
    log_density = 0.0
    # The two commonest widths are given as constants, so that their loops unroll.
    if width == 1:
        for block in range(count):
            log_density += forward_block(blocks, block, 1)
    elif width == 2:
        for block in range(count):
            log_density += forward_block(blocks, block, 2)
    else:
        for block in range(count):
            log_density += forward_block(blocks, block, width)
    return log_density


@inner
def backward_stage(stage: Stage) -> None:
    """Carry the gradient by the effects back to their z, the roots and the earlier stages."""
    by_r, by_earlier, sparse, blocks = (
        stage.r.gradient,
        stage.earlier.gradient,
        stage.from_groups,
        stage.blocks,
    )
    count, width = blocks.z.shape
    if width == 1:
        for block in range(count):
            backward_block(blocks, block, 1)
    elif width == 2:
        for block in range(count):
            backward_block(blocks, block, 2)
    else:
        for block in range(count):
            backward_block(blocks, block, width)
    add_product(by_earlier, stage.from_core, by_r)
    for i in range(len(by_r) if len(sparse.entries) else 0):
        for place in range(sparse.starts[i], sparse.starts[i + 1]):
            by_earlier[sparse.columns[place]] += sparse.entries[place] * by_r[i]
