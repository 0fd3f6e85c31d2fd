"""How the draws and the leave-one-out scores were got."""

from dataclasses import dataclass

from hoggfit.documents import optional


@dataclass(frozen=True)
class Attempt:
    """One run of one sampler. A sampler that declines leaves no figures."""

    sampler: str
    reason: str
    draws: int
    thin: int
    faults: list[str]
    passed: bool
    seconds: float
    tune: int | None = optional()
    step: float | None = optional()
    acceptance: float | None = optional()
    gradients_per_draw: float | None = optional()
    proposal_pareto_k: float | None = optional()
    rhat_max: float | None = optional()
    ess_min: float | None = optional()
    divergences: int | None = optional()


@dataclass(frozen=True)
class LooAccount:
    method: str
    threshold: float
    high_k_rows: int
    repaired: dict[str, int]  # rows, by method
    refits: int
    rows_in_doubt: int
    lines_in_doubt: list[int]
