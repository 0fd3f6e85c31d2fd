"""Logs of tail probabilities, far beyond where the probabilities themselves underflow.

Each computes with `xp`, NumPy or pytensor.tensor, and keeps its gradient finite on the side of a `where` that
is not taken.
"""

from typing import Any

import numpy as np
from scipy import special

LOG_ZERO = -1e30  # finite, so that differences of logs are too
_UNDERFLOW = 1e-280  # below this, a continued fraction's first term gives the log to a part in a million
_NEARLY_ZERO = 1e-30


def special_functions(xp: Any) -> Any:
    return special if xp is np else xp


def log_complement(log_probability: Any, xp: Any) -> Any:
    return xp.log(-xp.expm1(xp.minimum(log_probability, -_UNDERFLOW)))


def log_add(first: Any, second: Any, xp: Any) -> Any:
    is_first = first > second
    larger, smaller = xp.where(is_first, first, second), xp.where(is_first, second, first)
    return larger + xp.log1p(xp.exp(smaller - larger))


def symmetric_tail(z: Any, is_upper: bool, log_beyond: Any, xp: Any) -> Any:
    """For a law that is symmetric about 0, where `log_beyond(distance)` is that of its upper tail."""
    z = z if is_upper else -z
    smaller = log_beyond(xp.where(z < 0, -z, z))
    return xp.where(z < 0, xp.log1p(-xp.exp(smaller)), smaller)


def normal_tail(z: Any, is_upper: bool, xp: Any) -> Any:
    def log_beyond(distance: Any) -> Any:
        return xp.log(special_functions(xp).erfcx(distance * 0.5**0.5) / 2) - distance**2 / 2

    return symmetric_tail(z, is_upper, log_beyond, xp)


def gamma_tail(shape: Any, x: Any, is_upper: bool, xp: Any) -> Any:
    functions = special_functions(xp)
    tail = functions.gammaincc(shape, x) if is_upper else functions.gammainc(shape, x)
    divisor = x - shape + 1 if is_upper else shape * (1 - x / (shape + 1))
    return _log_of(tail, shape * xp.log(x) - x - functions.gammaln(shape), divisor, xp)


def beta_tail(a: Any, b: Any, x: Any, rest: Any, is_upper: bool, xp: Any) -> Any:
    """`rest` is 1 - x, which the caller may know to more digits."""
    if is_upper:
        a, b, x, rest = b, a, rest, x
    functions = special_functions(xp)
    log_beta = functions.gammaln(a) + functions.gammaln(b) - functions.gammaln(a + b)
    divisor = a * (1 - (a + b) * x / (a + 1))
    return _log_of(functions.betainc(a, b, x), a * xp.log(x) + b * xp.log(rest) - log_beta, divisor, xp)


def _log_of(tail: Any, log_factor: Any, divisor: Any, xp: Any) -> Any:
    far = log_factor - xp.log(xp.maximum(divisor, _NEARLY_ZERO))
    return xp.where(tail < _UNDERFLOW, far, xp.log(xp.maximum(tail, _UNDERFLOW)))
