"""What a run with no options makes of each kind of response, and which model it calls best."""

import numpy as np
import pandas as pd
import pytest
from defaults import STUDIES
from ladders import assert_recovers, estimate, every_response, fit, ladder, problem, verdict
from pace import slow_except
from scipy import optimize, stats

from hoggfit.checks.comparison import clearly_better
from hoggfit.design.recording import recording_step

HOGG = ["ols", "normal", "heteroscedastic", "student_t"]


def table(rng, rows, make):
    x = rng.normal(size=rows)
    return pd.DataFrame({"x": x, "c": rng.choice(list("abc"), rows), "y": make(x)})


@pytest.mark.parametrize(
    ("best", "slope", "make"),
    [
        ("poisson", 0.5, lambda rng, x: rng.poisson(np.exp(2 + 0.5 * x))),
        (
            "negative_binomial",
            0.5,
            lambda rng, x: rng.poisson(np.exp(2.5 + 0.5 * x) * rng.gamma(3, 1 / 3, 400)),
        ),
        ("gamma", 0.5, lambda rng, x: rng.gamma(1.5, 900 * np.exp(0.5 * x)).round(2)),
        ("log_y", 0.5, lambda rng, x: rng.lognormal(7 + 0.5 * x, 1.1).round(2)),
        ("beta", 1, lambda rng, x: rng.beta(8 / (1 + np.exp(-x)), 8 / (1 + np.exp(x)))),
        ("normal", 3, lambda rng, x: rng.normal(100 + 3 * x, 10).round()),  # as variable as Poisson counts
    ],
)
def test_the_response_is_read_and_the_hogg_rungs_come_first(rng, best, slope, make):
    climbed = ladder(table(rng, 400, lambda x: make(rng, x)), "y ~ x")
    assert list(climbed.fits)[:4] == HOGG
    assert (climbed.best, climbed.summary["checks_pass"]) == (best, True)
    assert_recovers(climbed.fits[best], {"x": slope})
    assert climbed.summary["models"][best]["balance"] == pytest.approx(1, abs=0.1)


def test_plain_counts_skip_the_hogg_rungs_unless_they_are_asked_for(rng):
    data = table(rng, 600, lambda x: rng.poisson(np.exp(x / 2) * rng.gamma(0.2, 5, 600)))
    assert list(ladder(data, "y ~ x").fits) == ["poisson", "negative_binomial"]
    asked = ladder(data, "y ~ x", family="normal")
    assert list(asked.fits)[:4] == HOGG and not any(
        "mixture" in name or "poisson" in name for name in asked.fits
    )
    # Most rows tie at 0, yet no scale collapses onto them: a step's probability is at most 1.
    assert asked.fits["student_t"].converged and (asked.fits["student_t"].rows["elpd_loo"] <= 0).all()
    assert not asked.summary["checks_pass"] and "--family poisson" in verdict(asked)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("gamma ~ x", {"se": "se"}),
        ("gamma ~ a * exp(b * x); a + b ~ 1", {}),
        ("sqrt(gamma) ~ x", {}),
        ("gamma ~ x; sigma ~ t", {}),
        ("gamma ~ x", {"prior": "x ~ Normal(1, 1)"}),
        ("gamma ~ x", {"prior": "sigma ~ HalfNormal(1)"}),
    ],
)
def test_what_the_user_states_pins_the_scale(formula, options):
    assert not any(spec.is_bounded for spec in problem(every_response(), formula, **options).plan.possible)
    assert any(
        spec.is_bounded for spec in problem(every_response(), "gamma ~ x", prior="nu = 4").plan.possible
    )


@pytest.mark.parametrize(
    ("values", "step"),
    [
        ([0, 3, 12], 3),
        ([1200, 1250, 900], 50),
        ([0.15, 2.4, -7.05], 0.15),
        ([1e9, 0.3, 1.7], 0.1),
        ([3e-9, 4.5e-9], 1.5e-9),
        ([1 / 3, 2 / 3, 2 / 3, 5 / 3], 1 / 3),
        ([np.pi, np.e, 2**0.5], 0),
    ],
)
def test_the_recording_step(values, step):
    assert recording_step(np.array(values, dtype=float)) == pytest.approx(step, rel=1e-9, abs=0)


