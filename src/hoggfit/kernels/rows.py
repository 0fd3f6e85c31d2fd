"""One pass over the rows: the log-likelihood, and its derivative by every coefficient."""

from hoggfit.kernels.jit import Pointer, Record, at, call, floats, inner, ints
from hoggfit.kernels.row_kernels import CHUNK

QUAD = 9  # a predictor, four columns' addresses, and their four slots
GROUP_COLUMN = 5  # a predictor, the column's address, the codes' address, the first slot, the slots' stride


@inner
def _total(values: Pointer, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += values[i]
    return total


@inner
def _fill_predictors(t: Record, first: int, count: int) -> None:
    values, work = floats(t.values), floats(t.work)
    for i in range(t.predictors * CHUNK):
        work[i] = 0.0
    for index in range(t.quads):
        q = at(ints(t.quad_table), QUAD * index)
        linear = at(work, q[0] * CHUNK)
        a, b, c, d = (
            at(floats(q[1]), first),
            at(floats(q[2]), first),
            at(floats(q[3]), first),
            at(floats(q[4]), first),
        )
        wa, wb, wc, wd = values[q[5]], values[q[6]], values[q[7]], values[q[8]]
        for i in range(count):
            linear[i] += wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]
    for index in range(t.group_columns):
        g = at(ints(t.group_table), GROUP_COLUMN * index)
        linear, column, codes = at(work, g[0] * CHUNK), at(floats(g[1]), first), at(ints(g[2]), first)
        effects, stride = at(values, g[3]), g[4]
        for i in range(count):
            linear[i] += column[i] * effects[codes[i] * stride]


@inner
def _gather_slopes(t: Record, first: int, count: int) -> None:
    slopes, by_linear = floats(t.slopes), at(floats(t.work), (t.predictors + 1) * CHUNK)
    for index in range(t.quads):
        q = at(ints(t.quad_table), QUAD * index)
        slope = at(by_linear, q[0] * CHUNK)
        a, b, c, d = (
            at(floats(q[1]), first),
            at(floats(q[2]), first),
            at(floats(q[3]), first),
            at(floats(q[4]), first),
        )
        sa = sb = sc = sd = 0.0
        for i in range(count):
            sa += slope[i] * a[i]
            sb += slope[i] * b[i]
            sc += slope[i] * c[i]
            sd += slope[i] * d[i]
        slopes[q[5]] += sa
        slopes[q[6]] += sb
        slopes[q[7]] += sc
        slopes[q[8]] += sd
    for index in range(t.group_columns):
        g = at(ints(t.group_table), GROUP_COLUMN * index)
        slope, column, codes = at(by_linear, g[0] * CHUNK), at(floats(g[1]), first), at(ints(g[2]), first)
        by_effect, stride = at(slopes, g[3]), g[4]
        for i in range(count):
            by_effect[codes[i] * stride] += column[i] * slope[i]
    for index in range(t.scalars):
        slopes[t.population - t.scalars + index] += _total(
            at(by_linear, (t.predictors + index) * CHUNK), count
        )


@inner
def log_likelihood(t: Record) -> float:
    total = 0.0
    for first in range(0, t.rows, CHUNK):
        count = min(CHUNK, t.rows - first)
        _fill_predictors(t, first, count)
        call(t.kernel, count, first, t.work, t.row_table, t.values + 8 * (t.population - t.scalars))
        total += _total(at(floats(t.work), t.predictors * CHUNK), count)
        _gather_slopes(t, first, count)
    return total
