"""Inputs on which a plausible shortcut gives a wrong number in silence."""

import numpy as np
import pandas as pd
import pytest
from ladders import estimate, every_response, fit, ladder, problem, verdict
from pace import slow_except
from scipy import integrate, special, stats

from hoggfit.errors import InputError
from hoggfit.jobs.totals import sum_batch
from hoggfit.model.recipe import Recipe
from hoggfit.posterior import Fit
from hoggfit.table import read_table


def totals(fitted, rows, by=None):
    means = fitted.predict(rows)["pred_mean"].to_numpy()
    return {
        label: total.describe(0.94) for label, total in sum_batch(fitted, read_table(rows), means, by).items()
    }


def total(fitted, rows):
    return totals(fitted, rows).popitem()[1]


def test_a_mean_that_rests_on_a_few_draws_is_capped_and_says_so(rng):
    k = np.repeat(list("ABD"), [300, 300, 6])
    z = np.r_[rng.normal(size=600), stats.norm.ppf((np.arange(6) + 0.5) / 6)]
    data = pd.DataFrame({"k": k, "y": np.exp(7 + z * np.select([k == "A", k == "B"], [0.6, 1.0], 1.7))})
    fits = [fit(data, "log(y) ~ k", "heteroscedastic", seed=seed) for seed in (1, 2, 3)]
    common, rare = (pd.concat([each.predict(data[at : at + 1]) for each in fits]) for at in (0, 605))
    assert set(common["pred_status"]) == {"ok"} and set(rare["pred_status"]) == {"capped_mean"}
    assert rare["pred_mean"].between(rare["pred_mean_low"], rare["pred_mean_high"]).all()
    assert rare["pred_mean"].max() < 1.1 * rare["pred_mean"].min() < 3 * np.exp(7 + 1.7**2 / 2)


@pytest.mark.parametrize(("left", "model"), [("y", "gamma+hierarchical"), ("log(y)", "hierarchical")])
def test_a_new_group_has_one_price_whatever_its_label(rng, left, model):
    line = rng.integers(3, size=300)
    data = pd.DataFrame({"line": line, "y": rng.gamma(3, np.exp(np.array([6, 7.2, 8.3])[line]) / 3)})
    new = pd.DataFrame({"line": [f"new {number}" for number in range(40)]})
    fits = [fit(data, f"{left} ~ 1 + (1 | line)", model, seed=seed) for seed in (1, 2)]
    first, second = (each.predict(new).drop(columns="line").drop_duplicates() for each in fits)
    assert len(first) == 1 and first["pred_mean_low"][0] < first["pred_mean"][0] < first["pred_mean_high"][0]
    assert second["pred_mean"][0] == pytest.approx(first["pred_mean"][0], rel=0.1)
    assert {each["mean"] for each in totals(fits[0], new, "line").values()} == {first["pred_mean"][0]}


def test_a_new_groups_effect_is_integrated_exactly(rng):
    g, x = np.arange(40).repeat(10), rng.normal(size=400)
    data = pd.DataFrame({"g": g, "x": x, "y": rng.poisson(np.exp(3 + rng.normal(0, 1, 40)[g] + 0.3 * x))})
    fitted = fit(data, "y ~ x + (1 | g)", "poisson+hierarchical", prior="sd(1|g) = 1.2")
    p, new = fitted.draws.parameters(), pd.DataFrame({"g": "new", "x": 0.5, "y": [0, 20, 3000]})
    eta, scored = p["Intercept"] + 0.5 * p["x"], fitted.predict(new)
    np.testing.assert_allclose(scored["pred_mean"], np.exp(eta + 1.2**2 / 2).mean(), rtol=1e-6)
    grid = np.linspace(-6, 12, 9001)
    population = stats.norm.pdf(grid[:, None], eta[::8], 1.2).mean(axis=1)
    exact = integrate.trapezoid(stats.poisson.pmf(new[["y"]], np.exp(grid)) * population, grid)
    np.testing.assert_allclose(scored["pred_log_score"], np.log(exact), atol=0.06)


@pytest.mark.parametrize("tau", [3, 30])
@pytest.mark.parametrize("formula", ["y ~ 1 + (1 | g)", "y ~ a + 0 * x; a ~ 1 + (1 | g)"])
def test_groups_far_apart_are_left_out_at_their_exact_score(rng, tau, formula):
    g = np.arange(30).repeat(10)
    data = pd.DataFrame({"g": g, "x": 1.0, "y": tau * rng.normal(size=30)[g] + rng.normal(size=300)})
    own = "a~" * ("a ~" in formula)
    prior = f"{own}Intercept ~ Normal(0, 1e4); sigma = 1; {own}sd(1|g) = {tau}"
    fitted = fit(data, formula, "hierarchical", prior=prior, loo_group="g")
    others = (data["y"].sum() - np.bincount(g % 10, data["y"])[g % 10]) / 270
    exact = stats.norm.logpdf(data["y"], others, np.sqrt(1 + tau**2 + (tau**2 + 0.1) / 27))
    assert fitted.summary()["group_cv"]["elpd"] == pytest.approx(exact.sum(), abs=1.5)


