from functools import cache

import numpy as np
import pandas as pd
import pytest

from hoggfit.table import read_table
from hoggfit.workflow.ladder import climb
from hoggfit.workflow.options import FitOptions
from hoggfit.workflow.problem import prepare


def _table():
    rng, n = np.random.default_rng(0), 240
    x, code = rng.uniform(1, 9, n), rng.choice(6, n, p=[0.02, 0.03, 0.1, 0.2, 0.25, 0.4])
    shift, exposure = np.array([1, -1, 0.5, -0.5, 0, 0.2])[code], rng.uniform(0.2, 2, n)
    frame = pd.DataFrame({"x": x, "z": rng.normal(size=n), "g": np.array(list("abcdef"))[code]})
    frame["y"] = 10 + 2 * x + shift + rng.normal(size=n)
    frame["fan"] = 10 + 2 * x + np.exp(0.2 * x) * rng.normal(size=n)
    frame["stray"], frame["error"] = frame["y"] + 40.0 * (np.arange(n) == 7), 1.0
    frame["exposure"] = np.where(np.arange(n) < 3, 0, exposure)
    frame["claims"] = rng.poisson(frame["exposure"] * np.exp(0.1 * x + shift / 2))
    frame["trials"] = rng.integers(0, 20, n)
    frame["hits"] = rng.binomial(frame["trials"], 1 / (1 + np.exp(-shift)))
    frame["lapsed"] = np.where(rng.random(n) < x / 10, "Yes", "No")
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta((100 * x).round(), unit="D")
    frame["batch"] = rng.integers(0, 3, n)
    frame["größe <i>$"] = frame["y"].mask(np.arange(n) == 4)
    frame["<b>区"] = np.array(
        ["<script>alert(1)</script>", "$a_b^$", "東京", "{{ 7 * 7 }}", "x" * 999, '"&']
    )[code]
    return frame


@pytest.fixture(scope="session")
def frame():
    return _table()


@pytest.fixture(scope="session")
def ladder_of(frame):
    """Really fit a ladder to the shared table, once for each formula and options."""
    return cache(lambda formula, **options: climb(prepare(read_table(frame), FitOptions(formula, **options))))


@pytest.fixture(scope="session")
def fit_of(ladder_of):
    """Return one model's fit and its design."""

    def fit(formula, model, **options):
        ladder = ladder_of(formula, models=model, **options)
        return ladder.fits[model], ladder.problem.design

    return fit
