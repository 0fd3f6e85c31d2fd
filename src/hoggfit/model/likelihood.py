"""How a row's linear predictors and data become the parameters of its distribution."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from hoggfit.arrays import Floats, Ints
from hoggfit.distributions.family import Family, Link, invert_link, link_slope
from hoggfit.distributions.support import Support
from hoggfit.formula import Design, Encoding, Expression, Transform
from hoggfit.model.recipe import Recipe

WHEN_ABSENT = {"weights": 1.0, "se": 0.0}
_COLUMN = "column:"  # keeps a curve's columns apart from the roles
_FLOOR = "sigma_floor"
_OBSERVATIONS = 20_000


@dataclass(frozen=True)
class Likelihood:
    family: Family
    link: Link
    curve: Expression | None
    transform: Transform  # from the response's own scale to the modelled one
    predictors: tuple[str, ...]  # parameters with a linear predictor
    scalars: tuple[str, ...]  # parameters that all rows share
    roles: tuple[str, ...]
    step: float  # that the response was recorded in, on its own scale; 0 if it is taken as exact
    sigma_floor: float

    @classmethod
    def of(cls, spec: Recipe, encoding: Encoding) -> "Likelihood":
        formula = encoding.formula
        varying = ("sigma",) if "heteroscedastic" in spec.traits else ()
        return cls(
            family=spec.family,
            link=spec.link,
            curve=formula.curve,
            transform=encoding.transform.then_log() if "log_y" in spec.traits else encoding.transform,
            predictors=(*(formula.curve_parameters or ("mu",)), *varying),
            scalars=tuple(p.name for p in spec.family.parameters if p.name not in varying),
            roles=tuple(role for role in spec.family.roles if getattr(encoding.roles, role)),
            step=0.0 if encoding.roles.se else encoding.step,  # known errors include the rounding
            sigma_floor=spec.sigma_floor,
        )

    @property
    def locations(self) -> tuple[str, ...]:
        return tuple(name for name in self.predictors if name != "sigma")

    @property
    def is_straight(self) -> bool:
        """Whether the response's location is a linear function of the coefficients."""
        return self.link == "identity" and self.transform.is_affine and self.curve is None

    @property
    def curve_columns(self) -> tuple[str, ...]:
        return tuple(sorted(set(self.curve.names) - set(self.locations))) if self.curve else ()

    @property
    def data_names(self) -> tuple[str, ...]:
        floor = (_FLOOR,) if self.sigma_floor else ()
        return ("y", *self.roles, *floor, *(_COLUMN + name for name in self.curve_columns))

    def prefix(self, predictor: str) -> str:
        """Return what goes before the names of a predictor's parameters."""
        return "" if predictor == "mu" and self.curve is None else f"{predictor}~"

    def data(self, design: Design) -> dict[str, Floats]:
        """Return each of `data_names` for the design's rows; "y" is on the modelled scale."""
        with np.errstate(all="ignore"):
            y = np.full(design.n_rows, np.nan) if design.y is None else self.transform.forward(design.y)
        data = {"y": y}
        for role in self.roles:
            data[role] = design.data[role] if role in design.data else np.full(len(y), WHEN_ABSENT[role])
        if self.sigma_floor:
            data[_FLOOR] = np.full(len(y), self.sigma_floor)
        if self.family.is_discrete and not self.transform.is_identity:
            data["y"] = np.round(y, 9)  # rescaling must not leave a count a hair off whole
        data |= {_COLUMN + name: np.asarray(design.columns[name]) for name in self.curve_columns}
        return {name: np.ascontiguousarray(values, dtype=float) for name, values in data.items()}

    def location(self, linear: Mapping[str, Any], data: Mapping[str, Any], xp: Any = np) -> Any:
        """Return "mu". A curve gives it directly, with no link."""
        if self.curve is not None:
            inputs = {name: data[_COLUMN + name] for name in self.curve_columns}
            mu = self.curve.evaluate(inputs | {name: linear[name] for name in self.locations}, xp)
        elif xp is not np and "exposure" in self.roles:
            return xp.exp(linear["mu"] + xp.log(data["exposure"]))  # lets PyTensor cancel log(exp())
        else:
            mu = invert_link(self.link, linear["mu"], xp)
        if "exposure" not in self.roles:
            return mu
        return mu * data["exposure"] if self.curve is not None else np.multiply(mu, data["exposure"], out=mu)

    def values(
        self, linear: Mapping[str, Any], scalars: Mapping[str, Any], data: Mapping[str, Any], xp: Any = np
    ) -> dict[str, Any]:
        """Return what the family's methods take."""
        values = {"mu": self.location(linear, data, xp), **scalars}
        if self.sigma_floor:
            values["sigma"] = xp.sqrt(xp.exp(2 * linear["sigma"]) + data[_FLOOR] ** 2)
        elif "sigma" in self.predictors:
            values["sigma"] = xp.exp(linear["sigma"])
        return values | {role: data[role] for role in self.roles if role != "exposure"}

    def information(
        self, linear: Mapping[str, Floats], values: Mapping[str, Any], data: Mapping[str, Floats]
    ) -> tuple[dict[tuple[str, str], Any], dict[str, Any]]:
        """Return a row's Fisher information about pairs of linear predictors, and about each scalar."""
        about, slopes = self.family.information(values), self._location_slopes(linear, values["mu"], data)
        pairs = {(a, b): about["mu"] * slopes[a] * slopes[b] for a, b in product(slopes, repeat=2)}
        if "sigma" in linear:
            pairs["sigma", "sigma"] = about["sigma"] * (np.exp(2 * linear["sigma"]) / values["sigma"]) ** 2
        return pairs, {name: about[name] for name in self.scalars}

    def _location_slopes(
        self, linear: Mapping[str, Floats], mu: Floats, data: Mapping[str, Floats]
    ) -> dict[str, Any]:
        """Return the derivative of "mu" by each of its linear predictors."""
        if self.curve is None:
            return {"mu": link_slope(self.link, mu)}
        slopes = {}
        for name in self.locations:
            step = 1e-6 * (float(np.max(np.abs(linear[name]))) or 1.0)
            up, down = (self.location({**linear, name: linear[name] + s}, data) for s in (step, -step))
            slopes[name] = (up - down) / (2 * step)
        return slopes

    def cell(self, y: Floats) -> Floats:
        """Return the ends, on the modelled scale, between which the CDF gives the chance of recording y."""
        if self.family.is_discrete:
            count = np.round(self.transform.forward(y), 9)
            return np.array([count - 1, count])
        return np.sort(self.transform.forward_or_beyond(Support(step=self.step).cell(y)), axis=0)

    def log_jacobian(self, y: Floats) -> Floats:
        """Return what puts the log-likelihood on the response's own scale."""
        return np.zeros(len(y)) if self.family.is_discrete else self.transform.log_jacobian(y)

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
