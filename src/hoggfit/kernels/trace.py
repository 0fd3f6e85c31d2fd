"""Derive a tape from PyMC's density and PyTensor's gradient of it."""

import json
import warnings
from functools import cache, reduce
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from hoggfit import cache as disk
from hoggfit.kernels.tape import INPUTS, OPERATIONS, Step, Tape
from hoggfit.model.likelihood import Likelihood

_RENAMED = {
    "truediv": "div",
    "gammaln": "lgamma",
    "psi": "digamma",
    "switch": "where",
    "neq": "ne",
    "invert": "not",
    "scalarmaximum": "maximum",
    "scalarminimum": "minimum",
}
_LARGEST_POWER = 40  # that is multiplied out
_traced: dict[str, Tape] = {}


@cache
def _library_key() -> str:
    top = Path(__file__).parents[1]
    packages = ("distributions", "formula", "model", "kernels")
    files = sorted(file for name in packages for file in (top / name).rglob("*.py"))
    return f"{disk.source_hash(*files)} {version('pymc')} {version('pytensor')}"


def tape_of(likelihood: Likelihood) -> Tape:
    curve = likelihood.curve.text if likelihood.curve else None
    shape = (likelihood.link.name, curve, likelihood.predictors, likelihood.scalars, likelihood.data_names)
    parts = likelihood.family.stored, likelihood.limits
    key = f"tape {parts} {shape} {_library_key()}"
    if key not in _traced:
        if (stored := disk.load(key)) is None:
            with warnings.catch_warnings(action="ignore"):  # PyTensor's concern its own back ends
                stored = json.dumps(_trace(likelihood).to_json()).encode()
            disk.store(key, stored)
        _traced[key] = Tape.from_json(json.loads(stored))
    return _traced[key]


def _trace(likelihood: Likelihood) -> Tape:
    import pymc as pm
    import pytensor.tensor as pt
    from pymc.logprob.utils import local_remove_check_parameter
    from pytensor.graph.rewriting.basic import in2out
    from pytensor.graph.rewriting.utils import rewrite_graph

    from hoggfit.kernels.differenced import with_differences

    def simplify(graph: Any) -> Any:
        stages = ("canonicalize", "stabilize", "specialize")
        unchecked = rewrite_graph(graph, include=(), custom_rewrite=in2out(local_remove_check_parameter))
        return rewrite_graph(unchecked, include=stages, exclude=("fusion",))

    names = {"linear": likelihood.predictors, "scalar": likelihood.scalars, "data": likelihood.data_names}
    linear, scalars, data = ({name: pt.dscalar(f"{kind} {name}") for name in names[kind]} for kind in names)
    inputs, recorder = [*linear.values(), *scalars.values()], _Recorder()

    def outputs_of(density: Any) -> tuple[int, ...]:
        density = rewrite_graph(simplify(density), include=(), custom_rewrite=with_differences)
        if likelihood.weights_multiply:
            density = density * data["weights"]
        slopes: Any = pt.grad(density, inputs, disconnected_inputs="ignore")
        outputs = [recorder.record(simplify(output)).item() for output in (density, *slopes)]
        if likelihood.curve is not None:
            # A curve that passes through infinity, as exp(b * log(0)) does, is flat but has a NaN gradient.
            zero = recorder.constant(0)
            outputs[1:] = [
                recorder.step("where", recorder.step("isnan", each), zero, each) for each in outputs[1:]
            ]
        return tuple(outputs)

    values = likelihood.values(linear, scalars, data, pt)
    usual, special = likelihood.limits.log_likelihood(likelihood.family, pm, values, data["y"])
    outputs = outputs_of(usual)
    cases = tuple((recorder.record(simplify(met)).item(), outputs_of(density)) for met, density in special)
    return Tape(tuple(recorder.steps), outputs, cases)


