"""A row's log-likelihood as a list of arithmetic steps.

PyMC's density is traced into a tape once. NumPy replays it for scoring and Numba compiles it for
sampling, so neither needs PyMC loaded. A tape is data: it can name only the operations below.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": np.divide,
    "neg": operator.neg,
    "abs": np.abs,
    "sign": np.sign,
    "sqrt": np.sqrt,
    "pow": np.power,
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "softplus": lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))),
    "sigmoid": special.expit,
    "lgamma": special.gammaln,
    "digamma": special.digamma,
    "erfcx": special.erfcx,
    "gammainc": special.gammainc,
    "gammaincc": special.gammaincc,
    "betainc": special.betainc,
    "floor": np.floor,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "where": np.where,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
    "eq": operator.eq,
    "ne": operator.ne,
    "and": np.logical_and,
    "or": np.logical_or,
    "not": np.logical_not,
    "float": lambda x: np.multiply(x, 1.0),
    "isinf": np.isinf,
    "isnan": np.isnan,
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "tanh", "sinh", "cosh", "arctan")},
}
INPUTS = ("linear", "scalar", "data")

# ("add", 3, 7) adds the results of two earlier steps; ("const", "0.5") and ("data", "y") start a chain.
type Step = tuple[Any, ...]


@dataclass(frozen=True)
class Tape:
    steps: tuple[Step, ...]
    outputs: tuple[int, ...]  # the log-likelihood, then its derivative by each predictor and each scalar
    # A condition, and the outputs of the rows that meet it. No row meets two, and no other pays for them.
    cases: tuple[tuple[int, tuple[int, ...]], ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {"steps": self.steps, "outputs": self.outputs, "cases": self.cases}

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> "Tape":
        cases = tuple((condition, tuple(outputs)) for condition, outputs in document["cases"])
        return cls(tuple(map(tuple, document["steps"])), tuple(document["outputs"]), cases)

    def arguments(self, index: int) -> tuple[int, ...]:
        return self.steps[index][1:] if self.steps[index][0] in OPERATIONS else ()

    def needed(self, targets: Sequence[int], given: Sequence[int] = ()) -> list[int]:
        """Return the steps that lead from `given` to `targets`, in order."""
        needed, known = set(targets), set(given)
        for index in reversed(range(len(self.steps))):
            if index in needed and index not in known:
                needed.update(self.arguments(index))
        return sorted(needed - known)

    def sources(self) -> list[frozenset[str]]:
        """Return the kinds of input that each step depends on."""
        sources: list[frozenset[str]] = []
        for index, step in enumerate(self.steps):
            own = frozenset({step[0]}.intersection(INPUTS))
            sources.append(own.union(*(sources[argument] for argument in self.arguments(index))))
        return sources

    def replay(self, targets: Sequence[int], **inputs: Mapping[str, Any]) -> list[Any]:
        order = self.needed(targets)
        last_use = {argument: index for index in order for argument in self.arguments(index)}
        results: dict[int, Any] = {}
        with np.errstate(all="ignore"):
            for index in order:
                kind, *arguments = self.steps[index]
                if kind == "const":
                    results[index] = np.float64(arguments[0])
                elif kind in INPUTS:
                    results[index] = inputs[kind][arguments[0]]
                else:
                    results[index] = OPERATIONS[kind](*(results[argument] for argument in arguments))
                    for spent in {a for a in arguments if last_use[a] == index}.difference(targets):
                        del results[spent]
        return [results[index] for index in targets]

    def evaluate(self, wanted: slice, **inputs: Mapping[str, Any]) -> list[Any]:
        """Return these of the outputs, each row's by its own case."""
        outputs = self.replay(self.outputs[wanted], **inputs)
        if not self.cases:
            return outputs
        shape = np.broadcast_shapes(*(np.shape(each) for named in inputs.values() for each in named.values()))
        outputs = [np.broadcast_to(each, shape).copy() for each in outputs]
        conditions = self.replay([condition for condition, _ in self.cases], **inputs)
        for is_met, (_, own) in zip(conditions, self.cases, strict=True):
            # Whole rows are taken, so that what a row or a draw shares is still computed once.
            is_met = np.broadcast_to(is_met, shape)
            if not (rows := is_met.reshape(len(is_met), -1).any(axis=1)).any():
                continue
            taken = {
                kind: {n: v[rows] if np.ndim(v) == len(shape) and len(v) > 1 else v for n, v in named.items()}
                for kind, named in inputs.items()
            }
            for output, values in zip(outputs, self.replay(own[wanted], **taken), strict=True):
                output[rows] = np.where(is_met[rows], values, output[rows])
        return outputs

    def log_likelihood(
        self, linear: Mapping[str, Any], scalar: Mapping[str, Any], data: Mapping[str, Any]
    ) -> Any:
        return self.evaluate(slice(1), linear=linear, scalar=scalar, data=data)[0]
