"""Default priors that hold for any origin of the predictors, or any unit of the response."""

from collections.abc import Mapping, Sequence

from hoggfit.distributions.family import Family
from hoggfit.distributions.prior import Prior
from hoggfit.errors import InputError
from hoggfit.model.likelihood import Likelihood
from hoggfit.model.names import scalar_name
from hoggfit.model.parts import Linear
from hoggfit.model.statements import PREDICTORS_AT_MEANS, RESPONSE_AT_MEAN, Chosen, Lookup


def thresholds_at_means(family: Family, priors: Mapping[str, Prior | float], lookup: Lookup) -> bool:
    """Whether the priors of any thresholds are for the predictors at their means, and not at 0."""
    names = [each.name for each in family.thresholds]
    for name in names:
        if not isinstance(prior := priors[name], Prior) or prior.is_bounded:
            raise InputError(f'--prior: "{name}" takes a prior with no bounds, such as Normal(0, 2).')
    at_zero = [name for name in names if lookup.is_stated(name) and not lookup.is_at_means(name)]
    if at_zero and at_zero != names:
        raise InputError(
            f'--prior states "{at_zero[0]}" for the predictors at 0. State every threshold so, or end it '
            f'with "{PREDICTORS_AT_MEANS}".'
        )
    return not at_zero


def in_units_of_the_mean(
    likelihood: Likelihood,
    linears: Sequence[Linear],
    scalars: Mapping[str, Prior | float],
    lookup: Lookup,
    chosen: Chosen,
) -> bool:
    """Whether the prior of a dispersion with a unit is for the response over its mean. If so, it is noted."""
    family = likelihood.family
    if not (family.has_unit and family.dispersion) or set(likelihood.modelled) - {family.dispersion.name}:
        return False
    if linear := next((each for each in linears if each.predictor == family.dispersion.name), None):
        if not linear.is_at_means:
            return False
        name = linear.names[0]
    else:
        name = scalar_name(family.dispersion.name, [name for each in linears for name in each.names])
        prior = scalars[family.dispersion.name]
        is_log_normal = isinstance(prior, Prior) and prior.kind == "LogNormal" and not prior.is_cut
        if lookup.is_stated(name) and not (is_log_normal and lookup.is_at_means(name)):
            return False
    chosen.texts[name] += RESPONSE_AT_MEAN
    return True
