"""Every likelihood against SciPy."""

import numpy as np
import pytest
from kernels_run import assert_slopes, outputs_of
from ladders import every_response, problem, roles_of
from scipy import integrate
from twins import SCIPY, family_of, log_density, values_of

from hoggfit.distributions.family import families
from hoggfit.model.recipe import Recipe

FAR = {"poisson": 40_000, "negative_binomial": 40_000, "bernoulli": 1, "binomial": 7, "beta": 1e-12}
FAR |= {"beta_binomial": 7, "ordinal": 5}


def likelihood_of(name):
    found = problem(every_response(), f"{name} ~ x", models=name, **roles_of(name))
    return found.builder.build(Recipe(name)).likelihood


def data_of(y):
    return {"y": np.asarray(y, float), "trials": np.full(len(y), 7.0)} | dict.fromkeys(
        ("exposure", "unit"), np.ones(len(y))
    )


@pytest.mark.parametrize("name", families())
def test_cdf_mean_and_simulator(name):
    p = values_of(family := family_of(name))
    y = family.simulate(p | {"mu": np.full(40_000, p["mu"])}, np.random.default_rng(0))
    grid = np.quantile(y, [0.01, 0.2, 0.5, 0.8, 0.99], method="nearest")
    np.testing.assert_allclose(family.cdf(p, grid), SCIPY[name](p).cdf(grid), rtol=1e-10)
    np.testing.assert_allclose((y[:, None] <= grid).mean(axis=0), SCIPY[name](p).cdf(grid), atol=0.01)
    assert family.mean(p) == pytest.approx(SCIPY[name](p).mean())
    if name not in ("student_t", "mixture", "pareto"):  # theirs is a scale
        assert family.spread(p) == pytest.approx(y.std(), rel=0.05)


@pytest.mark.parametrize("name", ["normal", "laplace", "mixture"])
def test_mean_of_exp(name):
    p = values_of(families()[name])
    expected = integrate.quad(lambda y: np.exp(0.5 * y + log_density(name, p, y)), -60, 60, points=[0.4])[0]
    assert families()[name].mean_of_exp(p, 0.5) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("name", families())
@pytest.mark.parametrize("eta", [0.4, -3.0, 12.0, -25.0])
def test_tape_and_both_kernels_at_ordinary_and_extreme_points(name, eta):
    likelihood, p = likelihood_of(name), values_of(family_of(name), eta)
    y = np.append(every_response()[name][:20].clip(upper=7), FAR.get(name, 1e9))
    outputs = outputs_of(likelihood, eta, p, data_of(y))
    np.testing.assert_allclose(outputs[0], log_density(name, p, y), rtol=1e-9, atol=1e-10)
    if abs(eta) < 5:

        def reference(eta, p):
            return log_density(name, p | {"mu": values_of(likelihood.family, eta)["mu"]}, y[:-1])

        assert_slopes(outputs[:, :-1], likelihood, eta, p, reference)


@pytest.mark.parametrize("power", [1.01, 1.03, 1.1, 1.5, 1.9, 1.99])
@pytest.mark.parametrize("phi", [1e-3, 0.05, 1.0, 300.0])
def test_tweedies_series_over_its_whole_range(power, phi):
    """The values put the largest term on both sides of the change from one way of summing to the other."""
    peaks = np.array([0.3, 1, 2.5, 7, 11.9, 12.1, 14, 20, 45, 300, 20_000])
    with np.errstate(over="ignore"):
        y = (peaks * phi * (2 - power)) ** (1 / (2 - power))
    y = np.r_[0, 1e-30, 0.5, 1.3, 4, y[(y > 1e-100) & (y < 1e100)]]
    p, likelihood = {"mu": np.exp(0.4), "phi": phi, "power": power}, likelihood_of("tweedie")
    outputs, twin = outputs_of(likelihood, 0.4, p, data_of(y)), SCIPY["tweedie"](p)
    np.testing.assert_allclose(outputs[0], twin.logpdf(y), rtol=1e-9, atol=2e-6)
    np.testing.assert_allclose(likelihood.family.cdf(p, y[:5]), twin.cdf(y[:5]), atol=1e-7)
    for slopes, name in zip(outputs[2:], ["phi", "power"], strict=True):
        step = 1e-4 * min(p[name], power - 1)  # a smaller one drowns in the rounding of a long series
        up, down = (SCIPY["tweedie"](p | {name: p[name] + each}).logpdf(y[:5]) for each in (step, -step))
        np.testing.assert_allclose(slopes[:5], (up - down) / (2 * step), rtol=1e-3, atol=1e-4)


def test_tweedies_exposure_divides_the_dispersion_of_the_rate():
    y, exposure = np.array([0, 0.2, 3.0, 40.0]), np.array([0.5, 0.1, 2.0, 7.0])
    p = {"phi": 2.0, "power": 1.6}
    ours = outputs_of(likelihood_of("tweedie"), 0.4, p, data_of(y) | {"exposure": exposure})[0]
    for row, (total, e) in enumerate(zip(y, exposure, strict=True)):
        of_rate = SCIPY["tweedie"](p | {"mu": np.exp(0.4), "phi": 2.0 / e}).logpdf([total / e])[0]
        assert ours[row] == pytest.approx(of_rate - np.log(e) * (total > 0))


@pytest.mark.parametrize("phi", [0.5, 9.0, 2000.0, 1e5])
@pytest.mark.parametrize("trials", [40, 700, 5000])
def test_the_beta_binomials_cdf_over_many_trials(trials, phi):
    p = {"mu": 0.45, "phi": phi, "trials": trials}
    y = np.round(trials * np.array([-0.1, 0, 0.05, 0.3, 0.44, 0.46, 0.5, 0.9, 1]))
    np.testing.assert_allclose(
        families()["beta_binomial"].cdf(p, y), SCIPY["beta_binomial"](p).cdf(y), atol=1e-5
    )


@pytest.mark.parametrize("count", [1, 7, 500])
@pytest.mark.parametrize("name", ["ordinal", "beta_binomial"])
def test_an_average_of_many_has_their_mean_and_variance(name, count):
    p = values_of(family := family_of(name))
    y = family.simulate_average(p | {"mu": np.full(8000, p["mu"])}, count, np.random.default_rng(0))
    error = family.spread(p) / count**0.5
    assert [y.mean(), y.std()] == pytest.approx([family.mean(p), error], abs=0.05 * error)
