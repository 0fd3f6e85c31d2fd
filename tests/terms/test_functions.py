"""offset(), cut(), min() and max()."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from ladders import assert_recovers, estimate, every_response, fit, ladder, problem

from hoggfit.design import encode_new_rows, parse
from hoggfit.errors import InputError
from hoggfit.table import read_table

DATA = every_response(rows=300)


@pytest.mark.parametrize("right", [True, False])
def test_bands_are_those_of_pandas(right):
    design = problem(DATA, f"normal ~ 0 + cut(trials, [3, 7], right={right})").design
    theirs = pd.get_dummies(pd.cut(DATA["trials"], [-np.inf, 3, 7, np.inf], right=right))
    np.testing.assert_array_equal(design.predictors["mu"].X, theirs)
    names = ("<=3", "(3, 7]", ">7") if right else ("<3", "[3, 7)", ">=7")
    assert design.predictors["mu"].names == tuple(f"cut(trials)[{name}]" for name in names)

    new = encode_new_rows(design.encoding, read_table(pd.DataFrame({"trials": [3, 7.5, None, 99]})))
    assert new.predictors["mu"].X.tolist() == [[right, not right, 0], [0, 0, 1], [0, 0, 0], [0, 0, 1]]
    assert [list(np.flatnonzero(new.status[key])) for key in ("missing_input", "extrapolated")] == [[2], [3]]


def test_bands_cross_vary_by_group_and_take_priors():
    formula = "normal ~ cut(t, [1, 2]) * c + (0 + cut(t, [1]) | g)"
    fitted = fit(DATA, formula, "hierarchical", prior="cut(t)[>2] = 0.5; cut(t)[(1, 2]] ~ Normal(0, 1)")
    assert estimate(fitted, "cut(t)[>2]") == 0.5 and fitted.priors["cut(t)[(1, 2]]"] == "Normal(0, 1)"
    assert {"cut(t)[>2]:c[b]", "sd(cut(t)[<=1]|g)"} <= fitted.parameters.keys()


def test_caps_and_an_offset_match_statsmodels():
    ours = fit(DATA, "normal ~ min(x, 0.5) + max(t - 1, 0, x) + offset(w) + offset(-se)", "ols")
    theirs = smf.ols(
        "I(normal - w + se) ~ np.minimum(x, 0.5) + np.maximum(np.maximum(t - 1, 0), x)", DATA
    ).fit()
    found = list(ours.summary()["parameters"].values())[:3]
    np.testing.assert_allclose(
        [[each["mean"], each["sd"]] for each in found], np.c_[theirs.params, theirs.bse]
    )
    np.testing.assert_allclose(ours.rows["fitted"], theirs.fittedvalues + DATA["w"] - DATA["se"])


def test_a_curve_can_have_a_cap_that_is_learnt(rng):
    data = DATA.assign(y=np.minimum(2 * DATA["t"], 4) + rng.normal(0, 0.2, len(DATA)))
    assert_recovers(fit(data, "y ~ min(b * t, top); b ~ 1; top ~ 1"), {"b~Intercept": 2, "top~Intercept": 4})


def test_the_log_of_an_exposure_as_an_offset_is_that_exposure():
    ours = ladder(DATA, "negative_binomial ~ x + offset(log(exposure)) + (1 | g)")
    theirs = ladder(DATA, "negative_binomial ~ x + (1 | g)", exposure="exposure")
    assert ours.best == theirs.best == "negative_binomial+hierarchical"
    first, second = ours.fits[ours.best], theirs.fits[ours.best]
    assert first.priors == second.priors
    new = DATA[:6].assign(exposure=[0.001, 1, 5, 1000, 0, None], g=["g0", "new"] * 3)
    scored = first.predict(new)
    np.testing.assert_allclose(scored["pred_mean"][:4], second.predict(new)["pred_mean"][:4], rtol=0.02)
    assert list(scored["pred_status"][:4]) == ["ok", "new_group"] * 2
    assert scored["pred_status"][4:].str.startswith("missing_input").all()


@pytest.mark.parametrize(
    ("formula", "options", "first"),
    [
        ("gamma ~ x + offset(log(w))", {}, "gamma"),
        ("I(gamma * bernoulli) ~ x + offset(log(w))", {}, "tweedie"),
        ("normal ~ x + offset(log(w))", {}, "normal"),
        ("log(gamma) ~ x + offset(log(w))", {}, "normal"),
        ("gamma ~ x + offset(log(w))", {"link": "identity"}, "normal"),
        ("bernoulli ~ x + offset(log(w))", {}, "bernoulli"),
    ],
)
def test_the_log_of_an_offset_multiplies_a_response_that_is_no_log(formula, options, first):
    found = problem(DATA, formula, **options)
    assert found.plan.first.name == first
    assert any("taken to multiply" in notice for notice in found.notices) == (first in ("gamma", "tweedie"))


def test_a_large_offset_adds_and_is_put_under_no_log():
    data = DATA.assign(before=1000 * DATA["w"], after=1000 * DATA["w"] + DATA["x"] + DATA["t"])
    climbed = ladder(data, "after ~ x + offset(before)")
    assert not {"gamma", "log_y"} & climbed.fits.keys()
    assert_recovers(climbed.fits[climbed.best], {"x": 1})


def test_advice_keeps_the_offset():
    formula = parse("y ~ x * c + offset(log(x)) + (1 | g); alpha ~ x")
    expected = "y ~ log(x) + c + log(x):c + offset(log(x)) + (1 | g); alpha ~ x"
    assert formula.with_instead("x", "log(x)") == expected


@pytest.mark.parametrize(
    ("right", "words"),
    [
        ("cut(t, 4)", "between its bands in brackets"),
        ("cut(t)", "between its bands in brackets"),
        ("cut(t, [1, 1])", "different numbers"),
        ("cut(t, [0, 1, 5])", 'lies in "<=0", ">5", as t runs from'),
        ("cut(c, [1])", '"c"'),
        ("min(x)", "row by row"),
        ("pmin(x, 1)", "Write min"),
        ("x - offset(w)", "only be added"),
        ("(offset(w) | g)", "only be added"),
        ("offset(w, t)", "takes one argument"),
        ("offset(log(poisson))", "of 0 or less"),
        ("offset(2)", "names no column"),
    ],
)
def test_misuse_is_refused(right, words):
    with pytest.raises(InputError, match=words):
        problem(DATA, f"normal ~ {right}")
