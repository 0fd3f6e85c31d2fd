"""Responses with limits, zeros and ranks, from the table to predictions."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from defaults import STUDIES
from ladders import (
    assert_recovers,
    estimate,
    every_response,
    fit,
    ladder,
    problem,
    verdict,
    with_limits,
    with_zeros,
)
from pace import slow_except
from scipy import optimize, special, stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

from hoggfit.design import encode_new_rows
from hoggfit.errors import InputError
from hoggfit.plots import gallery
from hoggfit.posterior import Fit, Stack
from hoggfit.report.content import content
from hoggfit.table import read_table


def claims(rows=1500, seed=0):
    """Log-Normal losses, of which those under a deductible are unseen and those over a limit are cut."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    loss = np.exp(7 + 0.5 * x + rng.normal(size=rows))
    deductible, limit = rng.choice([np.nan, 300, 1000], rows), rng.choice([np.nan, 3000, 8000], rows)
    table = pd.DataFrame({"x": x, "paid": np.fmin(loss, limit), "deductible": deductible, "limit": limit})
    return table[~(loss < deductible)].reset_index(drop=True)


LIMITS = {"right_censored": "paid>=limit", "truncated_below": "deductible"}


@pytest.fixture(scope="module")
def limited():
    return fit(claims(), "paid ~ x", "lognormal", **LIMITS)


def log_likelihoods(table, intercept, slope, sigma):
    law = stats.lognorm(sigma, scale=np.exp(intercept + slope * table["x"].to_numpy()))
    seen = np.where(table["paid"] >= table["limit"], law.logsf(table["paid"]), law.logpdf(table["paid"]))
    return seen - law.logsf(table["deductible"].fillna(0))


def test_a_deductible_and_a_limit_give_the_likelihoods_own_answer(limited):
    table = claims()
    best = optimize.minimize(lambda p: -log_likelihoods(table, *p).sum(), [7, 0.5, 1], method="Nelder-Mead")
    for name, value in zip(("Intercept", "x", "sigma"), best.x, strict=True):
        assert abs(estimate(limited, name) - value) < 0.2 * estimate(limited, name, "sd")
    assert limited.summary()["elpd_loo"] == pytest.approx(-best.fun - 3, abs=0.5)
    assert not limited.checks.failed and limited.summary()["balance"] == pytest.approx(1, abs=0.03)
    assert stats.kstest(limited.rows["loo_pit"], "uniform").pvalue > 0.01


def test_predictions_are_of_the_true_loss_and_scores_of_the_recorded_one(limited, caplog, tmp_path):
    limited.save(tmp_path)
    table, draws = claims(300, seed=1), {name: v.ravel()[:, None] for name, v in limited.parameters.items()}
    scored = Fit.load(tmp_path).predict(table)
    assert "uncensored, untruncated paid" in caplog.text
    means = np.exp(draws["Intercept"] + draws["x"] * table["x"].to_numpy() + draws["sigma"] ** 2 / 2)
    np.testing.assert_allclose(scored["pred_mean"], means.mean(axis=0), rtol=1e-6)
    bare = limited.predict(table[["x"]])
    pd.testing.assert_frame_equal(bare.filter(like="pred_"), scored[bare.filter(like="pred_").columns])
    by_draw = log_likelihoods(table, *draws.values())
    np.testing.assert_allclose(
        scored["pred_log_score"], special.logsumexp(by_draw, 0) - np.log(4000), atol=1e-6
    )
    impossible = limited.predict(table[:1].assign(paid=100.0, deductible=300.0))
    assert impossible["pred_log_score"][0] == -np.inf and impossible["pred_status"][0] == "ok"


def test_ignoring_the_limits_is_hinted_at_and_is_wrong():
    table = claims().query("limit == 3000")
    climbed = ladder(table, "paid ~ x", models="log_y")
    assert 'give --right-censored "paid>=3000"' in " ".join(climbed.summary["notices"])
    assert estimate(climbed.fits["log_y"], "sigma") < 0.85
    assert not problem(table, "paid ~ x", right_censored="paid>=3000").notices[1:]
    assert not problem(every_response(500).round(1), "normal ~ x").notices


