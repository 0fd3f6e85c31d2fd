"""Does the model produce data like those it saw? Posterior predictive checks, and impossible values."""

import numpy as np

from hoggfit.arrays import Floats, Ints
from hoggfit.cores import blocks, parallel_map
from hoggfit.design import Design
from hoggfit.distributions.support import YES_OR_NO, Support
from hoggfit.posterior.fit import Fit
from hoggfit.posterior.rows import RowDraws, keyed_generator
from hoggfit.results.checks import Impossible, Statistic

_REPLICATES, _CHECKED_ROWS = 200, 5000
_RANGE_DRAWS, _RANGE_ROWS = 50, 2000
# On large tables any flaw is significant, so to fail takes a flaw of this size too.
_LEAST_RATIO, _LEAST_ZERO_GAP = 1.1, 0.02
_SPIKE = 2.0
_TAIL = 0.03  # that of a 94% interval


def _sample(rows: RowDraws, most: int) -> Ints:
    """Large tables are checked on a fixed random sample."""
    return rows.order()[np.sort(keyed_generator("rows").permutation(rows.design.n_rows)[:most])]


def predictive_checks(fit: Fit, design: Design, support: Support) -> dict[str, Statistic]:
    """Spread and tails are of standardised residuals, each replicate against its own draw."""
    assert design.y is not None
    rows, family = fit.row_draws(design, _REPLICATES), fit.family
    sample, transform = _sample(rows, _CHECKED_ROWS), rows.likelihood.transform
    below_zero, at_zero = rows.likelihood.cell(np.zeros(1))

    counts = rows.data["y"][rows.data["y"] > 0]
    small = np.quantile(counts, 0.1, method="lower") if family.is_count and len(counts) else 0.0

    def work(block: slice) -> Floats:
        with np.errstate(all="ignore"):
            values = rows.values(sample[block])
            limits, rng = rows.likelihood.limits, keyed_generator("replicates", block.start)
            replicated = limits.simulate(family, values, rng)
            both = np.stack(
                [limits.completed(family, values, rows.data["y"][sample[block], None], rng), replicated]
            )
            sizes = np.abs(both - family.centre(values)) / family.spread(values)
            if family.zero_parameter:
                sizes[family.support.is_atom(both)] = 0.0
            is_zero = (below_zero < both) & (both <= at_zero)
            sums = [each.sum(axis=1) for each in (sizes**2, sizes, is_zero, both <= small)]
            return np.array([*sums, both.min(axis=1), both.max(axis=1)])

    parts = np.array(parallel_map(work, blocks(len(sample), rows.block_rows)))
    squares, sizes, zeros, smalls = parts[:, :4].sum(axis=0) / len(sample)
    extremes = transform.inverse(np.array([parts[:, 4].min(axis=0), parts[:, 5].max(axis=0)]))
    statistics = {"spread": np.sqrt(squares), "tails": np.sqrt(squares) / np.where(sizes > 0, sizes, np.nan)}
    if family.support != YES_OR_NO and not family.levels:
        statistics["minimum"], statistics["maximum"] = extremes if transform.increasing else extremes[::-1]
    if (family.is_discrete and not family.levels) or (support.lower == 0 and (design.y == 0).any()):
        statistics["zeros"] = zeros
    if small:
        # A wide count model can match the zeros by promising far too many of the counts just above them.
        statistics["small_counts"] = smalls - zeros
    return {name: _compare(name, *pair) for name, pair in statistics.items()}


@np.errstate(all="ignore")
def _compare(name: str, data: Floats, replicated: Floats) -> Statistic:
    low, expected, high = np.quantile(replicated, [0.03, 0.5, 0.97], method="nearest")
    observed, p = np.median(data), np.mean(replicated > data) + np.mean(replicated == data) / 2
    is_large = {
        "zeros": abs(observed - expected) > _LEAST_ZERO_GAP,
        "small_counts": expected - observed > _LEAST_ZERO_GAP and expected > _SPIKE * observed,
        "minimum": low - observed > high - low,
        "maximum": observed - high > high - low,
    }.get(name, not 1 / _LEAST_RATIO < observed / expected < _LEAST_RATIO)
    is_beyond_all = min(p, 1 - p) < 1 / _REPLICATES and not np.isnan(observed)
    return Statistic(observed, expected, low, high, p, bool(is_large and is_beyond_all))


def impossible_values(fit: Fit, design: Design, support: Support) -> Impossible:
    rows, family = fit.row_draws(design, _RANGE_DRAWS), fit.family
    sample = _sample(rows, _RANGE_ROWS)
    # A transform with no values beyond a bound, as a root has none below 0, sends that bound to infinity.
    beyond = np.nextafter([support.lower, support.upper], [-np.inf, np.inf])
    lower, upper = np.sort(rows.likelihood.modelled_value(beyond))
    if family.is_discrete:
        lower, upper = np.round([lower, upper], 9)
    outside = np.zeros((2, design.n_rows))

    def work(chosen: Ints) -> None:
        with np.errstate(all="ignore"):
            values = rows.values(chosen)
            if lower > family.support.lower:
                outside[0, chosen] = family.cdf(values, lower - family.support.step).mean(axis=1)
            if upper < family.support.upper:
                outside[1, chosen] = 1 - family.cdf(values, upper).mean(axis=1)

    parallel_map(work, rows.blocks(sample))
    chances = outside[:, sample]
    return Impossible(float(np.mean(chances.max(axis=0) > _TAIL)), float(chances.mean() * 2 * design.n_rows))
