"""What to fit, and how. Nothing heavy is imported here, so that usage errors are quick."""

from dataclasses import dataclass, field
from typing import Any

from hoggfit.errors import InputError

LIMITS = {"draws": (10, 100_000), "tune": (0, 100_000), "chains": (1, 64), "seed": (0, 2**63 - 1)}
SAMPLERS = ("auto", "pymc")


def option(default: Any, help: str) -> Any:
    return field(default=default, metadata={"help": help})


def _as_cell(label: Any) -> str:
    text = str(label).replace('"', '""')
    return f'"{text}"' if "," in text or '"' in text else text


@dataclass(frozen=True)
class FitOptions:
    formula: str = field(metadata={"help": 'lme4 syntax, such as "y ~ x + (1 + x | g); sigma ~ x"'})
    family: str | None = option(
        None, "the likelihood that the ladder starts from (default: from the response)"
    )
    models: str | None = option(None, "exactly these models, comma separated, in place of the ladder")
    link: str | None = option(
        None, "identity, log, logit, probit or cloglog (default: the likelihood's usual one)"
    )
    success: str | None = option(None, "the value of a two-valued response that counts as 1")
    ranks: str | None = option(None, "the labels of an ordered response from the lowest up, comma separated")
    exposure: str | None = option(None, "column of exposures, for counts or tweedie")
    trials: str | None = option(None, "column of numbers of trials, for a binomial response")
    weights: str | None = option(None, "column of weights, which divide the variance")
    se: str | None = option(None, "column of known standard errors of the response")
    right_censored: str | None = option(
        None, 'a flag column, or a condition such as "paid>=limit": the true value is above the one given'
    )
    left_censored: str | None = option(None, "the same, where the true value is at most the one given")
    interval_end: str | None = option(
        None, "column that, where filled, ends a range that starts at the response"
    )
    truncated_below: str | None = option(None, "a column or a number: lower values were never recorded")
    truncated_above: str | None = option(None, "a column or a number: higher values were never recorded")
    prior: str | None = option(None, 'statements in the data\'s units, such as "x ~ Normal(0, 1); nu = 4"')
    draws: int = option(1000, "draws per chain")
    tune: int | None = option(None, "warm-up draws per chain (default: what the sampler needs)")
    chains: int = option(4, "number of chains")
    seed: int = option(1, "the same seed gives the same numbers")
    prob: float = option(0.94, "the mass of every interval")
    sampler: str = option("auto", "auto, or pymc for plain pm.sample on the same model")
    loo_group: str | None = option(None, "compare models by leaving out whole groups of this column")
    holdout: str | None = option(
        None, 'rows to test on and not fit: "year" for its last value, or "year>=2024"'
    )

    def __post_init__(self) -> None:
        if not isinstance(self.formula, str) or not self.formula.strip():
            raise InputError('Give a formula, such as --formula "y ~ x".')
        if isinstance(self.models, list | tuple):
            object.__setattr__(self, "models", ",".join(self.models))
        if isinstance(self.ranks, list | tuple):
            object.__setattr__(self, "ranks", ",".join(map(_as_cell, self.ranks)))
        for name in ("success", "truncated_below", "truncated_above"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, str(getattr(self, name)))
        if self.success is not None and self.ranks is not None:
            raise InputError("Give --success for a response with two values, or --ranks for one with more.")
        for name, (low, high) in LIMITS.items():
            value = getattr(self, name)
            if value is None and name == "tune":
                continue
            if not hasattr(value, "__index__") or isinstance(value, bool) or not low <= value <= high:
                raise InputError(f"--{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")
            object.__setattr__(self, name, int(value))
        if not isinstance(self.prob, float) or not 0 < self.prob < 1:
            raise InputError(f"--prob must lie between 0 and 1, such as 0.94, not {self.prob!r}.")
        if self.sampler not in SAMPLERS:
            raise InputError(f'--sampler must be {" or ".join(SAMPLERS)}, not "{self.sampler}".')
