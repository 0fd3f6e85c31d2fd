"""Compare models by their pointwise elpd, and choose one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hoggfit.arrays import Floats, Ints
from hoggfit.posterior import Fit

RULE = (
    "The best model is the simplest that passed the gate and is not clearly below the top one. "
    "Clearly means by more than 4 in elpd and by more than twice the standard error of the difference. "
    "In a gap of over 10, rows that the lower model misses badly do not count towards that error."
)
_LEAST_DIFFERENCE, _LARGE_DIFFERENCE, _ERRORS = 4.0, 10.0, 2.0


@dataclass(frozen=True)
class Units:
    """What counts as one observation: a row, a cluster of rows, or each of a row's repeats."""

    clusters: Ints | None = None
    repeats: Floats | None = None

    @classmethod
    def of(cls, rows: pd.DataFrame | None) -> "Units":
        assert rows is not None
        return cls(*(rows[name].to_numpy() if name in rows else None for name in ("cluster", "repeats")))

    def deviations(self, pointwise: Floats) -> Floats:
        repeats = np.ones(len(pointwise)) if self.repeats is None else self.repeats
        deviations = pointwise - repeats * pointwise.sum() / repeats.sum()
        return (
            deviations / np.sqrt(repeats) if self.clusters is None else np.bincount(self.clusters, deviations)
        )

    @np.errstate(invalid="ignore")
    def total_and_error(self, pointwise: Floats) -> tuple[float, float]:
        deviations = self.deviations(pointwise)
        return float(pointwise.sum()), float(
            np.sqrt(deviations @ deviations / max(1 - 1 / len(deviations), 0.5))
        )


def clearly_better(differences: Floats, units: Units | None = None) -> bool:
    """Whether pointwise differences in log score, first model less second, clearly favour the first.

    One row on which the second model fails disastrously swells the standard error as much as the gap,
    and so would excuse the failure. In a large gap, only deviations in the second's favour count as
    doubt, doubled in variance to match the usual error when the differences are symmetric.
    """
    units = units or Units()
    total, error = units.total_and_error(differences)
    if not np.isfinite(total):
        return total > 0
    if total > _LARGE_DIFFERENCE:
        error = min(error, float(2 * np.sum(np.minimum(units.deviations(differences), 0) ** 2)) ** 0.5)
    return total > max(_LEAST_DIFFERENCE, _ERRORS * error)


def beats(first: Fit, second: Fit) -> bool:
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


@dataclass(frozen=True)
class Choice:
    best: str
    top: str
    tied: list[str]  # all that are not clearly below the top


def choose(pointwise: dict[str, Floats], complexity: dict[str, float], units: Units) -> Choice:
    top = max(pointwise, key=lambda name: pointwise[name].sum())
    tied = [name for name in pointwise if not clearly_better(pointwise[top] - pointwise[name], units)]
    return Choice(min(tied, key=lambda name: (complexity[name], -pointwise[name].sum())), top, tied)
