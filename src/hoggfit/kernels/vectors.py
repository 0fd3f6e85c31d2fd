"""Arithmetic on vectors that allocates nothing, and values paired with the gradient by them."""

from dataclasses import dataclass

import numpy as np

from hoggfit.kernels.jit import inline, inner
from hoggfit.kernels.records import Matrix, Vector


@dataclass(frozen=True)
class Quantity:
    """Values, and the log density's gradient by them."""

    values: Vector
    gradient: Vector

    @classmethod
    def zeros(cls, count: int) -> "Quantity":
        return cls(np.zeros(count), np.zeros(count))

    def __getitem__(self, span: slice) -> "Quantity":
        """Return views of both. Compiled code cannot."""
        return Quantity(self.values[span], self.gradient[span])


@inline
def clear(target: Vector) -> None:
    for i in range(len(target)):
        target[i] = 0.0


@inline
def copy(target: Vector, source: Vector) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@inline
def total(vector: Vector) -> float:
    result = 0.0
    for i in range(len(vector)):
        result += vector[i]
    return result


@inline
def dot(first: Vector, second: Vector) -> float:
    result = 0.0
    for i in range(len(first)):
        result += first[i] * second[i]
    return result


@inline
def add_scaled(target: Vector, weight: float, source: Vector) -> None:
    for i in range(len(target)):
        target[i] += weight * source[i]


@inner
def add_product(target: Vector, matrix: Matrix, vector: Vector) -> None:
    """target += matrix @ vector"""
    for i in range(len(matrix)):
        target[i] += dot(matrix[i], vector)


@inner
def add_transposed_product(target: Vector, matrix: Matrix, vector: Vector) -> None:
    """target += matrix.T @ vector"""
    for i in range(len(matrix)):
        add_scaled(target, vector[i], matrix[i])