def test_cells_with_a_sign_are_censored_as_flags_would_have_them(tmp_path, rng):
    x = rng.normal(size=200)
    y = np.exp(6.5 + x + 0.7 * rng.normal(size=200)).round(1)
    flags = pd.DataFrame({"x": x, "y": y.clip(200, 5000), "low": y < 200, "high": y > 5000})
    cells = np.select(
        [y < 200, y > 5000], [rng.choice(["<200", "< 200,0", "≤200"], 200), ">5.000,0"], y.astype(str)
    )
    signed = pd.DataFrame({"x": x, "y": [c if c[0] in "<>≤" else c.replace(".", ",") for c in cells]})
    signed.to_csv(tmp_path / "lab.csv", sep=";", decimal=",", index=False)
    climbed = ladder(tmp_path / "lab.csv", "y ~ x", models="log_y")
    assert (
        f"censored in {flags['low'].sum() + flags['high'].sum()} of 200 rows" in climbed.summary["notices"][0]
    )
    ours, theirs = (
        climbed.fits["log_y"],
        fit(flags, "y ~ x", "log_y", left_censored="low", right_censored="high"),
    )
    assert estimate(ours, "x") == pytest.approx(estimate(theirs, "x"), abs=0.005)
    scores = [
        each.predict(rows)["pred_log_score"] for each, rows in ((ours, tmp_path / "lab.csv"), (theirs, flags))
    ]
    np.testing.assert_allclose(*scores, atol=0.03)


def test_a_strict_sign_on_counts_leaves_out_its_end():
    design = problem(
        pd.DataFrame({"n": ["<3", "<=3", ">7", ">=7", "4", "5", "6"]}), "n ~ 1", family="poisson"
    ).design
    np.testing.assert_array_equal(
        np.floor(design.ranges[:4]), [[-np.inf, 2], [-np.inf, 3], [7, np.inf], [6, np.inf]]
    )


@pytest.mark.parametrize("labels", [("<=50K", ">50K"), ("<50", ">=50")])
def test_two_labels_with_signs_stay_labels(labels):
    table = every_response().assign(y=lambda t: np.array(labels)[t["bernoulli"]])
    assert problem(table, "y ~ x").plan.first.name == "bernoulli"


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"truncated_below": 1.5}, r'"y" has 1 value below its own --truncated-below \(row 1\)'),
        ({}, {"truncated_above": "end"}, r"1 value above its own --truncated-above \(row 6\)"),
        ({}, {"right_censored": "y>0"}, r"6 values censored on the right \(rows 1.*every row"),
        ({}, {"interval_end": "end"}, r'"end" has 1 value below the response \(row 6\)'),
        ({}, {"right_censored": "y>4", "left_censored": "y>5"}, r"censored in two ways at once \(row 6\)"),
        ({}, {"right_censored": "state"}, r'is no flag.*"state=open"'),
        ({}, {"right_censored": "state=opn"}, r'no label "opn"'),
        ({"flag": [1, 0, None, 0, 0, 1]}, {"right_censored": "flag"}, r"1 value missing \(row 3\)"),
        ({"y": ["1", "2", "<LOD", "4", "5", "6"]}, {}, r"\(row 3\).*write the limit, as in <0.5"),
        ({}, {"truncated_below": "deductable"}, r'no column "deductable"'),
        ({"y": [0, 2, 3, 4, 5, 6]}, {"left_censored": "y<=0", "models": "gamma"}, r"cannot reach \(row 1\)"),
        ({}, {"right_censored": "y>5", "models": "tweedie"}, "cannot be censored or truncated"),
        ({}, {"right_censored": "y>5", "models": "ols"}, "would take every value as exact"),
        ({}, {"right_censored": "y>5", "models": "normal,poisson"}, "LOO cannot compare"),
        ({}, {"models": "gamma+zero_inflated"}, "For amounts or shares, use hurdle"),
        ({}, {"models": "hurdle"}, "is for counts, amounts and shares"),
        ({"y": [0, 0, 0, 0, 0, 2.5]}, {"models": "tweedie"}, "no amounts to model"),
        ({"y": [0, -1, 2, 3, 0, 2.5]}, {"models": "gamma+hurdle"}, r"1 value of 0 or less.*\(row 2\)"),
        ({"y": list("abcabc")}, {}, "no multinomial model.*--ranks"),
        ({"y": list("abcabc")}, {"models": "ordinal"}, "no multinomial model.*--ranks"),
        ({"y": list("abcabc")}, {"ranks": "a,b"}, 'has "c", which --ranks lacks'),
        ({}, {"models": "ordinal", "prior": "threshold[1|2] ~ Normal(0, 1)"}, "State every threshold"),
    ],
)
def test_impossible_input_is_refused_with_its_rows(change, options, message):
    table = pd.DataFrame({"x": [1, 3, 2, 5, 4, 7], "y": [1, 2, 3, 4, 5, 6], "end": [2, 3, None, 9, 9, 5]})
    with pytest.raises(InputError, match=message):
        problem(table.assign(state=["closed", "open"] * 3, **change), "y ~ x", **options)


