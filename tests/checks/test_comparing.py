"""LOO, its repairs, and the choice among models."""

import numpy as np
import pandas as pd
import pytest
from ladders import every_response, fit, ladder, problem, verdict
from scipy import special, stats

from hoggfit.errors import InputError

FLAT = "Intercept ~ Normal(0, 1e9); x ~ Normal(0, 1e9); sigma ~ HalfNormal(1e9)"


def test_pointwise_loo_equals_arviz_on_the_same_draws():
    import arviz as az

    fitted = fit(
        every_response(rows=200), "log(gamma) ~ x + (1 + x | g)", "student_t+heteroscedastic+hierarchical"
    )
    theirs = az.loo(fitted.to_arviz(log_likelihood=True), pointwise=True)
    assert fitted.summary()["loo"]["method"] == "psis"
    np.testing.assert_allclose(fitted.rows["elpd_loo"], theirs.elpd_i, rtol=0, atol=1e-6)
    np.testing.assert_allclose(fitted.rows["pareto_k"], theirs.pareto_k, rtol=0, atol=1e-6)
    assert [fitted.summary()["elpd_se"], fitted.summary()["p_loo"]] == pytest.approx([theirs.se, theirs.p])


def exact_loo(x, y):
    """Under flat priors on the line and on sigma, each left-out row has a Student-t density."""
    scores = []
    for row in range(len(y)):
        X, rest = np.column_stack([np.ones(len(x)), x]), np.arange(len(y)) != row
        line, squares = np.linalg.lstsq(X[rest], y[rest])[:2]
        freedom, leverage = len(y) - 4, X[row] @ np.linalg.solve(X[rest].T @ X[rest], X[row])
        scores.append(
            stats.t.logpdf(y[row], freedom, X[row] @ line, np.sqrt(squares[0] / freedom * (1 + leverage)))
        )
    return np.array(scores)


@pytest.mark.parametrize("outlier", [6, 30, 1e4])
def test_a_gross_outlier_is_repaired_to_the_closed_form(outlier):
    rng = np.random.default_rng(0)
    x = rng.normal(size=30)
    y = x + np.r_[outlier, rng.normal(size=29)]
    fitted = fit(pd.DataFrame({"x": x, "y": y}), "y ~ x", prior=FLAT)
    assert (
        fitted.summary()["loo"]["repaired"] == {"refit": 1} and fitted.summary()["loo"]["rows_in_doubt"] == 0
    )
    assert fitted.summary()["elpd_loo"] == pytest.approx(exact_loo(x, y).sum(), abs=0.5)
    assert fitted.summary()["checks"]["influential_rows"][0]["line"] == 1


def gaussian_loo(y, covariance):
    precision = np.linalg.inv(covariance)
    return stats.norm.logpdf(precision @ y / np.diag(precision), scale=np.diag(precision) ** -0.5)


@pytest.mark.parametrize(
    ("size", "term", "method"), [(1, "1", "integration"), (2, "1", "integration"), (2, "1 + x", "k-fold")]
)
def test_many_high_k_rows_in_small_groups(size, term, method):
    """With the scales fixed, the model is Gaussian and LOO has a closed form."""
    rng = np.random.default_rng(0)
    g, x = np.arange(80).repeat(size), rng.normal(size=80 * size)
    same = g[:, None] == g
    covariance = 4 + same * (1 + np.outer(x, x) * ("x" in term)) + 0.04 * np.eye(len(g))
    y = np.linalg.cholesky(covariance) @ rng.normal(size=len(g))
    prior = "Intercept ~ Normal(0, 2); sigma = 0.2; sd(1|g) = 1" + "; sd(x|g) = 1" * ("x" in term)
    fitted = fit(
        pd.DataFrame({"g": g, "x": x, "y": y}), f"y ~ 1 + ({term} || g)", "hierarchical", prior=prior
    )
    repaired = fitted.rows["pareto_k"] > 0.7
    assert fitted.summary()["loo"]["repaired"][method] >= 10 and fitted.summary()["loo"]["rows_in_doubt"] == 0
    errors = (fitted.rows["elpd_loo"] - gaussian_loo(y, covariance))[repaired]
    assert abs(errors.mean()) < 0.03 and errors.abs().max() < 0.4
    assert fitted.summary()["elpd_loo"] == pytest.approx(gaussian_loo(y, covariance).sum(), abs=0.03 * len(g))


