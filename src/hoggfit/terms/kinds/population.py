"""Coefficients that all rows share. A statement's are one term, as each one's coding depends on the rest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from hoggfit.terms.factor import Factor
from hoggfit.terms.inputs import Inputs
from hoggfit.terms.matrix import Matrix
from hoggfit.terms.predictor import Predictor
from hoggfit.terms.term import Term
from hoggfit.terms.training import Training


@dataclass(frozen=True, kw_only=True)
class Population(Term):
    kind = "population"

    matrix: Matrix

    @property
    def factors(self) -> tuple[Factor, ...]:
        return self.matrix.factors

    def learn(self, training: Training) -> Self:
        return replace(self, matrix=self.matrix.learn(training))

    def encode(self, inputs: Inputs, flagged: bool) -> Predictor:
        X, status = self.matrix.encode(inputs, flagged)
        return Predictor(X, self.matrix.columns, status=status)

    @property
    def n_coefficients(self) -> int:
        return self.matrix.width

    def summands(self, written: Callable[[Factor], str]) -> list[str]:
        products = self.matrix.products
        texts = [":".join(dict.fromkeys(map(written, product))) for product in products if product]
        return ["0"] * (() not in products) + texts


TERM = Population
