"""Quantiles and scores of a weighted mix of predictive distributions. One fit is a mix of one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from hoggfit.arrays import Floats, Ints
from hoggfit.distributions.inversion import invert_cdf
from hoggfit.distributions.link import Link
from hoggfit.distributions.links.identity import IDENTITY
from hoggfit.distributions.parameter import LOCATION
from hoggfit.posterior.distribution import Distribution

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
        """Where the CDF jumps at y, or y is censored, the middle of its range."""
        transform, step = self.parts[0].left_side, self._step
        left = transform.forward_or_beyond(y)
        if any(part.likelihood.limits or part.family.support.atoms for part in self.parts):
            below = self._precisely(
                len(y), lambda rows, count: self._mixed(p.recorded_cdf(rows, count) for p in self.parts)
            )
        elif step:
            left = np.round(left, 9)
            below = (self._precise_cdf(left) + self._precise_cdf(np.round(left - step, 9))) / 2
        else:
            below = self._precise_cdf(left)
        return np.where(np.isnan(y), np.nan, below if transform.increasing else 1 - below)

    def chances(self, levels: Sequence[float]) -> Floats:
        """Return (levels, rows), from all the draws. The first and the last take all beyond them."""
        rows = np.arange(len(self.parts[0].values[LOCATION]))
        below = [self._cdf(rows, np.full(len(rows), level), _DRAW_COUNTS[-1])[0] for level in levels[:-1]]
        return np.diff(below, axis=0, prepend=0.0, append=1.0).clip(0)

    @property
    def _step(self) -> float:
        return max(part.family.support.step for part in self.parts)

    def _mixed(self, of_parts: Iterable[Floats]) -> Floats:
        return np.sum([weight * each for weight, each in zip(self.weights, of_parts, strict=True)], axis=0)

    def _precise_cdf(self, left: Floats) -> Floats:
        return self._precisely(len(left), lambda rows, count: self._cdf(rows, left[rows], count))

    def _precisely(self, n_rows: int, cdf: Callable[[Ints, int], Floats]) -> Floats:
        found, rows = np.empty(n_rows), np.arange(n_rows)
        for count in _DRAW_COUNTS:
            found[rows], errors = cdf(rows, count)
            if not len(rows := rows[errors > _PRECISION]):
                break
        return found

    def _cdf(self, rows: Ints, left: Floats, count: int) -> Floats:
        """Return the CDF and its error. Beside a discrete part, the continuous ones are rounded."""
        return self._mixed(
            part.cdf(rows, left + (self._step - part.family.support.step) / 2, count) for part in self.parts
        )

    def quantiles(self, tails: Floats) -> Floats:
        """Return (tails, rows) on the response's own scale."""
        # The search follows a discrete part or else the widest, through a link that keeps it in bounds.
        lead = max(self.parts, key=_breadth)
        is_whole, n_rows, support = lead.family.is_discrete, len(lead.values[LOCATION]), lead.family.support
        link = IDENTITY if is_whole else lead.family.link
        tails = tails if lead.left_side.increasing else 1 - tails
        found, steps = _first_guesses(lead, link, tails)
        if is_whole:
            found, steps = support.steps_to(found), steps / support.step
        probabilities, atoms = np.repeat(tails, n_rows), self._on_atoms(tails, n_rows)
        todo = np.flatnonzero(np.isnan(atoms))

        def as_left_side(x: Floats) -> Floats:
            if is_whole:
                return support.at_step(x)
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
        found = np.where(np.isnan(atoms), lead.left_side.inverse(as_left_side(found)), atoms)
        return found.reshape(len(tails), n_rows)

    def _on_atoms(self, tails: Floats, n_rows: int) -> Floats:
        """Return the quantiles that fall on an atom, and NaN for the others."""
        found = np.full((len(tails), n_rows), np.nan)
        for atom in {atom for part in self.parts for atom in part.likelihood.atoms if not self._step}:
            below, at = (self._precise_cdf(np.full(n_rows, y)) for y in (np.nextafter(atom, -np.inf), atom))
            found[(below < tails[:, None]) & (tails[:, None] <= at)] = atom
        return found.ravel()


def _breadth(part: Distribution) -> tuple[float, ...]:
    support = part.family.support
    return support.step, 0.0 if part.takes_log else -support.lower, support.upper


def _first_guesses(part: Distribution, link: Link, tails: Floats) -> tuple[Floats, Floats]:
    """Return rough quantiles on the link's scale, and steps to search by, for each tail and then each row."""
    values, shares = part.stratified(np.arange(len(part.values[LOCATION])), _DRAW_COUNTS[0])
    means = part.family.centre(values)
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
