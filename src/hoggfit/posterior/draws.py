"""Posterior draws in the data's own units. The last axis runs through each chain in turn."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from hoggfit.arrays import Bools, Floats
from hoggfit.model.names import cor_name, sd_name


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
    values: Floats  # (levels, columns, draws)
    root: Floats  # (classes, columns, columns, draws); root @ root' is the covariance of a level's effects

    @property
    def sds(self) -> Floats:
        return np.sqrt((self.root**2).sum(axis=2))

    def spreads(self) -> Iterator[tuple[str, Floats]]:
        """Yield the sds and correlations by name."""
        for name, root, sds in zip(
            self.class_names if self.pooled else (), self.root, self.sds, strict=False
        ):
            for column, sd in zip(self.names, sds, strict=True):
                yield sd_name(self.prefix, column, self.factor, name), sd
            for i, j in combinations(range(len(sds) if self.correlated else 0), 2):
                cor = (root[i] * root[j]).sum(axis=0) / np.maximum(sds[i] * sds[j], 1e-300)
                yield (
                    cor_name(self.prefix, self.names[i], self.names[j], self.factor, name),
                    np.clip(cor, -1, 1),
                )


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
        return (
            named | self.scalars | {name: values for term in self.effects for name, values in term.spreads()}
        )

    def thinned(self, count: int) -> "Draws":
        """Return about `count` evenly spaced draws, as one chain."""
        if count >= self.count:
            return self
        kept = np.arange(count) * self.count // count
        return Draws(
            1,
            {
                name: replace(part, values=part.values.take(kept, axis=-1))
                for name, part in self.coefficients.items()
            },
            {name: values[kept] for name, values in self.scalars.items()},
            [
                replace(term, values=np.ascontiguousarray(term.values[..., kept]), root=term.root[..., kept])
                for term in self.effects
            ],
            self.log_prior[kept],
            self.diverging.reshape(1, -1)[:, kept],
        )
