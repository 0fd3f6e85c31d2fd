"""Does the model expect the total that was observed, overall and in each level of its labels?"""

from dataclasses import replace

import numpy as np
from scipy import special

from hoggfit.arrays import Floats
from hoggfit.design import Design
from hoggfit.results.checks import Balance, Total

_LEVEL_SHARE, _LEVEL_SIGNIFICANCE, _LEVEL_ROWS, _MOST_LISTED = 0.05, 0.01, 10, 5
_HOPELESS = 1000.0  # times too large or too small


@np.errstate(all="ignore")
def balance(
    design: Design, fitted: Floats, y: Floats, variance: Floats, repeats: Floats | None, among_counts: bool
) -> Balance:
    """Standard errors come from the residuals, since a wrong likelihood would misjudge its own."""
    weights = design.data.get("weights", np.ones(design.n_rows))
    squared_weights = weights**2 / (1 if repeats is None else repeats)
    limit = np.ptp(y)  # a wild prediction must not excuse itself by its own residual
    squares = squared_weights * np.fmin(np.abs(y - fitted), limit) ** 2
    overall = Total(float(weights @ fitted), float(weights @ y), float(np.sqrt(squares.sum())))

    # A level that happens to lack large values has small residuals too, so it gets at least its due share.
    due = squared_weights * np.fmin(variance, limit**2)
    due *= squares.sum() / due.sum()
    totals = []
    # Groups are left out, as pooling pulls their totals in on purpose.
    for name, labels in design.labels(design.predictors.values()).items():
        rows, expected, observed, own, least = (
            np.bincount(labels.codes, each) for each in (repeats, weights * fitted, weights * y, squares, due)
        )
        totals += [
            Total(
                expected[i],
                observed[i],
                np.sqrt(np.fmax(own[i], least[i])),
                f"{name}[{labels.categories[i]}]",
            )
            for i in np.flatnonzero(rows >= _LEVEL_ROWS)
        ]
    errors = -special.ndtri(_LEVEL_SIGNIFICANCE / 2 / max(len(totals), 1))
    off = [total for total in totals if not total.is_within(_LEVEL_SHARE, errors)]
    off.sort(key=lambda total: -abs(total.expected - total.observed) / total.error)
    # Models of counts share one form of mean. So where only they contend, each gets the error of its own
    # predicted total too: the rows' variance, and as much again for the coefficients.
    predicted = 2 * squared_weights @ variance if among_counts else 0.0
    lenient = replace(overall, error=float(np.sqrt(np.fmax(squared_weights @ (y - fitted) ** 2, predicted))))
    is_hopeless = not (overall.is_within() or abs(overall.ratio or 1) < _HOPELESS)
    is_biased = not lenient.is_within() or is_hopeless or bool(off and overall.is_within())
    return Balance(overall, off[:_MOST_LISTED], is_biased)
