"""--success names the value that counts as 1."""

import numpy as np
import pandas as pd
import pytest
from ladders import fit, problem

from hoggfit.errors import InputError


def table(*values):
    return pd.DataFrame({"x": np.arange(60) % 7, "y": np.resize([*values, values[0]], 60)})


@pytest.mark.parametrize(
    ("values", "success"),
    [
        (("dead", "alive"), "dead"),
        (("alive", "dead"), "alive"),
        (("no", "yes"), "No"),
        ((1, 2), 1),
        ((2.0, 1.0), "2"),
        ((0, 1), 0),
        ((False, True), False),
    ],
)
def test_the_mean_is_the_chance_of_the_named_value(values, success):
    data = table(*values)
    fitted = fit(data, "y ~ 1", "bernoulli", success=success)
    scored = fitted.predict(data[:2])
    assert list(scored["pred_mean"]) == pytest.approx([2 / 3] * 2, abs=0.01)
    assert list(np.exp(scored["pred_log_score"])) == pytest.approx([2 / 3, 1 / 3], abs=0.01)


def test_a_table_may_lack_a_success_that_its_one_value_implies():
    assert not problem(table(0), "y ~ x", success="1").design.y.any()


@pytest.mark.parametrize(
    ("values", "formula", "words"),
    [
        (("dead", "alive"), "y ~ x", 'no value "died". Give --success one of "alive", "dead"'),
        ((1, 2, 3), "y ~ x", "has 3 values"),
        ((1, 2), "I(y > 1) ~ x", "a plain column"),
    ],
)
def test_what_it_cannot_name_is_refused(values, formula, words):
    with pytest.raises(InputError, match=words):
        problem(table(*values), formula, success="died")
