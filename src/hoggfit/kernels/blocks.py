"""Whitening of one block of group effects given its scales, and the derivative of that.

With the likelihood's curvature D, its gradient r where the effects are zero, and the prior's root A, the
effects are u = A v with v ~ Normal(0, I). Let L L' = A' D A + I. Then v = L'^-1 (L^-1 A' r + z) makes z
standard Normal if the likelihood is Gaussian, whatever the scales, and stays finite as they go to zero.

`by_x` is the log density's gradient by x. Every function takes the blocks' width, k, so that it unrolls
where a caller gives a constant.
"""

import math
from dataclasses import dataclass

from hoggfit.kernels.jit import inline
from hoggfit.kernels.records import IndexMatrices, Indices, Matrices, Matrix, Vector
from hoggfit.kernels.vectors import Quantity


@dataclass(frozen=True)
class Blocks:
    """Blocks of one width. A `Matrix` is (blocks, k) unless noted, and `Matrices` are (blocks, k, k)."""

    roots: Quantity  # the entries of all covariance roots
    root_slots: IndexMatrices  # where each entry of A lies among them
    first_columns: Indices  # row i of A is zero but from this column to the diagonal
    curvature: Matrices  # D
    r: Matrix
    by_r: Matrix
    z: Matrix
    by_z: Matrix
    effects: Matrix  # u
    by_effects: Matrix
    # Left by `forward_block` for `backward_block`.
    standard: Matrix  # v
    centre: Matrix  # v where z is zero
    factor: Matrices  # L, with the reciprocals of its diagonal
    curved_root: Matrices  # D A
    # Work space for one block.
    by_projected: Vector  # by A' r
    by_precision: Matrix  # (k, k): minus twice the gradient by A' D A, through L alone


@inline
def _columns(blocks: Blocks, i: int) -> range:
    """Return where row i of A may not be zero. The minimum tells the compiler that row 0 has one entry."""
    return range(min(blocks.first_columns[i], i), i + 1)


@inline
def _factorise(matrix: Matrix, k: int) -> None:
    """Turn A' D A into L."""
    for i in range(k):
        diagonal = 1.0 + matrix[i, i]
        for j in range(i):
            entry = matrix[i, j]
            for c in range(j):
                entry -= matrix[i, c] * matrix[j, c]
            entry *= matrix[j, j]
            matrix[i, j] = entry
            diagonal -= entry * entry
        matrix[i, i] = 1.0 / math.sqrt(diagonal)


@inline
def _solve_lower(factor: Matrix, x: Vector, k: int) -> None:
    """x = L^-1 x"""
    for i in range(k):
        entry = x[i]
        for j in range(i):
            entry -= factor[i, j] * x[j]
        x[i] = entry * factor[i, i]


@inline
def _solve_upper(factor: Matrix, x: Vector, k: int) -> None:
    """x = L'^-1 x"""
    for i in range(k - 1, -1, -1):
        x[i] = solved = x[i] * factor[i, i]
        for j in range(i):
            x[j] -= factor[i, j] * solved


@inline
def _solve_upper_and_transpose(factor: Matrix, x: Matrix, k: int) -> None:
    """x = (L'^-1 x)'"""
    for i in range(k - 1, -1, -1):
        reciprocal = factor[i, i]
        for c in range(k):
            x[i, c] *= reciprocal
        for j in range(i):
            weight = factor[i, j]
            for c in range(k):
                x[j, c] -= weight * x[i, c]
    for i in range(k):
        for j in range(i):
            x[i, j], x[j, i] = x[j, i], x[i, j]


@inline
def forward_block(blocks: Blocks, block: int, k: int) -> float:
    """Set the block's effects. Returns the log density of v plus the log Jacobian."""
    roots, slots = blocks.roots.values, blocks.root_slots[block]
    curvature, curved_root, factor = blocks.curvature[block], blocks.curved_root[block], blocks.factor[block]
    r, centre, v = blocks.r[block], blocks.centre[block], blocks.standard[block]
    for i in range(k):
        centre[i], v[i] = 0.0, blocks.z[block, i]
        for j in range(k):
            curved_root[i, j] = factor[i, j] = 0.0
    for i in range(k):
        for j in _columns(blocks, i):
            entry = roots[slots[i, j]]
            centre[j] += entry * r[i]
            for c in range(k):
                curved_root[c, j] += entry * curvature[i, c]
    for i in range(k):
        for j in _columns(blocks, i):
            entry = roots[slots[i, j]]
            for c in range(k):
                factor[j, c] += entry * curved_root[i, c]
    _factorise(factor, k)
    _solve_lower(factor, centre, k)
    _solve_upper(factor, centre, k)
    _solve_upper(factor, v, k)
    log_density = 0.0
    for i in range(k):
        v[i] += centre[i]
        log_density += math.log(factor[i, i]) - 0.5 * v[i] * v[i]
        effect = 0.0
        for j in _columns(blocks, i):
            effect += roots[slots[i, j]] * v[j]
        blocks.effects[block, i] = effect
    return log_density


@inline
def backward_block(blocks: Blocks, block: int, k: int) -> None:
    """Carry the gradient by the effects back to z, r and the roots."""
    roots, by_roots, slots = blocks.roots.values, blocks.roots.gradient, blocks.root_slots[block]
    curved_root, factor = blocks.curved_root[block], blocks.factor[block]
    r, centre, v, z = blocks.r[block], blocks.centre[block], blocks.standard[block], blocks.z[block]
    by_effects, by_z = blocks.by_effects[block], blocks.by_z[block]
    by_projected, by_precision = blocks.by_projected, blocks.by_precision
    for i in range(k):
        by_z[i] = -v[i]
        for j in _columns(blocks, i):
            by_z[j] += roots[slots[i, j]] * by_effects[i]
    _solve_lower(factor, by_z, k)
    # Through the factor and its log determinant (Murray 2016).
    for i in range(k):
        by_projected[i] = by_z[i]
        for j in range(i + 1):
            by_precision[i, j] = by_precision[j, i] = z[i] * by_z[j]
        by_precision[i, i] += 1.0
    _solve_upper(factor, by_projected, k)
    _solve_upper_and_transpose(factor, by_precision, k)
    _solve_upper_and_transpose(factor, by_precision, k)
    for i in range(k):
        by_r = 0.0
        for j in _columns(blocks, i):
            by_entry = by_effects[i] * v[j] + r[i] * by_projected[j]
            for c in range(k):
                through_centre = by_projected[c] * centre[j] + centre[c] * by_projected[j]
                by_entry -= curved_root[i, c] * (by_precision[j, c] + through_centre)
            by_roots[slots[i, j]] += by_entry
            by_r += roots[slots[i, j]] * by_projected[j]
        blocks.by_r[block, i] = by_r
