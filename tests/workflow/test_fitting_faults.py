"""Inputs that break similar tools, for every likelihood that they concern."""

import numpy as np
import pandas as pd
import pytest
from ladders import assert_recovers, estimate, every_response, fit, ladder, problem, roles_of
from pace import slow_except

from hoggfit.distributions.family import families
from hoggfit.errors import InputError

SCALABLE = [
    "normal",
    "student_t+heteroscedastic+hierarchical",
    "laplace",
    "mixture",
    "gamma",
    "laplace+log_link",
    "student_t+log_y",
]


def assert_alike(first, second, name, factor=1.0, shift=0.0):
    sd = estimate(first, name, "sd")
    assert (estimate(second, name) - shift) / factor == pytest.approx(estimate(first, name), abs=0.15 * sd)
    assert estimate(second, name, "sd") / factor == pytest.approx(sd, rel=0.12)


@pytest.mark.parametrize("model", SCALABLE)
@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_rescaling_y_only_rescales_the_answers(model, factor):
    data = every_response(groups=12)
    on_log_scale = "gamma" in model or "log" in model
    data["y"] = data["gamma" if on_log_scale else "mixture"]
    first, second = (fit(data.assign(y=data["y"] * f), "y ~ x + (1 + x | g)", model) for f in (1, factor))
    assert first.converged and second.converged
    assert_alike(first, second, "x", 1.0 if on_log_scale else factor)
    assert second.summary()["elpd_loo"] + len(data) * np.log(factor) == pytest.approx(
        first.summary()["elpd_loo"], abs=1
    )


@pytest.mark.parametrize("family", slow_except(families(), "normal", "poisson", "gamma", "ordinal"))
def test_shifting_and_stretching_x_changes_nothing(family):
    data = every_response(groups=12)
    moved = data.assign(x=1000 * data["x"] + 1e9)
    model = family + "+heteroscedastic" * (family == "normal") + "+hierarchical"
    first, second = (
        fit(each, f"{family} ~ x * c + (1 + x | g)", model, **roles_of(family)) for each in (data, moved)
    )
    assert first.converged and second.converged
    assert_alike(first, second, "x", 1e-3)
    assert second.summary()["elpd_loo"] == pytest.approx(first.summary()["elpd_loo"], abs=1.5)
    before, after = (
        f.predict(each[:20].assign(g=["new", *data["g"][1:20]]))
        for f, each in ((first, data), (second, moved))
    )
    assert (
        (after["pred_mean"] - before["pred_mean"]).abs()
        < 0.06 * (before["pred_mean_high"] - before["pred_mean_low"])
    ).all()


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_rescaling_exposure_moves_only_the_intercept(family):
    data = every_response()
    first, second = (
        fit(data.assign(e=data["exposure"] * f), f"{family} ~ x", family, exposure="e") for f in (1, 1e6)
    )
    assert_alike(first, second, "x")
    assert_alike(first, second, "Intercept", shift=-np.log(1e6))


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "bernoulli"])
def test_rare_claims_and_a_rare_level(family):
    import pymc as pm

    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {"x": rng.normal(size=300), "c": ["z"] * 3 + ["a", "b", "b"] * 99, "y": rng.binomial(1, 0.02, 300)}
    )
    fitted = fit(data, "y ~ x + c", family)
    predicted = pm.draw(fitted.pymc_model()["y"], 500, random_seed=0, mode="FAST_COMPILE").mean(axis=1)
    assert fitted.converged
    assert 0.005 < np.median(predicted) < 0.3 and np.quantile(predicted, 0.95) < 30


@pytest.mark.parametrize(
    ("family", "value", "message"),
    [
        ("poisson", 1.9, "not whole"),
        ("negative_binomial", -1, "below 0"),
        ("gamma", 0, "0 or less"),
        ("beta", 0, "0 or less"),
        ("beta", 1, "1 or more"),
        ("binomial", 99, "above the number of trials"),
        ("bernoulli", 2, "other than 0 and 1"),
        ("laplace", np.inf, "infinity"),
    ],
)
def test_impossible_responses_are_refused_by_column_and_line(tmp_path, family, value, message):
    data = every_response().astype({family: float})
    data.loc[12, family] = value
    data.to_csv(tmp_path / "table.csv", index=False)
    with pytest.raises(InputError, match=rf'table.csv: column "{family}".*{message}.*line 14'):
        problem(tmp_path / "table.csv", f"{family} ~ x", family=family, **roles_of(family))