@pytest.mark.parametrize(("model", "sd"), [("normal", 0.6), ("student_t", 2), ("gamma", 1), ("log_y", 1)])
def test_a_rounded_response_is_scored_by_the_probability_of_its_step(rng, model, sd):
    data = table(rng, 300, lambda x: np.maximum(rng.normal(6 + x, sd) // 0.5 * 0.5, 0.5))
    fitted = fit(data, "y ~ x", model)
    p = {name: values.ravel() for name, values in fitted.parameters.items()}
    eta = p["Intercept"] + p["x"] * data[["x"]].to_numpy()
    y, law = (
        data[["y"]].to_numpy(),
        {
            "normal": lambda: stats.norm(eta, p["sigma"]),
            "student_t": lambda: stats.t(p["nu"], eta, p["sigma"]),
            "gamma": lambda: stats.gamma(p["shape"], scale=np.exp(eta) / p["shape"]),
            "log_y": lambda: stats.lognorm(p["sigma"], scale=np.exp(eta)),
        }[model](),
    )
    per_step, weights = (law.cdf(y + 0.25) - law.cdf(y - 0.25)) / 0.5, 1 / law.pdf(y)
    np.testing.assert_allclose(
        fitted.predict(data)["pred_log_score"], np.log(per_step.mean(axis=1)), atol=0.01
    )
    sound = fitted.rows["pareto_k"] < 0.3
    left_out = np.log((weights * per_step).sum(axis=1) / weights.sum(axis=1))
    np.testing.assert_allclose(fitted.rows["elpd_loo"][sound], left_out[sound], atol=0.01)


def test_loads_that_were_set_in_steps_are_not_taken_as_rounded(rng):
    load = np.arange(1, 21).repeat(2) * 50.0
    fitted = fit(pd.DataFrame({"load": load, "stretch": load + rng.normal(0, 0.5, 40)}), "load ~ stretch")
    assert_recovers(fitted, {"sigma": 0.5})


def test_stated_groups_stay_even_where_they_add_nothing(rng):
    data = table(rng, 200, lambda x: x + rng.normal(size=200)).assign(g=np.arange(200) % 10)
    climbed = ladder(data, "y ~ x + (1 | g)")
    assert list(climbed.fits)[:5] == [*HOGG, "hierarchical"] and climbed.best == "hierarchical"
    assert ladder(data, "y ~ x; sigma ~ c").best == "heteroscedastic"
    assert ladder(data, "y ~ x + (1 | g)", models="normal").best == "normal"


def test_no_model_is_best_if_those_with_the_stated_terms_fail(rng):
    data = table(rng, 40, lambda x: x + rng.normal(size=40)).assign(own=1.0 * (np.arange(40) < 2))
    data.loc[1, ["x", "y"]] = data.loc[0, ["x", "y"]]  # these two can shrink their own sigma to nothing
    prior = "sigma~own ~ Normal(0, 30)"
    climbed = ladder(
        data, "y ~ x + own; sigma ~ own", models="normal,heteroscedastic", prior=prior, draws=200
    )
    passed, failed = climbed.summary["models"].values()
    assert passed["converged"] and not failed["converged"]
    assert (climbed.best, climbed.summary["checks_pass"]) == (None, False)
    assert "all of the formula's terms" in verdict(climbed)
    assert [failed[key] for key in ("elpd_loo", "elpd_se", "p_loo", "elpd_diff")] == [None] * 4


def test_a_higher_scorer_with_a_wrong_total_is_passed_over(rng):
    claims = table(rng, 1500, lambda x: 500 * np.exp(0.2 * x) * (rng.pareto(2.5, 1500) + 0.2))
    climbed = ladder(claims, "y ~ x", models="normal,student_t")
    assert (climbed.best, climbed.summary["passed_over"]) == ("normal", "student_t")
    assert climbed.summary["models"]["student_t"]["balance"] < 0.8 and "passed over" in verdict(climbed)
    climbed = ladder(claims, "y ~ x", family="gamma")
    assert climbed.fits[climbed.best].predict(claims)["pred_mean"].sum() == pytest.approx(
        claims["y"].sum(), rel=0.1
    )


def test_outliers_that_mask_one_another_are_found_and_named(rng):
    """Four giants far from a short main sequence turn the least-squares slope round."""
    x = np.r_[rng.normal(4.4, 0.1, 43), rng.normal(3.5, 0.01, 4)]
    y = np.r_[5 + 3 * (x[:43] - 4.4) + rng.normal(0, 0.25, 43), rng.normal(6, 0.2, 4)]
    climbed = ladder(pd.DataFrame({"x": x, "y": y}), "y ~ x")
    assert estimate(climbed.fits["ols"], "x") < 0 and climbed.best == "mixture"
    assert_recovers(climbed.fits["mixture"], {"x": 3})
    assert "44, 45, 46, 47" in verdict(climbed) and climbed.summary["suggestion"] is None


def test_tied_models_that_disagree_give_way_to_the_higher_score(rng):
    x = np.r_[rng.normal(size=16), 6, 6.2, 6.4]
    data = pd.DataFrame({"x": x, "y": np.r_[x[:16] + rng.normal(0, 0.45, 16), -3, -2, -2.6]})
    climbed = ladder(data, "y ~ x", models="normal,mixture")
    normal, mixture = climbed.fits.values()
    assert not clearly_better(mixture.pointwise() - normal.pointwise())
    assert climbed.best == "mixture" and "different stories: x is" in verdict(climbed)


def test_a_mixture_that_only_reshapes_the_noise_is_passed_over(rng):
    data = table(rng, 4000, lambda x: 25 / (1 + np.exp(-0.5 * x - 1.2 * rng.normal(size=4000))) - 3)  # marks
    climbed = ladder(data, "y ~ x", models="normal,mixture")
    assert (climbed.best, climbed.summary["passed_over"]) == ("normal", "mixture")


@pytest.mark.parametrize("levels", [(0, 1), (-1, 1), (1, 2), ("no", "yes"), ("high", "low")])
def test_priors_leave_interactions_to_the_data_under_any_coding(rng, levels):
    cells = np.indices((2, 2, 2)).reshape(3, -1).repeat(3, axis=1)
    y = 55 + 4 * np.prod(2 * cells - 1, axis=0) + 3 * cells[0] + rng.normal(0, 5, 24)
    data = pd.DataFrame(dict(zip("NPK", np.array(levels)[cells], strict=True))).assign(y=y)
    ols, normal = ladder(data, "y ~ N * P * K", models="ols,normal").fits.values()
    for name in ols.summary()["parameters"].keys() - {"sigma"}:
        assert abs(estimate(normal, name) - estimate(ols, name)) < estimate(ols, name, "sd") / 3, name


def test_an_exact_tie_is_seldom_called_clear(rng):
    """The best Normal and the best Laplace have the same expected log score for this Student-t."""

    def best_rivals(law):
        return stats.laplace(scale=2 * law.expect(lb=0)), stats.norm(scale=law.std())

    def gap(nu):
        return np.subtract(*(rival.entropy() for rival in best_rivals(stats.t(nu))))

    law = stats.t(optimize.brentq(gap, 4, 12))
    rivals = best_rivals(law)
    for rows in (100, 1000):
        y = law.rvs((2000, rows), random_state=rng)
        gains = rivals[0].logpdf(y) - rivals[1].logpdf(y)
        assert np.mean([clearly_better(each) or clearly_better(-each) for each in gains]) <= 0.05


@pytest.mark.parametrize("name", slow_except(["clean", "positive", "whole"], "positive"))
def test_clean_lines_are_normal_and_green(name):
    assert STUDIES[name].share(10) >= STUDIES[name].low
