"""A reason to hold a challenger."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

type Keys = NDArray[np.uint64]

FALSE_ALARM = 2e-3  # the chance that one test holds up a good night


class Principle(StrEnum):
    SERVICE = "service"
    SUCCESSION = "succession"
    ACCURACY = "accuracy"
    MOVEMENT = "movement"


@dataclass(frozen=True)
class Finding:
    principle: Principle
    text: str  # what is wrong, and what to look at
    suspects: Keys | None = None  # the input keys of rows to test again on later nights