def test_a_log_of_zeros_gives_no_absurd_mean(rng):
    data = pd.DataFrame(
        {"season": np.repeat(["dry", "wet"], 60), "y": rng.gamma(2, 1, 120) * (rng.random(120) < 0.5)}
    )
    climbed = ladder(data.round(2), "log(y + 0.00001) ~ season")
    best = climbed.fits[climbed.best]
    assert "balance" in best.summary()["checks"]["failed"] and "--family tweedie" in verdict(climbed)
    scored = best.predict(data)
    assert scored["pred_mean"].isna().all() and set(scored["pred_status"]) == {"no_mean"}


@pytest.mark.parametrize("decimals", [0, 17])
def test_the_root_of_zero_has_a_finite_score(rng, decimals):
    g, x = rng.integers(10, size=400), rng.normal(size=400)
    y = (np.maximum(2 + 0.3 * x + rng.normal(0, 0.9, 10)[g] + rng.normal(0, 0.6, 400), 0) ** 2).round(
        decimals
    )
    climbed = ladder(
        pd.DataFrame({"g": g, "x": x, "y": y}), "sqrt(y) ~ x + (1 | g)", models="normal,hierarchical"
    )
    assert (y == 0).any() and -400 < climbed.summary["models"]["normal"]["elpd_diff"] < -100
    assert np.isfinite(climbed.fits["hierarchical"].predict(climbed.problem.table)["pred_log_score"]).all()


def test_a_weighted_total_is_of_weight_times_response(rng):
    data = pd.DataFrame({"c": rng.choice(["a", "b"], 200), "payroll": rng.lognormal(10, 1, 200)})
    data["ratio"] = rng.gamma(data["payroll"] / 1e4, 0.02 / (data["payroll"] / 1e4))
    found = total(fit(data, "ratio ~ c", "gamma", weights="payroll"), data)
    assert found["low"] < data["ratio"] @ data["payroll"] < found["high"]
    assert found["mean"] == pytest.approx(data["ratio"] @ data["payroll"], rel=0.01)


@pytest.mark.parametrize("absent", [0, np.nan])
def test_a_policy_with_no_claims_still_has_a_mean(rng, absent):
    claims = rng.poisson(0.4, 200).astype(float)
    severity = np.where(claims > 0, rng.gamma(2 * claims + 1e-9, 1000 / np.fmax(claims, 1)), np.nan)
    data = pd.DataFrame(
        {"x": rng.normal(size=200), "claims": np.where(claims > 0, claims, absent), "y": severity}
    )
    fitted = fit(data, "y ~ x", "gamma", weights="claims")
    scored, alone = fitted.predict(data), fitted.predict(data[["x"]])
    assert set(scored["pred_status"]) <= {"ok", "extrapolated"}
    np.testing.assert_array_equal(scored["pred_mean"], alone["pred_mean"])
    assert total(fitted, data)["mean"] == pytest.approx(np.nansum(claims * severity), rel=0.05)


def test_a_relativity_is_a_ratio_of_means(rng):
    c, age = rng.choice(["a", "b"], 1000), rng.uniform(20, 80, 1000)
    data = pd.DataFrame({"c": c, "age": age, "y": rng.lognormal(7, np.where(c == "a", 0.5, 1.0))})
    fits = ladder(
        data, "y ~ c + bs(age, df=4)", models="gamma,log_y,log_y+heteroscedastic,student_t+log_y"
    ).fits
    rows = pd.DataFrame({"c": ["a", "b"], "age": 50})
    for name, fitted in fits.items():
        key, column = ("relativities", "pred_mean") if "+" not in name else ("median_ratios", "pred_median")
        assert fitted.summary().keys() & {"relativities", "median_ratios"} == {key}
        first, second = fitted.predict(rows)[column]
        assert list(fitted.summary()[key]) == ["c[b]"]
        assert fitted.summary()[key]["c[b]"]["median"] == pytest.approx(second / first, rel=0.02)
    assert "Intercept" not in fit(data, "y ~ age", "gamma").summary()["relativities"]
    assert "Intercept" in fit(data, "y ~ c + center(age)", "gamma").summary()["relativities"]


def test_a_level_of_ties_keeps_the_scale_of_its_step(rng):
    data = pd.DataFrame(
        {"k": np.repeat(["a", "z"], [200, 30]), "y": np.r_[rng.normal(50, 1.5, 200).round(), [50] * 30]}
    )
    scored = fit(data, "y ~ k", "heteroscedastic").predict(data[-1:]).iloc[0]
    assert 49.2 < scored["pred_low"] < 49.5 and 50.5 < scored["pred_high"] < 50.8
    assert -0.2 < scored["pred_log_score"] <= 0


