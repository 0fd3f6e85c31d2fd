"""Each limit is tried in a process of its own, under a cap on memory and on time."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")

SCRIPT = """
import resource, sys
import numpy as np, pandas as pd
from hoggfit.errors import InputError
from hoggfit.design import learn
from hoggfit.design import parse
from hoggfit.table import read_table

resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
n = np.arange(300_000)
frame = pd.DataFrame({"y": n / 7, "x": n / 3, "id": [f"p{i}" for i in n], "wide": n % 1000, "g": n % 7})
try:
    learn(parse(sys.stdin.read()), read_table(frame))
except InputError as error:
    print(error)
"""


def names(count, sign="+", letter="x"):
    return sign.join(f"{letter}{index}" for index in range(count))


CASES = {
    "length": ("y ~ " + "x + " * 1_000_000 + "x", "the limit is 20,000"),
    "brackets": ("y ~ " + "(" * 9000 + "x" + ")" * 9000, "the limit is 30 levels"),
    "signs": ("y ~ I(" + "-" * 19_000 + "x)", "the limit is 30 levels"),
    "terms": (f"y ~ ({names(500)}) * ({names(500, letter='z')})", "the limit is 2,000"),
    "powers": (f"y ~ ({names(40)})^8", "the limit is 2,000"),
    "interaction": (f"y ~ {names(60, '*')}", "the limit is 8"),
    "degree": ("y ~ poly(x, 9^9)", "the limit of 20"),
    "spline": ("y ~ bs(x, df=1e9)", "the limit of 2,000"),
    "id column": ("y ~ x + id", 'the limit is 2,000. Column "id" has 300,000 levels'),
    "cells": ("y ~ C(wide)", "the limit is 250,000,000"),
    "group columns": ("y ~ (C(wide) | g)", "the limit is 50"),
    "group terms": (f"y ~ (1 | {names(60)})", "the limit is 50"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_limit_refuses_within_a_gigabyte_and_ten_seconds(case):
    text, message = CASES[case]
    done = subprocess.run([sys.executable, "-c", SCRIPT], input=text, capture_output=True, text=True)
    assert message in done.stdout, done.stderr


@pytest.mark.parametrize(("draws", "message"), [("1000000000", "to 100,000"), ("100000", "the limit of")])
def test_too_many_draws_are_refused_within_a_gigabyte_and_ten_seconds(tmp_path, root, draws, message):
    rows = np.arange(20_000)
    pd.DataFrame({"y": np.sin(rows), "g": rows // 2}).to_parquet(tmp_path / "data.parquet")
    capped = ["sh", "-c", 'ulimit -d 1048576; ulimit -t 10; exec "$@"', "sh", sys.executable]
    options = ["--data", "data.parquet", "--formula", "y ~ (1 | g)", "--draws", draws]
    done = subprocess.run(
        [*capped, root / "src/train.py", *options], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
