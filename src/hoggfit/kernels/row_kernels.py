"""Print a tape as the body of a vectorised loop, and compile it.

Sampling runs over rows for one draw, and LOO over draws for one row. In both, costly steps that do
not change along the loop are computed beforehand. The source holds only operation names and step
numbers, never the user's text.
"""

import hashlib
import itertools
import math
import re
import sys
import types
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.kernels import incomplete, jit, vector_math
from hoggfit.kernels.records import Callback, Handle, Matrix, Vector, aligned_zeros
from hoggfit.kernels.tape import Tape

CHUNK = 256  # rows whose predictors and derivatives stay in the first-level cache

_INFIX = {"add": "+", "sub": "-", "mul": "*", "div": "/", "pow": "**", "and": "&", "or": "|"}
_INFIX |= {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_TEMPLATES = {name: f"{{0}} {sign} {{1}}" for name, sign in _INFIX.items()} | {
    "neg": "-{0}",
    "not": "not {0}",
    "abs": "abs({0})",
    "float": "where({0}, 1.0, 0.0)",
    "where": "where({0}, {1}, {2})",
    "sign": "where({0} > 0.0, 1.0, where({0} < 0.0, -1.0, {0}))",
    "maximum": "where({0} > {1}, {0}, {1})",
    "minimum": "where({0} < {1}, {0}, {1})",
    "isinf": "abs({0}) == inf",
    "isnan": "{0} != {0}",
    "arctan": "math.atan({0})",
    "floor": "floor({0})",
    "gammainc": "gammainc({0}, {1}, 0)",
    "gammaincc": "gammaincc({0}, {1}, 0)",
    "betainc": "betainc({0}, {1}, {2}, 0)",
}
_VECTOR_MATH = ("exp", "expm1", "log", "log1p", "softplus", "sigmoid", "lgamma", "digamma", "erfcx")
_WORTH_HOISTING = ("data", "scalar", "div", "sqrt", "pow", *_VECTOR_MATH, *incomplete.FUNCTIONS)


def _line(tape: Tape, index: int) -> str:
    kind, *arguments = tape.steps[index]
    if kind == "const":
        return f"v{index} = {float(arguments[0])!r}"
    names = [f"v{argument}" for argument in tape.arguments(index)]
    template = _TEMPLATES.get(kind, f"{kind}({{0}})" if kind in _VECTOR_MATH else f"math.{kind}({{0}})")
    return f"v{index} = {template.format(*names)}"


def _hoisted(tape: Tape, outputs: Sequence[int], hoist: Sequence[str]) -> list[list[int]]:
    """Return the steps that are computed beforehand from each kind of input in `hoist`."""
    sources = tape.sources()
    given = [
        index
        for index, step in enumerate(tape.steps)
        if step[0] in _WORTH_HOISTING and len(sources[index]) == 1 and sources[index] <= set(hoist)
    ]
    left = tape.needed(outputs, given)
    used = {argument for index in left for argument in tape.arguments(index)}.union(outputs).intersection(
        given
    )
    return [sorted(index for index in used if kind in sources[index]) for kind in hoist]


def _cut_down(tape: Tape, wanted: slice, data: Mapping[str, Floats]) -> tuple[Tape, list[int]]:
    """Return it with only these outputs and the cases that the data allow, and the steps that it ends in."""
    sources = tape.sources()
    cases = tuple(
        (condition, outputs[wanted])
        for condition, outputs in tape.cases
        if not sources[condition] <= {"data"} or np.any(tape.replay([condition], data=data))
    )
    targets = [
        *tape.outputs[wanted],
        *(step for condition, outputs in cases for step in (condition, *outputs)),
    ]
    return Tape(tape.steps, tape.outputs[wanted], cases), targets


def _passes(
    tape: Tape, header: str, known: Sequence[int], loads: Mapping[int, str], places: Sequence[str]
) -> list[str]:
    """Return a loop that fills the `places` with the usual outputs, then one for each case that is met.

    The `known` steps have their values before the loop, and `loads` say where others are found within it.
    """
    outside, loops = {f"v{index}" for index in known}, itertools.count()

    def loop(body: Sequence[str]) -> list[str]:
        # Numba takes long over a name that several loops assign, so each loop has its own.
        suffix = f"_{next(loops)}"
        own = [re.sub(r"\bv\d+", lambda v: v[0] + suffix * (v[0] not in outside), line) for line in body]
        return _loop(header, own)

    def lines(targets: Sequence[int], done: Sequence[int] = ()) -> list[str]:
        steps = tape.needed(targets, [*known, *loads, *done])
        used = {*targets, *(argument for index in steps for argument in tape.arguments(index))} - set(done)
        loaded = [f"v{index} = {place}" for index, place in loads.items() if index in used]
        return [*loaded, *(_line(tape, index) for index in steps)]

    def filled(outputs: Sequence[int], done: Sequence[int] = ()) -> list[str]:
        return [*lines(outputs, done), *(f"{place} = v{i}" for place, i in zip(places, outputs, strict=True))]

    code = loop(filled(tape.outputs))
    for number, (condition, outputs) in enumerate(tape.cases):
        code += [f"met{number} = 0", *loop([*lines([condition]), f"met{number} += v{condition}"])]
        own = _loop(f"if v{condition}:", filled(outputs, tape.needed([condition], [*known, *loads])))
        code += _loop(f"if met{number}:", loop([*lines([condition]), *own]))
    return code


def _precompute(tape: Tape, steps: list[int], size: int, **inputs: Mapping[str, Any]) -> Matrix:
    results = np.empty((len(steps), size))
    for row, values in zip(results, tape.replay(steps, **inputs), strict=True):
        row[:] = values
    return results


def _loop(header: str, body: Sequence[str]) -> list[str]:
    return [header, *(f"    {line}" for line in body)]


@cache
def _define(arguments: str, *body: str) -> Callable[..., None]:
    name = "kernel_" + hashlib.sha256(repr((arguments, body)).encode()).hexdigest()[:24]
    # Numba finds a cached function's globals by module name.
    module = sys.modules.setdefault(f"{__name__}.generated", types.ModuleType(f"{__name__}.generated"))
    vars(module).update({each: getattr(vector_math, each) for each in _VECTOR_MATH})
    vars(module).update(where=jit.where, floor=np.floor, math=math, inf=math.inf, nan=math.nan)
    for each in incomplete.FUNCTIONS:
        if any(f"{each}(" in line for line in body):
            vars(module)[each] = incomplete.linked(each)
    exec("\n".join(_loop(f"def {name}({arguments}):", body)), vars(module))
    return getattr(module, name)


@dataclass(frozen=True)
class Chunk:
    """A row kernel's inputs and outputs, `CHUNK` values of each.

    The kernel takes them end to end, as `work`: at constant offsets the compiler can see that they do not
    overlap, and vectorises. The other fields are views of it.
    """

    work: Vector
    linear: Matrix
    log_likelihood: Vector
    by_linear: Matrix
    by_scalars: Matrix

    @classmethod
    def zeros(cls, predictors: int, scalars: int) -> "Chunk":
        work = aligned_zeros((2 * predictors + 1 + scalars) * CHUNK)
        lines = work.reshape(-1, CHUNK)
        linear, log_likelihood, gradient = lines[:predictors], lines[predictors], lines[predictors + 1 :]
        return cls(work, linear, log_likelihood, gradient[:predictors], gradient[predictors:])


@dataclass(frozen=True)
class RowKernel:
    handle: Handle
    per_row: Matrix  # (steps, rows): the data, and what follows from them alone


def _row_kernel(work: Vector, per_row: Matrix, scalars: Vector, first: int, stop: int) -> None:
    """What `over_rows` writes: it fills a chunk's outputs, for the rows from `first` to `stop`."""


_ROW_KERNEL = Callback(_row_kernel)
call_row_kernel = _ROW_KERNEL.call


def over_rows(
    tape: Tape, predictors: Sequence[str], scalars: Sequence[str], data: Mapping[str, Floats]
) -> RowKernel:
    """Compile the log-likelihood of a chunk of rows, and its gradient, under one draw."""
    tape, targets = _cut_down(tape, slice(None), data)
    (per_row,), sources = _hoisted(tape, targets, ["data"]), tape.sources()
    before = [f"rows{index} = per_row[{place}, first:stop]" for place, index in enumerate(per_row)]
    loads, known = {index: f"rows{index}[i]" for index in per_row}, []
    for index in tape.needed(targets, per_row):
        kind, name = tape.steps[index][:2]
        if kind == "linear":
            loads[index] = f"work[{predictors.index(name) * CHUNK} + i]"
        elif sources[index] <= {"scalar"}:
            before.append(
                f"v{index} = scalars[{scalars.index(name)}]" if kind == "scalar" else _line(tape, index)
            )
            known.append(index)
    places = [f"work[{(len(predictors) + place) * CHUNK} + i]" for place in range(len(tape.outputs))]
    passes = _passes(tape, "for i in range(stop - first):", known, loads, places)
    function = _define("work, per_row, scalars, first, stop", *before, *passes)
    return RowKernel(_ROW_KERNEL.compile(function), _precompute(tape, per_row, len(data["y"]), data=data))


@cache
def _draws_kernel(function: Callable[..., None]) -> Any:
    return jit.entry(function, in_order=True)


class OverDraws:
    """The log-likelihood of a block of rows under every draw."""

    def __init__(
        self,
        tape: Tape,
        predictors: Sequence[str],
        scalars: Mapping[str, Floats],
        data: Mapping[str, Floats],
        draws: int,
    ) -> None:
        tape, targets = _cut_down(tape, slice(1), data)
        (per_row, per_draw), sources = _hoisted(tape, targets, ["data", "scalar"]), tape.sources()
        each_row = [f"v{index} = per_row[{place}, first + row]" for place, index in enumerate(per_row)]
        loads, known = {index: f"per_draw[{place}, i]" for place, index in enumerate(per_draw)}, [*per_row]
        for index in tape.needed(targets, [*per_row, *per_draw]):
            kind, name = tape.steps[index][:2]
            if kind == "linear":
                loads[index] = f"linear[{predictors.index(name)}, row, i]"
            elif sources[index] <= {"data"}:
                each_row.append(_line(tape, index))
                known.append(index)
        each_row += _passes(tape, "for i in range(out.shape[1]):", known, loads, ["out[row, i]"])
        body = _loop("for row in range(len(out)):", each_row)
        self._kernel = _draws_kernel(_define("out, linear, per_row, per_draw, first", *body))
        self._per_row = _precompute(tape, per_row, len(data["y"]), data=data)
        self._per_draw = _precompute(tape, per_draw, draws, scalar=scalars)

    def __call__(self, first_row: int, linear: Floats) -> Floats:
        """`linear` is (predictors, rows, draws), for the rows from `first_row` on."""
        assert linear.shape[2] == self._per_draw.shape[1]
        out = np.empty(linear.shape[1:])
        self._kernel(out, linear, self._per_row, self._per_draw, first_row)
        return out
