"""Planted values come back from curves, credibility models and deep hierarchies."""

import numpy as np
import pandas as pd
import pytest
from ladders import assert_recovers, estimate, fit, ladder


def test_price_decay_by_country():
    rng = np.random.default_rng(0)
    country, t = np.repeat(np.arange(8), 40), rng.uniform(0, 1000, 320)
    z = rng.normal(0.0026, 0.0007, 8)
    data = pd.DataFrame(
        {"country": country, "t": t, "price": 500 + 3000 * np.exp(-z[country] * t) + rng.normal(0, 60, 320)}
    )
    climbed = ladder(data, "price ~ b0 + 3000 * exp(-z * t); b0 ~ 1; z ~ 1 + (1 | country)")
    assert climbed.best == "hierarchical"
    truth = {"b0~Intercept": 500, "z~Intercept": 0.0026, "z~sd(1|country)": 0.0007, "sigma": 60}
    assert_recovers(climbed.fits["hierarchical"], truth)


CURVES = {
    "a * x / (k + x)": ({"a": 210.0, "k": 0.06}, (0.02, 1.1)),
    "a * x^b": ({"a": 3e-4, "b": 2.7}, (10, 300)),
    "a * (1 - exp(-b * x))": ({"a": 238.0, "b": 5.5e-4}, (70, 8000)),
    "a * exp(-(x - m)^2 / (2 * s^2))": ({"a": 4e5, "m": 451.0, "s": 9.0}, (400, 500)),
    "lo + (hi - lo) / (1 + exp(-r * (x - mid)))": (
        {"lo": -2.0, "hi": 7.0, "r": 0.3, "mid": 2005.0},
        (1980, 2025),
    ),
    "a * exp(-b * x) + c": ({"a": -4e-9, "b": 2e6, "c": 9e-9}, (0, 2e-6)),
}


@pytest.mark.parametrize("curve", CURVES)
def test_starting_values_are_found_without_help(curve):
    truth, span = CURVES[curve]
    rng = np.random.default_rng(0)
    x = rng.uniform(*span, 80)
    mean = eval(curve.replace("^", "**"), {"x": x, "exp": np.exp, **truth})
    data = pd.DataFrame({"x": x, "y": mean + 0.05 * mean.std() * rng.normal(size=80)})
    fitted = fit(data, f"y ~ {curve}; " + "; ".join(f"{name} ~ 1" for name in truth))
    assert_recovers(fitted, {f"{name}~Intercept": value for name, value in truth.items()})


def test_district_credibility():
    rng = np.random.default_rng(0)
    exposure, rate = rng.lognormal(5, 1.8, 120), 0.07 * rng.lognormal(0, 0.35, 120)
    data = pd.DataFrame(
        {"district": np.arange(120), "exposure": exposure, "claims": rng.poisson(exposure * rate)}
    )
    fitted = fit(data, "claims ~ 1 + (1 | district)", "poisson+hierarchical", exposure="exposure")
    assert_recovers(fitted, {"Intercept": np.log(0.07), "sd(1|district)": 0.35})
    assert (
        fitted.summary()["loo"]["repaired"]["integration"] > 10
        and fitted.summary()["loo"]["rows_in_doubt"] == 0
    )
    groups = fitted.groups.assign(truth=lambda frame: rate[frame["group"].astype(int)]).sort_values(
        "exposure"
    )
    thin, thick = groups[:15], groups[-15:]
    assert thin["Z"].max() < 0.25 and thick["Z"].min() > 0.8
    assert thin["hdi_width"].mean() > 2.5 * thick["hdi_width"].mean()
    np.testing.assert_allclose(thick["Z"], thick["bs_Z"], atol=0.07)
    assert groups["truth"].between(groups["hdi_low"], groups["hdi_high"]).mean() > 0.87
    # The mean of the rate, which exp of the mean log would understate for a thin district.
    effects = fitted.draws.effects[0]
    rates = np.exp(fitted.draws.parameters()["Intercept"] + effects.values[:, 0]).mean(axis=1)
    np.testing.assert_allclose(fitted.groups["mean"], rates)


