"""Print a tape as the body of a vectorised loop, and compile it.

Sampling runs over rows for one draw, and LOO over draws for one row. In both, costly steps that do
not change along the loop are computed beforehand. The source holds only operation names and step
numbers, never the user's text.
"""

import hashlib
import math
import sys
import types
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.kernels import jit, vector_math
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
}
_VECTOR_MATH = ("exp", "expm1", "log", "log1p", "softplus", "sigmoid", "lgamma", "digamma", "erfcx")
_WORTH_HOISTING = ("data", "scalar", "div", "sqrt", "pow", *_VECTOR_MATH)


def _line(tape: Tape, index: int) -> str:
    kind, *arguments = tape.steps[index]
    if kind == "const":
        return f"v{index} = {float(arguments[0])!r}"
    names = [f"v{argument}" for argument in tape.arguments(index)]
    template = _TEMPLATES.get(kind, f"{kind}({{0}})" if kind in _VECTOR_MATH else f"math.{kind}({{0}})")
    return f"v{index} = {template.format(*names)}"


def _split(tape: Tape, outputs: Sequence[int], hoist: Sequence[str]) -> tuple[list[list[int]], list[int]]:
    """Return the steps computed beforehand from each kind of input in `hoist`, and the steps left."""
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
    return [sorted(index for index in used if kind in sources[index]) for kind in hoist], left


def _precompute(tape: Tape, steps: list[int], size: int, **inputs: Mapping[str, Any]) -> list[Floats]:
    return [np.ascontiguousarray(np.broadcast_to(v, size), dtype=float) for v in tape.replay(steps, **inputs)]


@cache
def _compile(arguments: str, body: tuple[str, ...]) -> tuple[Any, int]:
    name = "kernel_" + hashlib.sha256(repr((arguments, body)).encode()).hexdigest()[:24]
    # Numba finds a cached function's globals by module name.
    module = sys.modules.setdefault(f"{__name__}.generated", types.ModuleType(f"{__name__}.generated"))
    vars(module).update({each: getattr(vector_math, each) for each in _VECTOR_MATH})
    vars(module).update(floats=jit.floats, ints=jit.ints, at=jit.at, where=jit.where)
    vars(module).update(math=math, inf=math.inf, nan=math.nan)
    exec("\n    ".join([f"def {name}({arguments}):", *body, "return 0"]), vars(module))
    return jit.callback(getattr(module, name))


def over_rows(
    tape: Tape, predictors: Sequence[str], scalars: Sequence[str], data: Mapping[str, Floats]
) -> tuple[int, list[Floats]]:
    """Return a kernel's address and the per-row arrays that it reads.

    Its work space has `CHUNK` values for each predictor, then as many for each of the tape's outputs.
    """
    (per_row,), steps = _split(tape, tape.outputs, ["data"])
    sources = tape.sources()
    before = ["work = floats(work_address)"]
    before += [f"d{index} = at(floats(ints(table)[{place}]), first)" for place, index in enumerate(per_row)]
    loop = [f"v{index} = d{index}[i]" for index in per_row]
    for index in steps:
        kind, name = tape.steps[index][:2]
        if kind == "scalar":
            before.append(f"v{index} = floats(shared)[{scalars.index(name)}]")
        elif kind == "linear":
            loop.append(f"v{index} = work[{predictors.index(name) * CHUNK} + i]")
        else:
            (before if sources[index] <= {"scalar"} else loop).append(_line(tape, index))
    loop += [
        f"work[{(len(predictors) + place) * CHUNK} + i] = v{index}"
        for place, index in enumerate(tape.outputs)
    ]
    body = (*before, "for i in range(count):", *(f"    {line}" for line in loop))
    _, kernel = _compile("count, first, work_address, table, shared", body)
    return kernel, _precompute(tape, per_row, len(data["y"]), data=data)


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
        (per_row, per_draw), steps = _split(tape, tape.outputs[:1], ["data", "scalar"])
        sources = tape.sources()
        before = ["draws = ints(table)[0]"]
        before += [
            f"h{index} = floats(ints(table)[{place}])" for place, index in enumerate(per_row + per_draw, 1)
        ]
        outer = [
            "out = at(floats(out_address), row * draws)",
            *(f"v{index} = h{index}[first + row]" for index in per_row),
        ]
        loop = [f"v{index} = h{index}[i]" for index in per_draw]
        for index in steps:
            kind, name = tape.steps[index][:2]
            if kind == "linear":
                outer.append(
                    f"p{index} = at(floats(linear), ({predictors.index(name)} * count + row) * draws)"
                )
                loop.append(f"v{index} = p{index}[i]")
            else:
                (outer if sources[index] <= {"data"} else loop).append(_line(tape, index))
        outer += [
            "for i in range(draws):",
            *(f"    {line}" for line in [*loop, f"out[i] = v{tape.outputs[0]}"]),
        ]
        body = (*before, "for row in range(count):", *(f"    {line}" for line in outer))
        _, self._kernel = _compile("count, first, linear, table, out_address", body)
        self._arrays = _precompute(tape, per_row, len(data["y"]), data=data)
        self._arrays += _precompute(tape, per_draw, draws, scalar=scalars)
        self._table = np.concatenate([[draws], jit.addresses(self._arrays)])

    def __call__(self, first_row: int, linear: Floats) -> Floats:
        """`linear` is (predictors, rows, draws), for the rows from `first_row` on."""
        assert linear.shape[2] == self._table[0]
        out = np.empty(linear.shape[1:])
        jit.call_from_python(
            self._kernel, len(out), first_row, jit.address(linear), jit.address(self._table), jit.address(out)
        )
        return out
