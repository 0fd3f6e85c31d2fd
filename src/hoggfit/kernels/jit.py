"""How our functions are compiled and cached.

They work on raw pointers into arrays that Python owns. That compiles several times faster than
Numba's arrays, which matters on a first run, and holds no lock while it runs.
"""

import logging
import pickle
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from hoggfit import cache as disk

type Pointer = Any
type Record = Any

# Numba's own annotations know neither the low-level options nor that an intrinsic loses an argument.
intrinsic: Any = extending.intrinsic
_njit: Any = numba.njit
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_EXACT = {"contract"}
_REORDERED = {"contract", "reassoc", "nsz"}  # lets sums vectorise; NaN and infinity keep their meaning


@cache
def _package_key() -> str:
    return (
        f"{numba.__version__} {np.__version__} "
        f"{disk.source_hash(*sorted(Path(__file__).parent.glob('*.py')))}"
    )


@cache
def _say_compiling() -> None:
    logging.getLogger("hoggfit").info("Compiling for this machine; later runs reuse the result")


class _SealedCache(NullCache):
    """Stands in for Numba's cache, which trusts damaged files and misses edits to a function's callees."""

    def __init__(self, name: str) -> None:
        self._name = name

    def _key(self, signature: Any, codegen: Any) -> str:
        return f"numba {self._name} {signature} {codegen.magic_tuple()} {sys.version} {_package_key()}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        payload = disk.load(self._key(signature, context.codegen()))
        if payload is None:
            _say_compiling()
            return None
        return CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        disk.store(self._key(signature, result.codegen), numba.core.serialize.dumps(result._reduce()))


def entry(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls."""
    dispatcher = _njit(nogil=True, fastmath=_REORDERED, **_OPTIONS)(function)
    dispatcher._cache = _SealedCache(f"{function.__module__}.{function.__name__}")
    return dispatcher


@cache
def callback(function: Callable[..., Any]) -> tuple[Any, int]:
    """Compile a function of five integers for `call`. Returns what keeps it alive, and the address."""
    dispatcher = _njit(fastmath=_EXACT, error_model="numpy", _nrt=False, no_cpython_wrapper=True)(function)
    dispatcher._cache = _SealedCache(function.__name__)
    dispatcher.compile((types.int64,) * 5)
    (result,) = dispatcher.overloads.values()
    return dispatcher, result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name)


def inner(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls."""
    return _njit(fastmath=_REORDERED, no_cpython_wrapper=True, **_OPTIONS)(function)


def inline(function: Callable[..., Any], reorder: bool = False) -> Any:
    """As `inner`, but copied into each caller, and by default with its arithmetic kept in order."""
    return _njit(
        fastmath=_REORDERED if reorder else _EXACT, forceinline=True, no_cpython_wrapper=True, **_OPTIONS
    )(function)


def address(array: np.ndarray) -> int:
    assert array.flags.c_contiguous and array.dtype in (np.float64, np.int64), array.dtype
    return array.__array_interface__["data"][0]


def addresses(arrays: list[np.ndarray]) -> np.ndarray:
    return np.array([address(array) for array in arrays], dtype=np.int64)


def pointer_cast(kind: Any) -> Any:
    """Return a compiled function that reads an address as a `kind`."""

    @intrinsic
    def pointer(_: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.inttoptr(args[0], context.get_value_type(signature.return_type))

        return kind(types.int64), emit

    return pointer


floats, ints = pointer_cast(types.CPointer(types.float64)), pointer_cast(types.CPointer(types.int64))


@intrinsic
def at(_: Any, pointer: Any, offset: Any) -> Any:
    """Return the pointer moved on by `offset` elements."""
    return pointer(pointer, types.int64), lambda _c, builder, _s, args: builder.gep(args[0], [args[1]])


@intrinsic
def where(_: Any, condition: Any, yes: Any, no: Any) -> Any:
    """Choose without a branch, so that the loop around it still vectorises."""
    signature = types.float64(types.boolean, types.float64, types.float64)
    return signature, lambda _c, builder, _s, args: builder.select(*args)


def _extreme(name: str) -> Any:
    """LLVM's own minimum and maximum, unlike a comparison, vectorise along a loop. They pass NaN on."""

    @intrinsic
    def extreme(_: Any, a: Any, b: Any) -> Any:
        def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * 2)
            return builder.call(builder.module.declare_intrinsic(name, [ir.DoubleType()], kind), args)

        return types.float64(types.float64, types.float64), emit

    return extreme


smaller, larger = _extreme("llvm.minimum"), _extreme("llvm.maximum")


@intrinsic
def to_bits(_: Any, value: Any) -> Any:
    return types.int64(types.float64), lambda _c, builder, _s, args: builder.bitcast(args[0], ir.IntType(64))


@intrinsic
def from_bits(_: Any, bits: Any) -> Any:
    return types.float64(types.int64), lambda _c, builder, _s, args: builder.bitcast(args[0], ir.DoubleType())


@intrinsic
def call(_: Any, function: Any, a: Any, b: Any, c: Any, d: Any, e: Any) -> Any:
    """Call the callback at an address, so that one compiled sampler serves every likelihood."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(64), [ir.IntType(64)] * 5)
        return builder.call(builder.inttoptr(args[0], kind.as_pointer()), args[1:])

    return types.int64(*[types.int64] * 6), emit


@entry
def call_from_python(function: int, a: int, b: int, c: int, d: int, e: int) -> None:
    call(function, a, b, c, d, e)
