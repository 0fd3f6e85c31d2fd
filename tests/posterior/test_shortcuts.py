"""A figure from only some of the draws or rows keeps within the error that docs/accuracy.md states."""

import numpy as np
import pandas as pd
import pytest
from ladders import estimate, fit
from scipy import special, stats

from hoggfit.checks.row_figures import PIT_ERROR
from hoggfit.design import encode_new_rows
from hoggfit.posterior.new_groups import NewGroups
from hoggfit.table import read_table


def test_count_quantiles_hold_at_a_vast_exposure(rng):
    fitted = fit(
        pd.DataFrame({"e": np.ones(200), "y": rng.poisson(2, 200)}), "y ~ 1", "poisson", exposure="e"
    )
    rates = np.exp(fitted.parameters["Intercept"].ravel())
    for exposure in (10, 1e3, 1e6):
        row = fitted.predict(pd.DataFrame({"e": [exposure]}), prob=0.8).iloc[0]
        for name, level in (("pred_low", 0.1), ("pred_median", 0.5), ("pred_high", 0.9)):
            below, at = stats.poisson.cdf(row[name] - np.array([[1], [0]]), exposure * rates).mean(axis=1)
            assert below - 0.0025 < level < at + 0.0025


def test_the_population_in_the_group_table_is_a_new_rows_without_its_effect(rng):
    g = rng.integers(20, size=40_000)
    fitted = fit(
        pd.DataFrame({"g": g, "y": rng.normal(size=20)[g] + rng.normal(size=40_000)}),
        "y ~ 1 + (1 | g)",
        "hierarchical",
    )
    allowed = 3 * estimate(fitted, "Intercept", "sd") / 400**0.5
    np.testing.assert_allclose(fitted.groups["population"], estimate(fitted, "Intercept"), atol=allowed)


def test_loo_pit_and_fitted_values_agree_with_all_the_draws(rng):
    g = rng.integers(600, size=12_000)
    data = pd.DataFrame({"g": g, "y": rng.normal(size=600)[g] + rng.normal(size=12_000)})
    fitted = fit(data, "y ~ 1 + (1 | g)", "hierarchical")
    p, some = fitted.draws.parameters(), np.flatnonzero(fitted.rows["pareto_k"] < 0.4)[:1500]
    mu = p["Intercept"] + fitted.draws.effects[0].values[g[some], 0]
    z = (data["y"].to_numpy()[some, None] - mu) / p["sigma"]
    errors = fitted.rows["loo_pit"][some] - (
        special.softmax(z**2 / 2 + np.log(p["sigma"]), axis=1) * special.ndtr(z)
    ).sum(axis=1)
    assert np.sqrt(np.mean(errors**2)) < PIT_ERROR and errors.abs().max() < 5 * PIT_ERROR
    np.testing.assert_allclose(fitted.rows["fitted"][some], mu.mean(axis=1))


def test_pit_and_step_scores_of_new_rows_agree_with_all_the_draws(rng):
    x = rng.normal(size=25)
    fitted = fit(
        pd.DataFrame({"x": x, "y": (x + np.exp(x / 2) * rng.normal(size=25)).round()}),
        "y ~ x",
        "heteroscedastic",
    )
    new = pd.DataFrame({"x": rng.uniform(-2, 2, 200), "y": rng.integers(-2, 3, 200)})
    p, scored = (
        fitted.row_draws(encode_new_rows(fitted.encoding, read_table(new))).values(np.arange(200)),
        fitted.predict(new),
    )
    below, at, above = (
        stats.norm.cdf(new[["y"]] + shift, p["mu"], p["sigma"]).mean(axis=1) for shift in (-0.5, 0, 0.5)
    )
    np.testing.assert_allclose(scored["pred_pit"], at, atol=0.004)
    likely = above - below > 0.001
    np.testing.assert_allclose(scored["pred_log_score"][likely], np.log(above - below)[likely], atol=0.02)


