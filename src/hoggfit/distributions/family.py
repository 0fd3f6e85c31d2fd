"""What every likelihood provides."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from hoggfit.arrays import Bools, Floats
from hoggfit.distributions.prior import Prior
from hoggfit.distributions.support import REALS, Support

type Link = Literal["identity", "log", "logit"]
# "mu" (the location, on the response's scale), the family's own parameters, and whichever of
# "weights", "se" and "trials" were given. All broadcast together, as NumPy or PyTensor arrays.
type Values = Mapping[str, Any]
# The rows at fault, the role of their column ("y", "trials"), what is wrong, and the remedy.
type Violation = tuple[Bools, str, str, str]


@dataclass(frozen=True)
class Scales:
    """Where the response lies and how far it spreads, on its own scale and unmoved by a wild value."""

    centre: float
    spread: float
    weight: float  # the mean weight, by which a row's variance is divided


@dataclass(frozen=True)
class Parameter:
    """A parameter of the likelihood besides its location."""

    name: str
    default_prior: Callable[[Scales], Prior]
    floor: float = 0.0
    ceiling: float = math.inf
    # A place or a scale is in the response's units. A scale is never finer than the response was recorded.
    kind: Literal["place", "scale", "shape"] = "shape"


class Family(ABC):
    name: str
    title: str
    reading = ""  # what the report says of its parameters
    link: Link
    parameters: tuple[Parameter, ...] = ()
    roles: tuple[str, ...] = ("weights",)
    rivals: tuple[str, ...] = ()  # the models that its ladder goes on to
    support: Support = REALS
    is_count = False
    is_robust = False  # discounts far points, so the posterior may have several modes
    outlier_discount = 1.0  # a row that is discounted more than this is an outlier

    @property
    def is_discrete(self) -> bool:
        """If so, weights multiply the log-likelihood, as in a GLM."""
        return self.support.step > 0

    @property
    def has_sigma(self) -> bool:
        return any(parameter.name == "sigma" for parameter in self.parameters)

    @abstractmethod
    def distribution(self, pm: Any, p: Values) -> Any:
        """Return the PyMC distribution: the one place where the density is written."""

    @abstractmethod
    def cdf(self, p: Values, y: Any) -> Floats: ...

    @abstractmethod
    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        """Return one response for each element of p["mu"]."""

    @abstractmethod
    def spread(self, p: Values) -> Floats:
        """Return the standard deviation, or the scale where tails are too heavy to have one."""

    def simulate_average(self, p: Values, count: float, rng: np.random.Generator) -> Floats:
        """Return the average of `count` observations. Only discrete families need it, for their weights."""
        raise NotImplementedError

    def information(self, p: Values) -> dict[str, Any]:
        """Return a row's Fisher information about "mu" and each parameter.

        It shapes the samplers' steps, where a rough value costs speed and never accuracy. That about
        "mu" also gives a group's sampling variance.
        """
        return {"mu": p.get("weights", 1.0) / self.spread(p) ** 2}

    def start(self, p: Values, y: Floats) -> dict[str, float]:
        """Return rough values of the parameters, given rough values of "mu"."""
        return {}

    def violations(self, y: Floats, data: Values) -> Iterator[Violation]:
        return iter(())

    def mean(self, p: Values) -> Floats:
        return p["mu"]

    def mean_of_exp(self, p: Values, rate: float) -> Floats | None:
        """Return E[exp(rate * y)], or None where it does not exist."""
        return None

    def row_notes(self, p: Values, y: Any) -> dict[str, Floats]:
        """Return quantities whose posterior mean is reported for each training row."""
        return {}

    def discount(self, notes: Values) -> Any:
        """Return, from its notes, how little of a say each row has: 0 for a full one, and 1 for none."""
        return 0.0


def apply_link(link: Link, mu: Any, xp: Any = np) -> Any:
    if link == "identity":
        return mu
    return xp.log(mu) if link == "log" else xp.log(mu) - xp.log1p(-mu)


def invert_link(link: Link, eta: Any, xp: Any = np) -> Any:
    if link == "identity":
        return eta
    if link == "log":
        return xp.exp(eta)
    return 1 / (1 + np.exp(-eta)) if xp is np else xp.sigmoid(eta)


def link_slope(link: Link, mu: Floats) -> Any:
    """Return the derivative of "mu" by its linear predictor."""
    if link == "identity":
        return 1.0
    return mu if link == "log" else mu * (1 - mu)


def not_whole(values: Floats) -> Bools:
    return (values < 0) | (values != np.round(values))
