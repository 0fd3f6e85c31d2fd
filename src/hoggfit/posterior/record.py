"""A fit's numbers as plain data, for summaries and for MLflow."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from hoggfit.arrays import Floats
from hoggfit.formula import Encoding

_IN_SUMMARY = (
    "converged",
    "fit_seconds",
    "loo_seconds",
    "elpd_loo",
    "elpd_se",
    "p_loo",
    "rhat_max",
    "ess_min",
    "divergences",
)
_MOST_COEFFICIENT_METRICS = 200
RATIOS = {"relativities": "relativity", "median_ratios": "ratio of medians", "odds_ratios": "odds ratio"}


def plain(value: Any) -> Any:
    """Return `value` as strict JSON takes it: what is not finite becomes None."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def hdi(draws: Floats, prob: float) -> tuple[Floats, Floats]:
    """Return the ends of the shortest interval that holds `prob` of the last axis."""
    ordered = np.sort(draws, axis=-1)
    span = int(prob * draws.shape[-1])
    start = np.argmin(ordered[..., span:] - ordered[..., : draws.shape[-1] - span], axis=-1)[..., None]
    return np.take_along_axis(ordered, start, -1)[..., 0], np.take_along_axis(ordered, start + span, -1)[
        ..., 0
    ]


def describe_draws(draws: Floats, prob: float) -> dict[str, Floats]:
    low, high = hdi(draws, prob)
    return {"mean": draws.mean(axis=-1), "sd": draws.std(axis=-1, ddof=1), "hdi_low": low, "hdi_high": high}


def _numbers(prefix: str, tree: Mapping[str, Any]) -> dict[str, float]:
    found: dict[str, float] = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            found |= _numbers(f"{prefix}{key}_", value)
        elif isinstance(value, int | float):
            found[prefix + key] = float(value)
    return found


@dataclass(eq=False)
class Recorded:
    """What OLS and Bayesian fits share. `record` is JSON: settings, estimates, diagnostics and checks."""

    name: str
    encoding: Encoding
    prob: float
    priors: dict[str, str]
    record: dict[str, Any]
    rows: pd.DataFrame | None = field(default=None, kw_only=True)
    groups: pd.DataFrame | None = field(default=None, kw_only=True)

    @property
    def converged(self) -> bool:
        return bool(self.record["converged"])

    def summary(self) -> dict[str, Any]:
        return dict.fromkeys(_IN_SUMMARY) | self.record | {"priors": self.priors}

    def params(self) -> dict[str, str]:
        record = self.record
        params = {
            "model_type": self.name,
            "formula": self.encoding.formula.text,
            "n_features": record["n_features"],
        }
        params |= {key: record[key] for key in ("centering", "sampler", "sampler_reason")} | record[
            "settings"
        ]
        params |= self.encoding.roles.given | {
            "priors": "; ".join(f"{n} ~ {text}" for n, text in self.priors.items())
        }
        return {key: str(value) for key, value in params.items() if value not in (None, "")}

    def metrics(self) -> dict[str, float]:
        record = self.record
        metrics = _numbers(
            "", {key: value for key, value in record.items() if not isinstance(value, Mapping)}
        )
        metrics |= _numbers("", record.get("checks", {}).get("metrics", {})) | _numbers(
            "", record.get("residual_tests", {})
        )
        metrics |= _numbers("holdout_", record.get("holdout", {})) | _numbers(
            "group_", record.get("group_cv", {})
        )
        parameters = list(record["parameters"].items())
        for name, figures in parameters[:_MOST_COEFFICIENT_METRICS] + parameters[-20:]:
            metrics |= _numbers(f"{name}_", {key: figures[key] for key in ("mean", "hdi_low", "hdi_high")})
        return metrics | _numbers("", record["noise"])
