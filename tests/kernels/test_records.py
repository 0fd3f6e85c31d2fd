"""Records reach compiled code as they were written."""

from collections.abc import Sequence
from dataclasses import dataclass

import numba
import numpy as np
import pytest

from hoggfit.kernels.records import Callback, Matrix, Packed, StridedVector, aligned_zeros


@dataclass(frozen=True)
class Part:
    weight: float
    row: int
    target: StridedVector


@dataclass(frozen=True)
class Whole:
    first: Part
    rest: Sequence[Part]
    source: Matrix


def fill_targets(whole: Whole) -> int:
    for index in range(len(whole.rest) + 1):
        part = whole.rest[index - 1] if index else whole.first
        for i in range(len(part.target)):
            part.target[i] = part.weight * whole.source[part.row, i]
    return whole.source.size


FILL_TARGETS = Callback(fill_targets)
call_fill_targets = FILL_TARGETS.call


def test_compiled_code_reads_every_kind_of_field_and_writes_through_views():
    source, out = np.arange(12.0).reshape(3, 4), np.zeros((4, 3))
    first, *rest = Part(0.5, 2, out[:, 0]), Part(-3.0, 0, out[:, 1]), Part(1e-9, 1, out[:, 2])
    packed = Packed(Whole(first, rest, source))
    call = numba.njit(lambda function, whole: call_fill_targets(function, (whole,)))
    assert call(FILL_TARGETS.compile(fill_targets), packed.handle) == 12
    np.testing.assert_array_equal(out, source[[2, 0, 1]].T * [0.5, -3.0, 1e-9])


@pytest.mark.parametrize("source", [np.zeros((3, 4)).T, np.zeros(4), np.zeros((3, 4), dtype=np.float32)])
def test_an_array_unlike_its_annotation_is_refused(source):
    with pytest.raises(TypeError, match="is no array"):
        Packed(Whole(Part(1.0, 0, np.zeros(1)), [], source))


def test_aligned_zeros_start_on_a_cache_line():
    arrays = [aligned_zeros(count) for count in range(1, 20)]
    assert [(len(each), each.ctypes.data % 64) for each in arrays] == [(count, 0) for count in range(1, 20)]
