"""A model's rows in the form that the compiled likelihood reads."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from hoggfit.arrays import Ints
from hoggfit.kernels import incomplete
from hoggfit.kernels.row_kernels import Chunk, over_rows
from hoggfit.kernels.rows import AT_ONCE, CodedColumn, CompactWeights, DenseColumns, Rows
from hoggfit.kernels.trace import tape_of
from hoggfit.kernels.vectors import Quantity
from hoggfit.model.parts import Model

_ROW_COST, _DENSE_COST = 2, 0.2  # nanoseconds for a row's density, and for each dense column of it
_INCOMPLETE_COST = 200
_CODED_AS_DENSE = 8  # a coded column costs as much as this many


class RowDesign:
    """Holds what grows with the rows, for all densities of the model to share."""

    def __init__(self, model: Model, term_slots: Mapping[int, Ints]) -> None:
        self._model, self._term_slots, likelihood = model, term_slots, model.likelihood
        self._kernel = over_rows(tape_of(likelihood), likelihood.predictors, likelihood.scalars, model.data)
        bases = [linear.basis for linear in model.linears]
        self._dense = [np.ascontiguousarray((basis.compact or basis).columns) for basis in bases]
        self._category_codes = [
            basis.compact.codes.astype(np.uint32) if basis.compact else () for basis in bases
        ]
        self._ones = np.ones(model.n_rows if any(basis.compact for basis in bases) else 0)
        self._group_codes = [term.codes.astype(np.uint32) for term in model.varying]

    @cached_property
    def _tails_cost(self) -> float:
        """Each call of an incomplete gamma or beta function costs as much as a hundred plain rows."""
        tape, data = tape_of(self._model.likelihood), self._model.data

        def calls(outputs: tuple[int, ...]) -> int:
            return sum(tape.steps[index][0] in incomplete.FUNCTIONS for index in tape.needed(outputs))

        total = self._model.n_rows * calls(tape.outputs)
        for condition, outputs in tape.cases:
            if count := calls(outputs):
                total += count * int(np.sum(tape.replay([condition], data=data)))
        return _INCOMPLETE_COST * total

    @property
    def cost(self) -> float:
        """Rough nanoseconds per pass."""
        dense = sum(AT_ONCE * math.ceil(len(columns) / AT_ONCE) for columns in self._dense)
        coded = sum(map(len, self._category_codes)) + sum(term.width for term in self._model.varying)
        return self._tails_cost + self._model.n_rows * (
            _ROW_COST + _DENSE_COST * (dense + _CODED_AS_DENSE * coded)
        )

    def bind(self, population: Quantity, effects: Quantity, prior_only: bool) -> Rows:
        """Return the rows as they read one density's values, and add to its gradient."""
        model = self._model
        compact, dense, coded = [], [], []
        for predictor, linear in enumerate(model.linears):
            weights = coefficients = population[model.slots[linear.predictor]]
            if linear.basis.compact:
                weights = Quantity.zeros(len(linear.basis.compact.to_weights))
                to_weights = np.ascontiguousarray(linear.basis.compact.to_weights)
                compact.append(CompactWeights(weights, to_weights, coefficients))
            columns = self._dense[predictor]
            dense.append(DenseColumns(predictor, columns, weights[: len(columns)]))
            for codes in self._category_codes[predictor]:
                coded.append(CodedColumn(predictor, self._ones, codes, weights.values, weights.gradient))
        for index, term in enumerate(model.varying):
            predictor, codes = model.likelihood.predictors.index(term.predictor), self._group_codes[index]
            for column, slots in zip(term.columns, self._term_slots[index].T, strict=True):
                own = effects[_as_slice(slots)]
                coded.append(CodedColumn(predictor, column, codes, own.values, own.gradient))
        scalars = population[len(population.values) - len(model.scalars) :]
        if model.to_scalars is not None:
            compact.append(CompactWeights(Quantity.zeros(len(model.scalars)), model.to_scalars, scalars))
            scalars = compact[-1].weights
        return Rows(
            count=0 if prior_only else model.n_rows,
            compact=compact,
            dense=dense,
            coded=coded,
            scalars=scalars,
            kernel=self._kernel,
            chunk=Chunk.zeros(len(model.linears), len(model.scalars)),
        )


def _as_slice(evenly_spaced: Ints) -> slice:
    step = evenly_spaced[1] - evenly_spaced[0] if len(evenly_spaced) > 1 else 1
    return slice(evenly_spaced[0], evenly_spaced[-1] + 1, step)
