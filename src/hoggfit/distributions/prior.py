"""Prior distributions, in the data's own units."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from hoggfit.errors import InputError

# PyMC's argument names, in the order that statements give them.
ARGUMENTS: dict[str, tuple[str, ...]] = {
    "Normal": ("mu", "sigma"),
    "StudentT": ("nu", "mu", "sigma"),
    "Cauchy": ("alpha", "beta"),
    "Laplace": ("mu", "b"),
    "HalfNormal": ("sigma",),
    "HalfCauchy": ("beta",),
    "HalfStudentT": ("nu", "sigma"),
    "Exponential": ("lam",),
    "Gamma": ("alpha", "beta"),
    "InverseGamma": ("alpha", "beta"),
    "LogNormal": ("mu", "sigma"),
    "Beta": ("alpha", "beta"),
    "Uniform": ("lower", "upper"),
    "LKJ": ("eta",),
}
_ON_THE_REAL_LINE = ("Normal", "StudentT", "Cauchy", "Laplace")

type Shape = Literal[
    "normal", "student", "laplace", "gamma", "inverse_gamma", "lognormal", "beta", "flat", "lkj"
]


class Canonical(NamedTuple):
    """Each kind of prior is one of a few shapes, moved and stretched. Some shapes have indices."""

    shape: Shape
    location: float
    scale: float
    index: float = 0.0  # type: ignore[assignment]  # hides tuple.index
    second_index: float = 0.0


@dataclass(frozen=True)
class Prior:
    """A distribution, cut to `floor` and above when its parameter cannot go lower."""

    kind: str
    arguments: tuple[float, ...]
    floor: float = -math.inf

    def __post_init__(self) -> None:
        object.__setattr__(self, "arguments", tuple(map(float, self.arguments)))
        for name, value in self.named.items():
            is_location = name in ("mu", "lower", "upper") or (self.kind, name) == ("Cauchy", "alpha")
            if not math.isfinite(value) or (value <= 0 and not is_location):
                raise InputError(f"{self}: {name} must be {'finite' if is_location else 'above 0'}.")
        if self.lower >= self.upper:
            raise InputError(f"{self} leaves no values above {self.lower:g}. Raise its upper end.")

    def __str__(self) -> str:
        return f"{self.kind}({', '.join(map(self._written, self.arguments))})"

    def _written(self, value: float) -> str:
        """A location far from zero needs more digits to be placed as well as its scale is."""
        span = abs(self.arguments[-1] - (self.arguments[0] if self.kind == "Uniform" else 0))
        is_far = math.isfinite(value) and 0 < 100 * span < abs(value)
        return f"{value:.{min(17, 5 + int(math.log10(abs(value) / span))) if is_far else 6}g}"

    def describe(self) -> str:
        return f"{self}, kept above {self.floor:g}" if self.is_cut else str(self)

    @property
    def named(self) -> dict[str, float]:
        return dict(zip(ARGUMENTS[self.kind], self.arguments, strict=True))

    @property
    def _own_lower(self) -> float:
        if self.kind in _ON_THE_REAL_LINE:
            return -math.inf
        return {"Uniform": self.arguments[0], "LKJ": -1.0}.get(self.kind, 0.0)

    @property
    def is_cut(self) -> bool:
        return self.floor > self._own_lower

    @property
    def lower(self) -> float:
        return max(self.floor, self._own_lower)

    @property
    def upper(self) -> float:
        return {"Uniform": self.arguments[-1], "Beta": 1.0, "LKJ": 1.0}.get(self.kind, math.inf)

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.lower)

    def canonical(self) -> Canonical:
        a = self.arguments
        match self.kind:
            case "Normal":
                return Canonical("normal", a[0], a[1])
            case "HalfNormal":
                return Canonical("normal", 0.0, a[0])
            case "Laplace":
                return Canonical("laplace", a[0], a[1])
            case "StudentT":
                return Canonical("student", a[1], a[2], a[0])
            case "HalfStudentT":
                return Canonical("student", 0.0, a[1], a[0])
            case "Cauchy":
                return Canonical("student", a[0], a[1], 1.0)
            case "HalfCauchy":
                return Canonical("student", 0.0, a[0], 1.0)
            case "Exponential":
                return Canonical("gamma", 0.0, 1 / a[0], 1.0)
            case "Gamma":
                return Canonical("gamma", 0.0, 1 / a[1], a[0])
            case "InverseGamma":
                return Canonical("inverse_gamma", 0.0, a[1], a[0])
            case "LogNormal":
                return Canonical("lognormal", 0.0, math.exp(a[0]), a[1])
            case "Beta":
                return Canonical("beta", 0.0, 1.0, a[0], a[1])
            case "Uniform":
                return Canonical("flat", a[0], a[1] - a[0])
        return Canonical("lkj", 0.0, 1.0, a[0])

    @property
    def is_positive_at_zero(self) -> bool:
        """Whether a scale with this prior may come as close to 0 as the data ask, and has no upper end."""
        shape, _, _, index, _ = self.canonical()
        return self.lower == 0 and (
            shape in ("normal", "student", "laplace") or (shape, index) == ("gamma", 1)
        )

    def inside(self, value: float) -> float:
        """Return `value`, or a point well within the support if it lies outside or on the edge."""
        if self.lower < value < self.upper:
            return value
        margin = 0.1 * min(self.canonical().scale, self.upper - self.lower)
        margin = min(margin, abs(value)) or margin
        return self.lower + margin if value <= self.lower else self.upper - margin

    def curvature(self, value: float) -> float:
        """Return a positive stand-in for minus the second derivative of the log density."""
        shape, location, scale, index, second_index = self.canonical()
        distance = abs(value - location)
        match shape:
            case "normal":
                return scale**-2
            case "student":
                return (index + 1) / (index * scale**2 + distance**2)
            case "laplace":
                return 0.5 / (scale * max(scale, distance))
            case "gamma" | "inverse_gamma":
                return max(index - 1, 0) / value**2
            case "lognormal":
                return (index * value) ** -2
            case "beta":
                return max(index - 1, 0) / value**2 + max(second_index - 1, 0) / (1 - value) ** 2
        return 0.0
