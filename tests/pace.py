"""Which cases of a test run in CI, and which only under `make test-slow`."""

import pytest


def slow_except(cases, *quick):
    assert set(quick) <= set(cases)
    return [pytest.param(case, marks=[pytest.mark.slow] * (case not in quick)) for case in cases]
