"""offset(log(e)): a term with a coefficient of 1."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from hoggfit.distributions.link import Link
from hoggfit.distributions.links.log import LOG
from hoggfit.formula.arguments import bind_arguments
from hoggfit.formula.syntax import Node
from hoggfit.terms.factor import Factor
from hoggfit.terms.factors.arithmetic import Arithmetic
from hoggfit.terms.inputs import Inputs
from hoggfit.terms.predictor import Predictor
from hoggfit.terms.term import Term
from hoggfit.terms.training import Training


@dataclass(frozen=True, kw_only=True)
class Offset(Term):
    kind = "offset"
    functions: ClassVar = {
        "offset": "It can only be added to the other terms. To subtract, write offset(-x)."
    }
    has_offset = True

    factor: Factor

    @classmethod
    def read(cls, summand: Node) -> Sequence[Self]:
        if not summand.is_call("offset"):
            return ()
        bind_arguments(summand, ())
        return [cls(text=summand.text, factor=Arithmetic.read(summand.children[0].unwrapped()))]

    @property
    def factors(self) -> tuple[Factor, ...]:
        return (self.factor,)

    def learn(self, training: Training) -> Self:
        return replace(self, factor=self.factor.learn(training))

    def encode(self, inputs: Inputs, flagged: bool) -> Predictor:
        """Nothing is estimated of it, so no value is an extrapolation."""
        offset = self.factor.expression.evaluate(inputs.numbers)
        is_known = np.isfinite(offset)
        no_columns = np.empty((inputs.n_rows, 0))
        return Predictor(
            no_columns, offset=np.where(is_known, offset, 0.0), status={"missing_input": ~is_known}
        )

    @property
    def values_per_row(self) -> int:
        return 1

    @property
    def implied_link(self) -> Link | None:
        return LOG if self.factor.expression.node.is_call("log") else None


TERM = Offset
