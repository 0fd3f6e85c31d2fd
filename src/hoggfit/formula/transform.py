"""The invertible part of a formula's left side, such as the log of log(amount)."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.formula.expression import Expression, constant
from hoggfit.formula.syntax import Node

type Step = tuple[str, float]

_LOG: Step = ("log", 0.0)
_CALLS: dict[str, tuple[Step, ...]] = {
    "I": (),
    "log": (_LOG,),
    "log2": (_LOG, ("multiply", 1 / math.log(2))),
    "log10": (_LOG, ("multiply", 1 / math.log(10))),
    "log1p": (("log1p", 0.0),),
    "exp": (("exp", 0.0),),
    "expm1": (("exp", 0.0), ("add", -1.0)),
    "sqrt": (("power", 0.5),),
}
# Each step: forward, inverse, log |derivative|. A power is one-to-one from 0 up, so it is defined only
# there; the inverses send what the forward step cannot reach to the edge of its domain.
_STEPS = {
    "add": (lambda y, c: y + c, lambda t, c: t - c, lambda y, c: 0.0),
    "multiply": (lambda y, c: y * c, lambda t, c: t / c, lambda y, c: math.log(abs(c))),
    "log": (lambda y, c: np.log(y), lambda t, c: np.exp(t), lambda y, c: -np.log(y)),
    "log1p": (lambda y, c: np.log1p(y), lambda t, c: np.expm1(t), lambda y, c: -np.log1p(y)),
    "exp": (lambda y, c: np.exp(y), lambda t, c: np.log(np.maximum(t, 0.0)), lambda y, c: y),
    "power": (
        lambda y, c: np.where(y < 0, np.nan, y) ** c,
        lambda t, c: np.maximum(t, 0.0) ** (1 / c),
        lambda y, c: math.log(abs(c)) + (c - 1) * np.log(y),
    ),
}


@dataclass(frozen=True)
class Transform:
    """Steps applied in order to the response: add, multiply, power, log, log1p and exp."""

    steps: tuple[Step, ...] = ()

    @property
    def is_identity(self) -> bool:
        return not self.steps

    @property
    def is_log(self) -> bool:
        return self.steps == (_LOG,)

    @property
    def is_affine(self) -> bool:
        return all(name in ("add", "multiply") for name, _ in self.steps)

    @property
    def increasing(self) -> bool:
        return sum(name != "add" and value < 0 for name, value in self.steps) % 2 == 0

    def then_log(self) -> "Transform":
        return Transform((*self.steps, _LOG))

    @np.errstate(all="ignore")
    def forward(self, y: Floats) -> Floats:
        for name, value in self.steps:
            y = _STEPS[name][0](y, value)
        return y

    @np.errstate(all="ignore")
    def forward_or_beyond(self, y: Floats) -> Floats:
        """As `forward`, but what lies below a log's or a power's domain goes past all that lies within it."""
        for name, value in self.steps:
            image = _STEPS[name][0](y, value)
            y = np.where(np.isnan(image) & ~np.isnan(y), np.inf if value < 0 else -np.inf, image)
        return y

    @np.errstate(all="ignore")
    def inverse(self, t: Floats) -> Floats:
        for name, value in reversed(self.steps):
            t = _STEPS[name][1](t, value)
        return t

    @np.errstate(all="ignore")
    def log_jacobian(self, y: Floats) -> Floats:
        """log |d forward / dy|, which puts a density of forward(y) on y's scale."""
        total = np.zeros(np.shape(y))
        for name, value in self.steps:
            total += _STEPS[name][2](y, value)
            y = _STEPS[name][0](y, value)
        return total


def split_response(node: Node) -> tuple[Expression, Transform]:
    """Peel invertible steps off a left side; what remains is the response on its own scale."""
    if not Expression(node).names:
        raise node.error("the left side must name the response column.")
    steps: list[Step] = []
    whole = node
    while peeled := _peel(node):
        node, outer = peeled
        steps[:0] = outer
    if any(name in ("multiply", "power") and not 0 < abs(value) < math.inf for name, value in steps):
        raise whole.error("this left side is the same whatever the response.")
    idle = (("add", 0.0), ("multiply", 1.0), ("power", 1.0))
    return Expression(node), Transform(tuple(step for step in steps if step not in idle))


def _peel(node: Node) -> tuple[Node, tuple[Step, ...]] | None:
    if node.kind in ("brackets", "signed"):
        return node.children[0], (("multiply", -1.0),) if node.value == "-" else ()
    if node.kind == "call" and node.value in _CALLS:
        return node.children[0], _CALLS[node.value]
    if node.kind == "power" and (exponent := constant(node.children[1])) is not None:
        return node.children[0], (("power", exponent),)
    return _peel_constants(node) if node.kind in ("sum", "product") else None


def _peel_constants(node: Node) -> tuple[Node, tuple[Step, ...]] | None:
    """Take the constants out of a sum or product: claims / exposure * 100 leaves claims / exposure."""
    is_sum = node.kind == "sum"
    signs = ("+" if is_sum else "*", *node.operators)
    varying, steps = [], []
    for sign, child in zip(signs, node.children, strict=True):
        if (value := constant(child)) is None:
            varying.append((sign, child))
        elif is_sum:
            steps.append(("add", value if sign == "+" else -value))
        else:
            steps.append(("multiply", value if sign == "*" or value == 0 else 1 / value))
    if not steps or not varying:
        return None
    kept_signs, kept = zip(*varying, strict=True)
    if kept_signs[0] != signs[0]:
        if len(kept) > 1:
            return None
        steps.insert(0, ("multiply" if is_sum else "power", -1.0))
    inner = replace(node, children=kept, operators=kept_signs[1:]) if len(kept) > 1 else kept[0]
    return inner, tuple(steps)
