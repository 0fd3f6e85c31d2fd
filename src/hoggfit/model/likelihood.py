"""How a row's linear predictors and data become the parameters of its distribution."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from hoggfit.arrays import Floats, Ints
from hoggfit.design import Design
from hoggfit.distributions.family import UNIT, Family, Values, Violation
from hoggfit.distributions.limits import Limits
from hoggfit.distributions.link import Link
from hoggfit.distributions.links.identity import IDENTITY
from hoggfit.distributions.links.log import LOG
from hoggfit.distributions.parameter import LOCATION
from hoggfit.distributions.support import Support
from hoggfit.formula.expression import Expression
from hoggfit.formula.transform import Transform
from hoggfit.model.recorded import limit_data, limit_violations

WHEN_ABSENT = {"weights": 1.0, "se": 0.0}
_COLUMN, _OFFSET, _FLOOR = "column:", "offset:", "scale_floor"  # these keep other data apart from the roles
_OBSERVATIONS = 20_000
_NO_LIMITS = Limits()


@dataclass(frozen=True)
class Likelihood:
    """Its methods compute with `xp`, NumPy or pytensor.tensor, so that every back end has the same model."""

    family: Family
    link: Link  # of the location. A curve gives the location itself, and does not go through it
    curve: Expression | None
    transform: Transform  # from the response's own scale to the modelled one
    locations: tuple[str, ...]  # the linear predictors that give the location
    modelled: dict[str, Link]  # the family's other parameters that have one
    offsets: tuple[str, ...]  # the linear predictors that have an offset
    roles: tuple[str, ...]
    step: float  # that the response was recorded in, on its own scale; 0 if it is taken as exact
    scale_floor: float = 0.0  # the least scatter that the step lets be seen
    limits: Limits = _NO_LIMITS
    # Values of the response that some model of its run gives a probability of their own. So every model
    # scores them by one: that of a cell this wide.
    masses: tuple[float, ...] = ()
    mass_width: float = 1.0

    @property
    def predictors(self) -> tuple[str, ...]:
        return (*self.locations, *self.modelled)

    @property
    def scalars(self) -> tuple[str, ...]:
        """The parameters that all rows share."""
        return tuple(each.name for each in self.family.parameters if each.name not in self.modelled)

    @property
    def varying_scale(self) -> str | None:
        scale = self.family.scale
        return scale.name if scale and scale.name in self.modelled else None

    @property
    def location_link(self) -> Link:
        """Where there are thresholds the location is a latent score, and the family applies the link."""
        return IDENTITY if self.family.thresholds else self.link

    @property
    def is_straight(self) -> bool:
        """Whether the response's location is a linear function of the coefficients."""
        return self.link == IDENTITY and self.transform.is_affine and self.curve is None

    @property
    def curve_columns(self) -> tuple[str, ...]:
        return tuple(sorted(set(self.curve.names) - set(self.locations))) if self.curve else ()

    @property
    def data_names(self) -> tuple[str, ...]:
        return (
            *("y", *self._passed_on, *[_FLOOR] * self._has_floor),
            *(_COLUMN + name for name in self.curve_columns),
            *(_OFFSET + name for name in self.offsets),
        )

    @property
    def _passed_on(self) -> tuple[str, ...]:
        """The data that are among the family's values."""
        return (*self.roles, *self.limits.data_names, *[UNIT] * self.family.has_unit)

    @property
    def _has_floor(self) -> bool:
        return bool(self.scale_floor and self.varying_scale)

    def prefix(self, predictor: str) -> str:
        """Return what goes before the names of a predictor's parameters."""
        return "" if predictor in self.locations and self.curve is None else f"{predictor}~"

    def data(self, design: Design) -> dict[str, Floats]:
        """Return each of `data_names` for the design's rows; "y" is on the modelled scale."""
        y = (
            np.full(design.n_rows, np.nan)
            if design.y is None
            else self.with_atoms(self.transform.forward(design.y), design.y)
        )
        data: dict[str, Any] = {"y": y} | ({UNIT: np.ones(len(y))} if self.family.has_unit else {})
        for role in self.roles:
            data[role] = design.data[role] if role in design.data else np.full(len(y), WHEN_ABSENT[role])
        if self._has_floor:
            data[_FLOOR] = np.full(len(y), self.scale_floor)
        if self.family.is_discrete and not self.transform.is_identity:
            data["y"] = np.round(y, 9)  # rescaling must not leave a count a hair off whole
        data |= {_COLUMN + name: design.columns[name] for name in self.curve_columns}
        data |= {_OFFSET + name: design.predictors[name].offset for name in self.offsets}
        if self.limits:
            data |= limit_data(design, self.family, data, self._modelled_ranges)
        return {name: np.ascontiguousarray(data[name], dtype=float) for name in self.data_names}

    def with_atoms(self, modelled: Floats, y: Floats) -> Floats:
        """Under a log, the atom at 0 has a finite place."""
        support = self.family.support
        return np.where(y >= 0, np.maximum(modelled, support.lower), modelled) if support.atoms else modelled

    def modelled_value(self, y: Floats) -> Floats:
        """What lies below a log's or a power's domain goes past all that lies within it."""
        return self.with_atoms(self.transform.forward_or_beyond(y), y)

    def _modelled_ranges(self, ends: Floats) -> Floats:
        direction = 1 if self.transform.increasing else -1
        return np.where(np.isinf(ends), direction * ends, self.modelled_value(ends))[::direction]

    def violations(self, data: Values) -> Iterator[Violation]:
        yield from self.family.violations(data["y"], data)
        yield from limit_violations(self.family, data)

    def curve_inputs(self, data: Mapping[str, Any]) -> dict[str, Any]:
        return {name: data[_COLUMN + name] for name in self.curve_columns}

    def offset(self, predictor: str, data: Mapping[str, Any]) -> Any:
        return data.get(_OFFSET + predictor, 0.0)

    def _with_offsets(self, linear: Mapping[str, Any], data: Mapping[str, Any]) -> dict[str, Any]:
        return {
            **linear,
            **{name: linear[name] + data[_OFFSET + name] for name in self.offsets if name in linear},
        }

    def location(self, linear: Mapping[str, Any], data: Mapping[str, Any], xp: Any = np) -> Any:
        """It is NaN where a link takes it to a value that the family cannot have."""
        linear, usual = self._with_offsets(linear, data), self.family.link
        if self.family.thresholds:
            return linear[LOCATION]
        if self.curve is not None:
            mu = self.curve.evaluate(
                self.curve_inputs(data) | {name: linear[name] for name in self.locations}, xp
            )
        elif self.link == LOG and "exposure" in self.roles and xp is not np:
            return xp.exp(linear[LOCATION] + xp.log(data["exposure"]))  # lets PyTensor cancel log(exp())
        else:
            mu = self.link.inverse(linear[LOCATION], xp)
            if self.link.lower < usual.lower or self.link.upper > usual.upper:
                mu = xp.where((mu > usual.lower) & (mu < usual.upper), mu, np.nan)
        return mu * data["exposure"] if "exposure" in self.roles else mu

    def values(
        self, linear: Mapping[str, Any], scalars: Mapping[str, Any], data: Mapping[str, Any], xp: Any = np
    ) -> dict[str, Any]:
        """Return what the family's methods take."""
        values = {
            LOCATION: self.location(linear, data, xp),
            **scalars,
            **self._modelled_values(linear, data, xp),
        }
        if self._has_floor and (scale := self.varying_scale):
            values[scale] = xp.sqrt(values[scale] ** 2 + data[_FLOOR] ** 2)
        return values | {name: data[name] for name in self._passed_on}

    def _modelled_values(
        self, linear: Mapping[str, Any], data: Mapping[str, Any], xp: Any = np
    ) -> dict[str, Any]:
        own = self._with_offsets({name: linear[name] for name in self.modelled}, data)
        return {name: link.inverse(own[name], xp) for name, link in self.modelled.items()}

    def information(
        self, linear: Mapping[str, Floats], values: Mapping[str, Any], data: Mapping[str, Floats]
    ) -> tuple[dict[tuple[str, str], Any], dict[str, Any]]:
        """Return a row's Fisher information about pairs of linear predictors, and about each scalar."""
        about, slopes = self.family.information(values), self.location_slopes(linear, values[LOCATION], data)
        seen = self.limits.share_seen(self.family, values)
        about = {name: each * seen for name, each in about.items()}
        for name in (LOCATION, *(each.name for each in [self.family.dispersion] if each)):
            about[name] = about[name] * self.family.share_informed(values, data["y"])
        pairs = {(a, b): about[LOCATION] * slopes[a] * slopes[b] for a, b in product(slopes, repeat=2)}
        for name, unfloored in self._modelled_values(linear, data).items():
            share = unfloored / values[name] if name == self.varying_scale else 1.0
            pairs[name, name] = about[name] * (self.modelled[name].slope(unfloored) * share) ** 2
        return pairs, {name: about[name] for name in self.scalars}

    def location_slopes(
        self, linear: Mapping[str, Floats], mu: Floats, data: Mapping[str, Floats]
    ) -> dict[str, Any]:
        """Return the derivative of the location by each of its linear predictors."""
        if self.curve is None:
            exposure, link = data.get("exposure"), self.location_link
            return {LOCATION: link.slope(mu) if exposure is None else exposure * link.slope(mu / exposure)}
        slopes = {}
        for name in self.locations:
            step = 1e-6 * (float(np.max(np.abs(linear[name]))) or 1.0)
            up, down = (self.location({**linear, name: linear[name] + s}, data) for s in (step, -step))
            slopes[name] = (up - down) / (2 * step)
        return slopes

    def cell(self, y: Floats) -> Floats:
        """Return the ends, on the modelled scale, between which the CDF gives the chance of recording y."""
        support = self.family.support
        if self.family.is_discrete:
            count = np.round(self.transform.forward(y), 9)
            return np.array([np.round(count - support.step, 9), count])
        ends = np.sort(self.modelled_value(Support(step=self.step).cell(y)), axis=0)
        for atom, at in zip(self.atoms, support.atoms, strict=True):
            # An atom has its cell to itself, so the next value's reaches to it.
            is_lower, under = at == support.lower, np.nextafter(at, -np.inf)
            ends[1 - is_lower, np.abs(y - atom) < 1.5 * self.step] = at if is_lower else under
            ends[:, y == atom] = [[under], [at]]
        return ends

    @property
    def atoms(self) -> list[float]:
        """The family's, on the response's own scale."""
        return self.transform.inverse(np.array(self.family.support.atoms)).tolist()

    def log_jacobian(self, y: Floats) -> Floats:
        """Return what puts the log density of an exact value on the response's own scale."""
        if self.family.is_discrete:
            return np.full(len(y), -np.log(self.family.support.step))
        return self.transform.log_jacobian(y)

    def log_widths(self, y: Floats) -> Floats:
        """Return what turns such a density into the score of y: a probability, if it is one of the masses."""
        return np.isin(y, () if self.family.is_discrete else self.masses) * np.log(self.mass_width)

    def repeats(self, data: Mapping[str, Floats]) -> Floats | None:
        """A weight that multiplies the log-likelihood makes a row that many observations, left out singly."""
        return np.maximum(data["weights"], 1) if self.weights_multiply else None

    def observations(self, design: Design) -> Ints | slice:
        """Return the rows that stand for the table's observations: each in proportion to its repeats."""
        if (repeats := self.repeats(design.data)) is None:
            return slice(None)
        count = int(min(repeats.sum(), max(design.n_rows, _OBSERVATIONS)))
        return np.searchsorted(np.cumsum(repeats), (np.arange(count) + 0.5) * repeats.sum() / count)

    @property
    def weights_multiply(self) -> bool:
        return self.family.is_discrete and "weights" in self.roles