def test_an_exact_line_with_one_slip(tmp_path):
    units = np.arange(1, 25)
    data = pd.DataFrame({"units": units, "bill": (20 + 3.5 * units) * np.where(units == 21, 10, 1)})
    data.to_csv(tmp_path / "bills.csv", index=False)
    climbed = ladder(tmp_path / "bills.csv", "bill ~ units")
    assert estimate(climbed.fits[climbed.best], "units") == pytest.approx(3.5, abs=0.005)
    assert "file line 22." in verdict(climbed) and climbed.fits["student_t"].converged
    assert "curve" not in verdict(climbed)


@pytest.mark.parametrize("groups", [8, 60])
def test_a_group_split_in_two_gets_both_of_its_modes(rng, groups):
    g = np.arange(groups).repeat(10)
    y = np.r_[rng.normal(0, 18, groups)[g] + 0.45 * rng.standard_t(3, len(g)), 0, 0.5, 25, 25.5]
    data = pd.DataFrame({"g": np.r_[g, [groups] * 4], "y": y})
    prior = "Intercept = 0; sigma = 0.45; nu = 3; sd(1|g) = 18"
    fitted = fit(data, "y ~ 1 + (1 | g)", "student_t+hierarchical", prior=prior)
    grid = np.linspace(-10, 35, 9001)
    exact = special.softmax(
        stats.t.logpdf(y[-4:, None], 3, grid, 0.45).sum(axis=0) + stats.norm.logpdf(grid, 0, 18)
    )
    assert fitted.converged
    assert np.mean(fitted.draws.effects[0].values[-1, 0] > 12.75) == pytest.approx(
        exact[grid > 12.75].sum(), abs=0.04
    )


@pytest.mark.parametrize("terms", slow_except(["", " + (1 | g)"], ""))
def test_two_modes_among_many_predictors_are_both_found_or_the_fit_fails(rng, terms):
    X = rng.normal(size=(100, 10))
    y = 4 * X[:, 0] + rng.normal(0, 0.3, 100)
    data = pd.DataFrame(np.r_[X, X]).add_prefix("x").assign(y=np.r_[y, -y], se=0.3, g=np.arange(200) % 20)
    formula = "y ~ " + " + ".join(data.columns[:10]) + terms
    fitted = fit(data, formula, "mixture" + "+hierarchical" * bool(terms), se="se")
    assert fitted.summary()["second_mode_share"] > 0.05 and (fitted.converged or terms)
    assert not fitted.converged or np.mean(fitted.parameters["x0"] > 0) == pytest.approx(0.5, abs=0.06)


def test_a_rare_levels_tail_is_sampled(rng):
    data = pd.DataFrame(
        {"c": ["z"] * 40 + ["a"] * 4000, "y": np.r_[[1] * 4, [0] * 36, rng.poisson(0.1, 4000)]}
    )
    fitted = fit(data, "y ~ 0 + c", "poisson", prior="c ~ Normal(0, 1000)", draws=10_000)
    assert "tail" in fitted.summary()["tries"][0]["faults"][0]
    rates = np.exp(fitted.parameters["c[z]"].ravel())
    assert stats.gamma.cdf(np.quantile(rates, 0.005), 4, scale=1 / 40) == pytest.approx(0.005, abs=0.0015)


def test_group_scales_are_also_given_at_the_predictors_means(rng):
    effects = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 25)
    g, x = np.arange(25).repeat(20), rng.normal(size=500)
    data = pd.DataFrame(
        {"g": g, "x": 10 + x - x.mean(), "y": effects[g, 0] + effects[g, 1] * x + rng.normal(0, 0.3, 500)}
    )
    far, near = (
        fit(each, "y ~ x + (1 + x | g)", "hierarchical") for each in (data, data.assign(x=data["x"] - 10))
    )
    assert estimate(far, "cor(1,x|g)") < -0.9
    for name in ("cor(1,x|g)", "sd(1|g)"):
        assert estimate(far, f"{name} at means") == pytest.approx(estimate(near, name), abs=0.02)


