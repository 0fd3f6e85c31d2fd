"""The samplers: exact answers, agreement with each other, hard shapes and the gate."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from ladders import assert_recovers, estimate, every_response, fit, ladder, problem, roles_of
from scipy import stats

from hoggfit.distributions.family import families
from hoggfit.errors import InputError
from hoggfit.inference.arrangement import Arrangement
from hoggfit.inference.hmc import Hamiltonian
from hoggfit.inference.independence import sample_independently
from hoggfit.inference.modes import find_modes
from hoggfit.inference.nuts import sample_nuts
from hoggfit.inference.plain import sample_pymc
from hoggfit.inference.samples import Settings
from hoggfit.kernels.diagnostics import diagnose
from hoggfit.model.recipe import Recipe

SAMPLERS = {
    "hmc": lambda centre, settings: Hamiltonian(centre, settings).sample(settings),
    "independence": sample_independently,
    "nuts": sample_nuts,
    "pymc": lambda centre, settings: sample_pymc(centre.density.arrangement.model, settings, centred=False),
}


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_every_sampler_reaches_a_closed_form(sampler):
    """With flat priors on the line and on sigma, the slope is Student-t and sigma squared inverse Gamma."""
    rows = 600 if sampler == "independence" else 60  # it declines a skewed posterior
    data = every_response(rows=rows)
    flat = "Intercept ~ Normal(0, 100); x ~ Normal(0, 100); sigma ~ HalfNormal(100)"
    model = problem(data, "normal ~ x", models="normal", prior=flat).builder.build(Recipe())
    draws = (
        SAMPLERS[sampler](find_modes(Arrangement(model)).dominant, Settings(2000))
        .in_user_units(model)
        .parameters()
    )
    line = stats.linregress(data["x"], data["normal"])
    squares = np.sum((data["normal"] - line.intercept - line.slope * data["x"]) ** 2)
    slope = stats.t(rows - 3, line.slope, line.stderr * np.sqrt((rows - 2) / (rows - 3)))
    assert stats.kstest(draws["x"][::4], slope.cdf).pvalue > 0.001
    assert (
        stats.kstest(draws["sigma"][::4] ** 2, stats.invgamma((rows - 3) / 2, scale=squares / 2).cdf).pvalue
        > 0.001
    )


def agreement_cases():
    quick = {
        "correlated slopes, and groups in sigma": (
            "normal ~ x + (1 + x | g); sigma ~ x + (1 | k)",
            "heteroscedastic+hierarchical",
            {},
        ),
        "thresholds": ("ordinal ~ x + (1 | g)", "ordinal+hierarchical", {}),
        "nested, weighted": (
            "negative_binomial ~ x + (1 | g/h); alpha ~ x",
            "negative_binomial+hierarchical",
            {"exposure": "exposure", "weights": "w"},
        ),
        "crossed, independent slopes, own spreads": (
            "binomial ~ x + offset(se) + (1 + x || g) + (1 | gr(c:k, by=c))",
            "binomial+hierarchical",
            {"trials": "trials", "link": "probit"},
        ),
        "an unpooled curve": ("normal ~ a + exp(b * x); a ~ 0 + (1 | g); b ~ 1", "unpooled", {"se": "se"}),
        "ungrouped": ("gamma ~ x + c", "gamma+heteroscedastic", {}),
    }
    rest = [(f"{name} ~ x + c + (1 | k)", f"{name}+hierarchical", roles_of(name)) for name in families()]
    rest += [
        ("normal ~ x + (1 + x || k) + (1 | g:h)", "hierarchical", {}),
        ("normal ~ x + (1 | gr(c:g, by=c))", "hierarchical", {}),
        ("laplace ~ x + (1 | g); sigma ~ x + (1 | g)", "laplace+heteroscedastic+hierarchical", {}),
        ("beta ~ x; phi ~ x + (1 | g)", "beta", {"link": "cloglog"}),
        ("normal ~ x + (1 | g)", "unpooled", {"se": "se"}),
        ("gamma ~ x", "laplace+log_link", {}),
        ("student_t ~ x + (1 | g); nu ~ t", "student_t+hierarchical", {}),
        ("gamma ~ x + t", "gamma", {"right_censored": "end"}),
        ("poisson ~ x; zi ~ t", "poisson", {}),
        ("tweedie ~ x; hu ~ t", "log_y", {}),
        ("gamma ~ a * exp(b * x); a ~ 1 + (1 | g); b ~ 1", "hierarchical", {}),
    ]
    slow = [pytest.param(*case, id=case[0], marks=pytest.mark.slow) for case in rest]
    return [*(pytest.param(*case, id=name) for name, case in quick.items()), *slow]


@pytest.mark.parametrize(("formula", "model", "options"), agreement_cases())
def test_draws_and_group_effects_agree_with_plain_pymc(formula, model, options):
    data = every_response(rows=250, groups=10)
    fits = [fit(data, formula, model, sampler=sampler, **options) for sampler in ("auto", "pymc")]
    assert [each.summary()["sampler"] == "pymc" for each in fits] == [False, True]
    ours, theirs = (
        np.vstack([*draws.parameters().values(), *(t.values.reshape(-1, draws.count) for t in draws.effects)])
        for draws in (each.draws for each in fits)
    )
    our_ess, their_ess = (diagnose(values, 4)[:, 1:3].min(axis=1) for values in (ours, theirs))
    errors = stats.norm.isf(0.002 / (2 * 3 * len(ours)))  # one false alarm in 500, over all the comparisons
    for level in (0.1, 0.5, 0.9):
        share = (ours < np.quantile(theirs, level, axis=1, keepdims=True)).mean(axis=1)
        assert (
            np.abs(share - level) < errors * np.sqrt(level * (1 - level) * (1 / our_ess + 1 / their_ess))
        ).all()
    assert fits[0].draws.log_prior.std() == pytest.approx(fits[1].draws.log_prior.std(), rel=0.3)


def grouped(sizes, tau, seed=0):
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(len(sizes)), sizes)
    x = rng.normal(size=len(g))
    effects = tau * rng.normal(size=(2, len(sizes)))
    return pd.DataFrame(
        {"g": g, "x": x, "y": 1 + effects[0, g] + (0.5 + 0.3 * effects[1, g]) * x + rng.normal(size=len(g))}
    )


@pytest.mark.parametrize(
    ("sizes", "tau", "terms"),
    [
        ([500, 300, 50], 0.7, "1 + x"),
        ([30] * 20, 0.0, "1 + x"),
        ([100] * 8, 0.0, "1"),
        ([4] * 5000, 0.7, "1"),
        ([40] * 30, 1e4, "1 + x"),
    ],
    ids=["three groups", "no spread", "no spread in few", "5,000 small groups", "huge spread"],
)
def test_hard_hierarchies_pass_the_gate(sizes, tau, terms):
    fitted = fit(grouped(sizes, tau), f"y ~ x + ({terms} | g)", "hierarchical")
    assert fitted.summary()["n_tries"] <= 2
    assert_recovers(fitted, {"Intercept": 1, "x": 0.5, "sd(1|g)": tau})


def test_large_crossed_groupings_pass_the_gate():
    rng = np.random.default_rng(0)
    a, b = rng.integers(60, size=(2, 12_000))
    y = rng.normal(size=60)[a] + rng.normal(size=60)[b] + 0.3 * rng.normal(size=len(a))
    fitted = fit(pd.DataFrame({"a": a, "b": b, "y": y}), "y ~ 1 + (1 | a) + (1 | b)", "hierarchical")
    assert fitted.summary()["n_tries"] == 1
    assert_recovers(fitted, {"sd(1|a)": 1, "sd(1|b)": 1, "sigma": 0.3})


def with_a_far_cluster(strays):
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(size=80), rng.normal(12, 0.2, strays)]
    return pd.DataFrame(
        {"x": x, "y": np.r_[2 * x[:80] + 0.2 * rng.normal(size=80), rng.normal(-10, 0.2, strays)]}
    )


def test_student_t_finds_the_dominant_mode_despite_high_leverage_outliers():
    climbed = ladder(with_a_far_cluster(12), "y ~ x", models="ols,student_t")
    assert estimate(climbed.fits["ols"], "x") < 0
    assert_recovers(climbed.fits["student_t"], {"x": 2})


def test_two_equal_modes_are_both_sampled_and_reported():
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(1, 2, 30), 0.03 * rng.normal(size=30)
    mirrored = pd.DataFrame({"x": np.r_[x, x], "y": np.r_[x + noise, -x - noise]})
    climbed = ladder(mirrored, "y ~ 0 + x", models="student_t", prior="nu = 1; sigma = 0.05")
    assert np.mean(climbed.fits["student_t"].parameters["x"] > 0) == pytest.approx(0.5, abs=0.06)
    assert any("two modes" in line for line in climbed.summary["verdict"])


def test_the_next_sampler_takes_over_unasked():
    rng = np.random.default_rng(0)
    level = np.r_[np.repeat(np.arange(1, 9), 4), np.zeros(2500, int)]
    data = pd.DataFrame({"c": [f"c{code}" for code in level], "y": rng.poisson(0.1, len(level))})
    fitted = fit(data, "y ~ c", "poisson")
    assert [each["sampler"] for each in fitted.summary()["tries"]][:2] == ["independence", "hmc"]
    assert fitted.converged and "accepted" in fitted.summary()["tries"][1]["reason"]


def test_too_few_draws_are_retried_and_a_failure_is_never_best():
    data = every_response()
    retried = fit(data, "normal ~ x", draws=80)
    assert retried.converged and retried.summary()["n_tries"] > 1
    climbed = ladder(data, "normal ~ x", models="normal", draws=10, chains=2)
    model = climbed.summary["models"]["normal"]
    assert (climbed.best, model["converged"], model["weight"]) == (None, False, 0)
    with pytest.raises(InputError, match="failed the convergence gate"):
        climbed.fits["normal"].predict(data)
    assert climbed.fits["normal"].predict(data, allow_failed=True)["pred_mean"].notna().all()


SCRIPT = """
import logging, sys
from ladders import *
logging.basicConfig(level="INFO", stream=sys.stdout if len(sys.argv) > 1 else sys.stderr)
tune = int(sys.argv[1]) if sys.argv[1:] else None
found = ladder(every_response(rows=2500), "normal ~ x + (1 | k)", models="normal,hierarchical", tune=tune)
print([(model["elpd_loo"], model["parameters"]) for model in found.summary["models"].values()])
"""


def start(root, *arguments, **environment):
    environment = os.environ | {"PYTHONPATH": str(root / "tests")} | environment
    return subprocess.Popen(
        [sys.executable, "-u", "-c", SCRIPT, *arguments], env=environment, stdout=subprocess.PIPE, text=True
    )


def finish(*processes):
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0] * len(processes)
    return outputs


@pytest.mark.slow
def test_numbers_depend_on_neither_the_cores_nor_the_state_of_the_cache(root, tmp_path):
    cache = str(tmp_path / "cache")
    outputs = finish(
        *(start(root, HOGGFIT_CACHE=cache, HOGGFIT_THREADS=n, OPENBLAS_NUM_THREADS=n) for n in "12")
    )
    for number, file in enumerate(sorted((tmp_path / "cache").iterdir())):
        content = file.read_bytes()
        file.write_bytes(content[:100] if number % 2 else content[:-50] + bytes(50))
    (tmp_path / "file").touch()
    outputs += finish(
        start(root, HOGGFIT_CACHE=cache), start(root, HOGGFIT_CACHE=str(tmp_path / "file" / "unwritable"))
    )
    outputs += finish(start(root, HOGGFIT_CACHE=cache))
    assert len(set(outputs)) == 1 and "hdi_low" in outputs[0]


def test_ctrl_c_stops_sampling(root):
    process = start(root, "100000")
    try:
        next(line for line in process.stdout if "sampling with hmc" in line)
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert "hdi_low" not in process.communicate(timeout=60)[0]
        assert process.returncode == -signal.SIGINT
    finally:
        process.kill()
