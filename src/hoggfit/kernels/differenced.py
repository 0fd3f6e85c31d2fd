"""Incomplete gamma and beta functions whose derivatives by a shape are differences.

PyTensor's own are series, which a tape cannot hold. HMC stays exact, as the density is.
"""

from typing import Any

from pytensor import scalar
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.scalar.math import BetaInc, GammaInc, GammaIncC
from pytensor.tensor.elemwise import Elemwise

_STEP = 1e-7


class _Differenced:
    def pullback(self: Any, inputs: Any, outputs: Any, grads: Any) -> Any:
        exact: Any = super()
        slopes = exact.pullback(inputs, outputs, grads)
        for place, shape in enumerate(inputs[:-1]):
            step = _STEP * shape / scalar.sqrt(1 + shape)
            moved = self(*inputs[:place], shape + step, *inputs[place + 1 :])
            slopes[place] = grads[0] * (moved - self(*inputs)) / step
        return slopes


_REPLACEMENTS = {
    kind: type(kind.__name__, (_Differenced, kind), {})() for kind in (GammaInc, GammaIncC, BetaInc)
}


@node_rewriter([Elemwise])
def _replace(_: Any, node: Any) -> Any:
    replacement = _REPLACEMENTS.get(type(node.op.scalar_op))
    return replacement and [Elemwise(replacement)(*node.inputs)]


with_differences = in2out(_replace)
