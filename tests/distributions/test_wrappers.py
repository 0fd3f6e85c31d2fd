"""Zero inflation, hurdles, censoring and truncation, against SciPy's parts."""

import numpy as np
import pytest
from kernels_run import assert_slopes, outputs_of
from ladders import every_response, problem, roles_of, with_limits, with_zeros
from scipy import integrate, special
from twins import SCIPY, family_of, log_density, values_of

from hoggfit.distributions.family import families
from hoggfit.distributions.limits import log_between, simulate_between
from hoggfit.model.recipe import Recipe

COUNTS = ["poisson", "negative_binomial", "binomial", "beta_binomial"]
WRAPPED = [(name, f"{name}+{trait}") for name in COUNTS for trait in ("zero_inflated", "hurdle")]
WRAPPED += [
    *((name, f"{name}+hurdle") for name in ("gamma", "beta", "weibull", "pareto")),
    ("ones", "beta+hurdle"),
]
WITH_TAILS = [name for name, family in families().items() if family.has_tails and name != "bernoulli"]
QUICK = ["normal", "weibull", "poisson+zero_inflated"]


def model_of(data, response, name, **options):
    data = data.assign(exposure=1.0, trials=11)
    found = problem(data, f"{response} ~ x", models=name, **roles_of(name.split("+")[0]), **options)
    return found.builder.build(Recipe.parse(name))


class Twin:
    def __init__(self, name, p):
        self.base, _, self.trait = name.partition("+")
        self.p, self.law = p, SCIPY[self.base](p)
        self.zero = p.get("zi", p.get("hu", p.get("zoi", 0) * (1 - p.get("coi", 0))))
        self.one = p.get("zoi", 0) * p.get("coi", 0)
        self.lost = self.law.cdf(0) if self.trait == "hurdle" else 0.0
        self.share = (1 - self.zero - self.one) / (1 - self.lost)

    @np.errstate(divide="ignore")
    def log_density(self, y):
        inner = np.log(self.share) + log_density(self.base, self.p, y)
        at_zero = (
            np.log(self.zero + self.share * np.exp(log_density(self.base, self.p, 0.0)))
            if self.trait == "zero_inflated"
            else np.log(self.zero)
        )
        return np.select(
            [(y == 0) & bool(self.trait), (y == 1) & bool(self.one)], [at_zero, np.log(self.one)], inner
        )

    def cdf(self, y):
        inner = (
            self.zero + self.share * (self.law.cdf(np.clip(y, -1e9, 1e9)) - self.lost) + self.one * (y >= 1)
        )
        return inner * (y >= 0) if self.trait else inner


def values(model, eta):
    return values_of(model.likelihood.family, eta) | {"trials": 11.0}


@pytest.mark.parametrize(("response", "name"), WRAPPED)
def test_a_wrappers_density_cdf_moments_and_simulator(response, name):
    model = model_of(with_zeros(every_response(60)), response, name)
    likelihood, family, y = model.likelihood, model.likelihood.family, model.data["y"]
    for eta in (-12.0, 6.0, 0.4):
        outputs = outputs_of(likelihood, eta, p := values(model, eta), model.data)
        np.testing.assert_allclose(outputs[0], Twin(name, p).log_density(y), rtol=1e-7, atol=1e-9)
    assert_slopes(
        outputs,
        likelihood,
        eta,
        p,
        lambda eta, p: Twin(name, p | {"mu": values(model, eta)["mu"]}).log_density(y),
    )
    drawn = family.simulate(p | {"mu": np.full(60_000, p["mu"])}, np.random.default_rng(0))
    grid = np.r_[-1e-300, 0, np.quantile(drawn, [0.5, 0.8, 0.95], method="nearest")]
    np.testing.assert_allclose(family.cdf(p, grid), Twin(name, p).cdf(grid), rtol=1e-9)
    np.testing.assert_allclose((drawn[:, None] <= grid).mean(axis=0), Twin(name, p).cdf(grid), atol=0.01)
    assert family.mean(p) == pytest.approx(drawn.mean(), rel=0.03)
    if family.is_discrete:
        assert family.spread(p) == pytest.approx(drawn.std(), rel=0.03)


def limited_cases():
    cases = [
        *((name, name) for name in WITH_TAILS),
        *(case for case in WRAPPED if case[0] != "beta_binomial"),
    ]
    return [pytest.param(*case, marks=[] if case[1] in QUICK else pytest.mark.slow) for case in cases]


