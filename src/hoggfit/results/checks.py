"""What the checks of a fit found, and when each counts as failed."""

import math
from dataclasses import dataclass, field

from hoggfit.documents import optional

# On large tables any flaw is significant, so to fail takes a flaw of some size too.
_PIT_SIGNIFICANCE, _LEAST_DISTANCE = 0.001, 0.04
_FEW_STRAY, _MANY_STRAY, _UNLIKELY_COUNT = 0.02, 0.1, 7
_SHARE, _ERRORS = 0.03, 2.0  # totals agree if they are within either
_ABSURD = 2.0  # times too large or too small


@dataclass(frozen=True)
class Coverage:
    nominal: float
    observed: float
    tolerance: float | None = None  # only the mass that the run reports is judged

    @property
    def fails(self) -> bool:
        return self.tolerance is not None and abs(self.observed - self.nominal) > self.tolerance


@dataclass(frozen=True, kw_only=True)
class Calibration:
    pit_distance: float
    pit_p: float
    coverage: list[Coverage]

    @property
    def pit_fails(self) -> bool:
        return self.pit_p < _PIT_SIGNIFICANCE and self.pit_distance > _LEAST_DISTANCE

    def at(self, mass: float) -> Coverage:
        return next(each for each in self.coverage if each.nominal == mass)


@dataclass(frozen=True)
class Statistic:
    observed: float
    expected: float
    low: float
    high: float
    p: float  # the share of replicates above the data
    fails: bool = False


@dataclass(frozen=True)
class Impossible:
    """Predictions outside the range where the response can lie."""

    stray_intervals: float  # the share of rows whose 94% interval leaves it
    expected_rows: float  # how many values the model expects outside it, where the table has none

    @property
    def strays(self) -> bool:
        return self.stray_intervals > _FEW_STRAY

    @property
    def fails(self) -> bool:
        return self.stray_intervals > _MANY_STRAY or (self.strays and self.expected_rows > _UNLIKELY_COUNT)


@dataclass(frozen=True)
class Total:
    expected: float
    observed: float
    error: float
    level: str = ""

    @property
    def ratio(self) -> float | None:
        return self.expected / self.observed if self.observed else None

    def is_within(self, share: float = _SHARE, errors: float = _ERRORS) -> bool:
        return abs(self.expected - self.observed) <= max(share * abs(self.observed), errors * self.error)

    @property
    def is_absurd(self) -> bool:
        return not (self.is_within() or 1 / _ABSURD < (self.ratio or math.inf) < _ABSURD)


@dataclass(frozen=True)
class Balance:
    overall: Total
    levels_off: list[Total]  # the worst first
    is_biased: bool  # it is off all over, and not just at a few far rows, which a better formula would mend


@dataclass(frozen=True)
class Serial:
    time: str
    within: str | None  # what tells one series from another
    correlation: float  # at a lag of one
    may_be_a_bend: bool  # it does not survive a cubic in the time

    @property
    def inflation(self) -> float:
        """Roughly how many times too small the variance of a trend is."""
        return (1 + self.correlation) / (1 - min(self.correlation, 0.99))


@dataclass(frozen=True)
class Curve:
    predictor: str
    p: float
    share: float  # of the residuals' variance
    formula: str | None = None  # one that was tried, and did clearly better


@dataclass(frozen=True)
class TooNarrow:
    coefficient: str
    ratio: float  # the robust standard error over the posterior sd
    factor: str | None  # the grouping whose rows pull together, if single rows do not show it


@dataclass(frozen=True)
class Complaint:
    check: str
    finding: str  # a clause about the model
    remedy: str  # whole sentences
    is_cause: bool = True  # and not a symptom that any other fault would have too


@dataclass(frozen=True)
class Outliers:
    count: int = 0
    lines: list[int] = field(default_factory=list)  # the farthest first
    farthest: float = math.nan  # of any row from its centre, in the likelihood's scales
    are_ordinary: bool = False  # they are many, and hardly any is far


@dataclass(frozen=True)
class InfluentialRow:
    line: int
    influence: float
    pareto_k: float
    residual: float


@dataclass(frozen=True)
class ResidualTests:
    fan_p: float | None = None
    tails_p: float | None = None
    excess_kurtosis: float | None = None
    skew_z: float | None = optional()
    zeros_p: float | None = optional()  # that the zeros which it misses follow the predictors


@dataclass(frozen=True, kw_only=True)
class Checks(Calibration):
    failed: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # each complaint's finding
    complaints: list[Complaint] = field(default_factory=list)
    predictive: dict[str, Statistic]
    impossible: Impossible | None = None
    balance: Balance | None = None  # None if the model has no mean
    serial: Serial | None = None
    curvature: list[Curve]
    robust_errors: list[TooNarrow] = field(default_factory=list)
    outliers: Outliers = Outliers()
    prior_sensitivity: dict[str, float]
    prior_driven: list[str]
    influential_rows: list[InfluentialRow]
    dispersion: float | None = optional()
    separated: list[str] | None = optional()
    metrics: dict[str, float]

    @property
    def strays(self) -> bool:
        return self.impossible is not None and self.impossible.strays