def test_zero_exposure_is_harmless_without_claims_and_refused_with_them():
    data = every_response()
    padded = pd.concat([data, data[:3].assign(exposure=0.0, poisson=0, c="only here")], ignore_index=True)
    first, second = (fit(each, "poisson ~ x + c", "poisson", exposure="exposure") for each in (data, padded))
    assert first.summary()["elpd_loo"] == second.summary()["elpd_loo"]
    with pytest.raises(InputError, match=r'"exposure".*of 0 where the response is not 0'):
        problem(padded.assign(poisson=1), "poisson ~ x", exposure="exposure")


@pytest.mark.parametrize(("failure", "success"), [("No", "Yes"), (1, 2), (-1, 1), (False, True)])
def test_any_two_valued_response_is_bernoulli(failure, success):
    data = every_response()
    climbed = ladder(data.assign(y=np.where(data["bernoulli"], success, failure)), "y ~ x")
    assert climbed.best == "bernoulli"
    assert estimate(climbed.fits["bernoulli"], "x") == estimate(fit(data, "bernoulli ~ x", "bernoulli"), "x")


def test_all_ones_and_separation_get_finite_answers_and_a_notice():
    data = every_response()
    ones = ladder(data.assign(y=1), "y ~ x")
    assert ones.best == "bernoulli" and "same outcome" in " ".join(ones.summary["notices"])
    for formula, y in (("y ~ x", data["x"] > 0), ("y ~ x + c", data["bernoulli"] * (data["c"] != "b"))):
        separated = ladder(data.assign(y=y.astype(int)), formula)
        assert separated.best == "bernoulli" and "separat" in " ".join(separated.summary["verdict"])
    assert "separat" not in " ".join(ladder(data, "bernoulli ~ x + c").summary["verdict"])


def test_large_counts_and_weights():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    data = pd.DataFrame(
        {"x": x, "n": rng.poisson(40_000 * np.exp(0.5 * x)), "payroll": rng.integers(4e9, 9e9, 200)}
    )
    climbed = ladder(data, "n ~ x", family="poisson")
    assert climbed.best == "poisson" and climbed.fits["negative_binomial"].converged
    assert_recovers(climbed.fits["poisson"], {"Intercept": np.log(40_000), "x": 0.5})
    data["y"] = x + 1e4 * rng.normal(size=200) / np.sqrt(data["payroll"])
    assert_recovers(fit(data, "y ~ x", weights="payroll"), {"x": 1, "sigma": 1e4})


@pytest.mark.parametrize("family", ["poisson", "binomial", "gamma", "normal"])
def test_weights_act_as_in_a_glm(family):
    import statsmodels.api as sm

    data = every_response(rows=1500).assign(w=lambda frame: 4 * frame["w"] ** 3)
    glm_family = {
        "poisson": sm.families.Poisson(),
        "binomial": sm.families.Binomial(),
        "normal": sm.families.Gaussian(),
    }
    y = data[family] / (data["trials"] if family == "binomial" else 1)
    theirs = sm.GLM(
        y,
        sm.add_constant(data[["x"]]),
        glm_family.get(family, sm.families.Gamma(sm.families.links.Log())),
        var_weights=data["w"] * (data["trials"] if family == "binomial" else 1),
        exposure=data["exposure"] if family == "poisson" else None,
    ).fit()
    ours = fit(data, f"{family} ~ x", family, weights="w", **roles_of(family))
    assert estimate(ours, "x") == pytest.approx(theirs.params["x"], abs=0.1 * theirs.bse["x"])
    assert estimate(ours, "x", "sd") == pytest.approx(theirs.bse["x"], rel=0.2 if family == "gamma" else 0.06)


def test_correlated_effects_are_estimated():
    rng = np.random.default_rng(0)
    effects = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 20)
    g, x = np.repeat(np.arange(20), 30), rng.normal(3, 1, 600)
    data = pd.DataFrame({"g": g, "x": x, "y": effects[g, 0] + effects[g, 1] * x + 0.2 * rng.normal(size=600)})
    assert estimate(fit(data, "y ~ x + (1 + x | g)", "hierarchical"), "cor(1,x|g)") == pytest.approx(
        np.corrcoef(effects.T)[0, 1], abs=0.15
    )
    assert not any("cor" in name for name in fit(data, "y ~ x + (1 + x || g)", "hierarchical").parameters)


