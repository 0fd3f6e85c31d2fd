"""Do left-out rows fall where the model says they will? LOO-PIT, and the coverage of its intervals."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from hoggfit.arrays import Floats
from hoggfit.posterior.rows import keyed_generator

# On large tables any flaw is significant, so to fail takes a flaw of this size too.
_LEAST_DISTANCE, _LEAST_GAP = 0.04, 0.02
_SIGNIFICANCE, _ERRORS = 0.001, 3.3


@dataclass(frozen=True)
class Coverage:
    nominal: float
    observed: float
    tolerance: float | None  # only the mass that the run reports is judged

    @property
    def fails(self) -> bool:
        return self.tolerance is not None and abs(self.observed - self.nominal) > self.tolerance


@dataclass(frozen=True)
class Calibration:
    pit_distance: float
    pit_p: float
    coverage: list[Coverage]

    @property
    def pit_fails(self) -> bool:
        return self.pit_p < _SIGNIFICANCE and self.pit_distance > _LEAST_DISTANCE

    def at(self, mass: float) -> Coverage:
        return next(each for each in self.coverage if each.nominal == mass)


def pit_of(cdf: Floats) -> Floats:
    """A response's PIT is drawn within its step of the CDF, to be uniform under the right model."""
    return cdf[:, 0] + keyed_generator("pit").random(len(cdf)) * (cdf[:, 1] - cdf[:, 0])


def residual_of(pit: Floats) -> Floats:
    return special.ndtri(np.clip(pit, 1e-12, 1 - 1e-12))


def calibration(pit: Floats, prob: float) -> Calibration:
    count = len(pit)
    distance = float(np.abs(np.sort(pit) - (np.arange(count) + 0.5) / count).max() + 0.5 / count)
    tolerance = max(_LEAST_GAP, _ERRORS * np.sqrt(prob * (1 - prob) / count) + 1 / count)
    coverage = [
        Coverage(mass, float(np.mean(np.abs(pit - 0.5) <= mass / 2)), tolerance if mass == prob else None)
        for mass in sorted({0.5, 0.8, 0.9, prob, 0.99})
    ]
    return Calibration(distance, float(special.kolmogorov(distance * np.sqrt(count))), coverage)
