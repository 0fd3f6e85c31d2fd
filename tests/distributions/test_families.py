"""Every likelihood against SciPy."""

import numba
import numpy as np
import pytest
from ladders import every_response, problem, roles_of
from scipy import integrate, stats

from hoggfit.distributions.family import families
from hoggfit.kernels import row_kernels
from hoggfit.kernels.trace import tape_of
from hoggfit.model.recipe import Recipe


def two_normals(p):
    parts = [
        stats.Normal(mu=p["mu"], sigma=p["sigma"]),
        stats.Normal(mu=p["outlier_mean"], sigma=p["outlier_sd"]),
    ]
    return stats.Mixture(parts, weights=[1 - p["outlier_share"], p["outlier_share"]])


SCIPY = {
    "normal": lambda p: stats.norm(p["mu"], p["sigma"]),
    "student_t": lambda p: stats.t(p["nu"], p["mu"], p["sigma"]),
    "laplace": lambda p: stats.laplace(p["mu"], p["sigma"]),
    "mixture": two_normals,
    "poisson": lambda p: stats.poisson(p["mu"]),
    "negative_binomial": lambda p: stats.nbinom(p["alpha"], p["alpha"] / (p["alpha"] + p["mu"])),
    "bernoulli": lambda p: stats.bernoulli(p["mu"]),
    "binomial": lambda p: stats.binom(p["trials"], p["mu"]),
    "gamma": lambda p: stats.gamma(p["shape"], scale=p["mu"] / p["shape"]),
    "beta": lambda p: stats.beta(p["mu"] * p["phi"], (1 - p["mu"]) * p["phi"]),
}
SCALARS = {"sigma": 0.7, "nu": 4.5, "alpha": 1.7, "shape": 2.5, "phi": 9.0}
SCALARS |= {"outlier_share": 0.2, "outlier_mean": 1.0, "outlier_sd": 3.0}


def likelihood_of(name):
    found = problem(every_response(), f"{name} ~ x", models=name, **roles_of(name))
    return found.builder.build(Recipe(name)).likelihood


def values_of(name, eta=0.4):
    family = families()[name]
    trials = {"trials": 7.0} if "trials" in family.roles else {}
    return {"mu": family.link.inverse(np.float64(eta)), **trials} | {
        p.name: SCALARS[p.name] for p in family.parameters
    }


def log_density(name, p, y):
    """SciPy's Laplace underflows in the far tail, and its negative binomial rounds a small mean away."""
    if name == "laplace":
        return stats.expon.logpdf(np.abs(y - p["mu"]), scale=p["sigma"]) - np.log(2)
    if name == "negative_binomial":
        alpha, mu = p["alpha"], p["mu"]
        tilt = alpha * np.log(2 * alpha / (alpha + mu)) + y * np.log(2 * mu / (alpha + mu))
        return stats.nbinom.logpmf(y, alpha, 0.5) + tilt
    return SCIPY[name](p).logpmf(y) if families()[name].is_discrete else SCIPY[name](p).logpdf(y)


@pytest.mark.parametrize("name", families())
def test_cdf_mean_and_simulator(name):
    family, p = families()[name], values_of(name)
    y = family.simulate(p | {"mu": np.full(40_000, p["mu"])}, np.random.default_rng(0))
    grid = np.quantile(y, [0.01, 0.2, 0.5, 0.8, 0.99], method="nearest")
    np.testing.assert_allclose(family.cdf(p, grid), SCIPY[name](p).cdf(grid), rtol=1e-10)
    np.testing.assert_allclose((y[:, None] <= grid).mean(axis=0), SCIPY[name](p).cdf(grid), atol=0.01)
    assert family.mean(p) == pytest.approx(SCIPY[name](p).mean())


@pytest.mark.parametrize("name", ["normal", "laplace", "mixture"])
def test_mean_of_exp(name):
    p = values_of(name)
    expected = integrate.quad(lambda y: np.exp(0.5 * y + log_density(name, p, y)), -60, 60, points=[0.4])[0]
    assert families()[name].mean_of_exp(p, 0.5) == pytest.approx(expected, rel=1e-7)


@numba.njit
def run_row_kernel(handle, *arguments):
    row_kernels.call_row_kernel(handle, arguments)


@pytest.mark.parametrize("name", families())
@pytest.mark.parametrize("eta", [0.4, -3.0, 12.0, -25.0])
def test_tape_and_both_kernels_at_ordinary_and_extreme_points(name, eta):
    likelihood, p = likelihood_of(name), values_of(name, eta)
    far = {"poisson": 40_000, "negative_binomial": 40_000, "bernoulli": 1, "binomial": 7, "beta": 1e-12}
    y = np.append(every_response()[name][:20].clip(upper=7), far.get(name, 1e9)).astype(float)
    data = {"y": y, "exposure": np.ones(len(y)), "trials": np.full(len(y), 7.0)}
    tape, scalars = tape_of(likelihood), {key: p[key] for key in likelihood.scalars}
    expected = log_density(name, p, y)
    replayed = tape.replay(tape.outputs, linear={"mu": np.full(len(y), eta)}, scalar=scalars, data=data)
    np.testing.assert_allclose(replayed[0], expected, rtol=1e-9, atol=1e-10)

    by_draw = row_kernels.OverDraws(tape, ["mu"], {key: np.full(3, v) for key, v in scalars.items()}, data, 3)
    np.testing.assert_allclose(
        by_draw(0, np.full((1, len(y), 3), eta))[:, 1], expected, rtol=1e-9, atol=1e-10
    )

    kernel = row_kernels.over_rows(tape, ["mu"], likelihood.scalars, data)
    chunk = row_kernels.Chunk.zeros(1, len(scalars))
    chunk.linear[:] = eta
    run_row_kernel(kernel.handle, chunk.work, kernel.per_row, np.array([*scalars.values()], float), 0, len(y))
    outputs = [chunk.log_likelihood, *chunk.by_linear, *chunk.by_scalars]
    for compiled, plain in zip(outputs, replayed, strict=True):
        np.testing.assert_allclose(compiled[: len(y)], np.broadcast_to(plain, len(y)), rtol=1e-8, atol=1e-9)
    assert np.isfinite(chunk.work).all()
