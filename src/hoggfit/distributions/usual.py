"""The likelihoods that a statistician would reach for first."""

from hoggfit.distributions.families import bernoulli, beta, binomial, gamma, normal, ordinal, poisson, tweedie
from hoggfit.distributions.family import Family
from hoggfit.distributions.response import Response
from hoggfit.distributions.wrappers import hurdle, zero_inflated

FOR_MEASUREMENTS, FOR_COUNTS, FOR_AMOUNTS = normal.FAMILY, poisson.FAMILY, gamma.FAMILY
FOR_SHARES, FOR_RANKS, FOR_LOSSES = beta.FAMILY, ordinal.FAMILY, tweedie.FAMILY
ZERO_INFLATED, HURDLE = zero_inflated.WRAPPER.name, hurdle.WRAPPER.name


def first_family(response: Response, is_transformed: bool) -> Family:
    if "trials" in response.roles:
        return binomial.FAMILY
    if "exposure" in response.roles:
        are_large = response.has_many_zeros and not response.is_small
        is_loss = response.is_amount_with_zeros and (are_large or not response.is_mostly_whole)
        return FOR_LOSSES if is_loss else FOR_COUNTS
    if is_transformed or "se" in response.roles:
        return FOR_MEASUREMENTS
    return (
        FOR_RANKS if response.is_ranked else bernoulli.FAMILY if response.is_two_valued else FOR_MEASUREMENTS
    )


def bounded_model(response: Response) -> str:
    """For a response that is never below 0."""
    if response.support.upper == 1:
        return FOR_SHARES.name + f"+{HURDLE}" * response.is_share_with_ends
    if response.is_rating:
        return FOR_RANKS.name
    return (
        FOR_LOSSES if response.is_amount_with_zeros else FOR_COUNTS if response.zeros else FOR_AMOUNTS
    ).name
