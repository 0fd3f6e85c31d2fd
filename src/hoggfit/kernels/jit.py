"""How our functions are compiled and cached.

They use arrays that Python owns, and allocate none. So Numba counts no references, which would slow both
the compiler and the loops. NUMBA_BOUNDSCHECK=1 makes them check every index.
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

# Numba's annotations know neither its low-level options and settings nor that an intrinsic loses an argument.
intrinsic: Any = extending.intrinsic
_njit: Any = numba.njit
_config: Any = numba.config
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_IN_ORDER = {"contract"}
_REORDERED = {"contract", "reassoc", "nsz"}  # lets sums vectorise; NaN and infinity keep their meaning


@cache
def _package_key() -> str:
    return (
        f"{numba.__version__} {np.__version__} bounds checked: {bool(_config.BOUNDSCHECK)} "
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


def _cached(function: Callable[..., Any], **options: Any) -> Any:
    dispatcher = _njit(**options, **_OPTIONS)(function)
    dispatcher._cache = _SealedCache(f"{function.__module__}.{function.__name__}")
    return dispatcher


def entry(function: Callable[..., Any], in_order: bool = False) -> Any:
    """Compile a function that Python calls. It holds no lock while it runs."""
    return _cached(function, nogil=True, fastmath=_IN_ORDER if in_order else _REORDERED)


@cache
def compile_callback(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Compile a function for `records.Callback`, and keep it alive."""
    dispatcher = _cached(function, fastmath=_IN_ORDER, no_cpython_wrapper=True)
    dispatcher.compile(arguments)
    return dispatcher.overloads[arguments]


def inner(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls."""
    return _njit(fastmath=_REORDERED, no_cpython_wrapper=True, **_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """As `inner`, but copied into each caller."""
    return _njit(fastmath=_REORDERED, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def inline_in_order(function: Callable[..., Any]) -> Any:
    """As `inline`, for arithmetic whose accuracy depends on its order."""
    return _njit(fastmath=_IN_ORDER, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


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