def test_three_tier_laplace_with_varying_scale():
    rng = np.random.default_rng(0)
    region = rng.integers(60, size=4000)
    kind, x = region // 12, rng.normal(size=4000)
    spreads = np.array([0.1, 0.1, 0.3, 0.6, 0.6])
    location = 7 + 0.5 * rng.normal(size=5)[kind] + (spreads.repeat(12) * rng.normal(size=60))[region]
    location += (0.4 + 0.1 * rng.normal(size=5)[kind]) * x
    log_scale = (
        -1
        + 0.3 * rng.normal(size=5)[kind]
        + (0.2 + 0.1 * rng.normal(size=5)[kind]) * x
        + 0.2 * rng.normal(size=60)[region]
    )
    data = pd.DataFrame(
        {
            "type": kind,
            "region": region % 12,
            "x": x,
            "y": location + np.exp(log_scale) * rng.laplace(size=4000),
        }
    )
    formula = (
        "y ~ x + (1 + x | type) + (1 | gr(type:region, by=type)); sigma ~ x + (1 + x | type) + (1 | "
        "type:region)"
    )
    fitted = fit(data, formula, "laplace+heteroscedastic+hierarchical")
    truth = {
        "Intercept": 7,
        "x": 0.4,
        "sigma~Intercept": -1,
        "sigma~x": 0.2,
        "sd(1|type)": 0.5,
        "sigma~sd(1|type:region)": 0.2,
    }
    assert_recovers(
        fitted, truth | {f"sd(1|type:region)[{index}]": spread for index, spread in enumerate(spreads)}
    )


def test_complete_no_and_partial_pooling_in_one_run():
    rng = np.random.default_rng(0)
    g = np.repeat(np.arange(40), rng.integers(2, 12, 40))
    data = pd.DataFrame({"g": g, "y": 5 + 0.6 * rng.normal(size=40)[g] + rng.normal(size=len(g))})
    climbed = ladder(data, "y ~ 1 + (1 | g)", models="normal,unpooled,hierarchical")
    own, partial = (climbed.fits[name].groups for name in ("unpooled", "hierarchical"))
    assert climbed.best == "hierarchical"
    np.testing.assert_allclose(own["mean"], own["observed"], atol=0.06)
    assert estimate(climbed.fits["unpooled"], "Intercept") == pytest.approx(own["observed"].mean(), abs=0.02)
    blend = partial["Z"] * partial["observed"] + (1 - partial["Z"]) * partial["population"]
    np.testing.assert_allclose(partial["mean"], blend, atol=0.04)


def test_group_terms_choose_between_a_curves_mirror_images():
    """Absorption and elimination rates can swap without changing one curve, but only the first varies."""
    rng = np.random.default_rng(0)
    s, t = np.arange(12).repeat(10), np.tile([0.25, 0.5, 1, 2, 3.5, 5, 7, 9, 12, 24], 12)
    ke, ka, cl = np.exp(-2.45), rng.lognormal(0.47, 0.6, 12)[s], rng.lognormal(-3.2, 0.17, 12)[s]
    y = 4.5 * ke * ka / cl * (np.exp(-ke * t) - np.exp(-ka * t)) / (ka - ke) + rng.normal(0, 0.5, 120)
    curve = "4.5 * exp(ke + ka - cl) * (exp(-exp(ke) * t) - exp(-exp(ka) * t)) / (exp(ka) - exp(ke))"
    fitted = fit(
        pd.DataFrame({"s": s, "t": t, "y": y}), f"y ~ {curve}; ke ~ 1; ka + cl ~ 1 + (1 | s)", "hierarchical"
    )
    assert_recovers(fitted, {"ke~Intercept": -2.45, "sigma": 0.5})
