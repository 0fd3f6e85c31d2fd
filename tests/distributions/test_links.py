"""Every link against SciPy, and its models against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from ladders import estimate, every_response, fit, ladder, problem, roles_of
from scipy import special, stats

from hoggfit.distributions.link import links
from hoggfit.errors import InputError
from hoggfit.kernels.row_kernels import OverDraws
from hoggfit.kernels.trace import tape_of
from hoggfit.model.recipe import Recipe

CDFS = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}
THEIRS = sm.families.links
GLMS = [
    ("bernoulli", "probit", sm.families.Binomial(THEIRS.Probit())),
    ("bernoulli", "cloglog", sm.families.Binomial(THEIRS.CLogLog())),
    ("normal", "log", sm.families.Gaussian(THEIRS.Log())),
    ("gamma", "identity", sm.families.Gamma(THEIRS.Identity())),
    ("poisson", "identity", sm.families.Poisson(THEIRS.Identity())),
]


@pytest.mark.parametrize("name", links())
def test_inverse_and_slope(name):
    link, linear = links()[name], np.linspace(-3, 1.5, 19)
    values = link.inverse(linear)
    np.testing.assert_allclose(link.forward(values), linear, atol=1e-9)
    assert (link.lower < values).all() and (values < link.upper).all()
    differences = (link.inverse(linear + 1e-5) - link.inverse(linear - 1e-5)) / 2e-5
    np.testing.assert_allclose(link.slope(values) * np.ones(19), differences, rtol=1e-6)


@pytest.mark.parametrize("name", CDFS)
def test_a_share_and_its_gradient_keep_their_digits_far_into_both_tails(name):
    found = problem(every_response(), "bernoulli ~ x", link=name)
    tape, law = tape_of(found.builder.resolve(Recipe("bernoulli")).likelihood), CDFS[name]
    linear = np.array([-200, -40, -9, -1, 0, 0.3, 2, 6, 9] + [40, 200] * (name != "cloglog"), dtype=float)
    np.testing.assert_allclose(links()[name].inverse(linear), law.cdf(linear), rtol=1e-12)
    for y, log_chance in ((1.0, law.logcdf(linear)), (0.0, law.logsf(linear))):
        data = {"y": np.full(len(linear), y)}
        density, gradient = tape.replay(tape.outputs, linear={"mu": linear}, scalar={}, data=data)
        compiled = OverDraws(tape, ["mu"], {}, data, 1)(0, linear.reshape(1, -1, 1))[:, 0]
        np.testing.assert_allclose([density, compiled], [log_chance] * 2, rtol=1e-10, atol=1e-14)
        expected = (2 * y - 1) * np.exp(law.logpdf(linear) - log_chance)
        np.testing.assert_allclose(gradient, expected, rtol=1e-7, atol=1e-14)


@pytest.mark.filterwarnings("ignore:The Identity link")
@pytest.mark.parametrize(("model", "link", "family"), GLMS, ids=[f"{m} {k}" for m, k, _ in GLMS])
def test_estimates_are_those_of_a_glm(rng, model, link, family):
    data = every_response(rows=1500)
    mean = links()[link].inverse(
        {"identity": 4, "log": 1}.get(link, -0.8) + 0.6 * data["t"] + 0.3 * data["w"]
    )
    data["y"] = {
        "bernoulli": lambda: rng.binomial(1, mean),
        "normal": lambda: rng.normal(mean, 2),
        "gamma": lambda: rng.gamma(4, mean / 4),
        "poisson": lambda: rng.poisson(mean),
    }[model]()
    fitted = fit(data, "y ~ t + offset(0.3 * w)", model, link=link)
    theirs = smf.glm("y ~ t", data, family=family, offset=0.3 * data["w"]).fit()
    for name, value in theirs.params.items():
        assert estimate(fitted, name) == pytest.approx(value, abs=0.15 * theirs.bse[name])
        assert estimate(fitted, name, "sd") == pytest.approx(theirs.bse[name], rel=0.1)
    np.testing.assert_allclose(fitted.predict(data)["pred_mean"], theirs.fittedvalues, rtol=0.01)


def test_a_location_out_of_its_range_is_not_scored(rng):
    data = every_response(rows=400)
    data["y"] = rng.poisson(data["exposure"] * (3 + 2 * data["t"]))
    fitted = fit(data, "y ~ t", "poisson", link="identity", exposure="exposure")
    scored = fitted.predict(data[:2].assign(t=[1.0, -9.0], exposure=2.0))
    assert list(scored["pred_status"]) == ["ok", "extrapolated,no_mean"]
    assert scored["pred_mean"][0] == pytest.approx(10, rel=0.05) and scored.filter(like="pred_m")[
        1:
    ].isna().all(axis=None)


def test_each_link_names_its_own_ratio():
    data, keys = every_response(), {"logit": {"odds_ratios"}, "cloglog": {"hazard_ratios"}, "probit": set()}
    for link, expected in keys.items():
        summary = fit(data, "binomial ~ x", "binomial", link=link, trials="trials").summary()
        assert {key for key in summary if "ratios" in key or key == "relativities"} == expected


def test_the_ladder_keeps_to_a_stated_link():
    data = every_response(rows=300)
    shares, amounts = ladder(data, "beta ~ x", link="probit"), ladder(data, "gamma ~ x", link="log")
    assert list(shares.fits) == ["beta", "beta+heteroscedastic"]
    assert estimate(shares.fits["beta"], "x") == pytest.approx(
        0.5 * special.ndtri(special.expit(1)), abs=0.05
    )
    assert amounts.best == "gamma" and not any("log_y" in name for name in amounts.fits)
    assert {each.likelihood.link.name for name, each in amounts.fits.items() if name != "ols"} == {"log"}


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("normal ~ x", {"link": "logitt"}, "one of cloglog, identity, log, logit, probit, not"),
        ("normal ~ x", {"link": "probit"}, "for bernoulli, beta, beta_binomial, binomial"),
        ("poisson ~ x", {"link": "logit", **roles_of("poisson")}, '"poisson" cannot use --link logit'),
        ("gamma ~ x", {"link": "log", "models": "log_y"}, "already has its coefficients on the log scale"),
        ("gamma ~ a * x; a ~ 1", {"link": "log"}, "a link on a curve"),
        ("-gamma ~ x", {"link": "log"}, "never above 0"),
    ],
)
def test_a_link_that_cannot_apply_is_refused(formula, options, words):
    with pytest.raises(InputError, match=words):
        problem(every_response(), formula, **options)
