"""The priors of one linear predictor's population coefficients."""

from collections.abc import Callable

import numpy as np

from hoggfit.arrays import Bools
from hoggfit.distributions.prior import Prior
from hoggfit.distributions.prior_scale import PriorScale
from hoggfit.model.basis import Basis, is_indicator
from hoggfit.model.likelihood import Likelihood
from hoggfit.model.parts import Linear
from hoggfit.model.statements import PREDICTORS_AT_MEANS, Chosen, Lookup
from hoggfit.terms.predictor import Predictor


def population_part(
    name: str,
    likelihood: Likelihood,
    predictor: Predictor,
    scale: PriorScale,
    lookup: Lookup,
    chosen: Chosen,
    basis_for: Callable[[Predictor, Bools], Basis],
) -> Linear:
    prefix, is_location = likelihood.prefix(name), name in likelihood.locations
    names = tuple(prefix + column for column in predictor.names)
    aliases = [prefix + term for term in predictor.terms]
    if predictor.has_intercept and prefix and is_location:
        aliases[0] = name  # a curve's parameter stands for its own intercept
    is_hidden = is_location and bool(likelihood.family.thresholds)  # they stand for the intercept
    stated: list[Prior | float | None] = [None] * is_hidden
    stated += [lookup.find(*both) for both in list(zip(names, aliases, strict=True))[is_hidden:]]
    is_free = np.array([p is None or (isinstance(p, Prior) and not p.is_bounded) for p in stated], dtype=bool)
    basis, is_centred = basis_for(predictor, is_free), predictor.has_intercept and bool(is_free[0])
    is_at_means = is_centred and (stated[0] is None or lookup.is_at_means(names[0], aliases[0]))
    indicator = is_indicator(predictor.X)
    is_level = _own_intercepts(predictor, indicator)

    def default(j: int) -> Prior:
        if is_level[j] or (j == 0 and is_at_means):
            return scale.intercept()
        width = predictor.columns[j].prior_width if indicator[j] and is_location else 1.0
        carries_centre = not (predictor.has_intercept or is_level.any())
        column = predictor.X[:, j] - basis.centres[j]
        return scale.coefficient(column, bool(indicator[j]), basis.inflation[j] * width, carries_centre)

    priors = tuple(default(j) if prior is None else prior for j, prior in enumerate(stated))
    for j, prior in list(enumerate(priors))[is_hidden:]:
        chosen.add(names[j], prior, PREDICTORS_AT_MEANS * (j == 0 and is_at_means and len(names) > 1))
    to_prior = basis.to_user
    if is_at_means:
        to_prior[0] = basis.to_centred[0]
    return Linear(name, names, basis, priors, to_prior, is_centred, is_at_means)


def _own_intercepts(predictor: Predictor, indicator: Bools) -> Bools:
    """Return the columns that, as in `0 + zone`, give each level an intercept."""
    for term in dict.fromkeys(predictor.terms):
        own = np.array(predictor.terms) == term
        if indicator[own].all() and (predictor.X[:, own].sum(axis=1) == 1).all():
            return own
    return np.zeros_like(indicator)
