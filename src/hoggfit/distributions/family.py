"""What every likelihood provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hoggfit.arrays import Bools, Floats
from hoggfit.discovery import defined_in, look_up
from hoggfit.distributions.link import Link, Ratio
from hoggfit.distributions.parameter import LOCATION, Parameter
from hoggfit.distributions.response import Response
from hoggfit.distributions.support import REALS, Support
from hoggfit.documents import Json, StoredByName

# "mu" (the location, on the response's scale), the family's own parameters, and whichever of
# "exposure", "weights", "se" and "trials" were given. All broadcast together, as NumPy or PyTensor arrays.
type Values = Mapping[str, Any]
# The rows at fault, the role of their column ("y", "trials"), what is wrong, and the remedy.
type Violation = tuple[Bools, str, str, str]
# A condition, and the log density of the rows that meet it.
type Case = tuple[Any, Any]

UNIT = "unit"  # among the values of a family that `has_unit`
_MOST_AVERAGED = 64


@dataclass(frozen=True)
class Misfit:
    """What a fit of one family shows, that another might mend."""

    skew: int  # the sign of that of its residuals, or 0 if it may be chance
    is_overdispersed: bool
    variation: float  # a typical row's spread, over its mean
    is_limited: bool  # by censoring or truncation, which hide the shape of a tail


def tensors() -> Any:
    """Return pytensor.tensor, which is slow to import and which only PyMC's side needs."""
    import pytensor.tensor

    return pytensor.tensor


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
    reserves: tuple[str, ...] = ()  # the families that are tried if they might mend its misfit
    support: Support = REALS
    zero_parameter: Parameter | None = None  # the chance of a zero, where that is modelled apart
    thresholds: tuple[Parameter, ...] = ()  # they rise, and take the place of the location's intercept
    levels: dict[str, float] = {}  # noqa: RUF012 (the value of each, if the response has only these)
    is_count = False
    has_unit = False  # its dispersion is in a power of the response's unit, which another parameter sets
    is_robust = False  # discounts far points, so the posterior may have several modes
    outlier_discount = 1.0  # a row that is discounted more than this is an outlier
    outlier_label = ""  # what a plot calls such a row
    discount_is_probability = False  # that the row follows another law

    @classmethod
    def named(cls, stored: Any) -> "Family":
        if isinstance(stored, str):
            return look_up(families(), stored, "likelihood")
        return look_up(families() | wrappers(), stored["name"], "likelihood").restored(stored)

    def restored(self, stored: Json) -> "Family":
        """For a family that is stored as more than its name."""
        raise NotImplementedError

    def fitted_to(self, response: Response, link: Link, stated: tuple[str, ...]) -> "Family":
        """Return it with whatever the response, the link or the parameters with a statement settle."""
        return self

    @property
    def is_discrete(self) -> bool:
        """If so, weights multiply the log-likelihood, as in a GLM."""
        return self.support.step > 0

    @property
    def scale(self) -> Parameter | None:
        """The dispersion, if it is in the response's units. Only then can the response be transformed."""
        return self.dispersion if self.dispersion and self.dispersion.kind == "scale" else None

    @property
    def has_tails(self) -> bool:
        """Whether it has a `log_tail` of its own, which PyTensor can take too, as limits need."""
        return type(self).log_tail is not Family.log_tail

    def parameter(self, name: str) -> Parameter:
        return next(each for each in self.parameters if each.name == name)

    def accepts(self, link: Link) -> bool:
        """A link may keep the location above 0, but may set it no other limit that it lacks."""
        return link.lower <= max(self.link.lower, 0) and link.upper >= self.link.upper

    def ratio(self, link: Link) -> Ratio | None:
        """Return what the exponential of a coefficient is."""
        return link.ratio

    def suits(self, response: Response) -> bool:
        """Whether the default ladder should try it, after the Normal rungs."""
        return False

    def mends(self, misfit: Misfit) -> str | None:
        """Return why it is worth trying, if it is, after a family that has it in reserve."""
        return None

    def distribution(self, pm: Any, p: Values) -> Any:
        """Return the PyMC distribution. If PyMC has none, return None and write `log_density`."""
        return None

    def log_density(self, pm: Any, p: Values, y: Any) -> Any:
        return pm.logp(self.distribution(pm, p), y)

    def special_cases(self, p: Values, y: Any) -> list[Case]:
        """Return the rows that need a dearer formula than `log_density`. Only they pay for it."""
        return []

    @abstractmethod
    def cdf(self, p: Values, y: Any) -> Floats: ...

    def log_tail(self, p: Values, y: Any, is_upper: bool, xp: Any) -> Any:
        """Return the log of the chance of a value above y, or else of one at most y, within the support."""
        below = self.cdf(p, y)
        return np.log(np.maximum(1 - below if is_upper else below, 1e-300))

    def log_zero(self, p: Values, xp: Any) -> Any:
        """Return the log of the chance of a count of 0."""
        raise NotImplementedError

    def highest(self, p: Values) -> Any:
        return self.support.upper

    @abstractmethod
    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        """Return one response for each element of p["mu"]."""

    @abstractmethod
    def spread(self, p: Values) -> Floats:
        """Return the standard deviation, or the scale where tails are too heavy to have one."""

    def simulate_average(self, p: Values, count: float, rng: np.random.Generator) -> Floats:
        """Return the average of `count` observations. Only discrete families need it, for their weights.

        Without an exact way, a few are averaged, and drawn in to have the variance of them all.
        """
        few, mean = int(np.clip(count, 1, _MOST_AVERAGED)), self.mean(p)
        average = sum(self.simulate(p, rng) for _ in range(few)) / few
        return mean + (average - mean) * min(1.0, few / count) ** 0.5

    def information(self, p: Values) -> dict[str, Any]:
        """Return a row's Fisher information about "mu" and each parameter.

        It shapes the samplers' steps, where a rough value costs speed and never accuracy. That about
        "mu" also gives a group's sampling variance.
        """
        return {"mu": p.get("weights", 1.0) / self.spread(p) ** 2}

    def share_informed(self, p: Values, y: Any) -> Any:
        """Return how much of that about "mu" and the dispersion a row with this response has."""
        return 1.0

    def own_location(self, p: Values, y: Any) -> Any:
        """Return roughly the "mu" under which y is likeliest, kept off the ends of its range."""
        half = self.support.step / 2
        return (y + half) / (p.get("trials", 1.0) + 2 * half * self.link.is_of_shares)

    def unit_factor(self, p: Values) -> Any:
        """Return what turns the dispersion of the response in its `UNIT` into that of the response."""
        raise NotImplementedError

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

    def median(self, p: Values) -> Floats:
        """Only a family that can lack a mean needs it, and `quantile`."""
        return p[LOCATION]

    def quantile(self, p: Values, probability: Any) -> Floats:
        raise NotImplementedError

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


def wrappers() -> dict[str, Any]:
    return defined_in(f"{__package__}.wrappers", "WRAPPER", "name")


def all_parameters() -> dict[str, Parameter]:
    """Return those that can have a statement, besides the location."""
    own = [each for family in families().values() for each in family.parameters]
    added = [each for wrapper in wrappers().values() for each in wrapper.offered]
    return {each.name: each for each in own + added}


def values_where(p: Values, is_chosen: Bools) -> dict[str, Floats]:
    return {name: np.broadcast_to(each, is_chosen.shape)[is_chosen] for name, each in p.items()}


def not_whole(values: Floats) -> Bools:
    return (values < 0) | (values != np.round(values))


def not_amounts(family: Family, y: Floats) -> Iterator[Violation]:
    remedy = f"For zeros, use {family.name}+hurdle or tweedie. Correct or remove any others."
    yield y <= 0, "y", f"of 0 or less, which a {family.title} model cannot fit", remedy
