"""Records through which compiled code reaches Python's arrays. Only this file handles addresses.

A record is a dataclass whose fields are numbers, arrays, records or sequences of records. `Packed` writes
one out as 64-bit words, and compiled code reads its fields by name. Its arrays are Numba's own, with their
shapes, so NUMBA_BOUNDSCHECK=1 checks every index. Unlike a tuple of arrays, it costs nothing to pass on.
"""

import operator
import struct
from collections.abc import Callable, Sequence
from functools import cache
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numpy.typing import NDArray

from hoggfit.arrays import Floats
from hoggfit.kernels.jit import compile_callback, intrinsic

Vector = Annotated[Floats, types.Array(types.float64, 1, "C")]
StridedVector = Annotated[Floats, types.Array(types.float64, 1, "A")]
Matrix = Annotated[Floats, types.Array(types.float64, 2, "C")]
Matrices = Annotated[Floats, types.Array(types.float64, 3, "C")]
# Unsigned, which spares the test for an index that counts from the end.
Indices = Annotated[NDArray[np.uint32], types.Array(types.uint32, 1, "C")]
IndexMatrices = Annotated[NDArray[np.uint32], types.Array(types.uint32, 3, "C")]

type Handle = int  # a packed record or a callback, for Python to hand to compiled code

_WORD, _WORD_BYTES, _CACHE_LINE_BYTES = ir.IntType(64), 8, 64


class _RecordType(types.Type):
    """Held as the address of its first word. Its fields follow one another, inner records included."""

    def __init__(self, kind: Any) -> None:
        self.fields = {name: _numba_type(hint) for name, hint in _hints(kind).items()}
        self.offsets, self.words = dict[str, int](), 0
        for name, field in self.fields.items():
            self.offsets[name] = self.words
            self.words += _word_count(field)
        super().__init__(f"{kind.__module__}.{kind.__name__}")


class _SequenceType(types.Type):
    """Held as the address of two words: its length, and the address of its first record."""

    def __init__(self, item: _RecordType) -> None:
        self.item = item
        super().__init__(f"Sequence[{item}]")


def _hints(annotated: Any) -> dict[str, Any]:
    return get_type_hints(annotated, include_extras=True)


@cache
def _numba_type(hint: Any) -> Any:
    if get_origin(hint) is Annotated:
        return get_args(hint)[1]
    if get_origin(hint) is Sequence:
        return _SequenceType(_numba_type(get_args(hint)[0]))
    plain = {int: types.int64, Handle: types.int64, float: types.float64, type(None): types.none}
    return plain[hint] if hint in plain else _RecordType(hint)


def _word_count(kind: Any) -> int:
    if isinstance(kind, types.Array):
        return 1 + 2 * kind.ndim  # its address, shape and strides
    if isinstance(kind, _RecordType):
        return kind.words
    return 2 if isinstance(kind, _SequenceType) else 1


def _address(array: np.ndarray) -> int:
    return array.ctypes.data


