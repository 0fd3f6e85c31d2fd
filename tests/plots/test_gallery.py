"""Whole ladders become the right files, whatever their shape."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from hoggfit.jobs import orders
from hoggfit.jobs.painter import draw_ladder, draw_model
from hoggfit.plots import diagnostics
from hoggfit.posterior import load_fit
from hoggfit.table import read_table
from hoggfit.workflow.ladder import climb
from hoggfit.workflow.options import FitOptions
from hoggfit.workflow.problem import prepare

ALWAYS = "coefficients residuals ppc trace checks"
GROUPED = "shrinkage credibility"
CASES = [
    ("y ~ x", "ols", {}, "coefficients residuals fit"),
    ("y ~ 1", "normal", {}, ALWAYS),
    ("y ~ 0 + g", "laplace", {}, ALWAYS),
    ("y ~ day", "student_t", {}, f"{ALWAYS} fit"),
    ("log(y) ~ log(x) + (1 + z | g)", "heteroscedastic+hierarchical", {}, f"{ALWAYS} fit sigma_x {GROUPED}"),
    ("y ~ z + x; sigma ~ 1 + (1 | g)", "heteroscedastic+hierarchical", {}, f"{ALWAYS} sigma_x"),
    ("y ~ batch + (1 | g/batch)", "hierarchical", {}, f"{ALWAYS} fit {GROUPED}"),
    ("y ~ x + (1 | g)", "unpooled", {}, f"{ALWAYS} fit"),
    ("1 / y ~ bs(x, df=4)", "normal", {}, f"{ALWAYS} fit"),
    ("y ~ x", "gamma", {}, f"{ALWAYS} fit"),
    ("y ~ a + b * x^p; a ~ 1 + (1 | g); b ~ 1; p ~ 1", "hierarchical", {}, f"{ALWAYS} fit {GROUPED}"),
    ("stray ~ x", "mixture", {"se": "error"}, f"{ALWAYS} fit"),
    ("claims ~ x + g", "negative_binomial", {"exposure": "exposure"}, f"{ALWAYS} rootogram"),
    (
        "claims ~ x; alpha ~ x + (1 | g)",
        "negative_binomial",
        {"exposure": "exposure"},
        f"{ALWAYS} fit rootogram alpha_x",
    ),
    ("y ~ cut(x, [3, 6]) + offset(log(x))", "gamma+heteroscedastic", {}, f"{ALWAYS} shape_x"),
    ("y ~ x + offset(z); nu ~ x", "student_t", {}, f"{ALWAYS} nu_x"),
    ("y ~ x + offset(z)", "ols", {}, "coefficients residuals"),
    (
        "lapsed ~ x + (1 | g)",
        "bernoulli+hierarchical",
        {"link": "probit"},
        f"{ALWAYS} fit calibration {GROUPED}",
    ),
    ("lapsed ~ x", "bernoulli", {}, f"{ALWAYS} fit calibration"),
    ("hits ~ 1 + (1 | g)", "binomial+hierarchical", {"trials": "trials"}, f"{ALWAYS} calibration {GROUPED}"),
    ("y ~ x", "normal", {"draws": 20, "chains": 1}, f"{ALWAYS} fit"),
]


def files(folder):
    return {path.stem: path.read_bytes() for path in folder.glob("*.png")}


@pytest.mark.parametrize(("formula", "model", "options", "expected"), CASES)
def test_a_reloaded_fit_gets_the_plots_that_apply(
    ladder_of, tmp_path, caplog, formula, model, options, expected
):
    ladder = ladder_of(formula, models=model, **options)
    ladder.fits[model].save(tmp_path / "posterior")
    fit, design = load_fit(tmp_path / "posterior"), ladder.problem.design
    draw_model(fit, design, tmp_path / "model")
    draw_ladder(ladder.summary, {model: fit}, design, tmp_path)
    assert "Could not draw" not in caplog.text
    assert set(files(tmp_path / "model")) == set(expected.split())
    assert ("loo_comparison" in files(tmp_path / "plots")) == (model != "ols")
    assert (tmp_path / "report.html").is_file()
    for path in tmp_path.rglob("*.png"):
        with Image.open(path) as image:
            assert len(image.getcolors()) > 10
    draw_model(ladder.fits[model], design, tmp_path / "fresh")
    assert files(tmp_path / "fresh") == files(tmp_path / "model")


def test_one_failing_chart_costs_only_itself(fit_of, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(diagnostics, "trace", lambda fit: 1 / 0)
    draw_model(*fit_of("y ~ 1", "normal"), tmp_path)
    assert set(files(tmp_path)) == set(ALWAYS.split()) - {"trace"}
    assert "Could not draw trace.png for normal" in caplog.text


@pytest.mark.slow
def test_wide_designs_are_cut_to_what_can_be_read(tmp_path, caplog):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1500, 200))).add_prefix("x")
    formula = f"y ~ {' + '.join(frame.columns)} + level"
    frame = frame.assign(
        level=[f"L{i % 300}" for i in range(1500)], y=5 * frame["x177"] + rng.normal(size=1500)
    )
    ladder = climb(prepare(read_table(frame), FitOptions(formula, models="ols")))
    order = orders.ladder_order(ladder.summary, ladder.fits, ladder.problem.design, tmp_path)
    assert order.figures["coefficients"].panels[0].y.categories[0] == "x177"
    assert "x177" in [panel.x.label for panel in order.figures["ladder_effects"].panels]
    assert max(len(chart.panels) for chart in order.figures.values()) == 12
    draw_ladder(ladder.summary, ladder.fits, ladder.problem.design, tmp_path)
    report = (tmp_path / "report.html").read_text()
    assert ">sigma<" in report and "101 rows that are left out" in report
    assert "Could not draw" not in caplog.text


def test_memory_and_what_is_sent_do_not_grow_with_rows_times_draws(tmp_path):
    rng, n = np.random.default_rng(0), 30_000
    frame = pd.DataFrame({"x": rng.normal(size=n), "g": rng.integers(0, 300, n)})
    frame["y"] = frame["x"] + rng.normal(size=300)[frame["g"]] + rng.normal(size=n)
    ladder = climb(prepare(read_table(frame), FitOptions("y ~ x + (1 | g)", models="hierarchical")))
    tracemalloc.start()
    order = orders.ladder_order(ladder.summary, ladder.fits, ladder.problem.design, tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert {"fit", "ppc", "residuals", "shrinkage"} <= set(order.figures)
    assert peak < 40e6  # rows × draws would be 960 MB
    assert len(pickle.dumps(order)) < 1e6
