"""A model as numbers: what PyMC and the fast samplers are both built from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hoggfit.arrays import Floats, Ints
from hoggfit.distributions.family import UNIT
from hoggfit.distributions.prior import Prior
from hoggfit.model.basis import Basis
from hoggfit.model.likelihood import Likelihood
from hoggfit.model.linear import linear_predictor
from hoggfit.model.specification import Specification

_GAP = Prior("Exponential", (1,))


@dataclass(frozen=True)
class Linear:
    """The population part of one parameter's linear predictor."""

    predictor: str
    names: tuple[str, ...]  # as reported
    basis: Basis
    priors: tuple[Prior | float, ...]
    to_prior: Floats  # the basis's coefficients -> the quantities that `priors` are about
    is_centred: bool  # whether the first column is a free intercept
    is_at_means: bool  # whether its prior is for the other columns at their means


@dataclass(frozen=True)
class VaryingEffects:
    """One group term: a level's effects are root @ (standard Normal), with the root of the level's class."""

    predictor: str
    prefix: str
    factor: str
    levels: tuple[str, ...]
    codes: Ints
    names: tuple[str, ...]
    columns: Floats  # (k, rows), less `centres`
    centres: Floats
    means: Floats  # of the columns, where the scales are also to be reported there; else zeros
    classes: Ints  # of each level
    class_names: tuple[str, ...]  # ("",) where all levels share one spread
    sds: tuple[tuple[Prior | float, ...], ...]  # by class, then column
    correlation: Prior | None
    pooled: bool  # if not, the sds are fixed, and wide

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The places below the root's diagonal that have a partial correlation."""
        return [(i, j) for i in range(self.width) for j in range(i)] if self.correlation else []

    def partial_correlation_shape(self, column: int) -> float:
        """LKJ makes the partial correlations independent, symmetric Betas on (-1, 1) (Lewandowski et al.
        2009).
        """
        assert self.correlation is not None
        return self.correlation.arguments[0] + (self.width - 2 - column) / 2

    def root(self, sds: Any, partials: Any) -> list[list[Any]]:
        """Return the Cholesky factor of the covariance, from NumPy or PyTensor values."""
        partial_at = dict(zip(self.pairs, partials, strict=True))
        root = [[0.0 * sds[0]] * self.width for _ in range(self.width)]
        for i in range(self.width):
            left = sds[i]
            for j in range(i if self.correlation else 0):
                root[i][j] = left * partial_at[i, j]
                left = left * (1 - partial_at[i, j] ** 2) ** 0.5
            root[i][i] = left
        return root