def test_a_model_whose_unseen_values_are_impossible_is_passed_over():
    climbed = ladder(claims(600).dropna(subset="deductible"), "paid ~ x", models="normal,log_y", **LIMITS)
    assert climbed.best == "log_y" and "impossible" in climbed.fits["normal"].checks.failed


@pytest.mark.slow
def test_censored_times_get_a_weibull_unasked(rng):
    x, stop = rng.normal(size=600), rng.uniform(0, 30, 600)
    time = 10 * np.exp(0.4 * x) * rng.weibull(3, 600)
    table = pd.DataFrame({"x": x, "time": np.minimum(time, stop), "alive": time > stop})
    climbed = ladder(table, "time ~ x", right_censored="alive", family="gamma")
    assert (
        climbed.best == "weibull" and climbed.summary["checks_pass"] and "uncensored time" in verdict(climbed)
    )
    assert_recovers(
        climbed.fits["weibull"], {"x": 0.4, "shape": 3, "Intercept": np.log(10 * special.gamma(4 / 3))}
    )


@pytest.mark.parametrize(
    "name", slow_except(["pareto", "tweedie", "beta_binomial", "ordinal"], "pareto", "ordinal")
)
def test_a_new_likelihood_is_picked_where_it_is_true(name):
    table = every_response(3000, groups=1)
    options = {"tweedie": {"exposure": "exposure"}, "beta_binomial": {"trials": "trials"}}.get(name, {})
    climbed = ladder(table, f"{name} ~ x", **options)
    assert climbed.best == name and climbed.summary["checks_pass"]


@pytest.mark.parametrize("name", ["zeros", "no zeros"])
@pytest.mark.slow
def test_extra_zeros_are_picked_where_they_are_planted(name):
    assert STUDIES[name].low <= STUDIES[name].share(5) <= STUDIES[name].high


