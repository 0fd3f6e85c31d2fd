"""Fit in process, with no tracking, and make tables whose truth is known."""

import numpy as np
import pandas as pd

from hoggfit.distributions.family import families
from hoggfit.table import read_table
from hoggfit.workflow.ladder import climb
from hoggfit.workflow.options import FitOptions
from hoggfit.workflow.problem import prepare


def problem(data, formula, **options):
    return prepare(read_table(data), FitOptions(formula, **options))


def ladder(data, formula, **options):
    return climb(problem(data, formula, **options))


def fit(data, formula, model="normal", **options):
    return ladder(data, formula, models=model, **options).fits[model]


def verdict(climbed):
    return " ".join(climbed.summary["verdict"])


def estimate(fitted, name, figure="mean"):
    return fitted.summary()["parameters"][name][figure]


def assert_recovers(fitted, truth, sds=3.5):
    assert fitted.converged
    for name, value in truth.items():
        assert abs(estimate(fitted, name) - value) < sds * estimate(fitted, name, "sd"), name


def every_response(rows=150, groups=6, seed=0):
    """One response for each likelihood, named after it, with columns for every role and structure."""
    rng = np.random.default_rng(seed)
    g, x = rng.integers(groups, size=rows), rng.normal(size=rows)
    eta = 0.3 + 0.5 * x + 0.4 * rng.normal(size=groups)[g]
    share, exposure, trials = 1 / (1 + np.exp(-eta)), rng.uniform(0.5, 2, rows), rng.integers(1, 12, rows)
    stray = np.where(rng.random(rows) < 0.12, rng.normal(0, 5, rows), eta + 0.3 * rng.normal(size=rows))
    return pd.DataFrame(
        {
            "x": x,
            "t": rng.uniform(0, 3, rows),
            "c": rng.choice(["a", "b", "c"], rows),
            "g": [f"g{code}" for code in g],
            "h": [f"h{code}" for code in rng.integers(4, size=rows)],
            "k": [f"k{code}" for code in rng.integers(20, size=rows)],
            "exposure": exposure,
            "trials": trials,
            "w": rng.uniform(0.5, 2, rows),
            "se": rng.uniform(0.1, 0.3, rows),
            "normal": eta + 0.5 * rng.normal(size=rows),
            "student_t": eta + 0.5 * rng.standard_t(4, rows),
            "laplace": eta + 0.5 * rng.laplace(size=rows),
            "mixture": stray,
            "poisson": rng.poisson(exposure * np.exp(eta)),
            "negative_binomial": rng.poisson(exposure * np.exp(eta) * rng.gamma(2, 0.5, rows)),
            "bernoulli": rng.binomial(1, share),
            "binomial": rng.binomial(trials, share),
            "gamma": rng.gamma(3, np.exp(eta) / 3),
            "beta": rng.beta(12 * share, 12 * (1 - share)),
            "weibull": np.exp(eta) * rng.weibull(2, rows),
            "pareto": 3 * np.exp(eta) * rng.pareto(4, rows),
            "tweedie": rng.gamma(2 * rng.poisson(exposure * np.exp(eta * 2 / 3)), np.exp(eta / 3) / 2),
            "beta_binomial": rng.binomial(trials, rng.beta(4 * share, 4 * (1 - share))),
            "ordinal": 1 + np.searchsorted([-1, 0, 0.7, 2], eta + rng.logistic(size=rows)),
            "kept": rng.random(rows) < 0.7,
            "end": rng.integers(2, size=rows),
        }
    )


def with_zeros(data):
    """The same columns with extra zeros, and `ones`, which is a share with ones as well."""
    names = [
        "poisson",
        "negative_binomial",
        "binomial",
        "beta_binomial",
        "gamma",
        "beta",
        "weibull",
        "pareto",
    ]
    ones = data["beta"].where(data["kept"], data["end"])
    return data.assign(**{name: data[name] * data["kept"] for name in names}, ones=ones)


def with_limits(data, name):
    """Return the rows that a window lets through, some censored in each way, and the options that say so."""
    y, kind = data[name].astype(float), np.arange(len(data)) % 8
    low, middle, high, top = np.quantile(y[(y != 0) & (y < y.max())], [0.1, 0.3, 0.8, 0.98], method="nearest")
    table = data.assign(
        left=(kind < 2) & (y <= middle),
        right=(kind >= 5) & (y > high),
        upper=np.where((kind == 2) & (middle <= y) & (y <= high), high, np.nan),
        floor=np.where(kind % 2, low, np.nan),
        ceiling=np.where(kind % 3, np.nan, max(top, high + (y % 1 == 0).all())),
    )
    table[name] = y.mask(table["left"] | table["upper"].notna(), middle).mask(table["right"], high)
    options = {"left_censored": "left", "right_censored": "right", "interval_end": "upper"}
    options |= {"truncated_below": "floor", "truncated_above": "ceiling"}
    return table[~((y < table["floor"]) | (y > table["ceiling"]))], options


def roles_of(family):
    """The options that a likelihood needs for its column of `every_response`."""
    roles = families()[family].roles if family in families() else ()
    return {role: role for role in roles if role in ("exposure", "trials")}


def weights_of(family):
    return {"weights": "w"} if "weights" in families()[family].roles else {}
