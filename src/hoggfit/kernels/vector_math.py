"""Branch-free elementary functions.

Numba calls the C library one value at a time, which stops a loop from vectorising. These inline to
plain arithmetic, and are accurate to a few units in the last place.
"""

import math
from itertools import batched
from typing import Any

from numpy.polynomial import chebyshev
from scipy import special

from hoggfit.kernels.jit import from_bits, inline_in_order, to_bits, where

_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_SMALLEST_NORMAL = 2.2250738585072014e-308


@inline_in_order
def _expm1_near_zero(r: float) -> float:
    square = r * r
    even = 1 / 2 + square * (
        1 / 24 + square * (1 / 720 + square * (1 / 40320 + square * (1 / 3628800 + square * (1 / 479001600))))
    )
    odd = 1 / 6 + square * (1 / 120 + square * (1 / 5040 + square * (1 / 362880 + square * (1 / 39916800))))
    return r + square * (even + r * odd)


@inline_in_order
def exp(x: float) -> float:
    bounded = where(x > 710.0, 710.0, where(x < -746.0, -746.0, x))
    rounded = bounded * 1.4426950408889634 + _ROUNDER
    turns = rounded - _ROUNDER
    fraction = 1.0 + _expm1_near_zero((bounded - turns * _LN2_HIGH) - turns * _LN2_LOW)
    # Two factors, so that overflow and gradual underflow come out right.
    power = to_bits(rounded) - to_bits(_ROUNDER) + 2046
    half = power >> 1
    return fraction * from_bits(half << 52) * from_bits((power - half) << 52)


@inline_in_order
def expm1(x: float) -> float:
    return where(abs(x) < 0.34, _expm1_near_zero(x), exp(x) - 1.0)


@inline_in_order
def log(x: float) -> float:
    tiny = x < _SMALLEST_NORMAL
    bits = to_bits(where(tiny, x * 2.0**54, x))
    power = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = from_bits(bits - (power << 52))
    turns = from_bits(power + to_bits(_ROUNDER)) - _ROUNDER - where(tiny, 54.0, 0.0)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    z = s * s
    w = z * z
    series = 1 / 3 + w * (1 / 7 + w * (1 / 11 + w * (1 / 15 + w * (1 / 19))))
    series += z * (1 / 5 + w * (1 / 9 + w * (1 / 13 + w * (1 / 17))))
    result = turns * 0.6931471805599453 + 2.0 * (s + s * z * series)
    return where(x > 0.0, where(x < math.inf, result, x), where(x == 0.0, -math.inf, math.nan))


@inline_in_order
def log1p(x: float) -> float:
    total = 1.0 + x
    return log(total) + where((total > 0.0) & (total < 1e16), (x - (total - 1.0)) / total, 0.0)


@inline_in_order
def softplus(x: float) -> float:
    return where(x > 0.0, x, 0.0) + log1p(exp(-abs(x)))


@inline_in_order
def sigmoid(x: float) -> float:
    small = exp(-abs(x))
    return where(x > 0.0, 1.0, small) / (1.0 + small)


@inline_in_order
def _rising_product(x: float) -> tuple[float, float]:
    """Return x (x + 1) ... (x + 7) and its derivative."""
    u = x * (x + 7.0)
    left, right = u * (u + 6.0), (u + 10.0) * (u + 12.0)
    return left * right, ((2.0 * u + 6.0) * right + left * (2.0 * u + 22.0)) * (2.0 * x + 7.0)


@inline_in_order
def lgamma(x: float) -> float:
    """For x of 0 or more: Stirling's series, eight steps further out when x is small."""
    small = x < 8.0
    z = where(small, x + 8.0, x)
    r = 1.0 / z
    w = r * r
    series = r * (
        1 / 12 - w * (1 / 360 - w * (1 / 1260 - w * (1 / 1680 - w * (1 / 1188 - w * (691 / 360360)))))
    )
    result = (
        (z - 0.5) * log(z) - z + 0.9189385332046727 + series - log(where(small, _rising_product(x)[0], 1.0))
    )
    return where(x < 0.0, math.nan, where(x == math.inf, x, result))


@inline_in_order
def digamma(x: float) -> float:
    small = x < 8.0
    z = where(small, x + 8.0, x)
    r = 1.0 / z
    w = r * r
    series = w * (1 / 12 - w * (1 / 120 - w * (1 / 252 - w * (1 / 240 - w * (1 / 132 - w * (691 / 32760))))))
    product, derivative = _rising_product(x)
    return where(x < 0.0, math.nan, log(z) - 0.5 * r - series - where(small, derivative / product, 0.0))


def _scaled_erfcx(t: Any) -> Any:
    x = _ERFCX_MIDDLE * (1 + t) / (1 - t)
    return (1 + 2 * x) * special.erfcx(x)


# In this variable it is nearly flat over all x from 0 up (Shepherd & Laframboise 1981).
_ERFCX_MIDDLE = 3.75
_ERFCX_TERMS = chebyshev.cheb2poly(chebyshev.chebinterpolate(_scaled_erfcx, 23)).tolist()
_ERFCX_SERIES = tuple(batched([*_ERFCX_TERMS, *[0.0] * (24 - len(_ERFCX_TERMS))], 6))


@inline_in_order
def _quintic(t: float, c: tuple[float, ...]) -> float:
    return c[0] + t * (c[1] + t * (c[2] + t * (c[3] + t * (c[4] + t * c[5]))))


@inline_in_order
def erfcx(x: float) -> float:
    """exp(x²) erfc(x), for x of 0 or more."""
    t, (a, b, c, d) = 1.0 - 2.0 * _ERFCX_MIDDLE / (x + _ERFCX_MIDDLE), _ERFCX_SERIES
    sixth = (t * t * t) * (t * t * t)
    series = _quintic(t, a) + sixth * (_quintic(t, b) + sixth * (_quintic(t, c) + sixth * _quintic(t, d)))
    return where(x < 0.0, math.nan, series / (1.0 + 2.0 * x))