@pytest.mark.parametrize(
    ("formula", "model", "prior"),
    [
        ("I(trials + 1e7) ~ x * c + (1 + t | g)", "student_t+hierarchical", None),
        ("trials ~ t; sigma ~ t", "mixture+heteroscedastic", "t = 0.123456789"),
        ("normal ~ t + (1 + t | g)", "unpooled", None),
        ("normal ~ t + (1 + t + x | gr(c:h, by=c))", "hierarchical", "sd(1|c:h) ~ HalfNormal(2)"),
    ],
)
def test_logged_priors_stated_again_give_the_same_model(formula, model, prior):
    first = problem(every_response(), formula, models=model, prior=prior)
    spec = Recipe.parse(model)
    logged = first.builder.build(spec)
    again = "; ".join(f"{name} ~ {text}" for name, text in logged.prior_texts.items())
    restated = problem(every_response(), formula, models=model, prior=again).builder.build(spec)
    assert restated.prior_texts == logged.prior_texts
    np.testing.assert_array_equal(restated.to_prior, logged.to_prior)
    for ours, theirs in zip(restated.varying, logged.varying, strict=True):
        np.testing.assert_array_equal(ours.centres, theirs.centres)
    for ours, theirs in zip(restated.free_priors, logged.free_priors, strict=True):
        assert ours.canonical()[1:] == pytest.approx(
            theirs.canonical()[1:], abs=1e-4 * theirs.canonical().scale, rel=0
        )


def test_a_note_that_cannot_be_honoured_is_refused():
    with pytest.raises(InputError, match="cannot be stated with predictors at their means"):
        problem(every_response(), "normal ~ x", prior="x ~ Normal(0, 1), with the predictors at their means")


@pytest.mark.parametrize(
    ("formula", "model"),
    [
        ("normal ~ t + (1 + t | g)", "hierarchical"),
        ("poisson ~ t + (1 | g/h)", "negative_binomial+hierarchical"),
    ],
)
def test_pymc_predicts_from_the_stored_draws(tmp_path, formula, model):
    import pymc as pm

    data = every_response(rows=100)
    fit(data, formula, model).save(tmp_path)
    stored, name = Fit.load(tmp_path), formula.split()[0]
    built, tree = stored.pymc_model(data), stored.to_arviz()
    assert {variable.name for variable in built.free_RVs} <= set(tree["posterior"].data_vars)
    with built:
        theirs = pm.sample_posterior_predictive(tree, progressbar=False, random_seed=0)[
            "posterior_predictive"
        ][name]
    ours = stored.to_arviz(data, predictive=True)["posterior_predictive"][name]
    assert float(theirs.std()) == pytest.approx(float(ours.std()), rel=0.03)
    np.testing.assert_allclose(
        theirs.mean(("chain", "draw")), stored.predict(data)["pred_mean"], atol=0.1 * float(ours.std())
    )


@pytest.mark.parametrize("keeps_rows", [True, False])
def test_only_the_training_table_is_taken_as_the_training_table(tmp_path, keeps_rows):
    data = every_response(rows=50)
    fit(data, "normal ~ x").save(tmp_path)
    if not keeps_rows:
        (tmp_path / "rows.parquet").unlink()
    stored = Fit.load(tmp_path)
    assert stored.to_arviz(data[::-1], log_likelihood=True)["log_likelihood"].sizes["line"] == 50
    for other in (data.assign(x=data["x"].where(data.index < 3, 0.5)), data[:49], data.iloc[[0, *range(49)]]):
        with pytest.raises(InputError, match="is not the table that this model was trained on"):
            stored.to_arviz(other, log_likelihood=True)


@pytest.mark.parametrize("as_file", [False, True])
def test_a_declared_order_sets_the_baseline_and_the_success(rng, tmp_path, as_file):
    codes = rng.integers(3, size=200)
    data = pd.DataFrame(
        {
            "dose": pd.Categorical.from_codes(codes + 1, ["none", "low", "mid", "high"], ordered=True),
            "y": codes + rng.normal(0, 0.3, 200),
            "risk": pd.Categorical.from_codes(
                (codes + rng.normal(size=200) > 1).astype(int), ["low", "high"], ordered=True
            ),
        }
    )
    data.to_parquet(tmp_path / "doses.parquet", row_group_size=7)
    source = tmp_path / "doses.parquet" if as_file else data
    fitted = fit(source, "y ~ dose")
    assert list(fitted.parameters) == ["Intercept", "dose[mid]", "dose[high]", "sigma"]
    assert fitted.predict(pd.DataFrame({"dose": ["high"]}))["pred_mean"][0] == pytest.approx(2, abs=0.1)
    assert estimate(fit(source, "risk ~ dose", "bernoulli"), "dose[high]") > 1
    assert problem(source, "y ~ 1", holdout="dose >= mid").held_out.n_rows == (codes > 0).sum()


def test_errors_on_the_wrong_scale_are_caught(rng):
    y = rng.lognormal(6, 0.5, 30)
    data = pd.DataFrame({"x": rng.normal(size=30), "y": y, "error": 0.1 * y})
    with pytest.raises(InputError, match=r'"error" dwarf the response.*on the scale of log10\(y\), not of y'):
        problem(data, "log10(y) ~ x", se="error")
    assert "times the whole spread" in problem(data.assign(error=1e5), "y ~ x", se="error").notices[0]
    assert not problem(data, "y ~ x", se="error").notices
