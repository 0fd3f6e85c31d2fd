"""Arithmetic on columns and parameters, evaluated from an allow-list."""

import difflib
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from hoggfit.errors import InputError
from hoggfit.formula.syntax import Node

_OF_SEVERAL = {"min": "minimum", "max": "maximum"}  # row by row
FUNCTIONS = (
    *("I", "log", "log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sin", "cos", "tanh"),
    *_OF_SEVERAL,
)
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "<": lambda a, b: (a < b) * 1.0,
    "<=": lambda a, b: (a <= b) * 1.0,
    ">": lambda a, b: (a > b) * 1.0,
    ">=": lambda a, b: (a >= b) * 1.0,
    # Symbolic tensors do not overload == and !=.
    "==": lambda a, b: ((a <= b) & (a >= b)) * 1.0,
    "!=": lambda a, b: ((a < b) | (a > b)) * 1.0,
}
_INSTEAD = {
    "cbind": "Put the successes on the left and give the number of trials as --trials.",
    "trials": "Give the column as --trials.",
    "weights": "Give the column as --weights.",
    "se": "Give the column as --se.",
    "ln": "log() is the natural logarithm.",
    "as.factor": "Write C().",
    **dict.fromkeys(("s", "ns", "cr", "te"), "For a smooth effect write bs(x, df=5)."),
    "pmin": "Write min().",
    "pmax": "Write max().",
}
_NOT_ARITHMETIC = {
    "bar": "a bar belongs in a group term, as in y ~ x + (1 | g). For trials or errors use --trials or --se.",
    "interaction": '":" is not arithmetic. Multiply with "*".',
    "string": "quoted text cannot be used here. A column name goes in back-quotes, as in `claim amount`.",
}


class UnknownFunction(InputError):
    """A caller that knows of more functions than arithmetic does can raise it again, with a better hint."""

    call: Node

    @classmethod
    def at(cls, call: Node, term_functions: Mapping[str, str]) -> "UnknownFunction":
        """`term_functions` says where each belongs."""
        known = {name.lower(): name for name in (*FUNCTIONS, *term_functions)}
        near = difflib.get_close_matches(call.value.lower().rpartition(".")[2], known, 1)
        guess = f"Did you mean {known[near[0]]}()?" if near else f"Known: {', '.join(known.values())}."
        hint = {**_INSTEAD, **term_functions}.get(call.value, guess)
        error = cls(*call.error(f"{call.value}() cannot be used here. {hint}").args)
        error.call = call
        return error


@dataclass(frozen=True)
class Expression:
    node: Node

    def __post_init__(self) -> None:
        for node in self.node.walk():
            _check(node)

    @cached_property
    def text(self) -> str:
        """A lone column goes by its own name, without back-quotes."""
        return self.node.value if self.node.is_name else self.node.text

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The columns and parameters that it reads."""
        if self.node.is_name:
            return (self.node.value,)
        return tuple(dict.fromkeys(n.value for n in self.node.walk() if n.is_name and not is_pi(n)))

    def evaluate(self, values: Mapping[str, Any], xp: Any = np) -> Any:
        """Compute with `xp`, NumPy or pytensor.tensor. Impossible arithmetic gives NaN or infinity."""
        if self.node.is_name:
            return values[self.node.value]
        with np.errstate(all="ignore"):
            return _evaluate(self.node, values, xp)


def is_pi(node: Node) -> bool:
    return node.kind == "name" and node.value == "pi"


def constant(node: Node) -> float | None:
    """The value of an expression that reads no column."""
    expression = Expression(node)
    if expression.names and not is_pi(node):
        return None
    value = float(expression.evaluate({"pi": math.pi}))
    if not math.isfinite(value):
        raise node.error("this is not a finite number.")
    return value


def _check(node: Node) -> None:
    if node.kind in ("bar", "interaction", "string", "list", "keyword"):
        raise node.error(_NOT_ARITHMETIC.get(node.kind, "expected a column, a number or arithmetic on them."))
    if node.kind == "comparison" and len(node.children) > 2:
        raise node.error("compare two values at a time, as in (x > 1) * (x < 5).")
    if node.kind != "call":
        return
    if node.value not in FUNCTIONS:
        raise UnknownFunction.at(node, {})
    if node.value in _OF_SEVERAL:
        if len(node.children) < 2:
            raise node.error(f"{node.value}() compares values row by row, as in {node.value}(x, 100).")
    elif len(node.children) != 1:
        raise node.error(f"{node.value}() takes one argument.")


def _power(base: Any, exponent: Any, xp: Any) -> Any:
    """At a base of 0, as for a zero dose, the plain power's gradient is infinity times 0."""
    if isinstance(exponent, float) and exponent.is_integer():
        return base**exponent
    is_zero = xp.eq(base, 0)
    at_zero = xp.where(exponent > 0, 0.0, xp.where(exponent < 0, np.inf, 1.0))
    return xp.where(is_zero, at_zero, xp.where(is_zero, 1.0, base) ** exponent)


def _evaluate(node: Node, values: Mapping[str, Any], xp: Any) -> Any:
    if node.kind == "number" or is_pi(node):
        # NumPy's scalars overflow to infinity where Python's raise.
        return np.float64(math.pi if is_pi(node) else node.value)
    if node.is_name:
        return values[node.value]
    if node.is_call(*_OF_SEVERAL):
        operands = [_evaluate(child, values, xp) for child in node.children]
        return reduce(getattr(xp, _OF_SEVERAL[node.value]), operands)
    result = _evaluate(node.children[0], values, xp)
    for sign, child in zip(node.operators, node.children[1:], strict=True):
        right = _evaluate(child, values, xp)
        is_symbolic_power = sign == "^" and xp is not np
        result = _power(result, right, xp) if is_symbolic_power else _OPERATORS[sign](result, right)
    if node.kind == "call" and node.value != "I":
        return getattr(xp, node.value)(result)
    return -result if node.value == "-" else result