@dataclass(frozen=True)
class Model:
    """Population values are laid out as each predictor's coefficients, then the shared parameters.

    Two things are sampled in another form than they are reported in. Thresholds are an intercept, a first one
    of 0, and the gaps up to the others. A dispersion with a unit is for the response in `data[UNIT]`.
    """

    spec: Specification
    data: dict[str, Floats]
    linears: tuple[Linear, ...]
    scalars: dict[str, Prior | float]
    varying: tuple[VaryingEffects, ...]
    start: Floats
    prior_texts: dict[str, str]  # in words, by parameter
    fixed: frozenset[str]  # the parameters that are given a value
    thresholds_at_means: bool = True  # whether their priors are for the predictors at their means

    @property
    def likelihood(self) -> Likelihood:
        return self.spec.likelihood

    @property
    def n_rows(self) -> int:
        return len(self.data["y"])

    @property
    def priors(self) -> list[Prior | float]:
        """Of `to_prior` @ the population values."""
        priors = [*(prior for linear in self.linears for prior in linear.priors), *self.scalars.values()]
        if first := self._first_threshold:
            priors[0], priors[first] = priors[first], 0.0
        return priors

    @property
    def _first_threshold(self) -> int:
        """Its place among the population values, or 0 if there is none."""
        return sum(len(linear.names) for linear in self.linears) * bool(self.spec.family.thresholds)

    @cached_property
    def free(self) -> Ints:
        return np.flatnonzero([isinstance(prior, Prior) for prior in self.priors])

    @cached_property
    def free_priors(self) -> list[Prior]:
        return [prior for prior in self.priors if isinstance(prior, Prior)]

    @cached_property
    def free_ranges(self) -> list[Prior]:
        """Priors with the range of each free value: its own, or one above 0 for a gap between thresholds."""
        first = self._first_threshold or len(self.priors)
        return [
            _GAP if slot > first else prior for slot, prior in zip(self.free, self.free_priors, strict=True)
        ]

    @cached_property
    def slots(self) -> dict[str, slice]:
        """Where each predictor's coefficients lie among the population values."""
        ends = np.cumsum([0, *(len(linear.names) for linear in self.linears)]).tolist()
        return {linear.predictor: slice(ends[i], ends[i + 1]) for i, linear in enumerate(self.linears)}

    @cached_property
    def to_prior(self) -> Floats:
        matrix = np.eye(len(self.priors))
        for linear in self.linears:
            matrix[self.slots[linear.predictor], self.slots[linear.predictor]] = linear.to_prior
        if first := self._first_threshold:
            basis = self.linears[0].basis
            matrix[0, :first] = -(basis.to_centred if self.thresholds_at_means else basis.to_user)[0]
            matrix[first:, first:] = self.to_scalars
            matrix[first:, :first] = matrix[0, :first]
        return matrix

    @cached_property
    def to_scalars(self) -> Floats | None:
        """The last population values -> the shared parameters, unless they are the same."""
        return np.tri(len(self.scalars)) if self.spec.family.thresholds else None

    def scalar_values(self, population: Floats) -> dict[str, Any]:
        values = population[len(population) - len(self.scalars) :]
        return dict(
            zip(self.scalars, values if self.to_scalars is None else self.to_scalars @ values, strict=True)
        )

    def unit_factor(self, scalars: Mapping[str, Any]) -> Any:
        """Return what turns the dispersion that is sampled into the one that is reported."""
        unit = self.data[UNIT][0] if UNIT in self.data else 1.0
        return 1.0 if unit == 1 else self.spec.family.unit_factor({**scalars, UNIT: unit})

    def linear_values(self, population: Floats, effects: list[Floats] | None = None) -> dict[str, Floats]:
        """Return each row's linear predictors; `effects` has one (levels, k) array per term."""
        terms = list(zip(self.varying, effects or (), strict=False))
        return {
            linear.predictor: linear_predictor(
                linear.basis.columns.T,
                population[self.slots[linear.predictor]],
                [(t.columns.T, t.codes, values) for t, values in terms if t.predictor == linear.predictor],
            )
            for linear in self.linears
        }

    def start_residuals(self) -> Floats:
        """On the modelled scale, with no group effects."""
        return self.data["y"] - self.likelihood.location(self.linear_values(self.start), self.data)

    def take(self, rows: Ints) -> "Model":
        """Return the same parameters and priors with fewer rows of evidence."""
        taken = {id(linear.basis): linear.basis for linear in self.linears}
        taken = {key: basis.take(rows) for key, basis in taken.items()}
        return replace(
            self,
            data={name: values[rows] for name, values in self.data.items()},
            linears=tuple(replace(linear, basis=taken[id(linear.basis)]) for linear in self.linears),
            varying=tuple(
                replace(t, codes=t.codes[rows], columns=t.columns.take(rows, axis=1)) for t in self.varying
            ),
        )


def parent_levels(codes: Ints, coarser: Ints) -> Ints | None:
    """Return each level's level of the coarser grouping, or None if it is not nested in that."""
    parents = np.zeros(codes.max() + 1, dtype=np.int64)
    parents[codes] = coarser
    return parents if np.array_equal(parents[codes], coarser) else None
