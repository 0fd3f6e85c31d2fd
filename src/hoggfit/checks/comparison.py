"""Compare models by their pointwise elpd, and choose one."""

from dataclasses import dataclass

import numpy as np

from hoggfit.arrays import Floats, Ints

RULE = (
    "The best model is the simplest that passed the gate and is not clearly below the top one. "
    "Clearly means by more than 4 in elpd and by more than twice the standard error of the difference, "
    "counting as error only the rows that favour the lower model."
)
_LEAST_DIFFERENCE, _ERRORS = 4.0, 2.0


def clearly_better(differences: Floats, clusters: Ints | None = None) -> bool:
    """Whether pointwise differences in log score, first model less second, clearly favour the first.

    A row on which the second model fails badly would swell an ordinary standard error, and so excuse
    the failure. Only deviations in the second's favour count as doubt, doubled to match the usual error
    when the differences are symmetric.
    """
    if not np.isfinite(total := differences.sum()):
        return bool(total > 0)
    deviations = differences - differences.mean()
    deviations = np.minimum(deviations if clusters is None else np.bincount(clusters, deviations), 0)
    return bool(total > max(_LEAST_DIFFERENCE, _ERRORS * float(2 * deviations @ deviations) ** 0.5))


def stacking_weights(pointwise: Floats) -> Floats:
    """Return the mix of models, one per row of `pointwise`, with the best log score (Yao et al. 2018)."""
    from scipy.optimize import minimize

    count = len(pointwise)
    if count == 1:
        return np.ones(1)
    densities = np.exp(pointwise - pointwise.max(axis=0))

    def loss(weights: Floats) -> tuple[float, Floats]:
        # With the sum of the weights as a penalty, the optimum has them add up to 1.
        mixed = weights @ densities + 1e-300
        return weights.sum() - np.log(mixed).mean(), 1 - densities @ (1 / mixed) / len(mixed)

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


def choose(
    pointwise: dict[str, Floats], complexity: dict[str, float], clusters: Ints | None = None
) -> Choice:
    top = max(pointwise, key=lambda name: pointwise[name].sum())
    tied = [name for name in pointwise if not clearly_better(pointwise[top] - pointwise[name], clusters)]
    return Choice(min(tied, key=lambda name: (complexity[name], -pointwise[name].sum())), top, tied)