def test_an_outlier_in_a_hierarchy_is_bridged_to_the_closed_form():
    rng = np.random.default_rng(0)
    g = np.arange(20).repeat(40)
    y = rng.normal(size=20)[g] + np.r_[60, rng.normal(size=799)]
    fitted = fit(
        pd.DataFrame({"g": g, "y": y}),
        "y ~ 0 + (1 | g)",
        "hierarchical",
        prior="sd(1|g) ~ HalfNormal(2); sigma ~ HalfNormal(5)",
    )
    sigma, tau = np.meshgrid(np.geomspace(0.7, 3.5, 900), np.linspace(0.002, 4, 400))

    def log_evidence(g, y):
        total = stats.halfnorm.logpdf(tau, scale=2) + stats.halfnorm.logpdf(sigma, scale=5) + np.log(sigma)
        for own in (y[g == level] for level in range(20)):
            total += (
                stats.norm.logpdf(own.mean(), scale=np.hypot(tau, sigma / np.sqrt(len(own))))
                - np.log(len(own)) / 2
            )
            total -= (len(own) - 1) / 2 * np.log(2 * np.pi * sigma**2) + len(own) * own.var() / (2 * sigma**2)
        return special.logsumexp(total)

    assert fitted.rows["elpd_loo"][0] == pytest.approx(
        log_evidence(g, y) - log_evidence(g[1:], y[1:]), abs=0.3
    )


def test_models_of_log_y_are_scored_on_ys_scale():
    data = every_response(rows=400)
    logged = fit(data, "log(gamma) ~ x")
    climbed = ladder(data, "gamma ~ x + (1 | g)", family="gamma")
    assert (
        list(climbed.fits)[:4] == ["gamma", "gamma+heteroscedastic", "log_y", "student_t+log_y"]
        and climbed.best == "gamma+hierarchical"
    )
    assert climbed.fits["log_y"].summary()["elpd_loo"] == pytest.approx(logged.summary()["elpd_loo"])
    line = np.polyfit(data["x"], np.log(data["gamma"]), 1)
    plug_in = stats.lognorm.logpdf(
        data["gamma"], logged.summary()["noise"]["sigma"], scale=np.exp(np.polyval(line, data["x"]))
    )
    assert logged.summary()["elpd_loo"] == pytest.approx(plug_in.sum() - 3, abs=1)


def test_near_identical_models_tie_and_the_simpler_wins():
    climbed = ladder(every_response(rows=40, groups=1), "normal ~ x")
    assert (
        list(climbed.fits) == ["ols", "normal", "heteroscedastic", "student_t", "mixture"]
        and climbed.best == "normal"
    )
    assert sum(model["weight"] or 0 for model in climbed.summary["models"].values()) == pytest.approx(1)
    assert "cannot be told apart" in verdict(climbed)
    assert "no evidence of heavy tails" in climbed.summary["models"]["student_t"]["finding"]


def test_tails_hidden_by_groups_are_found():
    rng = np.random.default_rng(0)
    g, x = rng.integers(12, size=600), rng.normal(size=600)
    data = pd.DataFrame({"g": g, "x": x, "y": x + np.linspace(-8, 8, 12)[g] + rng.standard_t(3, 600)})
    climbed = ladder(data, "y ~ x + (1 | g)")
    assert climbed.fits["student_t"].summary()["noise"]["nu"] > 20
    assert climbed.best == "student_t+hierarchical" and "heavy contamination" in verdict(climbed)


def test_leaving_groups_out_matches_the_closed_form():
    rng = np.random.default_rng(0)
    g = np.arange(8).repeat(10)
    y = 3 * rng.normal(size=8)[g] + rng.normal(size=80)
    prior = "Intercept ~ Normal(0, 1000); sigma = 1; sd(1|g) = 3"
    fitted = fit(
        pd.DataFrame({"g": g, "y": y}), "y ~ 1 + (1 | g)", "hierarchical", prior=prior, loo_group="g"
    )
    others = (y.sum() - np.bincount(g, y)[g]) / 70
    expected = stats.norm.logpdf(y, others, np.sqrt(10 + 9.1 / 7)).sum()
    assert fitted.summary()["group_cv"]["elpd"] == pytest.approx(expected, abs=3)
    assert fitted.summary()["elpd_loo"] > expected + 40


@pytest.mark.parametrize("rule", ["year", "year >= 2024", "day>2023-06-01", "period=p2024"])
def test_held_out_rows_are_scored_and_not_fitted(rule):
    year = np.resize([2021, 2022, 2023, 2024], 200)
    data = every_response(rows=200).assign(
        year=year, day=[f"{y}-03-01" for y in year], period=[f"p{y}" for y in year]
    )
    climbed = ladder(data, "normal ~ x", models="normal", holdout=rule)
    expected = fit(data[year < 2024], "normal ~ x").predict(data[year == 2024])["pred_log_score"].mean()
    assert (climbed.summary["rows_used"], climbed.summary["rows_dropped"]) == (150, 0)
    assert climbed.fits["normal"].record.metrics()["holdout_log_score"] == pytest.approx(expected)


@pytest.mark.parametrize("shape", [np.square, lambda x: 2 * np.sin(1.5 * x)])
def test_curvature_is_named_with_a_formula_that_cures_it(shape):
    data = every_response(rows=400).rename(columns={"x": "engine size"})
    data["y"] = data["normal"] + shape(data["engine size"])
    climbed = ladder(data, "y ~ `engine size` + t + (1 | g)", models="hierarchical")
    (found,) = climbed.fits["hierarchical"].summary()["checks"]["curvature"]
    assert (
        found["predictor"] == "engine size"
        and "fits badly" in verdict(climbed)
        and found["formula"] in verdict(climbed)
    )
    assert fit(data, found["formula"], "hierarchical").summary()["checks"]["curvature"] == []