def test_one_wild_outlier_leaves_the_priors_and_student_t_alone():
    data = every_response()
    wild = data.assign(normal=np.r_[1e9, data["normal"][1:]])
    climbed = ladder(wild, "normal ~ x + (1 | g)")
    assert climbed.best.startswith("student_t")
    assert_recovers(climbed.fits[climbed.best], {"x": 0.5})
    scales = [
        problem(each, "normal ~ x")
        .builder.assemble(climbed.fits["normal"].spec)
        .linears[0]
        .priors[1]
        .arguments[2]
        for each in (data, wild)
    ]
    assert scales[1] == pytest.approx(scales[0], rel=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": "studnet_t"}, 'Did you mean "student_t"'),
        ({"models": "poisson,normal", "weights": "w"}, "cannot compare"),
        ({"models": "hierarchical"}, "needs a group term"),
        ({"models": "poisson+heteroscedastic"}, "applies only to"),
        ({"family": "binomial"}, "needs --trials"),
        ({"family": "normal", "exposure": "exposure"}, "cannot use --exposure"),
        ({"prior": "sigam ~ HalfNormal(1)"}, 'Did you mean "sigma"'),
        ({"prior": "x ~ Normal(0)"}, r"write Normal\(mu, sigma\)"),
        ({"prior": "x ~ Normal(0, -1)"}, "above 0"),
        ({"prior": "x ~ __import__('os')"}, "must be one of"),
        ({"prior": "x ~ LKJ(2)"}, "for correlations"),
        ({"prior": "sigma = 0"}, "--se"),
        ({"prior": "nu = 0.5"}, "cannot be below 1"),
        ({"draws": 10**9}, "--draws must be"),
        ({"holdout": "x > 99"}, "matches no row"),
    ],
)
def test_bad_options_are_refused_before_fitting(options, message):
    with pytest.raises(InputError, match=message):
        problem(every_response(), "poisson ~ x", **options)


def test_a_response_without_scatter_is_refused():
    data = every_response()
    for y, message in ((3.5, "no scatter"), (2 * data["x"] + 1, "exactly")):
        with pytest.raises(InputError, match=message):
            problem(data.assign(y=y), "y ~ x")


def test_stated_priors_are_in_the_users_units():
    """With known errors and Normal priors the posterior is Normal, in closed form."""
    data = every_response(rows=12).assign(x=lambda frame: 100 + 10 * frame["x"])
    fitted = fit(
        data,
        "normal ~ x",
        se="se",
        prior="sigma = 0; Intercept ~ Normal(-3, 0.5); x ~ Normal(mu=0.05, sigma=0.004)",
    )
    X = np.column_stack([np.ones(12), data["x"]]) / data[["se"]].to_numpy()
    precision = np.diag([0.5**-2, 0.004**-2])
    covariance = np.linalg.inv(X.T @ X + precision)
    means = covariance @ (X.T @ (data["normal"] / data["se"]) + precision @ [-3, 0.05])
    for name, mean, sd in zip(("Intercept", "x"), means, np.sqrt(np.diag(covariance)), strict=True):
        assert [estimate(fitted, name), estimate(fitted, name, "sd")] == pytest.approx(
            [mean, sd], abs=0.06 * sd
        )


@pytest.mark.parametrize("rare", ["A first", "z last"])
def test_a_level_with_one_row_gets_no_sigma_of_its_own(rare):
    data = every_response()
    data.loc[0, "c"] = rare
    fitted = fit(data, "normal ~ x + c", "heteroscedastic")
    assert fitted.converged and len(fitted.draws.coefficients["sigma"].names) == 4
    assert (fitted.predict(data)["pred_status"] == "ok").all()


def test_a_row_that_can_shrink_its_own_sigma_is_survived():
    data = every_response(rows=40)
    data.loc[0, "x"] = 300
    assert list(ladder(data, "normal ~ x").fits) == ["ols", "normal", "student_t", "mixture"]
    assert ladder(data, "normal ~ x; sigma ~ x", models="heteroscedastic", draws=50).best is None
