"""Each check names its own fault and what to do, and stays quiet where there is none."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from ladders import estimate, every_response, fit, ladder, roles_of, verdict
from scipy import signal

from hoggfit.distributions.family import families


def failed(fitted):
    return fitted.summary()["checks"]["failed"]


def drift(rng, rows, correlation=0.7):
    return signal.lfilter([1], [1, -correlation], rng.normal(size=rows))


@pytest.mark.parametrize("family", families())
def test_the_true_model_passes(family):
    data = every_response(rows=600, groups=15, seed=1).assign(year=np.arange(600) // 15)
    fitted = fit(data, f"{family} ~ x + c + year + (1 | g)", f"{family}+hierarchical", **roles_of(family))
    assert failed(fitted) == []


def test_a_wrong_total_in_one_level_is_named(rng):
    c = rng.choice(["fleet", "private"], 6000)
    sigma = np.where(c == "fleet", 1.2, 0.5)
    fitted = fit(pd.DataFrame({"c": c, "y": rng.lognormal(7, sigma)}), "y ~ c", "log_y")
    assert "balance_by_level" in failed(fitted) and not fitted.is_balanced
    assert any("c[private]" in problem for problem in fitted.summary()["checks"]["problems"])


def test_an_amount_with_zeros_is_amber_for_that_reason(rng):
    y = rng.gamma(1, 0.02, 400) * (rng.random(400) > 0.15)
    climbed = ladder(
        pd.DataFrame({"y": y, "w": rng.uniform(1, 9, 400)}), "y ~ 1", weights="w", family="normal"
    )
    assert failed(climbed.fits[climbed.best])[:2] == ["zeros", "impossible"]
    assert not climbed.summary["checks_pass"] and "an amount with zeros" in verdict(climbed)


def test_extra_zeros_show_even_where_a_negative_binomial_matches_their_share(rng):
    x = rng.normal(size=400)
    climbed = ladder(
        pd.DataFrame({"x": x, "y": rng.poisson(np.exp(2 + x / 2)) * (rng.random(400) > 0.4)}),
        "y ~ x",
        models="poisson,negative_binomial",
    )
    assert climbed.best == "negative_binomial" and not climbed.summary["checks_pass"]
    assert "too many zeros" in verdict(climbed) and "a count with extra zeros" in verdict(climbed)


@pytest.mark.parametrize("labelled", [False, True])
def test_ratings_are_ordinal_and_amber_under_a_normal(rng, labelled):
    x = rng.normal(size=150)
    ranks = np.digitize(x + rng.logistic(size=150), [-2, -0.7, 0.7, 2])
    levels = ["poor", "fair", "good", "fine", "best"]
    data = pd.DataFrame(
        {"x": x, "y": pd.Categorical.from_codes(ranks, levels, ordered=True) if labelled else ranks + 1}
    )
    as_normal = ladder(data, "y ~ x", models="normal")
    assert not as_normal.summary["checks_pass"] and "--family ordinal" in verdict(as_normal)
    climbed = ladder(data, "y ~ x")
    assert climbed.best == "ordinal" and climbed.summary["checks_pass"]
    best = climbed.fits[climbed.best]
    assert estimate(best, "x", "hdi_low") > 0 and list(best.observed(data)) == list(ranks + 1)


@pytest.mark.parametrize("time", ["year", "start", "n"])
def test_drift_is_called_serial_correlation_and_not_a_curve(rng, time):
    times = {
        "year": np.arange(1900, 2020),
        "start": pd.date_range("2024-01-01", periods=120),
        "n": np.arange(120) / 4,
    }
    data = pd.DataFrame({time: times[time], "y": drift(rng, 120)})
    climbed = ladder(data if time == "n" else data.sample(frac=1, random_state=0), f"y ~ {time}")
    checks = climbed.fits[climbed.best].summary()["checks"]
    assert checks["failed"] == ["serial"] and checks["serial"]["correlation"] == pytest.approx(0.7, abs=0.15)
    assert climbed.summary["suggestion"] is None


def test_drift_within_groups_is_found(rng):
    visit, subject = np.tile(np.arange(12), 30), np.arange(30).repeat(12)
    y = np.concatenate([drift(rng, 12) for _ in range(30)]) + rng.normal(size=30)[subject]
    data = pd.DataFrame({"visit": visit, "subject": subject, "y": y})
    serial = fit(data, "y ~ visit + (1 | subject)", "hierarchical").summary()["checks"]["serial"]
    assert (serial["time"], serial["within"]) == ("visit", "subject")


def test_a_bend_in_time_is_not_called_drift(rng):
    year = np.arange(1950, 2030)
    fitted = fit(
        pd.DataFrame({"year": year, "y": ((year - 1990) / 20) ** 2 + rng.normal(0, 0.5, 80)}), "y ~ year"
    )
    assert "curvature" in failed(fitted) and "serial" not in failed(fitted)


def test_narrow_intervals_match_the_sandwich_estimate(rng):
    x = rng.normal(size=2000)
    data = pd.DataFrame({"x": x, "y": x + np.abs(x) * rng.normal(size=2000)})
    (found,) = fit(data, "y ~ x").summary()["checks"]["robust_errors"]
    plain, robust = (smf.ols("y ~ x", data).fit(cov_type=kind).bse["x"] for kind in ("nonrobust", "HC0"))
    assert (found["coefficient"], found["ratio"]) == ("x", pytest.approx(robust / plain, rel=0.07))


def test_a_slope_that_varies_by_group_needs_its_term(rng):
    g, x = np.arange(30).repeat(20), rng.normal(size=600)
    data = pd.DataFrame({"g": g, "x": x, "y": rng.normal(0, 20, 30)[g] + rng.normal(1, 0.6, 30)[g] * x})
    data["y"] += rng.normal(size=600)
    (found,) = fit(data, "y ~ x + (1 | g)", "hierarchical").summary()["checks"]["robust_errors"]
    assert (found["coefficient"], found["factor"]) == ("x", "g") and found["ratio"] > 1.7
    assert failed(fit(data, "y ~ x + (1 + x | g)", "hierarchical")) == []


def test_one_mistyped_row_is_named_and_is_no_curve(rng):
    height = rng.normal(170, 9, 200).round()
    data = pd.DataFrame({"height": height, "weight": (0.8 * height - 70 + rng.normal(0, 7, 200)).round()})
    data.loc[11] = data.loc[11].to_numpy()[::-1]
    climbed = ladder(data, "weight ~ height")
    assert re.search(r"Outliers[^.]*\b12\b", verdict(climbed)) and climbed.summary["suggestion"] is None
    assert not any(
        each.summary()["checks"]["curvature"] for name, each in climbed.fits.items() if name != "ols"
    )


@pytest.mark.parametrize("rows", [60, 8000])
def test_a_suggested_log_was_tried_and_is_better(rng, rows):
    body = rng.lognormal(1, 1.6, rows)
    data = pd.DataFrame({"body": body, "brain": 8 * body**0.75 * rng.lognormal(0, 0.4, rows)})
    climbed = ladder(data, "brain ~ body", models="log_y")
    found = climbed.summary["suggestion"]
    assert found["formula"] == "brain ~ log(body)" and found["formula"] in verdict(climbed)
    assert found["rows"] == min(rows, 5000) and ("on a sample" in verdict(climbed)) == (rows > 5000)
    gain = (
        fit(data, found["formula"], "log_y").summary()["elpd_loo"]
        - climbed.fits["log_y"].summary()["elpd_loo"]
    )
    assert found["gain"] / found["rows"] == pytest.approx(gain / rows, rel=0.1)


def test_every_complaint_has_a_remedy(rng):
    climbed = ladder(
        pd.DataFrame({"x": rng.normal(size=500), "y": rng.lognormal(0, 1.5, 500).round()}),
        "y ~ x",
        family="normal",
    )
    complaints = [
        each
        for name, model in climbed.summary["models"].items()
        if name != "ols"
        for each in model["checks"]["complaints"]
    ]
    assert len(complaints) > 5 and all(each["remedy"].endswith(".") for each in complaints)
