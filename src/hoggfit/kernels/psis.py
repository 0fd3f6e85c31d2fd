"""Pareto-smoothed importance sampling (Vehtari et al. 2024), for a block of rows at a time."""

import math
from dataclasses import dataclass

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.kernels.jit import Pointer, address, at, entry, floats, inner, larger, smaller, where
from hoggfit.kernels.vector_math import exp, expm1, log, log1p

_RUN = 8  # factors multiplied before one logarithm is taken


@dataclass(frozen=True)
class Smoothed:
    elpd: Floats
    pareto_k: Floats  # NaN where the tail is flat, so that there is nothing to smooth
    lpd: Floats  # the in-sample log predictive density
    log_cap: Floats  # the largest smoothed ratio: a draw's weight is about exp(min(-log_likelihood, log_cap))


def tail_length(draws: int, efficiency: float) -> int:
    length = int(3 * math.sqrt(draws / efficiency)) if draws * efficiency > 225 else draws // 5
    return min(max(length, 5), draws - 1)


def smooth(log_likelihood: Floats, efficiency: float) -> Smoothed:
    """`log_likelihood` is (rows, draws) and is overwritten."""
    rows, draws = log_likelihood.shape
    length = tail_length(draws, efficiency)
    results = np.empty((4, rows))
    _to_ratios(address(log_likelihood), rows, draws, address(results))
    log_likelihood.partition(draws - length - 1, axis=1)
    log_likelihood[:, draws - length :].sort(axis=1)
    work = np.empty(4 * (length + 64))
    _fit_tails(address(log_likelihood), rows, draws, length, address(results), address(work))
    return Smoothed(*results)


@entry
def _to_ratios(table: int, rows: int, draws: int, results: int) -> None:
    """Replace each row by its importance ratios, the largest being 1."""
    for row in range(rows):
        values = at(floats(table), row * draws)
        low, high = _extremes(values, draws)
        total = 0.0
        if high - low < 600.0:
            for i in range(draws):
                values[i] = exp(low - values[i])
                total += 1.0 / values[i]
            high = low
        else:
            for i in range(draws):
                total += exp(values[i] - high)
                values[i] = exp(low - values[i])
        floats(results)[row], floats(results)[2 * rows + row] = low, high + math.log(total / draws)


@inner
def _extremes(values: Pointer, count: int) -> tuple[float, float]:
    low = high = values[0]
    for i in range(count):
        low, high = smaller(low, values[i]), larger(high, values[i])
    return low, high


@entry
def _fit_tails(table: int, rows: int, draws: int, length: int, results: int, work: int) -> None:
    body, out = draws - length, floats(results)
    excess, log_survival, grid = floats(work), at(floats(work), length), at(floats(work), 2 * length)
    for i in range(length):
        log_survival[i] = math.log1p(-(i + 0.5) / length)
    for row in range(rows):
        ratios = at(floats(table), row * draws)
        tail, cutoff = at(ratios, body), ratios[body - 1]
        for i in range(length):
            excess[i] = tail[i] - cutoff
        k, sigma = _fit_pareto(excess, length, grid)
        weights, weighted, cap = 0.0, float(body), 1.0
        for i in range(body):
            weights += ratios[i]
        if sigma > 0.0 and abs(k) < math.inf:
            for i in range(length):
                smoothed = smaller(cutoff + sigma * expm1(-k * log_survival[i]) / k, 1.0)
                weights += smoothed
                weighted += smoothed / tail[i]
            cap = smaller(cutoff + sigma * expm1(-k * log_survival[length - 1]) / k, 1.0)
        else:
            for i in range(length):
                weights += tail[i]
            weighted += length
            # A tail that cannot be fitted is harmless only if its ratios are alike.
            k = where(tail[0] > 0.1, math.nan, math.inf)
        low = out[row]
        out[row], out[rows + row], out[3 * rows + row] = (
            low + math.log(weighted / weights),
            k,
            math.log(cap) - low,
        )


@inner
def _mean_log(excess: Pointer, count: int, slope: float) -> float:
    total = 0.0
    for i in range(count):
        total += log1p(-slope * excess[i])
    return total / count


@inner
def _fit_pareto(excess: Pointer, count: int, work: Pointer) -> tuple[float, float]:
    """Zhang & Stephens (2009), with the weak prior on k of Vehtari et al."""
    quartile, points = excess[int(count / 4 - 0.5)], 30 + int(math.sqrt(count))
    if not quartile > excess[0] or quartile < 1e-35:
        return math.nan, math.nan
    slopes, logs, products = work, at(work, points), at(work, 2 * points)
    for j in range(points):
        slopes[j], logs[j] = (
            (1.0 - math.sqrt(points / (j + 0.5))) / (3.0 * quartile) + 1.0 / excess[count - 1],
            0.0,
        )
    for first in range(0, count, _RUN):
        for j in range(points):
            products[j] = 1.0
        for i in range(first, min(first + _RUN, count)):
            value = excess[i]
            for j in range(points):
                products[j] *= 1.0 - slopes[j] * value
        for j in range(points):
            logs[j] += log(products[j])
    for j in range(points):
        k = logs[j] / count
        logs[j] = count * (log(-slopes[j] / k) - k - 1.0)
    top, total, slope = _extremes(logs, points)[1], 0.0, 0.0
    for j in range(points):
        weight = exp(logs[j] - top)
        total += weight
        slope += weight * slopes[j]
    k = _mean_log(excess, count, slope / total)
    return (count * k + 5.0) / (count + 10.0), -k * total / slope
