"""One pass over the rows: the log-likelihood, and its gradient by every coefficient."""

from collections.abc import Sequence
from dataclasses import dataclass

from hoggfit.kernels.jit import inline, inner
from hoggfit.kernels.records import Indices, Matrix, StridedVector, Vector
from hoggfit.kernels.row_kernels import CHUNK, Chunk, RowKernel, call_row_kernel
from hoggfit.kernels.vectors import Quantity, add_product, add_transposed_product, clear, total

AT_ONCE = 4  # dense columns that share one pass over a chunk's predictor


@dataclass(frozen=True)
class DenseColumns:
    """Adds weights @ columns to a predictor."""

    predictor: int
    columns: Matrix  # (weights, rows)
    weights: Quantity


@dataclass(frozen=True)
class CodedColumn:
    """Adds column * effects[codes] to a predictor."""

    predictor: int
    column: Vector
    codes: Indices
    effects: StridedVector
    by_effects: StridedVector


@dataclass(frozen=True)
class CompactWeights:
    """to_weights @ coefficients: those of a predictor whose categories are held as codes, or thresholds."""

    weights: Quantity
    to_weights: Matrix
    coefficients: Quantity


@dataclass(frozen=True)
class Rows:
    count: int
    compact: Sequence[CompactWeights]
    dense: Sequence[DenseColumns]
    coded: Sequence[CodedColumn]
    scalars: Quantity
    kernel: RowKernel
    chunk: Chunk


@inline
def _four_columns(columns: Matrix, j: int, first: int, stop: int) -> tuple[Vector, Vector, Vector, Vector]:
    """Return a chunk of column j and of the next three. The last column stands in for any beyond it."""
    last = len(columns) - 1
    return (
        columns[j, first:stop],
        columns[min(j + 1, last), first:stop],
        columns[min(j + 2, last), first:stop],
        columns[min(j + 3, last), first:stop],
    )


@inline
def _or_zero(weights: Vector, j: int) -> float:
    return weights[j] if j < len(weights) else 0.0


@inner
def _forward_dense(part: DenseColumns, chunk: Chunk, first: int, stop: int) -> None:
    linear, weights = chunk.linear[part.predictor], part.weights.values
    for j in range(0, len(weights), AT_ONCE):
        a, b, c, d = _four_columns(part.columns, j, first, stop)
        of_a, of_b = weights[j], _or_zero(weights, j + 1)
        of_c, of_d = _or_zero(weights, j + 2), _or_zero(weights, j + 3)
        for i in range(stop - first):
            linear[i] += of_a * a[i] + of_b * b[i] + of_c * c[i] + of_d * d[i]


@inner
def _backward_dense(part: DenseColumns, chunk: Chunk, first: int, stop: int) -> None:
    by_linear, by_weights = chunk.by_linear[part.predictor], part.weights.gradient
    for j in range(0, len(by_weights), AT_ONCE):
        a, b, c, d = _four_columns(part.columns, j, first, stop)
        of_a = of_b = of_c = of_d = 0.0
        for i in range(stop - first):
            of_a += by_linear[i] * a[i]
            of_b += by_linear[i] * b[i]
            of_c += by_linear[i] * c[i]
            of_d += by_linear[i] * d[i]
        sums = of_a, of_b, of_c, of_d
        for place in range(min(AT_ONCE, len(by_weights) - j)):
            by_weights[j + place] += sums[place]


@inner
def _forward_coded(part: CodedColumn, chunk: Chunk, first: int, stop: int) -> None:
    linear, effects = chunk.linear[part.predictor], part.effects
    column, codes = part.column[first:stop], part.codes[first:stop]
    for i in range(stop - first):
        linear[i] += column[i] * effects[codes[i]]


@inner
def _backward_coded(part: CodedColumn, chunk: Chunk, first: int, stop: int) -> None:
    by_linear, by_effects = chunk.by_linear[part.predictor], part.by_effects
    column, codes = part.column[first:stop], part.codes[first:stop]
    for i in range(stop - first):
        by_effects[codes[i]] += column[i] * by_linear[i]


@inner
def _chunk_log_likelihood(rows: Rows, first: int, stop: int) -> float:
    chunk, kernel, count = rows.chunk, rows.kernel, stop - first
    for i in range(len(chunk.linear)):
        clear(chunk.linear[i])
    for i in range(len(rows.dense)):
        _forward_dense(rows.dense[i], chunk, first, stop)
    for i in range(len(rows.coded)):
        _forward_coded(rows.coded[i], chunk, first, stop)
    call_row_kernel(kernel.handle, (chunk.work, kernel.per_row, rows.scalars.values, first, stop))
    for i in range(len(rows.dense)):
        _backward_dense(rows.dense[i], chunk, first, stop)
    for i in range(len(rows.coded)):
        _backward_coded(rows.coded[i], chunk, first, stop)
    for i in range(len(chunk.by_scalars)):
        rows.scalars.gradient[i] += total(chunk.by_scalars[i, :count])
    return total(chunk.log_likelihood[:count])


@inner
def log_likelihood(rows: Rows) -> float:
    """Also adds its gradient to those by the coefficients, effects and scalars."""
    for i in range(len(rows.compact)):
        part = rows.compact[i]
        clear(part.weights.values)
        clear(part.weights.gradient)
        add_product(part.weights.values, part.to_weights, part.coefficients.values)
    result = 0.0
    for first in range(0, rows.count, CHUNK):
        result += _chunk_log_likelihood(rows, first, min(first + CHUNK, rows.count))
    for i in range(len(rows.compact)):
        part = rows.compact[i]
        add_transposed_product(part.coefficients.gradient, part.to_weights, part.weights.gradient)
    return result