def test_checks_pass_the_right_model_and_name_what_is_wrong_with_another():
    data = every_response(rows=1000, groups=1)
    climbed = ladder(data, "negative_binomial ~ x", exposure="exposure")
    wrong, right = (model["checks"] for model in climbed.summary["models"].values())
    assert right["problems"] == [] and right["prior_driven"] == []
    assert "zeros" in " ".join(wrong["problems"]) and wrong["dispersion"] > 1.5
    assert fit(data, "normal ~ x", prior="x ~ Normal(0, 0.02)").summary()["checks"]["prior_driven"][0] == "x"


@pytest.mark.parametrize(
    ("formula", "family"), [("bernoulli ~ c + (1 | g)", None), ("negative_binomial ~ 1", "poisson")]
)
def test_a_frequency_table_gives_what_its_expansion_does(formula, family):
    rows = every_response(rows=3000, groups=25)[[formula.split()[0], "c", "g"]]
    counted = rows.value_counts().reset_index(name="n")
    long, short = ladder(rows, formula, family=family), ladder(counted, formula, family=family, weights="n")
    assert short.best == long.best != next(iter(long.fits))
    for ours, theirs in zip(short.summary["models"].values(), long.summary["models"].values(), strict=True):
        for key in ("elpd_loo", "elpd_se", "elpd_diff_se", "p_loo"):
            assert ours[key] == pytest.approx(theirs[key], abs=0.7)
        assert bool(ours["checks"]["problems"]) == bool(theirs["checks"]["problems"])


@pytest.mark.parametrize("model", ["hierarchical", "binomial+hierarchical"])
def test_the_true_model_of_one_row_groups_passes_its_checks(model):
    rng = np.random.default_rng(0)
    x, effect = rng.normal(size=(2, 300))
    data = pd.DataFrame({"x": x, "id": range(300), "n": 500, "se": 0.1})
    y = rng.binomial(500, special.expit(x + effect / 2)) if "+" in model else rng.normal(x + effect / 2, 0.1)
    options = {"trials": "n"} if "+" in model else {"se": "se", "prior": "sigma = 0"}
    checks = fit(data.assign(y=y), "y ~ x + (1 | id)", model, **options).summary()["checks"]
    assert checks["problems"] == [] and checks["metrics"]["loo_coverage_50"] == pytest.approx(0.5, abs=0.08)


def test_a_prior_that_binds_is_named():
    assert (
        "x"
        in fit(every_response(), "normal ~ x", prior="x ~ Uniform(0.8, 3)").summary()["checks"][
            "prior_driven"
        ]
    )


def test_labels_are_held_out_in_the_order_of_their_numbers_or_not_at_all():
    data = every_response(rows=120).assign(
        period=[f"P{n % 12 + 1}" for n in range(120)], month=["Jan", "Feb"] * 60
    )
    assert problem(data, "normal ~ x", holdout="period >= P10").held_out.n_rows == 30
    assert '"period" is "P12"' in problem(data, "normal ~ x", holdout="period").notices[0]
    with pytest.raises(InputError, match="no order"):
        problem(data, "normal ~ x", holdout="month")


def test_a_thin_groups_effect_on_the_scatter_is_integrated_out_too():
    data = every_response(rows=120).assign(k=np.arange(120) // 3)
    data.loc[0, "normal"] += 12
    fitted = fit(data, "normal ~ x; sigma ~ 1 + (1 | k)", "heteroscedastic+hierarchical")
    assert fitted.converged and fitted.summary()["loo"]["high_k_rows"] and fitted.rows["residual"][0] > 2


@pytest.mark.parametrize(
    ("name", "model", "options"),
    [
        ("weibull", "weibull", {"right_censored": "end"}),
        ("poisson", "poisson+zero_inflated", {}),
        ("ordinal", "ordinal", {}),
    ],
)
def test_repairs_of_limits_zeros_and_ranks_equal_a_fit_without_the_row(name, model, options):
    data, model = (
        every_response(rows=100).assign(k=lambda t: t["g"].mask(t.index < 8, t.index)),
        f"{model}+hierarchical",
    )
    data.loc[:7, ["weibull", "poisson", "ordinal", "end"]] = 9, 30, 3, 0
    formula, options = f"{name} ~ x + (1 | k)", options | {"prior": "sd(1|k) = 4"}
    whole = fit(data, formula, model, **options)
    row = whole.rows["pareto_k"][:8].argmax()
    assert whole.rows["pareto_k"][row] > 0.7 and "integration" in whole.summary()["loo"]["repaired"]
    without = fit(data.drop(row), formula, model, **options).predict(data[row : row + 1])
    assert whole.rows["elpd_loo"][row] == pytest.approx(without["pred_log_score"].item(), abs=0.1)
