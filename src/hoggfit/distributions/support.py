"""The values that a response can take."""

import math
from dataclasses import dataclass

import numpy as np

from hoggfit.arrays import Floats


@dataclass(frozen=True)
class Support:
    """From `lower` to `upper`, in multiples of `step`, or continuously if that is 0."""

    lower: float = -math.inf
    upper: float = math.inf
    step: float = 0.0

    def cell(self, y: Floats) -> Floats:
        """Return the ends of the range that is recorded as y, on a new first axis. The first is open."""
        return np.array([np.nextafter(y - self.step / 2, -np.inf), y + self.step / 2])


REALS = Support()
AMOUNTS = Support(0.0)
SHARES = Support(0.0, 1.0)
COUNTS = Support(0.0, step=1.0)
YES_OR_NO = Support(0.0, 1.0, 1.0)
