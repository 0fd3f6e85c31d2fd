"""Quantiles and scores of a weighted mix of predictive distributions. One fit is a mix of one."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from hoggfit.arrays import Floats, Ints
from hoggfit.distributions.link import Link
from hoggfit.distributions.links.identity import IDENTITY
from hoggfit.distributions.parameter import LOCATION
from hoggfit.posterior.distribution import Distribution
from hoggfit.posterior.quantiles import invert_cdf

# CDFs are dear, so each figure takes the first of these numbers of draws that is precise enough.
_DRAW_COUNTS = (32, 128, 512, 2**62)
_PRECISION = 0.0008  # a standard error of probability, which keeps an interval's mass within 0.005


@dataclass(frozen=True)
class Mix:
    parts: list[Distribution]
    weights: Floats

    def log_scores(self) -> Floats:
        scores = [np.log(w) + part.log_scores() for w, part in zip(self.weights, self.parts, strict=True)]
        return np.logaddexp.reduce(scores, axis=0)

    def pit(self, y: Floats) -> Floats:
        """For a discrete response, the middle of the CDF's jump at y."""
        transform = self.parts[0].left_side
        left = transform.forward_or_beyond(y)
        if any(part.family.is_discrete for part in self.parts):
            left = np.round(left, 9)
            below = (self._precise_cdf(left) + self._precise_cdf(left - 1)) / 2
        else:
            below = self._precise_cdf(left)
        return np.where(np.isnan(y), np.nan, below if transform.increasing else 1 - below)

    def _precise_cdf(self, left: Floats) -> Floats:
        found, rows = np.empty(len(left)), np.arange(len(left))
        for count in _DRAW_COUNTS:
            found[rows], errors = self._cdf(rows, left[rows], count)
            if not len(rows := rows[errors > _PRECISION]):
                break
        return found

    def _cdf(self, rows: Ints, left: Floats, count: int) -> Floats:
        """Return the CDF and its error. Beside a discrete part, the continuous ones are rounded."""
        step = max(part.family.support.step for part in self.parts)
        each = [part.cdf(rows, left + (step - part.family.support.step) / 2, count) for part in self.parts]
        return np.sum([weight * cdf for weight, cdf in zip(self.weights, each, strict=True)], axis=0)

    def quantiles(self, tails: Floats) -> Floats:
        """Return (tails, rows) on the response's own scale."""
        # The search follows a discrete part or else the widest, through a link that keeps it in bounds.
        lead = max(self.parts, key=_breadth)
        is_whole, n_rows = lead.family.is_discrete, len(lead.values[LOCATION])
        link = IDENTITY if is_whole else lead.family.link
        tails = tails if lead.left_side.increasing else 1 - tails
        found, steps = _first_guesses(lead, link, tails)
        probabilities, todo = np.repeat(tails, n_rows), np.arange(len(found))

        def as_left_side(x: Floats) -> Floats:
            return np.exp(link.inverse(x)) if lead.takes_log else link.inverse(x)

        def cdf(count: int, places: Ints, x: Floats) -> Floats:
            items = todo[places]
            below, errors = self._cdf(items % n_rows, as_left_side(x), count)
            in_doubt[items] |= (errors > _PRECISION) & (np.abs(below - probabilities[items]) < 5 * errors)
            return below

        for count in _DRAW_COUNTS:
            in_doubt = np.zeros(len(found), dtype=bool)
            found[todo] = invert_cdf(
                partial(cdf, count), probabilities[todo], found[todo], steps[todo], is_whole
            )
            if not len(todo := np.flatnonzero(in_doubt)):
                break
            steps = steps / 3
        return lead.left_side.inverse(as_left_side(found)).reshape(len(tails), n_rows)


def _breadth(part: Distribution) -> tuple[float, ...]:
    support = part.family.support
    return support.step, 0.0 if part.takes_log else -support.lower, support.upper


def _first_guesses(part: Distribution, link: Link, tails: Floats) -> tuple[Floats, Floats]:
    """Return rough quantiles on the link's scale, and steps to search by, for each tail and then each row."""
    values, shares = part.stratified(np.arange(len(part.values[LOCATION])), _DRAW_COUNTS[0])
    means = part.family.mean(values)
    centre = (means * shares).sum(axis=1)
    variance = ((part.family.spread(values) ** 2 + (means - centre[:, None]) ** 2) * shares).sum(axis=1)
    width = np.sqrt(variance) / link.slope(centre)
    guesses = link.forward(centre) + special.ndtri(tails)[:, None] * width
    return guesses.ravel(), np.tile(np.maximum(0.3 * width, 1e-300), len(tails))


def mix_draws(draws: list[Floats], weights: Floats) -> Floats:
    """Return a copy in which each fit has a share of the draws in proportion to its weight."""
    count = min(each.shape[1] for each in draws)
    if len(draws) == 1:
        return draws[0].copy()
    shares = np.diff(np.round(count * np.cumsum([0, *weights])).astype(int))
    return np.hstack(
        [each[:, np.arange(n) * each.shape[1] // max(n, 1)] for each, n in zip(draws, shares, strict=True)]
    )
