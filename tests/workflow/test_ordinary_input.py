"""Ordinary models that a strict reading would refuse."""

import numpy as np
import pandas as pd
import pytest
from ladders import assert_recovers, estimate, fit, ladder, problem

from hoggfit.errors import InputError
from hoggfit.posterior import Fit


@pytest.mark.parametrize("absent", [("west", "petrol"), ("east", "diesel"), ("east", "petrol")])
@pytest.mark.parametrize("terms", ["region * fuel", "region:fuel", "0 + region:fuel", "x * region * fuel"])
def test_an_interaction_fits_the_cells_that_occur(rng, tmp_path, absent, terms):
    cells = pd.MultiIndex.from_product(
        [["east", "north", "west"], ["diesel", "petrol"]], names=["region", "fuel"]
    )
    every = cells.to_frame(index=False).assign(x=0.0, truth=rng.normal(10, 3, 6))
    data = every[cells != absent].sample(200, replace=True, random_state=0).assign(x=rng.normal(size=200))
    climbed = ladder(data.assign(y=data["truth"] + rng.normal(0, 0.1, 200)), f"y ~ {terms}", models="normal")
    assert f"region[{absent[0]}]:fuel[{absent[1]}]" in climbed.summary["notices"][0]
    climbed.fits["normal"].save(tmp_path)
    scored = Fit.load(tmp_path).predict(every)
    assert list(scored["pred_status"]) == ["unknown_level" if cell == absent else "ok" for cell in cells]
    np.testing.assert_allclose(scored["pred_mean"], every["truth"].where(cells != absent), atol=0.06)


def test_models_within_makes(rng):
    model = np.arange(300).repeat(3)  # crossed with the makes, these would be 9,000 columns
    data = pd.DataFrame({"make": model // 10, "model": model, "y": rng.normal(size=900)})
    fitted = ladder(data, "y ~ C(make)/C(model)", models="ols").fits["ols"]
    assert len(fitted.summary()["parameters"]) == 301
    np.testing.assert_allclose(fitted.rows["fitted"], data.groupby("model")["y"].transform("mean"))


def test_a_test_of_two_arms():
    arms = pd.DataFrame({"arm": ["old", "new"], "sold": [120, 165], "shown": [2000, 2100]})
    climbed = ladder(arms, "sold ~ C(arm, ref='old')", trials="shown")
    odds_ratio = climbed.fits["binomial"].summary()["odds_ratios"]["C(arm)[new]"]["median"]
    assert climbed.summary["checks_pass"] and odds_ratio == pytest.approx(
        (165 / 1935) / (120 / 1880), abs=0.02
    )
    assert np.exp(
        estimate(fit(arms[:1], "sold ~ 1", "binomial", trials="shown"), "Intercept")
    ) == pytest.approx(120 / 1880, rel=0.03)


def test_a_saturated_table_is_fitted_as_counts_and_refused_as_measurements():
    data = pd.DataFrame({"a": list("ppqq"), "b": list("uvuv"), "n": [400, 250, 130, 900]})
    climbed = ladder(data, "n ~ a * b")
    assert list(climbed.fits) == ["poisson"]
    np.testing.assert_allclose(climbed.fits["poisson"].predict(data)["pred_mean"], data["n"], rtol=0.01)
    for options in ({"models": "ols"}, {"family": "normal"}, {"family": "negative_binomial"}):
        with pytest.raises(InputError, match="4 coefficients and the scatter"):
            problem(data, "n ~ a * b", **options)


@pytest.mark.parametrize(
    "ratio",
    ["(dose / mid)^h", "exp(h * (log(dose) - log(mid)))", "1 / (mid / dose)^h", "sqrt(dose / mid)^(2 * h)"],
)
def test_a_dose_of_zero(rng, ratio):
    dose = np.repeat([0, 0.1, 0.3, 1, 3, 10, 30, 100], 6)
    data = pd.DataFrame({"dose": dose, "y": 10 + 90 / (1 + (dose / 3) ** 0.8) + rng.normal(0, 2.5, 48)})
    fitted = fit(data, f"y ~ low + (top - low) / (1 + {ratio}); low + top + mid + h ~ 1")
    assert_recovers(fitted, {"mid~Intercept": 3, "h~Intercept": 0.8})
    assert estimate(fitted, "mid~Intercept", "sd") < 0.5


@pytest.mark.parametrize("options", [{"family": "poisson"}, {}])
def test_a_rate_weighted_by_exposure_is_the_count(rng, options):
    data = pd.DataFrame({"x": rng.normal(size=500), "years": rng.uniform(0.1, 2, 500).round(3)})
    data["claims"] = rng.poisson(data["years"] * np.exp(-1 + 0.4 * data["x"]))
    data["rate"] = (data["claims"] / data["years"]).round(4)
    as_rate = ladder(data, "rate ~ x", weights="years", **options).fits["poisson"]
    as_count = fit(data, "claims ~ x", "poisson", exposure="years")
    for key in ("parameters", "elpd_loo"):
        assert as_rate.summary()[key] == as_count.summary()[key]
    rates, counts = as_rate.predict(data), as_count.predict(data)
    for column in ("pred_mean", "pred_high"):
        np.testing.assert_allclose(rates[column] * data["years"], counts[column])
    np.testing.assert_allclose(as_rate.predict(data[["x"]])["pred_mean"], rates["pred_mean"])
    totals = (
        sum(draws.sum(axis=0) for _, draws in each.simulate(data, weighted=True))
        for each in (as_rate, as_count)
    )
    np.testing.assert_allclose(*totals)


@pytest.mark.parametrize("as_file", [False, True])
def test_a_period_is_a_date_and_keeps_its_label_as_a_group(rng, tmp_path, as_file):
    data = pd.DataFrame({"month": pd.period_range("2020-01", periods=36, freq="M").repeat(3)})
    data["y"] = 0.01 * (data["month"].dt.start_time - pd.Timestamp("2020-01-01")).dt.days + rng.normal(
        size=108
    )
    data.to_parquet(tmp_path / "months.parquet")
    source = tmp_path / "months.parquet" if as_file else data
    fitted = fit(source, "y ~ month")
    assert_recovers(fitted, {"month": 0.01})
    assert set(fitted.predict(source)["pred_status"]) == {"ok"}
    assert problem(source, "y ~ 1 + (1 | month)").design.encoding.variables["month"].levels[0] == "2020-01"
