"""The public reference cases, with default sampler settings."""

import numpy as np
import pandas as pd
import pytest
from ladders import estimate, fit, ladder
from validate import read_cases, run_case

POSTERIORS = ["kidiq", "earnings", "mesquite", "nes2000", "kilpisjarvi", "eight_schools"]


# Their posteriors are skewed, so a mean is off the mode. A test below holds the likelihood itself.
SKEWED = ["reading_phi", "mroz_truncated", "secura_deductible", "seeds_beta_binomial", "affairs_tobit"]
LARGE = 2000  # rows


@pytest.fixture(scope="module")
def outcomes(reference):
    cases = read_cases(reference)
    return {name: run_case(reference, case) for name, case in cases.items() if case["n_rows"] < LARGE}


def assert_agrees(name, outcome):
    assert outcome.fit.converged, name
    assert max(map(abs, outcome.gaps.values()), default=0) < (0.75 if name in ("orange", *SKEWED) else 0.5), (
        name
    )


def test_every_small_case_passes_the_gate_and_agrees(outcomes):
    for name, outcome in outcomes.items():
        assert_agrees(name, outcome)


@pytest.mark.slow
def test_every_large_case_passes_the_gate_and_agrees(reference):
    for name, case in read_cases(reference).items():
        if case["n_rows"] >= LARGE:
            assert_agrees(name, run_case(reference, case))


@pytest.mark.parametrize("name", SKEWED[1:])
def test_the_likeliest_draw_of_a_skewed_case_is_the_maximum_likelihood(outcomes, name):
    outcome = outcomes[name]
    totals = next(iter(outcome.fit.to_arviz(log_likelihood=True)["log_likelihood"].values())).sum("line")
    assert totals.max() == pytest.approx(outcome.case["other"]["loglik"], abs=0.4)


def test_with_flat_priors_the_densest_draw_of_reading_phi_is_the_maximum_likelihood(reference, outcomes):
    case = outcomes["reading_phi"].case
    data = pd.read_csv(reference / case["file"])
    fitted = fit(
        data,
        case["formula"],
        "beta",
        draws=10_000,
        prior="phi~dyslexia ~ Normal(0, 99); phi~iq ~ Normal(0, 99)",
    )
    totals = fitted.to_arviz(data, log_likelihood=True)["log_likelihood"]["accuracy"].sum("line")
    assert case["other"]["loglik"] - 0.25 < totals.max() < case["other"]["loglik"]


@pytest.mark.parametrize(("name", "digits"), [("nist_longley", 9), ("nist_pontius", 9), ("nist_filip", 6)])
def test_ols_matches_nist(outcomes, name, digits):
    for ours, theirs in outcomes[name].pairs.values():
        assert [ours["mean"], ours["sd"]] == pytest.approx(
            [theirs["estimate"], theirs["se"]], rel=10.0**-digits, abs=0
        )


@pytest.mark.parametrize("name", ["nist_longley", "nist_pontius", "nist_filip"])
def test_default_priors_stay_weak_on_collinear_and_near_perfect_fits(reference, outcomes, name):
    case = outcomes[name].case
    fitted = fit(reference / case["file"], case["formula"])
    assert fitted.converged
    for coefficient, theirs in case["coefficients"].items():
        assert abs(estimate(fitted, coefficient) - theirs["estimate"]) < 0.15 * theirs["se"]


@pytest.mark.parametrize("name", POSTERIORS)
def test_reference_posteriors(outcomes, name):
    assert max(map(abs, outcomes[name].gaps.values())) < 0.15
    assert list(outcomes[name].sd_ratios.values()) == pytest.approx([1] * len(outcomes[name].gaps), abs=0.1)


def test_group_scales_lie_in_lme4s_profile_intervals(outcomes):
    names = {
        "radon": {"sd_Intercept|county": "sd(1|county)"},
        "sleepstudy": {"sd_Intercept|Subject": "sd(1|Subject)", "sd_Days|Subject": "sd(Days|Subject)"},
        "pastes": {"sd_Intercept|cask:batch": "sd(1|batch:cask)", "sd_Intercept|batch": "sd(1|batch)"},
    }
    names["sleepstudy"]["cor_Days.Intercept|Subject"] = "cor(1,Days|Subject)"
    for case, pairs in names.items():
        for theirs, ours in (pairs | {"sigma": "sigma"}).items():
            low, high = outcomes[case].case["other"]["profile_95"][theirs]
            assert low + 0.2 * (high - low) < estimate(outcomes[case].fit, ours) < high - 0.2 * (high - low)


def test_eight_schools_group_means(outcomes):
    outcome = outcomes["eight_schools"]
    for school, row in outcome.fit.groups.set_index("group").iterrows():
        theirs = outcome.case["other"]["group_means"][school]
        assert [row["mean"], row["sd"]] == pytest.approx(
            [theirs["estimate"], theirs["se"]], abs=0.1 * theirs["se"]
        )


@pytest.mark.parametrize("name", ["hachemeister", "workers_comp"])
def test_buhlmann_straub_equals_actuar(outcomes, name):
    assert outcomes[name].credibility_error < 1e-6


@pytest.mark.parametrize("prior", ["sigma = 0", None])
def test_the_mixture_finds_hoggs_line_and_outliers(reference, prior):
    climbed = ladder(reference / "hogg_table1.csv", "y ~ x", se="sigma_y", prior=prior)
    mixture = climbed.fits["mixture"]
    assert mixture.converged
    assert np.median(mixture.parameters["x"]) == pytest.approx(2.24, abs=0.11)
    assert np.median(mixture.parameters["Intercept"]) == pytest.approx(34, abs=18)
    points = pd.read_csv(reference / "hogg_table1.csv")["id"]
    assert list(points[mixture.rows["outlier_probability"] > 0.5]) == [2, 3, 4]


def test_with_no_options_hoggs_table_shows_both_stories(reference):
    climbed = ladder(reference / "hogg_table1.csv", "y ~ x")
    assert climbed.best == "mixture" and "different stories: x is 2.2" in " ".join(climbed.summary["verdict"])


def test_roaches_poisson_is_repaired_and_loses(reference):
    climbed = ladder(reference / "roaches.csv", "y ~ roach100 + treatment + senior", exposure="exposure2")
    poisson, negative_binomial = climbed.summary["models"].values()
    assert climbed.best == "negative_binomial"
    assert poisson["loo"]["high_k_rows"] >= 10 and poisson["loo"]["rows_in_doubt"] == 0
    assert negative_binomial["elpd_loo"] == pytest.approx(-895.5, abs=1)
