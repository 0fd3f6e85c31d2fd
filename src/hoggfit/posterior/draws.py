"""Posterior draws in the data's own units. The last axis runs through each chain in turn."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from hoggfit.arrays import Bools, Floats
from hoggfit.model.names import AT_MEANS, cor_name, scalar_name, sd_name


@dataclass(frozen=True)
class Coefficients:
    names: tuple[str, ...]
    values: Floats  # (coefficients, draws)


@dataclass(frozen=True)
class Effects:
    """One group term."""

    predictor: str
    prefix: str
    factor: str
    names: tuple[str, ...]
    levels: tuple[str, ...]
    class_names: tuple[str, ...]
    correlated: bool
    pooled: bool
    means: tuple[float, ...]  # of the slopes' columns, where the scales are also reported there
    values: Floats  # (levels, columns, draws)
    root: Floats  # (classes, columns, columns, draws); root @ root' is the covariance of a level's effects

    def spreads(self) -> Iterator[tuple[str, Floats]]:
        """Yield the sds and correlations by name: at x = 0, then the intercept's with x at its mean."""
        for class_name, root in zip(self.class_names if self.pooled else (), self.root, strict=False):
            yield from self._spreads(class_name, root, len(root))
            if self.means:
                moved = np.concatenate([[np.tensordot([1, *self.means], root, 1)], root[1:]])
                yield from ((name + AT_MEANS, values) for name, values in self._spreads(class_name, moved, 1))

    @property
    def correlation_names(self) -> list[str]:
        pairs = list(combinations(self.names, 2))
        names = [
            cor_name(self.prefix, *pair, self.factor, each) for each in self.class_names for pair in pairs
        ]
        return [*names, *(name + AT_MEANS for name in names)]

    def _spreads(self, class_name: str, root: Floats, count: int) -> Iterator[tuple[str, Floats]]:
        """Those that concern the first `count` columns."""
        sds = np.sqrt((root**2).sum(axis=1))
        for column, sd in zip(self.names[:count], sds, strict=False):
            yield sd_name(self.prefix, column, self.factor, class_name), sd
        for i, j in combinations(range(len(sds) if self.correlated else 0), 2):
            if i < count:
                cor = (root[i] * root[j]).sum(axis=0) / np.maximum(sds[i] * sds[j], 1e-300)
                name = cor_name(self.prefix, self.names[i], self.names[j], self.factor, class_name)
                yield name, np.clip(cor, -1, 1)


@dataclass(frozen=True)
class Draws:
    chains: int
    coefficients: dict[str, Coefficients]  # by predictor
    scalars: dict[str, Floats]
    effects: list[Effects]
    log_prior: Floats  # up to a constant; of the population and the group scales
    diverging: Bools  # (chains, draws per chain)

    @property
    def count(self) -> int:
        return len(self.log_prior)

    def parameters(self) -> dict[str, Floats]:
        """Return all but the group effects, by their reported names."""
        named = {
            n: v for part in self.coefficients.values() for n, v in zip(part.names, part.values, strict=True)
        }
        named |= {self.reported(name): values for name, values in self.scalars.items()}
        return named | {name: values for term in self.effects for name, values in term.spreads()}

    def reported(self, scalar: str) -> str:
        return scalar_name(scalar, [name for part in self.coefficients.values() for name in part.names])

    def mean(self) -> "Draws":
        """Return the posterior means, as one draw."""
        return self._reduced(lambda values: values.mean(axis=-1, keepdims=True), self.diverging[:1, :1])

    def thinned(self, count: int) -> "Draws":
        """Return about `count` evenly spaced draws, as one chain."""
        if count >= self.count:
            return self
        kept = np.arange(count) * self.count // count
        return self._reduced(
            lambda values: np.ascontiguousarray(values[..., kept]), self.diverging.reshape(1, -1)[:, kept]
        )

    def _reduced(self, reduce: Callable[[Floats], Floats], diverging: Bools) -> "Draws":
        return Draws(
            1,
            {name: replace(part, values=reduce(part.values)) for name, part in self.coefficients.items()},
            {name: reduce(values) for name, values in self.scalars.items()},
            [replace(term, values=reduce(term.values), root=reduce(term.root)) for term in self.effects],
            reduce(self.log_prior),
            diverging,
        )
