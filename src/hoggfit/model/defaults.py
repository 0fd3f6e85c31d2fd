"""Weak priors that follow the data's scale."""

from dataclasses import dataclass

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.distributions.family import Scales, apply_link
from hoggfit.distributions.prior import Prior
from hoggfit.formula import Encoding
from hoggfit.formula.terms import term_name
from hoggfit.model.likelihood import Likelihood


@dataclass(frozen=True)
class Reach:
    """How far a linear predictor may plausibly go. Scales are in units."""

    centre: float
    unit: float
    level: float = 2.5  # for the intercept and for an indicator's effect
    slope: float = 2.5  # for one standard deviation of a numeric column
    farthest: float = np.inf  # for the distance from a column's middle to its farthest value
    # Heavy tails let the data overrule the scale. Under a log they would predict absurd amounts.
    heavy_tails: bool = False
    own_intercept: Prior | None = None

    def _prior(self, centre: float, scale: float) -> Prior:
        return Prior("StudentT", (3, centre, scale)) if self.heavy_tails else Prior("Normal", (centre, scale))

    def intercept(self) -> Prior:
        return self.own_intercept or self._prior(self.centre, self.level * self.unit)

    def coefficient(self, column: Floats, indicator: bool, inflation: float, carries_centre: bool) -> Prior:
        """`column` is centred where the model has a free intercept."""
        size, extent = (1.0, 1.0) if indicator else (np.sqrt(np.mean(column**2)), np.abs(column).max())
        scale = min((self.level if indicator else self.slope) / size, self.farthest / extent) * self.unit
        return self._prior(0, inflation * (scale + carries_centre * abs(self.centre) / size))

    def group_sd(self, size: float) -> Prior:
        if np.isfinite(self.farthest):
            return Prior("HalfNormal", (self.unit / size,))
        return Prior("HalfStudentT", (3, (1.5 if self.heavy_tails else 1) * self.unit / size))


def interaction_widths(encoding: Encoding, predictor: str) -> dict[str, float]:
    """Return, by term, how many times wider than a plain indicator's its prior is.

    Against a baseline, an interaction of k factors is a contrast of 2^k cells, and the terms within it are
    contrasts of single cells. Priors that were no wider would add up to strong ones on the far cells.
    """
    terms = [frozenset(term) for term in encoding.formula.sides[predictor].terms]
    largest = [term for term in terms if len(term) > 1]
    return {
        term_name(term): 2.0 ** (max((len(other) for other in largest if own <= other), default=1) - 1)
        for term, own in zip(encoding.formula.sides[predictor].terms, terms, strict=True)
    }


def sigma_floor(likelihood: Likelihood, y: Floats, data: dict[str, Floats], residuals: Floats) -> float:
    """Return the sd of a typical row's rounding, below which its scatter cannot be seen.

    Values that lie much closer than that to a least-squares fit were set, not rounded, as the loads on a
    spring are.
    """
    weights = data.get("weights", np.ones(len(y)))
    widths = np.diff(likelihood.cell(y), axis=0)[0] * np.sqrt(weights)
    rounding = np.median(widths[np.isfinite(widths)]) / np.sqrt(12)
    return float(f"{np.fmin(rounding, 0.5 * np.sqrt(np.mean(weights * residuals**2))):.3g}")


def robust_spread(values: Floats) -> float:
    """Return the standard deviation once the outer 2.5% on each side, at least one value, are pulled in."""
    cut = max(1, len(values) // 40) if len(values) > 4 else 0
    low, high = np.partition(values, (cut, len(values) - 1 - cut))[[cut, len(values) - 1 - cut]]
    return float(np.std(np.clip(values, low, high)) if high > low else np.std(values))


def response_scales(data: dict[str, Floats]) -> Scales:
    spread = max(robust_spread(data["y"]), float(np.median(data["se"])) if "se" in data else 0.0)
    return Scales(float(np.median(data["y"])), spread or 1.0, float(np.mean(data.get("weights", 1.0))))


def _overall_rate(likelihood: Likelihood, data: dict[str, Floats]) -> float:
    weights = data["weights"] / data["weights"].mean() if "weights" in data else np.ones(len(data["y"]))
    size = weights * data.get("exposure", data.get("trials", 1.0))
    return float((weights @ data["y"] + 0.5) / (size.sum() + (likelihood.link == "logit")))


def rough_location(likelihood: Likelihood, data: dict[str, Floats]) -> Floats:
    """Return each row's own estimate of "mu" per unit of exposure, kept off the edges of the link."""
    y = data["y"]
    if likelihood.family.is_discrete:
        size = data.get("exposure", data.get("trials", 1.0))
        return (y + 0.5) / (size + 0.5 / _overall_rate(likelihood, data))
    if likelihood.link == "log" and y.min() <= 0:
        return np.maximum(y, np.quantile(y[y > 0], 0.1))
    return y


def location_reach(likelihood: Likelihood, data: dict[str, Floats], scales: Scales) -> Reach:
    if likelihood.link == "identity":
        return Reach(scales.centre, scales.spread, heavy_tails=True)
    rough = apply_link(likelihood.link, rough_location(likelihood, data))
    discrete = likelihood.family.is_discrete
    centre = apply_link(likelihood.link, _overall_rate(likelihood, data)) if discrete else np.median(rough)
    unit = max(1.0, robust_spread(rough))
    return Reach(float(centre), unit) if likelihood.link == "logit" else Reach(float(centre), unit, 2.0, 1.0)


def log_sigma_reach(scales: Scales) -> Reach:
    """A near-perfect fit may put sigma far below the response's spread, hence the intercept's heavy tails.

    The slopes are held tighter: if one row could have a sigma of its own, it could shrink it to nothing.
    """
    centre = float(np.log(scales.spread * scales.weight**0.5))
    return Reach(centre, 1.0, 1.25, 1.0, farthest=3.0, own_intercept=Prior("StudentT", (3, centre, 2.5)))
