"""Censoring and truncation, for any family that gives the logs of its tails.

Limits are data. A row's `CENSORED` says which of `LOW` and `HIGH` bound its true value, if it was not seen.
Only values in its window could have been recorded. Every range is open below and closed above.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hoggfit.arrays import Floats, Ints
from hoggfit.distributions.family import Case, Family, Values, tensors, values_where
from hoggfit.distributions.inversion import invert_cdf
from hoggfit.distributions.parameter import LOCATION
from hoggfit.distributions.tails import LOG_ZERO, log_complement

CENSORED, LOW, HIGH, WINDOW_LOW, WINDOW_HIGH = "censored", "low", "high", "window_low", "window_high"
EXACT, AT_MOST, ABOVE, BETWEEN = range(4)
_REJECTION_ROUNDS, _LEAST_YIELD = 30, 0.03


@dataclass(frozen=True)
class Limits:
    is_censored: bool = False
    is_truncated_below: bool = False
    is_truncated_above: bool = False

    def __bool__(self) -> bool:
        return self.is_censored or self.is_truncated

    @property
    def is_truncated(self) -> bool:
        return self.is_truncated_below or self.is_truncated_above

    @property
    def data_names(self) -> tuple[str, ...]:
        return (CENSORED, LOW, HIGH) * self.is_censored + (WINDOW_LOW, WINDOW_HIGH) * self.is_truncated

    def log_likelihood(self, family: Family, pm: Any, p: Values, y: Any) -> tuple[Any, list[Case]]:
        """Return that of a usual row, and of each kind of row that needs another formula."""
        pt, usual, cases = tensors(), family.log_density(pm, p, y), family.special_cases(p, y)
        if self.is_censored:
            ranges = {AT_MOST: (None, p[HIGH]), ABOVE: (p[LOW], None), BETWEEN: (p[LOW], p[HIGH])}
            cases += [
                (pt.eq(p[CENSORED], k), log_between(family, p, *ends, pt)) for k, ends in ranges.items()
            ]
        if not self.is_truncated:
            return usual, cases
        window = self._log_window(family, p, pt)
        return usual - window, [(condition, density - window) for condition, density in cases]

    def _log_window(self, family: Family, p: Values, xp: Any) -> Any:
        low = p[WINDOW_LOW] if self.is_truncated_below else None
        return log_between(family, p, low, p[WINDOW_HIGH] if self.is_truncated_above else None, xp)

    def cdf(self, family: Family, p: Values, y: Any) -> Floats:
        """Return that of the values that could have been recorded."""
        if not self.is_truncated:
            return family.cdf(p, y)
        low = p[WINDOW_LOW] if self.is_truncated_below else None
        below = log_between(family, p, low, np.minimum(y, p[WINDOW_HIGH]), np)
        return np.where(y > p[WINDOW_LOW], np.exp(below - self._log_window(family, p, np)), 0.0)

    def simulate(self, family: Family, p: Values, rng: np.random.Generator) -> Floats:
        """Return values that could have been recorded, before any censoring."""
        if not self.is_truncated:
            return family.simulate(p, rng)
        return simulate_between(family, p, p[WINDOW_LOW], p[WINDOW_HIGH], rng)

    def completed(self, family: Family, p: Values, y: Floats, rng: np.random.Generator) -> Floats:
        """Return y in the shape of p["mu"], with values drawn within the range of each censored row."""
        y = np.broadcast_to(y, p[LOCATION].shape)
        if not self.is_censored:
            return y
        y, unseen = y.copy(), np.broadcast_to(p[CENSORED] != EXACT, y.shape)
        own = values_where(p, unseen)
        y[unseen] = simulate_between(family, own, own[LOW], own[HIGH], rng)
        return y

    def nearest(self, family: Family, p: Values, y: Floats) -> Floats:
        """Return y or, for a censored row, the value in its range that lies nearest to the centre."""
        if not self.is_censored:
            return y
        return np.where(p[CENSORED] == EXACT, y, np.clip(family.centre(p), p[LOW], p[HIGH]))

    def share_seen(self, family: Family, p: Values) -> Any:
        """Return roughly how much of an exact row's information a row has: exactly, for an exponential."""
        if not self.is_censored:
            return 1.0
        surprise = -log_between(family, p, p[LOW], p[HIGH], np)
        return np.where(p[CENSORED] == EXACT, 1.0, np.clip(surprise, 0.0, 1.0))


def _log_tail(family: Family, p: Values, y: Any, is_upper: bool, xp: Any) -> Any:
    """As the family's, but for any y."""
    support = family.support
    has_lowest = support.step > 0 or support.lower in support.atoms
    is_below, is_above = y < support.lower if has_lowest else y <= support.lower, y >= family.highest(p)
    tail = family.log_tail(p, xp.where(is_below | is_above, support.inner_point, y), is_upper, xp)
    none, whole = (is_above, is_below) if is_upper else (is_below, is_above)
    return xp.where(none, LOG_ZERO, xp.where(whole, 0.0, tail))


def log_between(family: Family, p: Values, low: Any, high: Any, xp: Any) -> Any:
    """Return the log of the chance of a value above `low` and at most `high`. One of them may be None."""
    if low is None or high is None:
        return _log_tail(family, p, high if low is None else low, high is None, xp)
    below_low, below_high, above_low, above_high = (
        _log_tail(family, p, y, is_upper, xp) for is_upper in (False, True) for y in (low, high)
    )
    from_below = below_high < above_low  # the smaller tails keep their digits
    outer, inner = xp.where(from_below, below_high, above_low), xp.where(from_below, below_low, above_high)
    return outer + log_complement(inner - outer, xp)


@np.errstate(all="ignore")
def simulate_between(family: Family, p: Values, low: Any, high: Any, rng: np.random.Generator) -> Floats:
    """Draw again until a value falls in its range. Where that seldom happens, invert the CDF."""
    shape = p[LOCATION].shape
    p = {name: np.broadcast_to(each, shape).ravel() for name, each in p.items()}
    low, high = (np.broadcast_to(each, shape).ravel() for each in (low, high))
    values, todo = np.full(len(low), np.nan), np.flatnonzero(np.isfinite(p[LOCATION]))
    for _ in range(_REJECTION_ROUNDS):
        values[todo] = drawn = family.simulate(_taken(p, todo), rng)
        todo = todo[~((low[todo] < drawn) & (drawn <= high[todo]))]
        if not 0 < len(todo) < (1 - _LEAST_YIELD) * len(drawn):
            break
    if len(todo):
        values[todo] = _invert(family, _taken(p, todo), low[todo], high[todo], rng.random(len(todo)))
    return values.reshape(shape)


def _taken(p: Values, places: Ints) -> dict[str, Floats]:
    return {name: each[places] for name, each in p.items()}


def _invert(family: Family, p: Values, low: Floats, high: Floats, shares: Floats) -> Floats:
    support, whole = family.support, log_between(family, p, low, high, np)
    start, step = np.clip(family.centre(p), low, high), np.fmin(family.spread(p), (high - low) / 4)
    if family.is_discrete:
        start, step = support.steps_to(start), step / support.step

    def value(x: Floats) -> Floats:
        return support.at_step(x) if family.is_discrete else x

    def cdf(items: Ints, x: Floats) -> Floats:
        y = np.minimum(value(x), high[items])
        below = log_between(family, _taken(p, items), low[items], y, np)
        return np.where(y > low[items], np.exp(below - whole[items]), 0.0)

    found = value(invert_cdf(cdf, shares, start, step, family.is_discrete))
    return np.clip(found, np.nextafter(low, np.inf), high)
