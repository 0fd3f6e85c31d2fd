"""The values that a response can take."""

import math
from dataclasses import dataclass

import numpy as np

from hoggfit.arrays import Bools, Floats


@dataclass(frozen=True)
class Support:
    """From `lower` to `upper`: in steps up from `lower` or, if the step is 0, continuously.

    `atoms` are those ends of a continuous range that have a probability of their own.
    """

    lower: float = -math.inf
    upper: float = math.inf
    step: float = 0.0
    atoms: tuple[float, ...] = ()

    def cell(self, y: Floats) -> Floats:
        """Return the ends of the range that is recorded as y, on a new first axis. The first is open."""
        return np.array([np.nextafter(y - self.step / 2, -np.inf), y + self.step / 2])

    def is_atom(self, y: Floats) -> Bools:
        return np.isin(y, self.atoms)

    def at_step(self, count: Floats) -> Floats:
        """Return the value that lies this many steps up."""
        return np.round(self.lower + self.step * count, 9)

    def steps_to(self, y: Floats) -> Floats:
        return (y - self.lower) / self.step

    @property
    def inner_point(self) -> float:
        """One at which a density and both tails are finite."""
        if self.step:
            return self.lower
        return (self.lower + self.upper) / 2 if math.isfinite(self.upper) else max(self.lower + 1, 0.0)


REALS = Support()
AMOUNTS = Support(0.0)
SHARES = Support(0.0, 1.0)
COUNTS = Support(0.0, step=1.0)
YES_OR_NO = Support(0.0, 1.0, 1.0)
