"""All the numbers of one fit. An export keeps only some, so the others have defaults."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from hoggfit.documents import Json, optional, to_json
from hoggfit.results.checks import Checks, ResidualTests
from hoggfit.results.effort import Attempt, LooAccount
from hoggfit.results.estimates import Estimate, GroupScores, Ratios, Scores

_OF_EVERY_MODEL = ("loo_seconds", "elpd_loo", "elpd_se", "p_loo", "rhat_max", "ess_min", "divergences")
_MOST_COEFFICIENT_METRICS, _LAST_METRICS = 200, 20


@dataclass(kw_only=True)
class Record:
    converged: bool
    fit_seconds: float | None = None
    sampler: str
    sampler_reason: str
    centering: str
    settings: dict[str, int | str | None] = field(default_factory=dict)
    n_features: int
    parameters: dict[str, Estimate] = field(default_factory=dict)
    noise: dict[str, float] = field(default_factory=dict)  # the likelihood's own parameters, at a typical row
    ratios: Ratios | None = optional()
    residual_tests: ResidualTests = field(default_factory=ResidualTests)
    checks: Checks | None = optional()

    def summary(self) -> Json:
        document = to_json(self)
        if self.ratios:
            document[self.ratios.kind.key] = document.pop("ratios")["by_name"]
        return document | {key: document.get(key) for key in _OF_EVERY_MODEL}

    def metrics(self) -> dict[str, float]:
        document = to_json(self)
        metrics = _numbers(
            "", {key: value for key, value in document.items() if not isinstance(value, Mapping)}
        )
        metrics |= _numbers("", document.get("checks", {}).get("metrics", {}))
        for key, prefix in {"residual_tests": "", "holdout": "holdout_", "group_cv": "group_"}.items():
            metrics |= _numbers(prefix, document.get(key, {}))
        parameters = list(document["parameters"].items())
        for name, figures in parameters[:_MOST_COEFFICIENT_METRICS] + parameters[-_LAST_METRICS:]:
            metrics |= _numbers(f"{name}_", {key: figures[key] for key in ("mean", "hdi_low", "hdi_high")})
        return metrics | _numbers("", document["noise"])


@dataclass(kw_only=True)
class LeastSquaresRecord(Record):
    r_squared: float | None
    chi2: float | None = optional()  # with known errors
    dof: int | None = optional()


@dataclass(kw_only=True)
class PosteriorRecord(Record):
    rhat_max: float
    ess_min: float
    divergences: int
    tries: list[Attempt] = field(default_factory=list)
    n_tries: int | None = None
    second_mode_share: float = 0.0
    groups_in_one_mode: int = 0
    group_counts: dict[str, int] | None = optional()
    curve_solution: int | None = optional()
    training_digest: str | None = None
    mean_exists: bool = True
    mean_withheld: bool = False  # it exists only in theory: it is nowhere near the training rows' own
    balance: float | None = None
    loo: LooAccount | None = optional()
    loo_seconds: float | None = None
    repair_seconds: float | None = None
    pareto_k_max: float | None = None
    elpd_loo: float | None = None
    elpd_se: float | None = None
    p_loo: float | None = None
    group_cv: GroupScores | None = optional()
    holdout: Scores | None = optional()


def _numbers(prefix: str, figures: Json) -> dict[str, float]:
    return {prefix + key: float(value) for key, value in figures.items() if isinstance(value, int | float)}
