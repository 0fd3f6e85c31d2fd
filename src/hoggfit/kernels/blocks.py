"""Whitening of one block of group effects given its scales, and the derivative of that.

With the likelihood's curvature D and pull r, and the prior's root A, the effects are u = A v with
v ~ Normal(0, I). Let L L' = A' D A + I. Then v = L'^-1 (L^-1 A' r + z) makes z standard Normal if the
likelihood is Gaussian, whatever the scales, and stays finite as they go to zero.

Row i of A has `root_place[i] + 1` entries, which end on the diagonal and start at `root_row[i]`.
"""

import math
from functools import partial

from hoggfit.kernels.jit import Pointer, Record, at, floats, inline, ints

_inline = partial(inline, reorder=True)


@_inline
def _solve_lower(factor: Pointer, x: Pointer, k: int) -> None:
    """A factor keeps the reciprocals of its diagonal."""
    for i in range(k):
        total = x[i]
        for j in range(i):
            total -= factor[i * k + j] * x[j]
        x[i] = total * factor[i * k + i]


@_inline
def _solve_upper(factor: Pointer, x: Pointer, k: int, width: int) -> None:
    for back in range(k):
        i = k - 1 - back
        for c in range(width):
            x[i * width + c] *= factor[i * k + i]
        for j in range(i):
            weight = factor[i * k + j]
            for c in range(width):
                x[j * width + c] -= weight * x[i * width + c]


@_inline
def push_block(t: Record, first: int, k: int, offset: int, reach: int) -> float:
    """Set the block's effects. Returns the log density of v plus the log Jacobian."""
    roots, rows, places = (
        at(floats(t.values), t.population + t.size),
        at(ints(t.root_row), first),
        at(ints(t.root_place), first),
    )
    curvature, factor = at(floats(t.curvature), offset), at(floats(t.factors), 2 * offset)
    mixed = at(factor, k * k)  # D A
    z, pull, effects = (
        at(floats(t.whitened), first),
        at(floats(t.shift), first),
        at(floats(t.values), t.population + first),
    )
    centre, v = at(floats(t.centre), first), at(floats(t.standard), first)
    for i in range(2 * k * k):
        factor[i] = 0.0
    for i in range(k):
        centre[i] = 0.0
    for i in range(k):
        place = min(places[i], reach)
        for step in range(place + 1):
            j, entry = i - place + step, roots[rows[i] + step]
            centre[j] += entry * pull[i]
            for c in range(k):
                mixed[c * k + j] += entry * curvature[i * k + c]
    for i in range(k):
        place = min(places[i], reach)
        for step in range(place + 1):
            j, entry = i - place + step, roots[rows[i] + step]
            for c in range(k):
                factor[j * k + c] += entry * mixed[i * k + c]
    density = 0.0
    for i in range(k):
        _solve_row(factor, i, k)
        density += math.log(factor[i * k + i])
        v[i] = z[i]
    _solve_lower(factor, centre, k)
    _solve_upper(factor, centre, k, 1)
    _solve_upper(factor, v, k, 1)
    for i in range(k):
        v[i] += centre[i]
        density -= 0.5 * v[i] * v[i]
        place, total = min(places[i], reach), 0.0
        for step in range(place + 1):
            total += roots[rows[i] + step] * v[i - place + step]
        effects[i] = total
    return density


@_inline
def _solve_row(factor: Pointer, i: int, k: int) -> None:
    """Turn row i of A' D A into row i of L."""
    row, diagonal = at(factor, i * k), 1.0 + factor[i * k + i]
    for j in range(i):
        total = row[j]
        for c in range(j):
            total -= row[c] * factor[j * k + c]
        row[j] = total * factor[j * k + j]
        diagonal -= row[j] * row[j]
    row[i] = 1.0 / math.sqrt(diagonal)


@_inline
def pull_block(t: Record, first: int, k: int, offset: int, reach: int, gradient: Pointer) -> None:
    """Carry the slopes by the effects back to z and the roots, and leave those by r in `shift`."""
    rows, places = at(ints(t.root_row), first), at(ints(t.root_place), first)
    roots, by_roots = at(floats(t.values), t.population + t.size), at(floats(t.slopes), t.population + t.size)
    factor = at(floats(t.factors), 2 * offset)
    mixed, by_effects = at(factor, k * k), at(floats(t.slopes), t.population + first)
    z, pull = at(floats(t.whitened), first), at(floats(t.shift), first)
    centre, v, by_z = at(floats(t.centre), first), at(floats(t.standard), first), at(gradient, first)
    solved, bend = floats(t.scratch), at(floats(t.scratch), k)
    for i in range(k):
        by_z[i] = -v[i]
    for i in range(k):
        place = min(places[i], reach)
        for step in range(place + 1):
            by_z[i - place + step] += roots[rows[i] + step] * by_effects[i]
    _solve_lower(factor, by_z, k)
    # Minus twice the slope by A' D A, through the factor and its log determinant (Murray 2016).
    for i in range(k):
        solved[i] = by_z[i]
        for j in range(i + 1):
            bend[i * k + j] = bend[j * k + i] = z[i] * by_z[j]
        bend[i * k + i] += 1.0
    _solve_upper(factor, solved, k, 1)
    _solve_upper(factor, bend, k, k)
    for i in range(k):
        for j in range(i):
            bend[i * k + j], bend[j * k + i] = bend[j * k + i], bend[i * k + j]
    _solve_upper(factor, bend, k, k)
    for i in range(k):
        place, by_pull = min(places[i], reach), 0.0
        for step in range(place + 1):
            j = i - place + step
            total = by_effects[i] * v[j] + pull[i] * solved[j]
            for c in range(k):
                total -= mixed[i * k + c] * (bend[j * k + c] + solved[c] * centre[j] + centre[c] * solved[j])
            by_roots[rows[i] + step] += total
            by_pull += roots[rows[i] + step] * solved[j]
        pull[i] = by_pull
