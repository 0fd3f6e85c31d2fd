"""Pareto-smoothed importance sampling (Vehtari et al. 2024), for a block of rows at a time."""

import math
from typing import NamedTuple

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.kernels.jit import entry, inner, larger, smaller, where
from hoggfit.kernels.records import Matrix, Vector
from hoggfit.kernels.vector_math import exp, expm1, log, log1p
from hoggfit.kernels.vectors import clear, total

_RUN = 8  # factors multiplied before one logarithm is taken
_SAFE_RANGE = 600.0  # of logarithms, within which no ratio underflows
_LEAST_QUARTILE = 1e-35  # below which a run of factors could overflow
_ALIKE = 0.1  # a tail whose ratios all pass this share of the largest is harmless, even if it has no fit
_LEAST_CANDIDATES = 30
_PRIOR_K, _PRIOR_DRAWS = 0.5, 10.0  # the weak prior on k


class Smoothed(NamedTuple):
    elpd: Floats
    pareto_k: Floats  # NaN where the tail is flat, so that there is nothing to smooth
    lpd: Floats  # the in-sample log predictive density
    log_cap: Floats  # the largest smoothed ratio: a draw's weight is about exp(min(-log_likelihood, log_cap))


class _Candidates(NamedTuple):
    """Work space for the values of theta = -k / sigma that a Pareto fit averages over."""

    theta: Vector
    log_likelihood: Vector
    product: Vector


def tail_length(draws: int, efficiency: float) -> int:
    """The smaller of 3 sqrt(draws / efficiency) and a fifth of the draws; they meet at 225 effective ones."""
    length = int(3 * math.sqrt(draws / efficiency)) if draws * efficiency > 225 else draws // 5
    return min(max(length, 5), draws - 1)


def smooth(log_likelihood: Floats, efficiency: float) -> Smoothed:
    """`log_likelihood` is (rows, draws) and is overwritten."""
    rows, draws = log_likelihood.shape
    length = tail_length(draws, efficiency)
    smoothed, lowest = Smoothed(*np.empty((len(Smoothed._fields), rows))), np.empty(rows)
    _to_ratios(ratios := log_likelihood, lowest, smoothed.lpd)
    ratios.partition(draws - length - 1, axis=1)
    ratios[:, draws - length :].sort(axis=1)
    log_survival = np.log1p(-(np.arange(length) + 0.5) / length)
    candidates = _Candidates(*np.empty((len(_Candidates._fields), _LEAST_CANDIDATES + math.isqrt(length))))
    _smooth_tails(ratios, lowest, log_survival, np.empty(length), candidates, smoothed)
    return smoothed


@entry
def _to_ratios(log_likelihood: Matrix, lowest: Vector, lpd: Vector) -> None:
    """Replace each row by its importance ratios, the largest being 1, and note its `lowest` and `lpd`."""
    for row in range(len(log_likelihood)):
        values = log_likelihood[row]
        low, high = _extremes(values)
        likelihood = 0.0  # summed over the draws, in units of exp(log_unit)
        if high - low < _SAFE_RANGE:
            log_unit = low
            for i in range(len(values)):
                values[i] = exp(low - values[i])
                likelihood += 1.0 / values[i]
        else:
            log_unit = high
            for i in range(len(values)):
                likelihood += exp(values[i] - high)
                values[i] = exp(low - values[i])
        lowest[row], lpd[row] = low, log_unit + math.log(likelihood / len(values))


@inner
def _extremes(values: Vector) -> tuple[float, float]:
    low = high = values[0]
    for i in range(len(values)):
        low, high = smaller(low, values[i]), larger(high, values[i])
    return low, high


@entry
def _smooth_tails(
    ratios: Matrix,
    lowest: Vector,
    log_survival: Vector,
    excess: Vector,
    candidates: _Candidates,
    out: Smoothed,
) -> None:
    """Each row of `ratios` ends with its tail, in order. `excess` is work space of the tail's length."""
    length = len(excess)
    body = ratios.shape[1] - length
    for row in range(len(ratios)):
        tail, cutoff = ratios[row, body:], ratios[row, body - 1]
        for i in range(length):
            excess[i] = tail[i] - cutoff
        k, sigma = _fit_pareto(excess, candidates)
        # A ratio that is left as it is cancels its draw's likelihood, and so adds 1 to `weighted`.
        weights, weighted, cap = total(ratios[row, :body]), float(body), 1.0
        if sigma > 0.0 and abs(k) < math.inf:
            for i in range(length):
                smoothed = smaller(cutoff + sigma * expm1(-k * log_survival[i]) / k, 1.0)
                weights += smoothed
                weighted += smoothed / tail[i]
            cap = smaller(cutoff + sigma * expm1(-k * log_survival[length - 1]) / k, 1.0)
        else:
            weights += total(tail)
            weighted += length
            k = where(tail[0] > _ALIKE, math.nan, math.inf)
        out.elpd[row] = lowest[row] + math.log(weighted / weights)
        out.pareto_k[row] = k
        out.log_cap[row] = math.log(cap) - lowest[row]


@inner
def _fit_pareto(excess: Vector, candidates: _Candidates) -> tuple[float, float]:
    """Return k and sigma by Zhang & Stephens (2009), with the weak prior on k of Vehtari et al."""
    theta, logs, product = candidates
    count, points = len(excess), len(theta)
    quartile, largest = excess[int(count / 4 - 0.5)], excess[count - 1]
    if not quartile > excess[0] or quartile < _LEAST_QUARTILE:
        return math.nan, math.nan
    for j in range(points):
        theta[j] = (1.0 - math.sqrt(points / (j + 0.5))) / (3.0 * quartile) + 1.0 / largest
    clear(logs)
    for first in range(0, count, _RUN):
        for j in range(points):
            product[j] = 1.0
        for i in range(first, min(first + _RUN, count)):
            value = excess[i]
            for j in range(points):
                product[j] *= 1.0 - theta[j] * value
        for j in range(points):
            logs[j] += log(product[j])
    for j in range(points):
        k = logs[j] / count
        logs[j] = count * (log(-theta[j] / k) - k - 1.0)
    top, weights, mean_theta = _extremes(logs)[1], 0.0, 0.0
    for j in range(points):
        weight = exp(logs[j] - top)
        weights += weight
        mean_theta += weight * theta[j]
    mean_theta /= weights
    k = 0.0
    for i in range(count):
        k += log1p(-mean_theta * excess[i])
    k /= count
    return (count * k + _PRIOR_DRAWS * _PRIOR_K) / (count + _PRIOR_DRAWS), -k / mean_theta
