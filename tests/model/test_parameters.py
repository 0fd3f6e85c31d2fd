"""A predictor for any parameter of the likelihood."""

import numpy as np
import pandas as pd
import pytest
from ladders import assert_recovers, estimate, every_response, fit, ladder, problem, roles_of
from scipy import stats
from statsmodels.othermod.betareg import BetaModel

from hoggfit.distributions.family import families
from hoggfit.errors import InputError

RESPONSES = {
    "negative_binomial": lambda mu, alpha: stats.nbinom(alpha, alpha / (alpha + 8 * mu)),
    "gamma": lambda mu, shape: stats.gamma(shape, scale=mu / shape),
    "beta": lambda mu, phi: stats.beta(phi * mu / (4 + mu), phi * 4 / (4 + mu)),
}


def planted(family, slope, rows=800, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    law = RESPONSES[family](np.exp(0.3 * x), np.exp((2.5 if family == "beta" else 0.5) + slope * x))
    return pd.DataFrame({"x": x, "y": law.rvs(random_state=rng)})


@pytest.mark.parametrize("family", RESPONSES)
@pytest.mark.slow
def test_the_default_ladder_finds_a_dispersion_that_varies_and_no_other(family):
    varying, constant = (ladder(planted(family, slope), "y ~ x") for slope in (0.6, 0))
    assert (varying.best, constant.best) == (f"{family}+heteroscedastic", family)
    assert varying.summary["checks_pass"] and constant.summary["checks_pass"]
    assert_recovers(varying.fits[varying.best], {"x": 0.3, f"{families()[family].dispersion.name}~x": 0.6})


def test_beta_regression_matches_statsmodels():
    data = planted("beta", 0.6)
    fitted = fit(data, "y ~ x; phi ~ x", "beta")
    theirs = BetaModel.from_formula("y ~ x", data, exog_precision_formula="x").fit(disp=0)
    for name, value, error in zip(fitted.parameters, theirs.params, theirs.bse, strict=True):
        assert estimate(fitted, name) == pytest.approx(value, abs=0.15 * error)
        assert estimate(fitted, name, "sd") == pytest.approx(error, rel=0.1)


@pytest.mark.parametrize(
    ("family", "parameter"),
    [
        pytest.param(
            name, p.name, marks=[pytest.mark.slow] * (name in ("tweedie", "beta_binomial", "mixture"))
        )
        for name, family in families().items()
        for p in family.parameters
    ],
)
def test_every_parameter_takes_a_predictor_with_groups(family, parameter):
    data, traits = every_response(rows=300), "+heteroscedastic+hierarchical" * (parameter == "sigma")
    fitted = fit(data, f"{family} ~ x; {parameter} ~ t + (1 | h)", family + traits, **roles_of(family))
    assert fitted.converged and parameter not in fitted.parameters
    assert_recovers(fitted, {"x": 0.5, f"{parameter}~t": 0})
    assert np.median(fitted.parameters[f"{parameter}~sd(1|h)"]) < 1.5
    scored = fitted.predict(pd.concat([data, data[:5].assign(h="new")], ignore_index=True))
    assert set(scored["pred_status"][300:]) == {"new_group"} and scored["pred_log_score"].notna().all()
    # A discrete response often lies on an end of its interval.
    ends = scored["pred_low"], scored["pred_high"]
    assert scored[family].between(*ends).mean() > 0.915
    assert scored[family].between(*ends, inclusive="neither").mean() < 0.985


def test_tails_that_differ_by_group_are_told_apart(rng):
    g = np.repeat(["heavy", "light"] * 3, 400)
    data = pd.DataFrame(
        {"g": g + np.repeat(list("aabbcc"), 400), "y": rng.standard_t(np.where(g == "heavy", 2, 50))}
    )
    climbed = ladder(data, "y ~ 1; nu ~ 1 + (1 | g)")
    assert list(climbed.fits) == ["ols", "student_t"]
    fitted = climbed.fits["student_t"]
    nu = 1 + np.exp(estimate(fitted, "nu~Intercept") + fitted.groups["effect_mean[nu~1]"].to_numpy())
    assert list(nu[:3]) == pytest.approx([2] * 3, abs=0.6) and (nu[3:] > 8).all()


@pytest.mark.parametrize(
    ("formula", "options", "first"),
    [
        ("poisson ~ x; alpha ~ x", {}, "negative_binomial"),
        ("poisson ~ x; alpha ~ x", {"family": "poisson"}, "negative_binomial"),
        ("gamma ~ x; shape ~ x", {}, "gamma"),
        ("beta ~ x; phi ~ x", {}, "beta"),
        ("normal ~ x; outlier_share ~ x", {}, "mixture"),
    ],
)
def test_a_statement_says_which_likelihood_is_meant(formula, options, first):
    assert [each.name for each in problem(every_response(), formula, **options).plan.possible][:1] == [first]


def test_a_model_without_a_stated_parameter_is_only_a_yardstick():
    climbed = ladder(
        every_response(), "poisson ~ x; alpha ~ t", models="poisson,negative_binomial", exposure="exposure"
    )
    assert climbed.best == "negative_binomial"


def test_a_name_in_the_first_statement_is_a_curves_parameter():
    data = every_response()
    assert list(fit(data, "normal ~ alpha * x; alpha ~ 1").parameters) == ["alpha~Intercept", "sigma"]
    (notice,) = problem(data.assign(shape=data["t"]), "gamma ~ x + shape; shape ~ x").notices
    assert 'column "shape" is not used' in notice


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("gamma ~ x; alpha ~ x", {}, "not whole"),
        ("gamma ~ x; alpha ~ x", {"models": "gamma"}, "It is a parameter of negative_binomial"),
        ("gamma ~ x; shape ~ x; nu ~ x", {}, "none of the models"),
        ("poisson ~ x", {"models": "poisson+heteroscedastic"}, "applies only to"),
        ("gamma ~ x; shape ~ x", {"prior": "shape = 2"}, "not a parameter of any model"),
    ],
)
def test_a_statement_that_no_model_can_use_is_refused(formula, options, words):
    with pytest.raises(InputError, match=words):
        problem(every_response(), formula, **options)
