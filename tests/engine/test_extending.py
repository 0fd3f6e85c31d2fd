"""A new likelihood is one new file."""

import sys

import numpy as np
import pandas as pd
import pytest
from ladders import assert_recovers

import hoggfit
from hoggfit.distributions import families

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

    def information(self, p):
        return {"mu": total_scale(p) ** -2 / 3, "sigma": 1.43 / p["sigma"] ** 2}

FAMILY = Logistic()
"""


@pytest.fixture
def with_logistic(tmp_path, monkeypatch):
    (tmp_path / "logistic.py").write_text(LOGISTIC)
    monkeypatch.setattr(families, "__path__", [*families.__path__, str(tmp_path)])
    families.families.cache_clear()
    yield
    sys.modules.pop("hoggfit.distributions.families.logistic", None)
    families.families.cache_clear()


def test_a_new_file_gets_the_ladder_plots_and_scoring(scratch, with_logistic):
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=600), rng.integers(10, size=600)
    data = pd.DataFrame({"x": x, "g": g, "y": x + rng.normal(size=10)[g] + 0.3 * rng.logistic(size=600)})
    result = hoggfit.train(data, "y ~ x + (1 | g)", family="logistic")
    assert result.best == "logistic+hierarchical"
    assert_recovers(result.model, {"x": 1, "sigma": 0.3})
    scored = result.predict(data)
    assert data["y"].between(scored["pred_low"], scored["pred_high"]).mean() == pytest.approx(0.94, abs=0.03)
    assert "Logistic(mu, sigma)" in next(scratch.rglob("report.html")).read_text(encoding="utf-8")
