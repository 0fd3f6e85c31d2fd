"""What every sampler is given and what it returns."""

import logging
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hoggfit.arrays import Bools, Floats
from hoggfit.distributions.parameter import LOCATION
from hoggfit.model.parts import Model
from hoggfit.posterior.draws import Coefficients, Draws, Effects
from hoggfit.terms.predictor import INTERCEPT

DEFAULT_TUNE = 200


@dataclass(frozen=True)
class Settings:
    draws: int = 1000
    chains: int = 4
    tune: int | None = None
    seed: tuple[int, ...] = (1,)
    thin: int = 1
    care: int = 0  # each level asks for smaller steps

    def generators(self, count: int) -> list[np.random.Generator]:
        return np.random.default_rng(self.seed).spawn(count)


class Declined(Exception):
    """A sampler's own checks failed, and the next should take over."""


@dataclass(frozen=True)
class Samples:
    """Draws in the model's own coordinates. The last axis runs through each chain in turn."""

    population: Floats
    effects: list[Floats]  # by term: (levels, k, draws)
    roots: list[Floats]  # by term: (classes, k, k, draws)
    log_prior: Floats
    diverging: Bools  # (chains, draws)
    notes: dict[str, Any] = field(default_factory=dict)

    def in_user_units(self, model: Model) -> Draws:
        """The effects can be very large, so they are converted in place."""
        coefficients = {
            linear.predictor: Coefficients(
                linear.names, linear.basis.to_user @ self.population[model.slots[linear.predictor]]
            )
            for linear in model.linears
        }
        effects = []
        for term, values, root in zip(model.varying, self.effects, self.roots, strict=True):
            root = root.copy()
            for column in np.flatnonzero(term.centres):
                values[:, 0] -= term.centres[column] * values[:, column]
                root[:, 0] -= term.centres[column] * root[:, column]
            if not term.pooled:
                _move_means(term.prefix, term.names, values, coefficients[term.predictor])
            means = tuple(term.means[1:].tolist()) if term.means.any() else ()
            effects.append(Effects(
                term.predictor, term.prefix, term.factor, term.names, term.levels, term.class_names,
                term.correlation is not None, term.pooled, means, values, root,
            ))  # fmt: skip
        scalars = {name: values.copy() for name, values in model.scalar_values(self.population).items()}
        _as_reported(model, coefficients, scalars)
        return Draws(
            len(self.diverging), coefficients, scalars, effects, self.log_prior.copy(), self.diverging
        )


def _as_reported(model: Model, coefficients: dict[str, Coefficients], scalars: dict[str, Floats]) -> None:
    """Move an intercept into the thresholds, and a dispersion into the response's own unit."""
    family = model.spec.family
    if family.thresholds:
        location = coefficients[LOCATION]
        coefficients[LOCATION] = Coefficients(location.names[1:], location.values[1:])
        for each in family.thresholds:
            scalars[each.name] -= location.values[0]
    if family.has_unit and family.dispersion:
        factor, name = model.unit_factor(scalars), family.dispersion.name
        if name in scalars:
            scalars[name] *= factor
        else:
            coefficients[name].values[:1] += np.log(factor)


def _move_means(prefix: str, columns: tuple[str, ...], values: Floats, population: Coefficients) -> None:
    """Only the sum of an unpooled effect and its population twin is known, so make the twin their mean."""
    for index, column in enumerate(columns):
        name = prefix + (INTERCEPT.name if column == "1" else column)
        if name in population.names and np.ptp(twin := population.values[population.names.index(name)]) > 0:
            mean = values[:, index].mean(axis=0)
            values[:, index] -= mean
            twin += mean


class Progress:
    """Reports every few seconds, from any thread."""

    def __init__(self, label: str, total: int) -> None:
        self._label, self._total, self._done, self._last = label, total, 0, time.monotonic()

    def advance(self, count: int) -> None:
        self._done += count
        if (now := time.monotonic()) - self._last > 2:
            self._last = now
            logging.getLogger("hoggfit").info("%s: %d%%", self._label, 100 * self._done / self._total)
