"""Do left-out rows fall where the model says they will? LOO-PIT, and the coverage of its intervals."""

import numpy as np
from scipy import special

from hoggfit.arrays import Floats
from hoggfit.posterior.rows import keyed_generator
from hoggfit.results.checks import Calibration, Coverage

_LEAST_GAP, _ERRORS = 0.02, 3.3  # on large tables any gap is significant, so it must be this large too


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
    return Calibration(
        pit_distance=distance, pit_p=float(special.kolmogorov(distance * np.sqrt(count))), coverage=coverage
    )
