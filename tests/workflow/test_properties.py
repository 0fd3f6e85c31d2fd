"""What must hold for every likelihood and structure, on awkward tables: rare levels, few groups, zeros, ties
and weights.
"""

import warnings

import numpy as np
import pandas as pd
import pytest
from ladders import every_response, fit, ladder, roles_of, weights_of, with_zeros
from pace import slow_except

from hoggfit.design import encode_new_rows
from hoggfit.distributions.family import families
from hoggfit.jobs.terminal import show_training
from hoggfit.plots import gallery
from hoggfit.table import read_table

STRUCTURES = {
    "plain": ("x + c", ""),
    "few groups": ("x + c + (1 | g)", "+hierarchical"),
    "slopes": ("x + c + (1 + x | g)", "+hierarchical"),
    "nested": ("x + (1 | g/h)", "+hierarchical"),
    "crossed": ("c + (1 | g) + (1 | k)", "+hierarchical"),
}
LIKELIHOODS = [*families(), "heteroscedastic", "log_y", "log_y+heteroscedastic", "laplace+log_link"]
LIKELIHOODS += [
    "negative_binomial+zero_inflated",
    "poisson+hurdle",
    "gamma+hurdle+varying_zeros",
    "log_y+hurdle",
]
# Every pair runs under `make test-slow`; one structure for each likelihood, in rotation, runs always.
CASES = [
    pytest.param(likelihood, structure, marks=[] if (i - j) % len(STRUCTURES) == 0 else pytest.mark.slow)
    for i, likelihood in enumerate(LIKELIHOODS)
    for j, structure in enumerate(STRUCTURES)
]


def awkward(seed):
    data = every_response(rows=120, groups=4, seed=seed)
    data.loc[:5, "c"] = "rare"
    data.loc[:5, ["poisson", "negative_binomial", "bernoulli", "binomial", "beta_binomial", "tweedie"]] = 0
    for name in ("normal", "student_t", "laplace", "mixture"):
        data[name] = (2 * data[name]).round() / 2
    return data.assign(gamma=np.ceil(10 * data["gamma"]) / 10, beta=data["beta"].round(2).clip(0.01, 0.99))


def setting(likelihood, structure):
    response = (
        "gamma" if "log" in likelihood else likelihood.replace("heteroscedastic", "normal").split("+")[0]
    )
    terms, trait = STRUCTURES[structure]
    seed = LIKELIHOODS.index(likelihood) * len(STRUCTURES) + list(STRUCTURES).index(structure)
    options = roles_of(response) | (weights_of(response) if seed % 2 else {})
    data = with_zeros(awkward(seed)) if "zero" in likelihood or "hurdle" in likelihood else awkward(seed)
    return data, f"{response} ~ {terms}", likelihood + trait, options


@pytest.mark.parametrize(("likelihood", "structure"), CASES)
def test_predictions_are_steady_and_hold_their_mass(likelihood, structure):
    data, formula, model, options = setting(likelihood, structure)
    first, second = (fit(data, formula, model, seed=seed, **options) for seed in (1, 2))
    if likelihood == "mixture" and not (first.converged and second.converged):
        pytest.skip("the gate refuses this mixture, whose background can be narrow or broad")
    assert first.converged and second.converged
    known = data[2:14]
    rows = pd.concat(
        [known, *(known.assign(g=label, k=label) for label in ("new", "other"))], ignore_index=True
    )
    scored, again = first.predict(rows), second.predict(rows)

    empty = scored["pred_mean"].isna()
    assert scored["pred_status"][empty].str.contains("no_mean").all() and not empty[4:12].any()
    assert scored["pred_mean"].between(scored["pred_mean_low"], scored["pred_mean_high"])[~empty].all()
    added = scored.filter(like="pred_")
    pd.testing.assert_frame_equal(added[12:24], added[24:].set_axis(range(12, 24)), check_exact=True)
    # A mean that can be near zero has no relative error, so it is measured against its own interval.
    size = np.fmax(
        scored["pred_mean"].abs(),
        (scored["pred_mean_low"] < 0) * (scored["pred_mean_high"] - scored["pred_mean_low"]),
    )
    assert not ((again["pred_mean"] - scored["pred_mean"]).abs() > 0.1 * size).any()

    values = first.row_draws(encode_new_rows(first.encoding, read_table(known))).values(np.arange(12))
    step, forward = first.family.support.step or 1e-12, first.likelihood.modelled_value
    for prob in (0.5, 0.8, 0.94):
        ends = first.predict(known, prob)[["pred_low", "pred_high"]].to_numpy().T
        below, at = (
            first.family.cdf(values, forward(ends[..., None] - shift)).mean(axis=2) for shift in (step, 0)
        )
        assert (at[1] - below[0] > prob - 0.005).all() and (below[1] - at[0] < prob + 0.005).all()