class _Recorder:
    """Walks a PyTensor graph. A small tensor, as in a mixture, becomes an array of step numbers."""

    def __init__(self) -> None:
        self.steps: dict[Step, int] = {}
        self._seen: dict[Any, np.ndarray] = {}
        self._sources: list[frozenset[str]] = []

    def step(self, *step: Any) -> int:
        if step not in self.steps:
            operands = step[1:] if step[0] in OPERATIONS else ()
            self._sources.append(
                frozenset({step[0]} & set(INPUTS)).union(*(self._sources[i] for i in operands))
            )
        return self.steps.setdefault(step, len(self.steps))

    def constant(self, value: float) -> int:
        return self.step("const", repr(float(value)))

    def _fold(self, operation: str, operands: list[int]) -> int:
        return reduce(lambda a, b: self.step(operation, a, b), operands)

    def record(self, variable: Any) -> np.ndarray:
        if variable not in self._seen:
            self._seen[variable] = np.asarray(self._visit(variable))
        return self._seen[variable]

    def _visit(self, variable: Any) -> Any:
        if variable.owner is None:
            if hasattr(variable, "data"):
                return np.vectorize(self.constant, otypes=[int])(variable.data)
            return self.step(*variable.name.split(" ", 1))
        node, op = variable.owner, variable.owner.op
        kind = type(op).__name__
        if kind == "Elemwise":
            scalar_step = np.vectorize(lambda *args: self._scalar(op.scalar_op, node, *map(int, args)), [int])
            return scalar_step(*map(self.record, node.inputs))
        if kind == "MakeVector":
            return [self.record(part).item() for part in node.inputs]
        first = self.record(node.inputs[0])
        if kind == "DisconnectedGrad":
            return first
        if kind == "DimShuffle":
            kept = [axis for axis in op.new_order if axis != "x"]
            moved = first.transpose(kept + [axis for axis in range(first.ndim) if axis not in kept])
            return moved.reshape([1 if axis == "x" else first.shape[axis] for axis in op.new_order])
        if kind in ("Sum", "Max") and variable.ndim == 0:
            return self._fold("add" if kind == "Sum" else "maximum", first.ravel().tolist())
        if kind == "Softmax" and variable.ndim == 1:
            top = self._fold("maximum", first.tolist())
            rises = [self.step("exp", self.step("sub", each, top)) for each in first.tolist()]
            return [self.step("div", rise, self._fold("add", rises)) for rise in rises]
        if kind == "Subtensor" and variable.ndim == 0:
            return first[int(node.inputs[1].data)]
        if kind == "Alloc":
            return np.broadcast_to(first, variable.type.shape)
        raise NotImplementedError(f"no row kernel for PyTensor's {op}")

    def _scalar(self, op: Any, node: Any, *args: int) -> int:
        name = type(op).__name__.lower()
        name = _RENAMED.get(name, name)
        if name in ("add", "sub", "mul", "neg"):  # NumPy would take the sum of two truths as "or"
            truths = [variable.dtype == "bool" for variable in node.inputs]
            args = tuple(self.step("float", a) if truth else a for a, truth in zip(args, truths, strict=True))
        if name in ("add", "mul", "and", "or", "maximum", "minimum"):
            return self._fold(name, sorted(args, key=self._lateness))
        if name in ("cast", "identity", "second"):
            return self.step("float", args[-1]) if node.inputs[-1].dtype == "bool" else args[-1]
        if name == "sqr":
            return self.step("mul", args[0], args[0])
        if name == "reciprocal":
            return self.step("div", self.constant(1), args[0])
        if name == "log1mexp":
            return self.step("log", self.step("neg", self.step("expm1", *args)))
        if name == "pow":
            return self._power(*args)
        if name in ("log2", "log10"):
            return self.step("div", self.step("log", *args), self.constant(np.log(int(name[3:]))))
        if name == "div":  # a reciprocal can be shared, or hoisted out of the loop
            return self.step("mul", args[0], self.step("div", self.constant(1), args[1]))
        if name == "sign" and self._is_positive(args[0]):
            return self.constant(1)
        if name == "log":
            return self._log(args[0])
        if name not in OPERATIONS:
            raise NotImplementedError(f"no row kernel for PyTensor's {op}")
        return self.step(name, *args)

    def _log(self, index: int) -> int:
        """Cancel the log against any exp among the factors, which PyTensor does only for a lone one."""
        kind, *operands = list(self.steps)[index]
        if kind == "exp":
            return int(operands[0])
        if kind in ("mul", "div") and self._has_exp_factor(index):
            left, right = operands
            if self._is_positive(left) or self._is_positive(right):
                return self.step("add" if kind == "mul" else "sub", self._log(left), self._log(right))
        return self.step("log", index)

    def _factors(self, index: int) -> list[Step]:
        step = list(self.steps)[index]
        return [f for part in step[1:] for f in self._factors(part)] if step[0] in ("mul", "div") else [step]

    def _has_exp_factor(self, index: int) -> bool:
        return any(factor[0] == "exp" for factor in self._factors(index))

    def _is_positive(self, index: int) -> bool:
        return all(f[0] == "exp" or (f[0] == "const" and float(f[1]) > 0) for f in self._factors(index))

    def _lateness(self, index: int) -> tuple[bool, bool, int]:
        """Operands that vary least are combined first, so that their sum or product can be hoisted."""
        sources = self._sources[index]
        return "linear" in sources, "data" in sources, index

    def _power(self, base: int, exponent: int) -> int:
        kind, *value = list(self.steps)[exponent]
        power = float(value[0]) if kind == "const" else np.nan
        if power == 0:
            return self.constant(1)
        if not (abs(power) <= _LARGEST_POWER and (2 * power).is_integer()):
            return self.step("pow", base, exponent)
        factors = [base] * int(abs(power)) + ([] if power.is_integer() else [self.step("sqrt", base)])
        product = self._fold("mul", factors)
        return product if power > 0 else self.step("div", self.constant(1), product)
