"""Write a benchmark table with known coefficients: python workloads.py NAME OUT.parquet [SEED].

Predictors are correlated, group sizes are very unequal, and the continuous response has heavy tails and
noise that grows with x0. Change SEED to get a table that nobody has tuned to.
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats

# name: (rows, predictors, groups)
SIZES = {
    "small": (850, 1, 8),
    "medium": (20_000, 10, 200),
    "medium, ten times the rows": (200_000, 10, 200),
    "medium, ten times the groups": (20_000, 10, 2_000),
    "large": (200_000, 10, 1_000),
    "huge": (1_000_000, 20, 2_000),
    "wide": (20_000, 200, 200),
    "many groups": (60_000, 2, 27_000),  # about 20,000 of them get rows
    "crossed": (20_000, 2, 1_000),
}


def make_table(name: str, seed: int = 0) -> pd.DataFrame:
    """Return predictors x0.., groupings g and h, a category c, and a response for each likelihood."""
    rows, predictors, groups = SIZES[name]
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, predictors)) + 0.5 * rng.normal(size=(rows, 1))
    share = rng.gamma(0.7, size=groups)
    group = rng.choice(groups, rows, p=share / share.sum())
    signal = x @ (0.5 * rng.normal(size=predictors))
    signal += 0.5 * rng.normal(size=groups)[group] + 0.2 * rng.normal(size=groups)[group] * x[:, 0]
    y = 1 + signal + np.exp(-0.3 + 0.3 * x[:, 0]) * rng.standard_t(4, rows)
    exposure = rng.uniform(0.1, 1, rows)
    claims = rng.poisson(exposure * np.exp(-1 + 0.4 * signal) * rng.gamma(2, 0.5, rows))
    chance, trials, other = (
        1 / (1 + np.exp(-0.3 * signal)),
        rng.integers(1, 20, rows),
        rng.integers(groups, size=rows),
    )
    return pd.DataFrame(x, columns=[f"x{i}" for i in range(predictors)]).assign(
        g=[f"g{i}" for i in group],
        y=y,
        claims=claims,
        exposure=exposure,
        h=[f"h{i}" for i in other],
        c=[f"c{i}" for i in rng.integers(300, size=rows)],
        crossed=y + 0.5 * rng.normal(size=groups)[other],
        event=rng.binomial(1, chance),
        trials=trials,
        successes=rng.binomial(trials, chance),
        amount=rng.gamma(2, np.exp(0.2 * signal)),
        share=rng.beta(30 * chance, 30 * (1 - chance)).clip(1e-9, 1 - 1e-9),
        decay=5 + 3 * np.exp(-2 * exposure) + 0.3 * rng.normal(size=rows),
        **_as_recorded(rng, signal, trials),
    )


def _as_recorded(rng: np.random.Generator, signal: np.ndarray, trials: np.ndarray) -> dict[str, np.ndarray]:
    """Responses with zeros, limits and ranks."""
    rows, mean, chance = len(signal), np.exp(0.2 * signal), 1 / (1 + np.exp(-0.3 * signal))
    kept, time, level = rng.random(rows) < 0.7, mean * rng.weibull(1.5, rows), signal + rng.normal(size=rows)
    stop, cap = 3 * rng.random(rows), np.quantile(level, 0.7)
    floor = stats.norm.ppf(rng.uniform(stats.norm.cdf(-1 - 0.3 * signal), 1)) + 0.3 * signal
    return {
        "visits": kept * rng.poisson(3 * mean),
        "calls": kept * rng.poisson(3 * mean * rng.gamma(2, 0.5, rows)),
        "cost": kept * rng.gamma(2, mean),
        "part": kept * rng.beta(30 * chance, 30 * (1 - chance)),
        "loss": rng.gamma(1.5 * rng.poisson(0.7 * mean**0.6), mean**0.4),
        "large_loss": 2 * mean * rng.pareto(3, rows),
        "litter": rng.binomial(trials, rng.beta(6 * chance, 6 * (1 - chance))),
        "rank": 1 + np.searchsorted([-2, -0.5, 0.5, 2], 0.5 * signal + rng.logistic(size=rows)),
        "time": time,
        "followed": np.minimum(time, stop),
        "followed_end": np.where(time > stop, "right", "none"),
        "capped": np.minimum(level, cap),
        "capped_end": np.where(level > cap, "right", "none"),
        "above_floor": floor,
    }


if __name__ == "__main__":
    make_table(sys.argv[1], int(sys.argv[3]) if len(sys.argv) > 3 else 0).to_parquet(sys.argv[2])
