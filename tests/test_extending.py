"""A new family, link, kind of term or factor is one new file."""

import sys
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from ladders import assert_recovers
from scipy import stats

import hoggfit
from hoggfit import discovery

LOGISTIC = """
from scipy import special
from hoggfit.distributions.location_scale import LocationScale, total_scale

class Logistic(LocationScale):
    name, title = "logistic", "logistic"

    def distribution(self, pm, p):
        return pm.Logistic.dist(p["mu"], total_scale(p))

    def cdf(self, p, y):
        return special.expit((y - p["mu"]) / total_scale(p))

    def noise_quantile(self, p, probability):
        return special.logit(probability)

    def simulate(self, p, rng):
        return p["mu"] + total_scale(p) * rng.logistic(size=p["mu"].shape)

    def spread(self, p):
        return 1.8138 * total_scale(p)

    def information(self, p):
        return {"mu": total_scale(p) ** -2 / 3, "sigma": 1.43 / p["sigma"] ** 2}

FAMILY = Logistic()
"""
LOGLOG = """
import numpy as np
from hoggfit.distributions.link import Link, Ratio

class LogLog(Link):
    name, scale_of = "loglog", "the log-log of {}"
    lower, upper = 0.0, 1.0
    ratio = Ratio("survival_ratios", "survival ratio", "time to failure")

    def forward(self, value):
        return -np.log(-np.log(value))

    def inverse(self, linear, xp=np):
        return xp.exp(-xp.exp(-linear))

    def slope(self, value):
        return -value * np.log(value)

LINK = LogLog()
"""
STEPS = """
from dataclasses import dataclass, replace
import numpy as np
from hoggfit.terms.factor import Factor, read_factor
from hoggfit.terms.predictor import GroupDesign, Predictor
from hoggfit.terms.term import Term

@dataclass(frozen=True, kw_only=True)
class Steps(Term):
    '''steps(x): an effect for each tenth of the rows, pooled by a scale that is learnt.'''
    kind, has_groups = "steps", True
    factor: Factor
    edges: tuple[float, ...] = ()

    @classmethod
    def read(cls, summand):
        if not summand.is_call("steps"):
            return []
        return [cls(text=summand.text, factor=read_factor(summand.children[0]))]

    @property
    def factors(self):
        return (self.factor,)

    def learn(self, training):
        edges = np.quantile(training.evaluate(self.factor.expression), np.arange(1, 10) / 10)
        return replace(self, factor=self.factor.learn(training), edges=tuple(edges))

    def encode(self, inputs, flagged):
        x = self.factor.expression.evaluate(inputs.numbers)
        codes = np.where(np.isnan(x), -1, np.searchsorted(self.edges, x))
        group = GroupDesign(
            self.text, tuple("abcdefghij"), codes, np.ones((len(x), 1)), ("1",), (self.text,),
            self.factor.expression.node, status={"missing_input": codes < 0},
        )
        return Predictor(np.empty((len(x), 0)), groups=(group,))

TERM = Steps
"""
HINGE = """
import numpy as np
from hoggfit.formula.arguments import of_columns
from hoggfit.terms.factor import Factor

class Hinge(Factor):
    '''above_median(x): how far x lies above its median in training.'''
    kind, functions = "hinge", ("above_median",)

    @classmethod
    def read(cls, node):
        return cls(key=node.text, expression=of_columns(node.children[0]))

    def constants(self, x):
        return [float(np.median(x))]

    def expand(self, x):
        return [np.maximum(x - self.learnt[2], 0)]

FACTOR = Hinge
"""


@pytest.fixture
def add_file(tmp_path_factory, monkeypatch):
    def add(package, text):
        folder, module = tmp_path_factory.mktemp("added"), import_module(package)
        (folder / "added.py").write_text(text)
        monkeypatch.setattr(module, "__path__", [*module.__path__, str(folder)])
        discovery.defined_in.cache_clear()

    yield add
    for name in [name for name in sys.modules if name.startswith("hoggfit.") and name.endswith(".added")]:
        del sys.modules[name]
    discovery.defined_in.cache_clear()


