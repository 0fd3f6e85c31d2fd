"""What the default priors and starting values take from the response."""

import numpy as np
from scipy import special

from hoggfit.arrays import Floats
from hoggfit.distributions.links.identity import IDENTITY
from hoggfit.distributions.parameter import LOCATION
from hoggfit.distributions.prior_scale import PriorScale, ResponseScales
from hoggfit.model.likelihood import Likelihood


def scale_floor(likelihood: Likelihood, y: Floats, data: dict[str, Floats], residuals: Floats) -> float:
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


def response_scales(y: Floats, data: dict[str, Floats]) -> ResponseScales:
    spread = max(robust_spread(y), float(np.median(data["se"])) if "se" in data else 0.0)
    return ResponseScales(float(np.median(y)), spread or 1.0, float(np.mean(data.get("weights", 1.0))))


def between_atoms(likelihood: Likelihood, data: dict[str, Floats]) -> Floats:
    return data["y"][~likelihood.family.support.is_atom(data["y"])]


def _event_size(likelihood: Likelihood, data: dict[str, Floats]) -> float | None:
    """Return roughly what one event adds to a response that is a total of events."""
    if likelihood.family.is_discrete:
        return 1.0
    is_total = likelihood.family.support.atoms and not likelihood.family.zero_parameter
    return float(between_atoms(likelihood, data).mean()) if is_total else None


def overall_mean(data: dict[str, Floats]) -> float:
    """Per unit of any exposure."""
    weights = data.get("weights", np.ones(len(data["y"])))
    return float(weights @ data["y"] / np.sum(weights * data.get("exposure", 1.0)))


def _overall_level(likelihood: Likelihood, data: dict[str, Floats], event: float) -> float:
    """Return the linear predictor that gives the overall rate or share of a total of events."""
    link, offset = likelihood.link, likelihood.offset(LOCATION, data)
    weights = data["weights"] / data["weights"].mean() if "weights" in data else np.ones(len(data["y"]))
    sizes = weights * data.get("exposure", data.get("trials", 1.0))
    rate = (weights @ data["y"] + event / 2) / (sizes.sum() + likelihood.family.link.is_of_shares)
    if link == IDENTITY:
        return float(rate - np.average(offset * np.ones(len(sizes)), weights=sizes))
    return float(link.forward(rate) - special.logsumexp(offset + np.log(sizes / sizes.sum())))


def own_estimates(likelihood: Likelihood, data: dict[str, Floats]) -> Floats:
    """Return the location's linear predictor as each row alone would have it, kept off the link's edges."""
    link, offset, y = likelihood.link, likelihood.offset(LOCATION, data), data["y"]
    family, event = likelihood.family, _event_size(likelihood, data)
    if family.thresholds:
        return family.own_location(family.start(data, y), y) / 2 - offset
    if event:
        level = link.inverse(_overall_level(likelihood, data, event) + offset)
        expected = np.clip(level, 1e-12 * event, family.link.upper - 1e-12)
        y = (y + event / 2) / (data.get("exposure", data.get("trials", 1.0)) + event / 2 / expected)
    elif family.support.atoms:
        y = np.where(family.support.is_atom(y), np.median(between_atoms(likelihood, data)), y)
    if not event and y.min() <= link.lower:
        y = np.maximum(y, np.quantile(y[y > link.lower], 0.1))
    return link.forward(y) - offset


def location_prior_scale(likelihood: Likelihood, data: dict[str, Floats]) -> PriorScale:
    if likelihood.family.thresholds:
        return likelihood.link.prior_scale(0.0, 1.0)
    estimates, event = own_estimates(likelihood, data), _event_size(likelihood, data)
    if not event:
        estimates = estimates[~likelihood.family.support.is_atom(data["y"])]
    centre = _overall_level(likelihood, data, event) if event else float(np.median(estimates))
    if likelihood.link == IDENTITY:  # known errors are on this scale too
        return IDENTITY.prior_scale(centre, response_scales(estimates, data).spread)
    return likelihood.link.prior_scale(centre, robust_spread(estimates))