@pytest.mark.parametrize(
    "response",
    slow_except(families(), "normal", "mixture", "poisson", "bernoulli", "gamma", "beta", "ordinal"),
)
def test_a_default_run_is_quiet_and_has_whole_scores(response, capfd):
    data, formula, _, options = setting(response, "few groups")
    with warnings.catch_warnings(action="error"):
        climbed = ladder(data, formula, **options)
        shown = show_training(
            climbed.summary
            | {
                "run_id": "",
                "models": {name: model | {"run_id": ""} for name, model in climbed.summary["models"].items()},
            }
        )
        climbed.fits[climbed.best].predict(data)
    assert "Warning" not in capfd.readouterr().err and not {"nan", "inf", "-inf", "None"} & set(shown.split())
    for name, model in climbed.summary["models"].items():
        scores = [model[key] for key in ("elpd_loo", "elpd_se", "p_loo", "elpd_diff", "elpd_diff_se")]
        assert all(isinstance(score, float) == (model["converged"] and name != "ols") for score in scores)


@pytest.mark.parametrize(
    "family",
    slow_except([name for name, family in families().items() if family.is_discrete], "poisson", "binomial"),
)
def test_a_frequency_table_equals_its_expansion(family):
    rows = every_response(rows=3000, groups=4).assign(exposure=1.0, trials=6)
    rows = rows.assign(**{family: rows[family].clip(upper=6 if "trials" in roles_of(family) else None)})[
        [family, "c", "g", "exposure", "trials"]
    ]
    counted, arguments = (
        rows.value_counts().reset_index(name="n"),
        (f"{family} ~ c + (1 | g)", f"{family}+hierarchical"),
    )
    long, short = (
        fit(rows, *arguments, **roles_of(family)),
        fit(counted, *arguments, weights="n", **roles_of(family)),
    )

    for name in ("c[b]", "c[c]"):
        theirs = long.summary()["parameters"][name]
        assert short.summary()["parameters"][name] == pytest.approx(theirs, abs=0.25 * theirs["sd"])
    assert [short.summary()[key] for key in ("elpd_loo", "elpd_se", "p_loo")] == pytest.approx(
        [long.summary()[key] for key in ("elpd_loo", "elpd_se", "p_loo")], abs=0.7
    )
    ours, theirs = short.summary()["checks"], long.summary()["checks"]
    assert ours["failed"] == theirs["failed"]
    for key in ("expected", "observed", "error"):
        assert ours["balance"]["overall"][key] == pytest.approx(theirs["balance"]["overall"][key], rel=0.01)
    name = "spread" if family == "ordinal" else "zeros"
    observed = [each["predictive"][name]["observed"] for each in (ours, theirs)]
    assert observed[0] == pytest.approx(observed[1], rel=0.01 if family == "ordinal" else None)

    tables = [(each, read_table(table)) for each, table in ((short, counted), (long, rows))]
    ours, theirs = (
        sum(draws.sum(axis=0) for _, draws in each.simulate(t, weighted=True)) for each, t in tables
    )
    assert [ours.mean(), ours.std()] == pytest.approx([theirs.mean(), theirs.std()], abs=0.08 * theirs.std())
    ours, theirs = (vars(each.summarise(table, each.predict(table))) for each, table in tables)
    assert ours == pytest.approx(theirs, rel=0.01)

    ours, theirs = (gallery.model_charts(each, each.training, None) for each in (short, long))
    assert ours.keys() == theirs.keys()
    observed = [charts["ppc"].panels[0].marks[-1] for charts in (ours, theirs)]
    np.testing.assert_allclose(*(mark.x if family == "bernoulli" else mark.y for mark in observed))
    quantiles = [charts["residuals"].panels[0].marks[-1] for charts in (ours, theirs)]
    np.testing.assert_allclose(quantiles[0].x, quantiles[1].x)
