"""Are the coefficients' intervals as wide as the rows' own scatter says they must be?

The yardstick is the sandwich estimate, in the form that holds for any posterior: the sum of squares of how
far each row, or each group, pulls a coefficient (the infinitesimal jackknife; Giordano & Broderick 2023).
"""

from collections import Counter
from functools import reduce

import numpy as np
from scipy import sparse, special

from hoggfit.arrays import Floats
from hoggfit.cores import blocks
from hoggfit.design import Design
from hoggfit.model.linear import linear_predictor
from hoggfit.posterior.fit import Fit
from hoggfit.posterior.rows import RowDraws
from hoggfit.results.checks import TooNarrow

_LEAST_RATIO, _SIGNIFICANCE = 1.25, 0.002  # at that ratio a 94% interval covers 87%
_MOST_COEFFICIENTS, _FEWEST_GROUPS = 40, 6


@np.errstate(all="ignore")
def narrow_intervals(fit: Fit, design: Design) -> list[TooNarrow]:
    """Return the location's coefficients whose intervals are clearly too narrow, the worst first."""
    rows = RowDraws(fit.spec, fit.draws.mean(), design)
    if not (names := _coefficients(fit, rows)) or fit.draws.count < 4:
        return []
    draws = np.array([fit.draws.parameters()[name] for name in names])
    draws = (draws - draws.mean(axis=1, keepdims=True)) / draws.std(axis=1, keepdims=True)
    groups = {g.factor: g for name in rows.likelihood.locations for g in design.predictors[name].groups}
    groups = {factor: group for factor, group in groups.items() if len(group.levels) >= _FEWEST_GROUPS}
    repeats = np.ones(design.n_rows) if rows.repeats is None else rows.repeats

    # Each pull is measured twice, on half of the draws each time, so that their noise does not add up.
    middle = fit.draws.count // 2
    halves = [_Pulls(fit, rows, draws, half) for half in (slice(middle), slice(middle, None))]
    by_row = np.zeros((2, len(names)))
    by_group = {factor: np.zeros((2, len(group.levels), len(names))) for factor, group in groups.items()}
    for block in blocks(design.n_rows, 20_000):
        scores = _scores(fit, rows, block)
        pulls = [half.of(block, scores) for half in halves]
        by_row += repeats[block] @ np.array([pulls[0] * pulls[1], (pulls[0] * pulls[1]) ** 2])
        for factor, sums in by_group.items():
            places = groups[factor].codes[block], np.arange(block.stop - block.start)
            members = sparse.csr_array((repeats[block], places), (sums.shape[1], len(places[1])))
            sums += [members @ each for each in pulls]
    moments: dict[str | None, Floats] = {None: by_row}
    for factor, (first, second) in by_group.items():
        moments[factor] = np.array([first * second, (first * second) ** 2]).sum(axis=1)

    found = []
    for key, (squares, fourths) in moments.items():
        freedom = 3 * squares**2 / fourths  # few, if a few pulls make up the sum
        p = special.chdtrc(freedom, squares * freedom) * len(names) * len(moments)
        is_narrow = (squares > _LEAST_RATIO**2) & (p < _SIGNIFICANCE)
        found += [TooNarrow(names[i], float(np.sqrt(squares[i])), key) for i in np.flatnonzero(is_narrow)]
    return sorted(found, key=lambda each: -each.ratio)


def _coefficients(fit: Fit, rows: RowDraws) -> list[str]:
    """Where there are too many, those of terms with few columns go first."""
    sized = []
    for name in rows.likelihood.locations:
        part, terms = fit.draws.coefficients[name], rows.predictors[name].terms
        widths = Counter(terms)
        sized += [
            (widths[t], n)
            for t, n, values in zip(terms, part.names, part.values, strict=True)
            if np.ptp(values)
        ]
    return [name for _, name in sorted(sized, key=lambda each: each[0])[:_MOST_COEFFICIENTS]]


def _scores(fit: Fit, rows: RowDraws, block: slice) -> dict[str, Floats]:
    """Return the slope of each row's log-likelihood by each linear predictor and each shared parameter."""
    names = (*rows.likelihood.predictors, *rows.likelihood.scalars)
    pieces = rows.blocks(np.arange(block.start, block.stop), times=2)
    linear, scalars, data = rows.inputs(
        np.concatenate(pieces), np.hstack([rows.linear(each) for each in pieces])
    )
    slopes = fit.tape.evaluate(slice(1, None), linear=linear, scalar=scalars, data=data)
    return {name: np.nan_to_num(slope) for name, slope in zip(names, slopes, strict=True)}


class _Pulls:
    """A row pulls a coefficient by its score, times the covariance of the coefficient with its predictor."""

    def __init__(self, fit: Fit, rows: RowDraws, standardised: Floats, half: slice) -> None:
        own = standardised[:, half] - standardised[:, half].mean(axis=1, keepdims=True)
        weights, self._rows = own.T / own.shape[1], rows
        self._population = {
            name: part.values[:, half] @ weights for name, part in fit.draws.coefficients.items()
        }
        self._scalars = {name: values[half] @ weights for name, values in fit.draws.scalars.items()}
        self._effects = [
            (
                term.predictor,
                np.stack([term.values[:, j, half] @ weights for j in range(len(term.names))], axis=1),
            )
            for term in fit.draws.effects
        ]

    def of(self, block: slice, scores: dict[str, Floats]) -> Floats:
        """Return (rows, coefficients), in posterior sds."""
        terms = list(zip(self._rows.groups, self._effects, strict=True))
        covariances = self._scalars | {
            name: linear_predictor(
                self._rows.predictors[name].X[block],
                self._population[name],
                [(g.Z[block], g.codes[block], effects) for g, (own, effects) in terms if own == name],
            )
            for name in self._population
        }
        return reduce(np.add, (scores[name] * covariances[name] for name in scores))
