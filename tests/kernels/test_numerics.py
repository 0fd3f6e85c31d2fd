"""Compiled elementary functions, PSIS, diagnostics and residual tests against other people's."""

import numba
import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import signal, special, stats
from statsmodels.stats.diagnostic import het_breuschpagan

from hoggfit.checks.comparison import clearly_better, stacking_weights
from hoggfit.checks.refits import bridge
from hoggfit.checks.residual_tests import fan_test, tails_test
from hoggfit.checks.sensitivity import prior_sensitivity
from hoggfit.kernels import vector_math
from hoggfit.kernels.diagnostics import diagnose
from hoggfit.kernels.psis import smooth
from hoggfit.posterior.intervals import hdi

ORACLES = {"exp": np.exp, "expm1": np.expm1, "log": np.log, "log1p": np.log1p, "sigmoid": special.expit}
ORACLES |= {"softplus": special.softplus, "lgamma": special.gammaln, "digamma": special.digamma}
ORACLES |= {"erfcx": special.erfcx}


@pytest.mark.parametrize("name", ORACLES)
def test_elementary_functions_over_the_whole_range(name):
    function = getattr(vector_math, name)
    rng = np.random.default_rng(0)
    sizes = np.r_[
        10 ** rng.uniform(-300, 300, 2000),
        rng.uniform(0, 30, 2000),
        rng.uniform(690, 760, 300),
        5e-324,
        1,
        np.inf,
    ]
    is_gamma = "gamma" in name
    x = (
        np.r_[sizes[sizes > 1e-300], np.nan]
        if is_gamma or name == "erfcx"
        else np.r_[sizes, -sizes, 0.0, np.nan]
    )
    compiled = numba.njit(lambda value: function(value))
    with np.errstate(all="ignore"):
        expected = ORACLES[name](x)
    np.testing.assert_allclose(
        [compiled(v) for v in x], expected, rtol=3e-14, atol=5e-14 if is_gamma else 1e-307
    )


@pytest.mark.parametrize(("draws", "efficiency"), [(4000, 1.0), (4000, 0.37), (1001, 1.3), (120, 1.0)])
def test_psis_equals_arviz(draws, efficiency):
    rng = np.random.default_rng(0)
    log_likelihood = (
        -0.5
        * (rng.normal(size=(40, 1)) * 3 + np.geomspace(0.01, 3, 40)[:, None] * rng.normal(size=(40, draws)))
        ** 2
    )
    ours = smooth(log_likelihood.copy(), efficiency)
    elpd, k, p_loo = array_stats.loo(log_likelihood[:, None, :], r_eff=efficiency)
    assert k.max() > 1
    np.testing.assert_allclose(
        [ours.elpd, ours.pareto_k, ours.lpd - ours.elpd], [elpd, k, p_loo], rtol=0, atol=1e-6
    )


def test_psis_of_a_constant_row_is_that_constant():
    result = smooth(np.full((1, 500), -1.5), 1.0)
    assert result.elpd[0] == pytest.approx(-1.5) and np.isnan(result.pareto_k[0])


@pytest.mark.parametrize("memory", [-0.5, 0.0, 0.6, 0.99])
def test_diagnostics_equal_arviz(memory):
    rng = np.random.default_rng(1)
    chains = signal.lfilter([1], [1, -memory], rng.standard_t(4, size=(6, 4, 500)))
    chains[1, 0] += 1
    chains[2, 0] *= 3
    chains[3] = np.repeat(chains[3, :, ::2], 2, axis=1)  # ties, as rejections leave
    ess = [array_stats.ess(chains, method="bulk"), array_stats.ess(chains, method="tail", prob=(0.05, 0.95))]
    expected = [array_stats.rhat(chains), *ess, array_stats.ess(chains, method="mean")]
    np.testing.assert_allclose(diagnose(chains.reshape(6, -1), 4).T, expected, rtol=1e-5)


def test_frozen_chains_have_no_diagnostics():
    assert np.isnan(diagnose(np.ones((1, 400)), 4)).all()


def test_hdi_equals_arviz():
    draws = np.random.default_rng(0).gamma(2, size=(3, 1000))
    np.testing.assert_allclose(np.transpose(hdi(draws, 0.94)), array_stats.hdi(draws, 0.94))


def test_prior_sensitivity_equals_arviz():
    draws = np.random.default_rng(0).normal(1, 0.7, 40_000)
    log_prior = -0.5 * draws**2
    weights = [special.softmax((power - 1) * log_prior)[None] for power in (0.99, 1.01)]
    expected = array_stats.power_scale_sense(draws[None], *weights, 0.99, 1.01)
    assert prior_sensitivity(draws[None], log_prior)[0] == pytest.approx(expected, rel=1e-3)


def test_residual_tests_equal_statsmodels_and_scipy():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.ones(200), rng.normal(size=(200, 2))])
    residuals = rng.standard_t(8, 200) * np.exp(0.2 * X[:, 1])
    assert fan_test(residuals, X) == pytest.approx(het_breuschpagan(residuals, X)[1])
    assert tails_test(residuals)[1] == pytest.approx(
        stats.kurtosistest(residuals, alternative="greater").pvalue
    )


def test_two_narrow_humps_are_not_heavy_tails():
    residuals = np.resize([1.0, -1.0], 400) + 0.1 * np.random.default_rng(0).normal(size=400)
    assert tails_test(residuals) == pytest.approx((stats.kurtosis(residuals), 1.0))


def test_stacking_finds_the_planted_mix_and_survives_twins():
    rng = np.random.default_rng(0)
    y = np.where(rng.random(20_000) < 0.3, 3, 0) + rng.normal(size=20_000)
    scores = stats.norm.logpdf(y, [[3], [0], [0], [9]])
    weights = stacking_weights(scores)
    assert weights.sum() == pytest.approx(1)
    assert [weights[0], weights[1] + weights[2], weights[3]] == pytest.approx([0.3, 0.7, 0], abs=0.015)


def test_one_disastrous_row_is_no_excuse_and_noise_is_no_win():
    assert clearly_better(np.r_[100, np.full(49, -0.1)])
    assert not clearly_better(np.resize([1.0, -0.9], 400))
    assert not clearly_better(np.full(300, 0.01))


def test_bridge_recovers_a_ratio_of_normalising_constants():
    rng = np.random.default_rng(0)

    def log_ratio(x):
        return -0.5 * x**2 + 0.5 * ((x - 2) / 3) ** 2

    found = bridge(log_ratio(rng.normal(size=3000)), log_ratio(rng.normal(2, 3, 1000)))
    assert abs(found.value + np.log(3)) < 3 * found.error < 0.2