@pytest.fixture
def trained(scratch, caplog):
    """Train, and return the model as the store gives it back, with its report. No plot may fail."""

    def train(data, formula, plots, **options):
        result = hoggfit.train(data, formula, **options)
        assert "not draw" not in caplog.text and "not be drawn" not in caplog.text
        (folder,) = scratch.rglob(f"{result.summary['models'][result.best]['run_id']}/artifacts/plots")
        expected = {"coefficients", "residuals", "ppc", "trace", "checks", *plots.split()}
        assert {file.stem for file in folder.iterdir()} == expected
        assert result.summary["checks_pass"], result.summary["verdict"]
        return result.model, next(scratch.rglob("report.html")).read_text(encoding="utf-8")

    return train


def assert_loo_is_near(model, true_log_densities):
    """Leaving a row out costs about half a unit for each parameter."""
    summary = model.summary()
    assert summary["elpd_loo"] == pytest.approx(
        true_log_densities.sum() - summary["p_loo"] / 2, abs=summary["p_loo"] + 3
    )


def test_a_family(add_file, trained, rng):
    add_file("hoggfit.distributions.families", LOGISTIC)
    x, g = rng.normal(size=600), rng.integers(10, size=600)
    truth = stats.logistic(x + rng.normal(size=10)[g], 0.3 * np.exp(0.4 * x))
    data = pd.DataFrame({"x": x, "g": g, "y": truth.rvs(random_state=rng)})
    model, report = trained(data, "y ~ x + (1 | g)", "fit sigma_x shrinkage credibility", family="logistic")
    assert model.name == "logistic+heteroscedastic+hierarchical" and "Logistic(mu, sigma)" in report
    assert_recovers(model, {"x": 1, "sigma~Intercept": np.log(0.3), "sigma~x": 0.4})
    assert_loo_is_near(model, truth.logpdf(data["y"]))
    scored = model.predict(data)
    assert data["y"].between(scored["pred_low"], scored["pred_high"]).mean() == pytest.approx(0.94, abs=0.03)


def test_a_link(add_file, trained, rng):
    add_file("hoggfit.distributions.links", LOGLOG)
    x = rng.normal(size=3000)
    truth = stats.bernoulli(np.exp(-np.exp(-0.5 - x)))
    data = pd.DataFrame({"x": x, "y": truth.rvs(random_state=rng)})
    model, report = trained(data, "y ~ x", "fit calibration", link="loglog")
    assert_recovers(model, {"Intercept": 0.5, "x": 1})
    assert_loo_is_near(model, truth.logpmf(data["y"]))
    np.testing.assert_allclose(model.predict(data)["pred_mean"], truth.mean(), atol=0.04)
    assert (
        "loglog(mu) =" in report and "Survival ratio" in report and "x" in model.summary()["survival_ratios"]
    )


def test_a_kind_of_term(add_file, trained, rng):
    add_file("hoggfit.terms.kinds", STEPS)
    x, t = rng.normal(size=800), rng.permutation(800) / 80
    truth = stats.norm(x + rng.normal(size=10)[t.astype(int)], 0.3)
    data = pd.DataFrame({"x": x, "z": t, "y": truth.rvs(random_state=rng)})
    model, report = trained(data, "y ~ x + steps(z)", "fit shrinkage credibility")
    assert model.name == "hierarchical" and "sd(1|steps(z))" in report
    assert_recovers(model, {"x": 1, "sigma": 0.3})
    assert_loo_is_near(model, truth.logpdf(data["y"]))
    scored = model.predict(data[:20].assign(z=data["z"].mask(data.index == 0)))
    assert list(scored["pred_status"]) == ["missing_input"] + ["ok"] * 19
    np.testing.assert_allclose(scored["pred_mean"][1:], truth.mean()[1:20], atol=0.12)


def test_a_factor(add_file, trained, rng):
    add_file("hoggfit.terms.factors", HINGE)
    x = rng.normal(size=500)
    truth = stats.norm(2 * np.maximum(x - np.median(x), 0), 0.3)
    data = pd.DataFrame({"x": x, "y": truth.rvs(random_state=rng)})
    model, _ = trained(data, "y ~ above_median(x)", "fit", models="normal")
    assert_recovers(model, {"above_median(x)": 2})
    assert_loo_is_near(model, truth.logpdf(data["y"]))
    np.testing.assert_allclose(model.predict(data[:5])["pred_mean"], truth.mean()[:5], atol=0.1)