@pytest.mark.parametrize(("response", "name"), limited_cases())
def test_censored_and_truncated_rows_of_every_kind(response, name):
    data = every_response(200)
    data, options = with_limits(with_zeros(data) if "+" in name else data, response)
    model = model_of(data, response, name, **options)
    y, step = data[response].to_numpy(), model.likelihood.family.support.step or 1e-12
    floor, ceiling = data["floor"].fillna(-np.inf) - step, data["ceiling"].fillna(np.inf)
    is_between = data["upper"] > y
    low = np.select([data["left"], is_between], [floor, y - step], y).clip(floor)
    high = np.select([data["right"], is_between], [ceiling, data["upper"]], y).clip(max=ceiling)
    is_censored = (data["left"] | data["right"] | is_between).to_numpy()
    assert data["left"].any() and data["right"].any() and is_between.any()

    @np.errstate(divide="ignore")
    def reference(eta, p):
        twin = Twin(name, p | {"mu": values(model, eta)["mu"]})
        seen = np.where(is_censored, np.log(twin.cdf(high) - twin.cdf(low)), twin.log_density(y))
        return seen - np.log(twin.cdf(ceiling.to_numpy()) - twin.cdf(floor.to_numpy()))

    for eta in (-6.0, 10.0, 0.4):  # the first two are beyond what the twins can subtract
        outputs = outputs_of(model.likelihood, eta, p := values(model, eta), model.data)
    np.testing.assert_allclose(outputs[0], reference(eta, p), rtol=1e-8, atol=1e-9)
    assert_slopes(outputs, model.likelihood, eta, p, reference)


FAR_TAILS = [
    *(("normal", y, y > 0) for y in (-200.0, -8.0, 8.0, 200.0)),
    *(("student_t", y, y > 0) for y in (-1e6, 1e80)),
    *((name, 900.0, True) for name in ("laplace", "mixture", "gamma", "weibull")),
    *((name, 1e-150, False) for name in ("gamma", "beta", "weibull", "pareto")),
    ("beta", 1 - 1e-6, True),
    ("pareto", 1e140, True),
]


@pytest.mark.parametrize(("name", "y", "is_upper"), FAR_TAILS)
def test_a_far_tail_is_the_integral_of_the_density(name, y, is_upper):
    """Most of these probabilities underflow."""
    p, sign = values_of(family := family_of(name)), 1 if is_upper else -1
    top, nudge = log_density(name, p, y), 1e-9 * abs(y)
    width = min(nudge / abs(log_density(name, p, y + sign * nudge) - top), 1e3 * abs(y))
    reach = abs(y - (family.support.upper if is_upper else family.support.lower)) / width
    area = integrate.quad(lambda t: np.exp(log_density(name, p, y + sign * width * t) - top), 0, reach)[0]
    with np.errstate(all="ignore"):
        assert family.log_tail(p, y, is_upper, np) == pytest.approx(
            top + np.log(area * width), rel=1e-7, abs=1e-5
        )


@pytest.mark.parametrize(
    ("name", "eta", "y", "is_upper"),
    [
        ("poisson", 0.4, 400, True),
        ("poisson", 8, 3, False),
        ("negative_binomial", 0.4, 3000, True),
        ("binomial", -120, 5, True),
    ],
)
def test_a_far_tail_is_the_sum_of_the_masses(name, eta, y, is_upper):
    p = values_of(family := family_of(name), eta)
    counts = np.arange(y + 1, y + 500.0) if is_upper else np.arange(y + 1.0)
    with np.errstate(all="ignore"):
        expected = special.logsumexp(log_density(name, p, counts))
        assert expected < -700 and family.log_tail(p, y, is_upper, np) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("normal", 0.0, 1.0),
        ("normal", 9.0, np.inf),
        ("student_t", -np.inf, -30.0),
        ("gamma", 25.0, 26.0),
        ("pareto", 100.0, np.inf),
        ("poisson", 14.0, np.inf),
        ("negative_binomial", 40.0, 43.0),
        ("ordinal", 1.0, 3.0),
    ],
)
def test_draws_within_a_range_follow_the_cdf(name, low, high):
    p = values_of(family := family_of(name))
    drawn = simulate_between(family, p | {"mu": np.full(5000, p["mu"])}, low, high, np.random.default_rng(0))
    assert (low < drawn).all() and (drawn <= high).all()
    grid = np.quantile(drawn, [0.1, 0.5, 0.9], method="nearest")
    with np.errstate(all="ignore"):
        expected = np.exp(log_between(family, p, low, grid, np) - log_between(family, p, low, high, np))
    np.testing.assert_allclose((drawn[:, None] <= grid).mean(axis=0), expected, atol=0.025)
