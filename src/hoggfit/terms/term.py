"""What every kind of term provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from hoggfit.discovery import defined_in, look_up
from hoggfit.distributions.link import Link
from hoggfit.documents import StoredWithKind
from hoggfit.formula.syntax import Node
from hoggfit.terms.factor import Factor
from hoggfit.terms.inputs import Inputs
from hoggfit.terms.predictor import Predictor
from hoggfit.terms.training import Training


@dataclass(frozen=True, kw_only=True)
class Term(StoredWithKind, ABC):
    """It is read from the formula, learns from the training rows, and is stored as its fields."""

    functions: ClassVar[dict[str, str]] = {}  # those that it reads, with where each belongs
    has_groups: ClassVar[bool] = False  # if so, models without a trait for groups leave it out
    has_offset: ClassVar[bool] = False

    text: str = ""  # as a formula would have it

    @classmethod
    def of_kind(cls, kind: str) -> type["Term"]:
        return look_up(term_kinds(), kind, "kind of term")

    @classmethod
    def read(cls, summand: Node) -> Sequence[Self]:
        """Return nothing if it is not of this kind."""
        return ()

    @property
    @abstractmethod
    def factors(self) -> tuple[Factor, ...]:
        """These, and `label_columns`, say which of the table's columns to read, and how."""

    @property
    def label_columns(self) -> tuple[str, ...]:
        return ()

    @abstractmethod
    def learn(self, training: Training) -> Self: ...

    @abstractmethod
    def encode(self, inputs: Inputs, flagged: bool) -> Predictor:
        """Return its part of the linear predictor. New rows are `flagged` where they cannot be scored."""

    @property
    def n_coefficients(self) -> int:
        """Once learnt: how many columns it adds to X."""
        return 0

    @property
    def values_per_row(self) -> int:
        return self.n_coefficients

    @property
    def implied_link(self) -> Link | None:
        """The scale on which it makes sense, if there is only one."""
        return None

    def summands(self, written: Callable[[Factor], str]) -> list[str]:
        """Write it again. A kind whose factors can be swapped for others writes each as `written` says."""
        return [self.text]


def term_kinds() -> dict[str, type[Term]]:
    return defined_in(f"{__package__}.kinds", "TERM", "kind")
