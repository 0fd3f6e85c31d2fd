"""Rank-normalised split R-hat and effective sample sizes (Vehtari et al. 2021), for many parameters.

They equal those of arviz_stats, which takes twenty times as long over a model's group effects.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from hoggfit.arrays import Floats
from hoggfit.cores import blocks, parallel_map
from hoggfit.kernels.jit import entry, inner
from hoggfit.kernels.records import Indices, Matrix, Vector
from hoggfit.kernels.vectors import dot, total

RHAT, BULK_ESS, TAIL_ESS, MEAN_ESS = _COLUMNS = range(4)
_TAILS = (0.05, 0.95)
_ROUNDING = 1e-9  # keeps a whole rank from being rounded down to the one before
_BLOCK_PARAMETERS = 32


class _Work(NamedTuple):
    """Space for one parameter's draws."""

    series: Vector  # what is being diagnosed: normal scores, indicators or the draws themselves
    chains: Matrix  # the same memory, by half chain
    ordered: Vector
    distances: Vector  # from the median, in order
    distance_order: Indices


def diagnose(values: Floats, chains: int) -> Floats:
    """Return R-hat and the bulk, tail and mean ESS of each row of (parameters, draws)."""
    length = values.shape[1] // chains // 2
    count = 2 * chains * length
    scores = special.ndtri((np.arange(2 * count) / 2 + 1 - 3 / 8) / (count + 1 / 4))  # Blom's, by half-rank
    results = np.empty((len(values), len(_COLUMNS)))

    def diagnose_block(block: slice) -> None:
        by_chain = values[block].reshape(-1, chains, values.shape[1] // chains)
        halves = np.concatenate([by_chain[..., :length], by_chain[..., -length:]], axis=2).reshape(-1, count)
        series, ordered, distances = np.empty((3, count))
        work = _Work(series, series.reshape(-1, length), ordered, distances, np.empty(count, dtype=np.uint32))
        _diagnose(halves, np.argsort(halves, axis=1).astype(np.uint32), scores, work, results[block])

    parallel_map(diagnose_block, blocks(len(values), _BLOCK_PARAMETERS))
    return results


@inner
def _centre(x: Matrix) -> tuple[float, float]:
    """Centre each chain in place. Returns the variance within chains, and the estimate of the whole."""
    chains, length = x.shape
    means = squares = within = 0.0
    for chain in range(chains):
        own = x[chain]
        mean = total(own) / length
        for i in range(length):
            own[i] -= mean
            within += own[i] * own[i]
        means += mean
        squares += mean * mean
    within /= chains * (length - 1)
    return within, within * (length - 1) / length + (squares - means * means / chains) / (chains - 1)


@inner
def _autocovariance(x: Matrix, lag: int) -> float:
    products = 0.0
    for chain in range(len(x)):
        products += dot(x[chain, lag:], x[chain])
    return products / x.size


@inner
def _ess_and_rhat(x: Matrix) -> tuple[float, float]:
    """Geyer's initial monotone sequence, computing only the lags that it reaches."""
    within, whole = _centre(x)
    pairs, ceiling, lag = 0.0, math.inf, 1
    even, odd = 1.0, 1.0 - (within - _autocovariance(x, lag)) / whole
    while lag < x.shape[1] - 3 and even + odd > 0.0:
        ceiling = min(ceiling, even + odd)
        pairs += ceiling
        even = 1.0 - (within - _autocovariance(x, lag + 1)) / whole
        odd = 1.0 - (within - _autocovariance(x, lag + 2)) / whole
        lag += 2
    time = -1.0 + 2.0 * pairs + (even if even > 0.0 or even + odd >= 0.0 else 0.0)
    ess = x.size / max(time, 1.0 / math.log10(x.size)) if whole > 0.0 else math.nan
    return ess, math.sqrt(whole / within)


@inner
def _normal_scores(ordered: Vector, order: Indices, scores: Vector, out: Vector) -> None:
    for i in range(len(ordered)):
        out[order[i]] = scores[2 * i]
    first = 0
    for last in range(len(ordered)):
        if last + 1 == len(ordered) or ordered[last + 1] != ordered[last]:
            if first < last:  # ties share their average rank
                for i in range(first, last + 1):
                    out[order[i]] = scores[first + last]
            first = last + 1


@inner
def _fold(order: Indices, median: float, work: _Work) -> None:
    """Set the distances from the median. Walking out from it meets them in order."""
    ordered, count = work.ordered, len(order)
    below, above = count // 2 - 1, count // 2
    for i in range(count):
        # Unsigned, as in `Indices`: each step waits on the last, so the test for a negative index would tell.
        low, high = np.uint64(below), np.uint64(above)
        down = above == count or (below >= 0 and median - ordered[low] <= ordered[high] - median)
        taken = low if down else high
        work.distances[i], work.distance_order[i] = abs(ordered[taken] - median), order[taken]
        below, above = below - down, above + 1 - down


@entry
def _diagnose(draws: Matrix, orders: Indices, scores: Vector, work: _Work, results: Matrix) -> None:
    series, ordered, count = work.series, work.ordered, draws.shape[1]
    for parameter in range(len(draws)):
        x, order, out = draws[parameter], orders[parameter], results[parameter]
        for i in range(count):
            ordered[i] = x[order[i]]
        _normal_scores(ordered, order, scores, series)
        out[BULK_ESS], bulk_rhat = _ess_and_rhat(work.chains)

        median = (ordered[count // 2 - 1] + ordered[count // 2]) / 2
        _fold(order, median, work)
        _normal_scores(work.distances, work.distance_order, scores, series)
        within, whole = _centre(work.chains)
        out[RHAT] = max(bulk_rhat, math.sqrt(whole / within))

        out[TAIL_ESS] = math.inf
        for share in _TAILS:
            edge = ordered[int(share * (count - 1) + _ROUNDING)]
            for i in range(count):
                series[i] = 1.0 if x[i] <= edge else 0.0
            ess = _ess_and_rhat(work.chains)[0]
            if ess < out[TAIL_ESS] or math.isnan(ess):
                out[TAIL_ESS] = ess

        for i in range(count):
            series[i] = x[i] - median
        out[MEAN_ESS] = _ess_and_rhat(work.chains)[0]
