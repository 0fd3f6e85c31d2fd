"""The likelihoods that a statistician would reach for first."""

from hoggfit.distributions.families import bernoulli, beta, binomial, gamma, normal, poisson
from hoggfit.distributions.family import Family
from hoggfit.distributions.response import Response

FOR_MEASUREMENTS, FOR_COUNTS, FOR_AMOUNTS = normal.FAMILY, poisson.FAMILY, gamma.FAMILY


def first_family(response: Response, is_transformed: bool) -> Family:
    if "trials" in response.roles:
        return binomial.FAMILY
    if "exposure" in response.roles:
        return FOR_COUNTS
    is_plain = not is_transformed and "se" not in response.roles
    return bernoulli.FAMILY if response.is_two_valued and is_plain else FOR_MEASUREMENTS


def bounded_family(response: Response) -> Family:
    """For a response that is never below 0."""
    return beta.FAMILY if response.is_share else FOR_COUNTS if response.zeros else FOR_AMOUNTS
