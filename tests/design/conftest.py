import numpy as np
import pandas as pd
import pytest

from hoggfit.design import Roles, learn, parse
from hoggfit.table import read_table


@pytest.fixture(scope="session")
def frame():
    random = np.random.default_rng(0)
    n = 240
    return pd.DataFrame(
        {
            "y": random.lognormal(size=n),
            "x": random.uniform(1, 9, n),
            "z": random.normal(size=n),
            "a": random.choice(["p", "q", "r"], n),
            "b": random.choice(["u", "v"], n),
            "c": random.choice(["s", "t"], n),
            "k": random.choice([2, 10, 30], n),
        }
    )


@pytest.fixture
def design_of(frame):
    """Learn a formula on the shared frame, with some columns added or replaced."""

    def build(text, roles=None, **columns):
        return learn(parse(text), read_table(frame.assign(**columns)), Roles(**roles or {}))

    return build
