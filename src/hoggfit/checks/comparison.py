"""Compare models by their pointwise elpd."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hoggfit.arrays import Floats, Ints
from hoggfit.posterior import Fit

LEAST_DIFFERENCE, _LARGE_DIFFERENCE = 4.0, 10.0
# Differences in log score are skewed, so two standard errors would be wrong in over 5% of exact ties.
ERRORS, _ONE_SIDED_ERRORS = 2.5, 8.0


@dataclass(frozen=True)
class Units:
    """What counts as one observation: a row, a cluster of rows, or each of a row's repeats."""

    clusters: Ints | None = None
    repeats: Floats | None = None

    @classmethod
    def of(cls, rows: pd.DataFrame | None) -> "Units":
        assert rows is not None
        return cls(*(rows[name].to_numpy() if name in rows else None for name in ("cluster", "repeats")))

    def by_unit(self, pointwise: Floats) -> Floats:
        """Return values whose squares add up as the observations' do."""
        if self.clusters is not None:
            return np.bincount(self.clusters, pointwise)
        return pointwise if self.repeats is None else pointwise / np.sqrt(self.repeats)

    @np.errstate(invalid="ignore")
    def total_and_error(self, pointwise: Floats) -> tuple[float, float]:
        repeats = np.ones(len(pointwise)) if self.repeats is None else self.repeats
        deviations = self.by_unit(pointwise - repeats * pointwise.sum() / repeats.sum())
        return float(pointwise.sum()), float(
            np.sqrt(deviations @ deviations / max(1 - 1 / len(deviations), 0.5))
        )


def clearly_better(differences: Floats, units: Units | None = None) -> bool:
    """Whether pointwise differences in log score, first model less second, clearly favour the first.

    One row on which the second model fails disastrously swells the standard error as much as the gap,
    and so would excuse the failure. So a large gap is also clear if it dwarfs an error that counts only
    the rows in the second's favour, doubled in variance to match the usual one when they are symmetric.
    """
    units = units or Units()
    total, error = units.total_and_error(differences)
    if not np.isfinite(total):
        return total > 0
    one_sided = float(2 * np.sum(np.minimum(units.by_unit(differences), 0) ** 2)) ** 0.5
    return total > max(LEAST_DIFFERENCE, ERRORS * error) or total > max(
        _LARGE_DIFFERENCE, _ONE_SIDED_ERRORS * one_sided
    )


def beats(first: Fit, second: Fit) -> bool:
    """A fit that failed the gate has no score, so it neither wins nor loses."""
    if not (first.converged and second.converged):
        return False
    return clearly_better(first.pointwise() - second.pointwise(), Units.of(first.rows))


def stacking_weights(pointwise: Floats, repeats: Floats | None = None) -> Floats:
    """Return the mix of models, one per row of `pointwise`, with the best log score (Yao et al. 2018)."""
    from scipy.optimize import minimize

    count = len(pointwise)
    if count == 1:
        return np.ones(1)
    repeats = np.ones(pointwise.shape[1]) if repeats is None else repeats
    densities, shares = np.exp((pointwise - pointwise.max(axis=0)) / repeats), repeats / repeats.sum()

    def loss(weights: Floats) -> tuple[float, Floats]:
        # With the sum of the weights as a penalty, the optimum has them add up to 1.
        mixed = weights @ densities + 1e-300
        return float(weights.sum() - shares @ np.log(mixed)), 1 - densities @ (shares / mixed)

    options = {"ftol": 1e-15, "gtol": 1e-10}
    found = minimize(
        loss,
        np.full(count, 1 / count),
        jac=True,
        method="L-BFGS-B",
        bounds=[(1e-12, None)] * count,
        options=options,
    ).x
    found[found < 1e-9] = 0
    return found / found.sum()