def amounts(rows=800, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    is_paid = rng.random(rows) < special.expit(0.3 - x)
    return pd.DataFrame({"x": x, "y": is_paid * rng.gamma(6, np.exp(0.4 * x) / 6)})


@pytest.mark.slow
def test_zeros_that_follow_the_predictors_are_found_in_any_unit():
    small, large = (ladder(amounts().assign(y=lambda t, k=k: k * t["y"]), "y ~ x") for k in (1e-4, 1e6))
    assert small.best == large.best == "gamma+hurdle+varying_zeros" and large.summary["checks_pass"]
    assert_recovers(large.fits[large.best], {"x": 0.4, "hu~x": 1, "hu~Intercept": -0.3, "shape": 6})
    # Only the densities of the values above 0 have a unit, in every model alike.
    shift = np.count_nonzero(amounts()["y"]) * np.log(1e10)
    for name in ("normal", "tweedie", "log_y+hurdle", large.best):
        ours, theirs = (each.summary["models"][name]["elpd_loo"] for each in (small, large))
        assert ours - theirs == pytest.approx(shift, abs=0.5), name
    for name in ("power", "x"):
        assert estimate(small.fits["tweedie"], name) == pytest.approx(
            estimate(large.fits["tweedie"], name), abs=2e-3
        )


def test_a_zero_is_scored_by_its_probability_in_every_model():
    table = amounts(300).round(2)
    fits = ladder(table, "y ~ x", models="normal,gamma+hurdle").fits
    rows, draws = (
        table.query("y == 0")[:5],
        {name: v.ravel()[:, None] for name, v in fits["normal"].parameters.items()},
    )
    law = stats.norm(draws["Intercept"] + draws["x"] * rows["x"].to_numpy(), draws["sigma"])
    expected = np.log((law.cdf(0.005) - law.cdf(-0.005)).mean(axis=0))
    np.testing.assert_allclose(fits["normal"].predict(rows)["pred_log_score"], expected, atol=2e-3)
    np.testing.assert_allclose(
        fits["gamma+hurdle"].predict(rows)["pred_log_score"], np.log(estimate(fits["gamma+hurdle"], "hu"))
    )
    mixed = Stack(list(fits.values()), [0.2, 0.8]).predict(rows)
    assert (mixed["pred_low"] <= 0).all() and (mixed["pred_high"] > 0).all()


@pytest.mark.parametrize("model", ["tweedie", "gamma+hurdle+varying_zeros", "log_y+hurdle+varying_zeros"])
def test_quantiles_means_and_totals_with_an_atom(model):
    fitted, rows = fit(amounts(), "y ~ x", model), pd.DataFrame({"x": np.linspace(-3, 4.5, 9)})
    scored, draws = fitted.predict(rows), np.vstack([each for _, each in fitted.simulate(rows)])
    assert (scored["pred_low"] == 0).any() and (scored["pred_high"] > 0).any()
    assert (np.abs(draws.mean(axis=1) - scored["pred_mean"]) < 4 * draws.std(axis=1) / 4000**0.5).all()
    for name, level in (("pred_low", 0.03), ("pred_median", 0.5), ("pred_high", 0.97)):
        ends = scored[[name]].to_numpy()
        assert ((draws < ends).mean(axis=1) < level + 0.03).all() and (
            (draws <= ends).mean(axis=1) > level - 0.03
        ).all()


def test_a_statement_brings_its_trait():
    table = with_zeros(every_response())
    assert "zi~t" in fit(table, "poisson ~ x; zi ~ t", "poisson").parameters
    assert problem(table, "poisson ~ x; zi ~ t").plan.first.name == "poisson+zero_inflated"
    assert problem(table, "gamma ~ x; hu ~ t").plan.first.name == "gamma+hurdle"
    assert problem(table, "ones ~ x; zoi ~ t").plan.first.name == "beta+hurdle"


def test_a_column_may_be_called_power(tmp_path):
    fitted = fit(every_response().rename(columns={"t": "power"}), "tweedie ~ x + power", "tweedie")
    fitted.save(tmp_path)
    loaded = Fit.load(tmp_path).parameters
    assert abs(loaded["power"].mean()) < 0.3 and 1 < loaded["likelihood power"].mean() < 2


LEVELS = ["none", "mild", "moderate", "severe", "fatal"]


def ranked():
    table = every_response(400)
    return table.assign(
        y=pd.Categorical.from_codes(table["ordinal"] - 1, LEVELS, ordered=True), x=table["x"] + 50
    )


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_ordered_labels_are_ordinal_unasked_and_agree_with_statsmodels(link, tmp_path):
    table = ranked()
    climbed = ladder(table, "y ~ x", link=link)
    assert list(climbed.fits) == ["ordinal"] and climbed.summary["checks_pass"]
    climbed.fits["ordinal"].save(tmp_path)
    fitted, theirs = (
        Fit.load(tmp_path),
        OrderedModel(table["y"], table[["x"]], distr=link).fit(method="newton", disp=False),
    )
    cuts = theirs.model.transform_threshold_params(theirs.params.to_numpy())[1:-1]
    assert list(fitted.parameters) == [
        "x",
        *(f"threshold[{a}|{b}]" for a, b in pairwise(LEVELS)),
    ]
    for name, value in zip(fitted.parameters, [theirs.params["x"], *cuts], strict=True):
        assert abs(estimate(fitted, name) - value) < 0.15 * estimate(fitted, name, "sd")
    scored = fitted.predict(table[:20])
    chances = scored[[f"pred_prob[{level}]" for level in LEVELS]].to_numpy()
    np.testing.assert_allclose(chances, theirs.predict(table[["x"]][:20]), atol=0.01)
    np.testing.assert_allclose(chances @ np.arange(1, 6), scored["pred_mean"])
    np.testing.assert_allclose(
        np.log(chances[np.arange(20), table["ordinal"][:20] - 1]), scored["pred_log_score"]
    )


def test_ranks_may_be_listed_or_be_numbers_on_any_grid():
    table = ranked()
    listed = fit(table.astype({"y": str}), "y ~ x", "ordinal", ranks=", ".join(LEVELS))
    stars = fit(table.assign(y=table["ordinal"] / 2 - 1.5), "y ~ x", "ordinal")
    assert estimate(listed, "threshold[none|mild]") == pytest.approx(estimate(stars, "threshold[-1|-0.5]"))
    ours, theirs = (each.predict(table[["x"]][:30]) for each in (stars, listed))
    for name in ("pred_mean", "pred_low", "pred_median", "pred_high"):
        np.testing.assert_allclose(ours[name], theirs[name] / 2 - 1.5, atol=1e-9)
    assert stars.summary()["elpd_loo"] - listed.summary()["elpd_loo"] == pytest.approx(400 * np.log(2))


WHOLE = {
    "limits": ("normal ~ x + (1 | k)", "hierarchical"),
    "extra zeros": ("poisson ~ x + (1 | k); zi ~ t", "poisson+hierarchical"),
    "hurdle on logs": ("gamma ~ x + (1 | k)", "log_y+hurdle+varying_zeros+hierarchical"),
    "ones": ("ones ~ x + (1 | k)", "beta+hurdle+hierarchical"),
    "tweedie": ("tweedie ~ x + (1 | k)", "tweedie+hierarchical"),
    "ordinal": ("ordinal ~ x + (1 | k)", "ordinal+hierarchical"),
}


@pytest.mark.parametrize("case", slow_except(WHOLE, "limits", "hurdle on logs", "ordinal"))
def test_each_kind_has_its_plots_report_pymc_model_and_scores_for_new_groups(case, caplog, tmp_path):
    import pymc as pm

    table, options = (
        with_limits(every_response(), "normal") if case == "limits" else (with_zeros(every_response()), {})
    )
    formula, model = WHOLE[case]
    climbed = ladder(table, formula, models=model, **options)
    fitted, design = climbed.fits[model], climbed.problem.design
    charts = gallery.model_charts(fitted, design, None) | gallery.ladder_charts(
        climbed.summary, climbed.fits, fitted, design
    )
    assert {
        "fit",
        "ppc",
        "residuals",
        "shrinkage",
        "effects",
    } <= charts.keys() and "Could not" not in caplog.text
    assert content(climbed.summary, fitted, design)["equation"]

    fitted.save(tmp_path)
    loaded = Fit.load(tmp_path)
    tree = loaded.to_arviz(table, log_likelihood=True)
    scores = special.logsumexp(next(iter(tree["log_likelihood"].values())), axis=(0, 1)) - np.log(4000)
    np.testing.assert_allclose(loaded.predict(table)["pred_log_score"], scores, atol=0.02)
    with loaded.pymc_model(table) as built:
        assert {each.name for each in built.free_RVs} <= set(tree["posterior"])
        drawn = pm.sample_posterior_predictive(
            tree.isel(draw=slice(100), missing_dims="ignore"), progressbar=False, random_seed=1
        )
    ours = loaded.likelihood.transform.inverse(next(iter(drawn["posterior_predictive"].values())).to_numpy())
    assert ours.mean() == pytest.approx(loaded.predict(table)["pred_mean"].mean(), rel=0.06)

    # A new group's score is the average, over the groups that it might be, of a known one's.
    rows = table[:12].assign(k="new")
    new = loaded.row_draws(encode_new_rows(loaded.encoding, read_table(rows)))
    plain = special.logsumexp(loaded.tape.log_likelihood(*new.inputs(np.arange(12))), axis=1) - np.log(4000)
    known = loaded.row_draws(design).inputs(np.arange(12))
    offsets = scores[:12] - special.logsumexp(loaded.tape.log_likelihood(*known), axis=1) + np.log(4000)
    np.testing.assert_allclose(loaded.predict(rows)["pred_log_score"], plain + offsets, atol=0.1)
