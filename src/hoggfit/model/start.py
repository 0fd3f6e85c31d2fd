"""Starting values."""

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.distributions.family import apply_link
from hoggfit.distributions.prior import Prior
from hoggfit.model.defaults import Reach, rough_location
from hoggfit.model.parts import Linear, Model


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
    if "sigma" in likelihood.predictors:
        start[model.slots["sigma"]] = fit_coefficients(
            model.linears[-1], np.full(model.n_rows, np.log(rough["sigma"]))
        )
    shared = [b.inside(rough[name]) if isinstance(b, Prior) else b for name, b in model.scalars.items()]
    start[len(start) - len(shared) :] = shared
    return start


def default_start(model: Model, reaches: dict[str, Reach]) -> Floats:
    likelihood = model.likelihood
    if likelihood.curve is None:
        targets = {"mu": apply_link(likelihood.link, rough_location(likelihood, model.data))}
    else:
        targets = {name: np.full(model.n_rows, reaches[name].centre) for name in likelihood.locations}
    locations = [linear for linear in model.linears if linear.predictor in targets]
    return start_from(
        model, {each.predictor: fit_coefficients(each, targets[each.predictor]) for each in locations}
    )
