"""What every likelihood provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from hoggfit.arrays import Bools, Floats
from hoggfit.discovery import defined_in, look_up
from hoggfit.distributions.link import Link
from hoggfit.distributions.parameter import Parameter
from hoggfit.distributions.response import Response
from hoggfit.distributions.support import REALS, Support
from hoggfit.documents import StoredByName

# "mu" (the location, on the response's scale), the family's own parameters, and whichever of
# "weights", "se" and "trials" were given. All broadcast together, as NumPy or PyTensor arrays.
type Values = Mapping[str, Any]
# The rows at fault, the role of their column ("y", "trials"), what is wrong, and the remedy.
type Violation = tuple[Bools, str, str, str]


class Family(StoredByName, ABC):
    title: str
    reading = ""  # what the report says of its parameters
    link: Link  # the location's usual one, which spans just the values that the location can take
    location_name: str | None = None  # for a reader, where it is neither the mean nor the median
    location_is_median = False  # so it follows the middle of a group's rows, and not their average
    parameters: tuple[Parameter, ...] = ()  # besides the location
    dispersion: Parameter | None = None  # the one that varies in a heteroscedastic model
    degrees_of_freedom: Parameter | None = None
    roles: tuple[str, ...] = ("weights",)
    rivals: tuple[str, ...] = ()  # the models that its ladder goes on to
    support: Support = REALS
    is_count = False
    is_robust = False  # discounts far points, so the posterior may have several modes
    outlier_discount = 1.0  # a row that is discounted more than this is an outlier
    outlier_label = ""  # what a plot calls such a row
    discount_is_probability = False  # that the row follows another law

    @classmethod
    def named(cls, name: str) -> "Family":
        return look_up(families(), name, "likelihood")

    @property
    def is_discrete(self) -> bool:
        """If so, weights multiply the log-likelihood, as in a GLM."""
        return self.support.step > 0

    @property
    def scale(self) -> Parameter | None:
        """The dispersion, if it is in the response's units. Only then can the response be transformed."""
        return self.dispersion if self.dispersion and self.dispersion.kind == "scale" else None

    def parameter(self, name: str) -> Parameter:
        return next(each for each in self.parameters if each.name == name)

    def accepts(self, link: Link) -> bool:
        """A link may keep the location above 0, but may set it no other limit that it lacks."""
        return link.lower <= max(self.link.lower, 0) and link.upper >= self.link.upper

    def suits(self, response: Response) -> bool:
        """Whether the default ladder should try it, after the Normal rungs."""
        return False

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

    def centre(self, p: Values) -> Floats:
        """Return what residuals are measured from."""
        return p["mu"] if self.scale else self.mean(p)

    def mean_of_exp(self, p: Values, rate: float) -> Floats | None:
        """Return E[exp(rate * y)], or None where it does not exist."""
        return None

    def row_notes(self, p: Values, y: Any) -> dict[str, Floats]:
        """Return quantities whose posterior mean is reported for each training row."""
        return {}

    def discount(self, notes: Values) -> Any:
        """Return, from its notes, how little of a say each row has: 0 for a full one, and 1 for none."""
        return 0.0


def families() -> dict[str, Family]:
    return defined_in(f"{__package__}.families", "FAMILY", "name")


def all_parameters() -> dict[str, Parameter]:
    """Return those of every family, besides the location."""
    return {each.name: each for family in families().values() for each in family.parameters}


def not_whole(values: Floats) -> Bools:
    return (values < 0) | (values != np.round(values))
