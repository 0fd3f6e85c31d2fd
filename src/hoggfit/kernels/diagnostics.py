"""Rank-normalised split R-hat and effective sample sizes (Vehtari et al. 2021), for many parameters."""

import math

from hoggfit.kernels.jit import Pointer, at, entry, floats, inner, ints

RESULTS = 4  # R-hat, then the bulk, tail and mean effective sample sizes


@inner
def _centre(x: Pointer, chains: int, length: int) -> tuple[float, float]:
    """Centre each chain in place. Returns the variance within chains, and the estimate of the whole."""
    total = squares = within = 0.0
    for chain in range(chains):
        own, mean = at(x, chain * length), 0.0
        for i in range(length):
            mean += own[i]
        mean /= length
        for i in range(length):
            own[i] -= mean
            within += own[i] * own[i]
        total += mean
        squares += mean * mean
    within /= chains * (length - 1)
    return within, within * (length - 1) / length + (squares - total * total / chains) / (chains - 1)


@inner
def _autocovariance(x: Pointer, chains: int, length: int, lag: int) -> float:
    total = 0.0
    for chain in range(chains):
        early, late = at(x, chain * length), at(x, chain * length + lag)
        for i in range(length - lag):
            total += early[i] * late[i]
    return total / (chains * length)


@inner
def _ess_and_rhat(x: Pointer, chains: int, length: int) -> tuple[float, float]:
    """Geyer's initial monotone sequence, computing only the lags that it reaches."""
    within, whole = _centre(x, chains, length)
    even, odd = 1.0, 1.0 - (within - _autocovariance(x, chains, length, 1)) / whole
    total, ceiling, lag = 0.0, math.inf, 1
    while lag < length - 3 and even + odd > 0.0:
        ceiling = min(ceiling, even + odd)
        total += ceiling
        even = 1.0 - (within - _autocovariance(x, chains, length, lag + 1)) / whole
        odd = 1.0 - (within - _autocovariance(x, chains, length, lag + 2)) / whole
        lag += 2
    time = -1.0 + 2.0 * total + (even if even > 0.0 or even + odd >= 0.0 else 0.0)
    count = chains * length
    return (count / max(time, 1.0 / math.log10(count)) if whole > 0.0 else math.nan), math.sqrt(
        whole / within
    )


@inner
def _normal_scores(ordered: Pointer, places: Pointer, count: int, table: Pointer, out: Pointer) -> None:
    """`table` holds the score of each half-rank; ties share their average rank."""
    first = 0
    while first < count:
        last = first
        while last + 1 < count and ordered[last + 1] == ordered[first]:
            last += 1
        for i in range(first, last + 1):
            out[places[i]] = table[first + last]
        first = last + 1


@entry
def diagnose(
    draws: int,
    order: int,
    parameters: int,
    chains: int,
    length: int,
    table: int,
    work: int,
    spare: int,
    results: int,
) -> None:
    """`chains` counts the split halves, and `order` is each parameter's argsort."""
    count = chains * length
    scratch, ordered, distances = floats(work), at(floats(work), count), at(floats(work), 2 * count)
    for parameter in range(parameters):
        x, places, out = (
            at(floats(draws), parameter * count),
            at(ints(order), parameter * count),
            at(floats(results), RESULTS * parameter),
        )
        for i in range(count):
            ordered[i] = x[places[i]]
        _normal_scores(ordered, places, count, floats(table), scratch)
        out[1], out[0] = _ess_and_rhat(scratch, chains, length)

        median, below, above = (ordered[count // 2 - 1] + ordered[count // 2]) / 2, count // 2 - 1, count // 2
        for i in range(count):  # walking out from the median sorts the distances from it
            down = above == count or (below >= 0 and median - ordered[below] <= ordered[above] - median)
            taken = below if down else above
            distances[i], ints(spare)[i] = abs(ordered[taken] - median), places[taken]
            below, above = below - down, above + 1 - down
        _normal_scores(distances, ints(spare), count, floats(table), scratch)
        within, whole = _centre(scratch, chains, length)
        out[0] = max(out[0], math.sqrt(whole / within))

        out[2] = math.inf
        for side in range(2):
            edge = ordered[int((0.05 + 0.9 * side) * (count - 1) + 1e-9)]
            for i in range(count):
                scratch[i] = 1.0 if x[i] <= edge else 0.0
            size = _ess_and_rhat(scratch, chains, length)[0]
            out[2] = out[2] if out[2] < size or math.isnan(out[2]) else size
        for i in range(count):
            scratch[i] = x[i] - median
        out[3] = _ess_and_rhat(scratch, chains, length)[0]