def aligned_zeros(count: int) -> Floats:
    """Return zeros that start on a cache line, so that no vector load straddles two."""
    room = np.zeros(count + _CACHE_LINE_BYTES // _WORD_BYTES)
    return room[-_address(room) % _CACHE_LINE_BYTES // _WORD_BYTES :][:count]


class Packed:
    """A record that shares its arrays with compiled code. `handle` is good for as long as this lives."""

    def __init__(self, record: Any) -> None:
        self._alive = [record]
        self.handle: Handle = self._store([record], _numba_type(record.__class__))

    def _store(self, records: Sequence[Any], kind: _RecordType) -> int:
        words: list[int] = []
        for record in records:
            self._write(record, kind, words)
        self._alive.append(stored := np.array(words, dtype=np.int64))
        return _address(stored)

    def _write(self, value: Any, kind: Any, words: list[int]) -> None:
        if kind is types.int64:
            words.append(value)
        elif kind is types.float64:
            words += struct.unpack("q", struct.pack("d", value))
        elif type(kind) is _RecordType:
            for name, field in kind.fields.items():
                self._write(getattr(value, name), field, words)
        elif type(kind) is _SequenceType:
            words += len(value), self._store(value, kind.item)
        else:
            is_laid_out = value.flags.c_contiguous or kind.layout == "A"
            if not (is_laid_out and value.ndim == kind.ndim and value.dtype == kind.dtype.name):
                raise TypeError(f"{value.dtype} of shape {value.shape}, strides {value.strides} is no {kind}")
            words += _address(value), *value.shape, *value.strides


class Callback:
    """Calls between functions that are compiled apart, so that one sampler serves every likelihood.

    They have the annotations of `prototype`. Compiled code writes `call(handle, (arguments, ...))`, with a
    handle for any record among them.
    """

    def __init__(self, prototype: Callable[..., Any]) -> None:
        *arguments, result = map(_numba_type, _hints(prototype).values())
        self._arguments = tuple(arguments)
        passed = [types.int64 if isinstance(kind, _RecordType) else kind for kind in arguments]

        def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            convention = context.call_conv
            function = builder.inttoptr(args[0], convention.get_function_type(result, passed).as_pointer())
            values = cgutils.unpack_tuple(builder, args[1])
            status, returned = convention.call_function(builder, function, result, passed, values)
            with cgutils.if_unlikely(builder, status.is_error):
                convention.return_status_propagate(builder, status)
            return returned

        self.call = intrinsic(lambda _, handle, values: (result(types.int64, types.Tuple(passed)), emit))

    def compile(self, function: Callable[..., Any]) -> Handle:
        compiled = compile_callback(function, self._arguments)
        return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


# The rest teaches Numba `record.field`, `len(sequence)` and `sequence[index]`.


@extending.register_model(_RecordType)
@extending.register_model(_SequenceType)
class _AddressModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _WORD)


def _load(builder: Any, address: Any, word: int, kind: Any = _WORD) -> Any:
    value = builder.load(builder.gep(builder.inttoptr(address, kind.as_pointer()), [_WORD(word)]))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))  # so it may leave a loop
    return value


@extending.infer_getattr
class _Fields(AttributeTemplate):
    key = _RecordType

    def generic_resolve(self, record: _RecordType, name: str) -> Any:  # type: ignore[override]
        return record.fields.get(name)


@extending.lower_getattr_generic(_RecordType)
def _field(context: Any, builder: Any, record: _RecordType, address: Any, name: str) -> Any:
    kind, first = record.fields[name], record.offsets[name]
    if isinstance(kind, _RecordType | _SequenceType):
        return builder.add(address, _WORD(first * _WORD_BYTES))
    if not isinstance(kind, types.Array):
        return _load(builder, address, first, context.get_value_type(kind))
    array = context.make_array(kind)(context, builder)
    sizes = [_load(builder, address, first + word) for word in range(1, _word_count(kind))]
    context.populate_array(
        array,
        data=_load(builder, address, first, array.data.type),
        shape=sizes[: kind.ndim],
        strides=sizes[kind.ndim :],
        itemsize=kind.dtype.bitwidth // 8,
        meminfo=None,
    )
    return array._getvalue()


@extending.type_callable(len)
def _type_length(_context: Any) -> Any:
    return lambda sequence: types.int64 if isinstance(sequence, _SequenceType) else None


@extending.lower_builtin(len, _SequenceType)
def _length(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
    return _load(builder, args[0], 0)


@extending.type_callable(operator.getitem)
def _type_item(_context: Any) -> Any:
    return lambda sequence, index: sequence.item if isinstance(sequence, _SequenceType) else None


@extending.lower_builtin(operator.getitem, _SequenceType, types.Integer)
def _item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    sequence, index = args
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, index, _load(builder, sequence, 0))
    offset = builder.mul(index, _WORD(signature.return_type.words * _WORD_BYTES))
    return builder.add(_load(builder, sequence, 1), offset)
