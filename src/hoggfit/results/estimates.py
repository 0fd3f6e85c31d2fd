"""Estimates, and scores on other rows."""

from dataclasses import dataclass

from hoggfit.distributions.link import Ratio


@dataclass(frozen=True)
class Estimate:
    mean: float
    sd: float  # 0 for a parameter that is fixed
    hdi_low: float
    hdi_high: float


@dataclass(frozen=True)
class RatioEstimate:
    median: float
    low: float
    high: float


@dataclass(frozen=True)
class Ratios:
    """The exponentials of those coefficients for which that means something."""

    kind: Ratio
    by_name: dict[str, RatioEstimate]


@dataclass(frozen=True)
class Scores:
    """Means over the observations that have a response."""

    rows: int
    log_score: float | None
    rmse: float | None
    coverage: float | None


@dataclass(frozen=True)
class GroupScores:
    """With whole groups left out."""

    elpd: float
    elpd_se: float
    folds_in_doubt: int