@pytest.mark.parametrize(("count", "error"), [(1, 1e-8), (2, 1e-6), (3, 1e-3), (4, 3e-3)])
def test_quadrature_over_a_new_groups_effects(rng, count, error):
    """The mean of exp(u) is e^0.5 for each of the parameters, whose effects have an sd of 1."""
    names, data = "abcd"[:count], pd.DataFrame({"g": np.arange(60) % 6, "x": 1.0, "y": rng.gamma(3, size=60)})
    formula = f"y ~ x * exp({' + '.join(names)}); " + "; ".join(f"{name} ~ 1 + (1 | g)" for name in names)
    prior = "; ".join(f"{name}~sd(1|g) = 1; {name}~Intercept = 0" for name in names)
    fitted = fit(data, formula, "gamma+hierarchical", prior=prior)
    rows = fitted.row_draws(encode_new_rows(fitted.encoding, read_table(data[:1].assign(g=99))), 4)
    nodes = NewGroups(rows, np.arange(1)).quadrature()
    mean = sum(weight * np.exp(linear.sum(axis=0)) for weight, linear in nodes)
    np.testing.assert_allclose(mean, np.exp(count / 2), rtol=error)


def test_a_fine_step_is_scored_by_its_density(rng):
    fitted = fit(
        pd.DataFrame({"y": rng.normal(0, 51, 200).round()}),
        "y ~ 1",
        prior="Intercept = 0; sigma ~ Uniform(50.5, 51)",
    )
    y, sigma = np.array([[0], [150], [350]]), fitted.parameters["sigma"].ravel()
    exact = np.log((stats.norm.sf(y - 0.5, 0, sigma) - stats.norm.sf(y + 0.5, 0, sigma)).mean(axis=1))
    np.testing.assert_allclose(
        fitted.predict(pd.DataFrame({"y": y[:, 0]}))["pred_log_score"], exact, atol=0.001
    )


def test_the_weights_of_far_rows_agree_with_all_the_draws(rng):
    y = rng.standard_t(3, 12_000)
    fitted = fit(pd.DataFrame({"y": y}), "y ~ 1", "student_t")
    mu, sigma, nu = (fitted.parameters[name].ravel() for name in ("Intercept", "sigma", "nu"))
    exact = ((nu + 1) / (nu + ((y[:500, None] - mu) / sigma) ** 2)).mean(axis=1)
    np.testing.assert_allclose(fitted.rows["t_weight"][:500], exact, atol=0.02)


def test_the_mean_of_a_root_has_its_closed_form(rng):
    fitted = fit(pd.DataFrame({"y": rng.normal(9, 1, 50) ** 2}), "sqrt(y) ~ 1")
    exact = np.mean(fitted.parameters["Intercept"] ** 2 + fitted.parameters["sigma"] ** 2)
    assert fitted.predict(pd.DataFrame({"y": [1.0]}))["pred_mean"][0] == pytest.approx(exact, rel=1e-6)


def test_the_pit_of_a_row_whose_group_is_integrated_out(rng):
    data = pd.DataFrame(
        {"g": np.arange(160) // 2, "y": rng.normal(size=80).repeat(2) + rng.normal(0, 0.2, 160)}
    )
    prior = "Intercept ~ Normal(0, 2); sd(1|g) = 1; sigma ~ LogNormal(-1.6, 0.1)"
    fitted = fit(data, "y ~ 1 + (1 | g)", "hierarchical", prior=prior)
    assert fitted.summary()["loo"]["repaired"]["integration"] > 20
    mu, sigma = (fitted.parameters[name].ravel() for name in ("Intercept", "sigma"))
    y, share = data[["y"]].to_numpy(), 1 / (1 + sigma**2)
    partner = y.reshape(-1, 2)[:, ::-1].reshape(-1, 1)
    left_out = stats.norm(mu + share * (partner - mu), np.sqrt(sigma**2 + 1 - share))
    exact = (special.softmax(-left_out.logpdf(y), axis=1) * left_out.cdf(y)).sum(axis=1)
    repaired = fitted.rows["pareto_k"] > 0.7
    np.testing.assert_allclose(fitted.rows["loo_pit"][repaired], exact[repaired], atol=0.01)


def test_the_share_of_stray_intervals_agrees_with_all_the_rows(rng):
    x = rng.uniform(0, 1, 20_000)
    data = pd.DataFrame({"x": x, "y": rng.gamma(1 + 8 * x)})
    fitted = fit(data, "y ~ x")
    exact = (fitted.predict(data)["pred_low"] < 0).mean()
    assert fitted.summary()["checks"]["impossible"]["stray_intervals"] == pytest.approx(exact, abs=0.03)
