"""Starting values."""

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.distributions.parameter import LOCATION
from hoggfit.distributions.prior import Prior
from hoggfit.distributions.prior_scale import PriorScale
from hoggfit.model.defaults import own_estimates
from hoggfit.model.parts import Linear, Model

_SHARES_OF_THE_SLOPES = (1.0, 0.5, 0.25, 0.1, 0.0)


def fit_coefficients(linear: Linear, target: Floats, rows: slice | np.ndarray = slice(None)) -> Floats:
    """Return the least-squares coefficients for `target` on `rows`, within what the priors allow."""
    columns = linear.basis.columns[:, rows]
    held = np.array([isinstance(prior, float) for prior in linear.priors], dtype=bool)
    values = np.array([prior if isinstance(prior, float) else 0.0 for prior in linear.priors])
    gram, moments = columns @ columns.T, columns @ target[rows]
    size = np.sqrt(np.diag(gram)) + 1e-300
    gram, moments = gram / size / size[:, None], moments / size
    for _ in range(2):  # the second pass refits the rest, with the bounded coefficients moved inside
        remainder = moments[~held] - gram[np.ix_(~held, held)] @ (values * size)[held]
        values[~held] = np.linalg.lstsq(gram[np.ix_(~held, ~held)], remainder)[0] / size[~held]
        for j, prior in enumerate(linear.priors):
            if isinstance(prior, Prior) and prior.is_bounded:
                values[j], held[j] = prior.inside(values[j]), True
    return values


def start_from(model: Model, coefficients: dict[str, Floats]) -> Floats:
    """Complete the location's coefficients with rough values of the other parameters."""
    likelihood, start = model.likelihood, np.zeros(len(model.priors))
    for name, values in coefficients.items():
        start[model.slots[name]] = values
    with np.errstate(all="ignore"):
        p = likelihood.values(model.linear_values(start), {}, model.data)
        rough = likelihood.family.start(p, model.data["y"])
    rough = {name: value if np.isfinite(value) else 1.0 for name, value in rough.items()}
    for linear in model.linears[len(likelihood.locations) :]:
        name = linear.predictor
        target = likelihood.modelled[name].forward(rough[name]) - likelihood.offset(name, model.data)
        start[model.slots[name]] = fit_coefficients(linear, np.broadcast_to(target, model.n_rows))
    shared = [b.inside(rough[name]) if isinstance(b, Prior) else b for name, b in model.scalars.items()]
    if likelihood.family.thresholds:
        start[0] -= shared[0]  # the first column of a basis with an intercept is all ones
        shared = np.diff(shared, prepend=shared[0]).tolist()
    start[len(start) - len(shared) :] = shared
    return start


def default_start(model: Model, prior_scales: dict[str, PriorScale]) -> Floats:
    likelihood = model.likelihood
    if likelihood.curve is not None:
        centres = {name: np.full(model.n_rows, prior_scales[name].centre) for name in likelihood.locations}
        linears = model.linears[: len(centres)]
        return start_from(
            model, {each.predictor: fit_coefficients(each, centres[each.predictor]) for each in linears}
        )
    estimates = own_estimates(likelihood, model.data)
    # Under a link that lets the location leave its range, the slopes are held back until no row's does.
    for share in _SHARES_OF_THE_SLOPES:
        target = estimates if share == 1 else share * estimates + (1 - share) * estimates.mean()
        start = start_from(model, {LOCATION: fit_coefficients(model.linears[0], target)})
        with np.errstate(all="ignore"):
            if not np.isnan(likelihood.location(model.linear_values(start), model.data)).any():
                break
    return start
