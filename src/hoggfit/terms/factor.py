"""What every factor provides. Factors multiply to make terms: x, log(x), C(g), poly(x, 2)."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import numpy as np

from hoggfit.arrays import Floats, Ints
from hoggfit.discovery import defined_in, look_up
from hoggfit.documents import StoredWithKind
from hoggfit.formula.expression import Expression
from hoggfit.formula.syntax import Node
from hoggfit.terms.inputs import Inputs
from hoggfit.terms.status import Status, far_outside, number_status
from hoggfit.terms.training import Training

type Reads = Literal["numbers", "labels", "either"]  # how its columns are read from the table


@dataclass(frozen=True, eq=False, kw_only=True)
class Factor(StoredWithKind):
    """One with `levels` gives each row a code. Any other gives it `width` numbers."""

    functions: ClassVar[tuple[str, ...]] = ()  # the calls that it reads
    reads: ClassVar[Reads] = "numbers"
    is_basis: ClassVar[bool] = False  # its columns mean something only together

    key: str  # as written, however it was spaced
    expression: Expression
    width: int = 1
    baseline: str | None = None
    levels: tuple[str, ...] = ()
    learnt: tuple[float, ...] = ()  # the expression's least and greatest value, then `constants`

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Factor) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    @classmethod
    def of_kind(cls, kind: str) -> type["Factor"]:
        return look_up(factor_kinds(), kind, "function")

    @classmethod
    def read(cls, node: Node) -> Self:
        raise NotImplementedError

    @property
    def name(self) -> str:
        """As it appears in the names of coefficients."""
        return self.key

    @property
    def column(self) -> str:
        return self.expression.names[0]

    @property
    def is_plain(self) -> bool:
        """Whether it is a column, and no function of one."""
        return self.reads == "either"

    @property
    def is_logarithm(self) -> bool:
        return self.key == self.expression.text and self.expression.node.is_call(
            "log", "log2", "log10", "log1p"
        )

    def learn(self, training: Training) -> Self:
        x = training.evaluate(self.expression)
        return replace(self, learnt=(float(x.min()), float(x.max()), *self.constants(x)))

    def constants(self, x: Floats) -> list[float]:
        """Return what `expand` needs to know of the training values, besides their range."""
        return []

    def expand(self, x: Floats) -> list[Floats]:
        return [x]

    def codes(self, inputs: Inputs) -> Ints:
        """Return places in `levels`: past them for a new label, and -1 for none."""
        raise NotImplementedError

    def flags(self, inputs: Inputs) -> list[Status]:
        x = self.expression.evaluate(inputs.numbers)
        own = {"extrapolated": far_outside(x, self.learnt[0], self.learnt[1])}
        return [own, *(number_status(inputs, name) for name in self.expression.names)]

    def require_distinct_values(self, x: Floats) -> None:
        if (count := len(np.unique(x))) <= self.width:
            raise self.expression.node.error(
                f"{self.key} needs more than {self.width} different values, and the data have "
                f"{count}. Ask for fewer, or use C()."
            )


def factor_kinds() -> dict[str, type[Factor]]:
    return defined_in(f"{__package__}.factors", "FACTOR", "kind")


def read_factor(node: Node) -> Factor:
    kinds = factor_kinds()
    plain = kinds["column" if node.is_name else "arithmetic"]
    return next((kind for kind in kinds.values() if node.is_call(*kind.functions)), plain).read(node)
