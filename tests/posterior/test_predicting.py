"""Scoring new rows, and the stored fit."""

import numpy as np
import pandas as pd
import pytest
from ladders import every_response, fit, ladder, roles_of
from scipy import stats

from hoggfit.design import encode_new_rows
from hoggfit.distributions.family import families
from hoggfit.errors import InputError
from hoggfit.posterior import Fit, Stack
from hoggfit.table import read_table

NUMBERS = ["pred_mean", "pred_mean_low", "pred_mean_high", "pred_median", "pred_low", "pred_high"]


@pytest.fixture(scope="module")
def data():
    return every_response(rows=300, groups=8)


@pytest.fixture(scope="module")
def nested(data):
    return fit(data, "normal ~ x + c + (1 + x | g) + (1 | g:h)", "heteroscedastic+hierarchical")


def simulated(model, rows, repeats=10):
    table = read_table(pd.concat([rows] * repeats, ignore_index=True))
    draws = np.vstack([block for _, block in model.simulate(table)])
    return np.hstack(np.split(draws, repeats))


def assert_matches_simulation(model, rows):
    scored, draws = model.predict(rows), simulated(model, rows)
    for column, level in (("pred_low", 0.03), ("pred_median", 0.5), ("pred_high", 0.97)):
        value, slack = scored[[column]].to_numpy(), 0.05 * np.sqrt(level * (1 - level))
        assert ((draws < value).mean(axis=1) < level + slack).all() and (
            (draws <= value).mean(axis=1) > level - slack
        ).all()
    if model.has_mean:
        assert (np.abs(scored["pred_mean"] - draws.mean(axis=1)) < 0.03 * draws.std(axis=1)).all()
    y = model.observed(rows)[:, None]
    np.testing.assert_allclose(
        scored["pred_pit"], ((draws < y).mean(axis=1) + (draws <= y).mean(axis=1)) / 2, atol=0.015
    )


@pytest.mark.parametrize("family", families())
def test_predictions_match_simulation_in_any_batch(data, family):
    fitted = fit(data, f"{family} ~ x + (1 | g)", f"{family}+hierarchical", **roles_of(family))
    rows = data[:45].assign(g=["new", *data["g"][1:45]])
    assert_matches_simulation(fitted, rows[:6])
    together = fitted.predict(rows)
    pd.testing.assert_frame_equal(fitted.predict(rows[::-1])[::-1], together, check_exact=True)
    pd.testing.assert_frame_equal(
        pd.concat([fitted.predict(rows[i : i + 1]) for i in range(4)]), together[:4], check_exact=True
    )


@pytest.mark.parametrize(
    "left", ["log(gamma)", "log10(gamma + 1)", "sqrt(gamma)", "I(-gamma / 1000)", "I(-log(gamma))"]
)
def test_transformed_responses_are_predicted_on_their_own_scale(data, left):
    assert_matches_simulation(fit(data, f"{left} ~ x"), data[data["x"] > 0][:5])


@pytest.mark.parametrize(
    ("response", "models"),
    [("gamma", "gamma,log_y,normal"), ("poisson", "poisson,negative_binomial+hierarchical")],
)
def test_a_stack_is_the_weighted_mixture(data, response, models):
    fits = list(ladder(data, f"{response} ~ x + (1 | g)", models=models).fits.values())
    weights = np.array([0.5, 0.3, 0.2][: len(fits)])
    stack = Stack(fits, weights)
    assert_matches_simulation(stack, data[:5])
    densities = weights / weights.sum() @ np.exp([each.predict(data[:5])["pred_log_score"] for each in fits])
    np.testing.assert_allclose(stack.predict(data[:5])["pred_log_score"], np.log(densities))


def test_the_closed_form_of_a_normal_line(data):
    small = data[:25]
    fitted = fit(
        small, "normal ~ x", prior="Intercept ~ Normal(0, 100); x ~ Normal(0, 100); sigma ~ HalfNormal(100)"
    )
    X, new = np.column_stack([np.ones(25), small["x"]]), np.array([1, 1.5])
    line, squares = np.linalg.lstsq(X, small["normal"])[:2]
    exact = stats.t(22, new @ line, np.sqrt(squares[0] / 22 * (1 + new @ np.linalg.solve(X.T @ X, new))))
    scored = fitted.predict(pd.DataFrame({"x": [1.5], "normal": [0.5]})).iloc[0]
    assert list(scored[["pred_low", "pred_median", "pred_high"]]) == pytest.approx(
        exact.ppf([0.03, 0.5, 0.97]), abs=0.08 * exact.std()
    )
    assert [scored["pred_log_score"], scored["pred_pit"]] == pytest.approx(
        [exact.logpdf(0.5), exact.cdf(0.5)], abs=0.02
    )


def test_new_labels_each_get_one_draw_from_the_population(nested):
    rows = pd.DataFrame(
        {"x": 0.0, "c": "a", "g": ["X", "X", "Y", "g1", "g1"], "h": ["h0", "h0", "h0", "h0", "new"]}
    )
    scored = nested.predict(rows)
    assert list(scored["pred_status"]) == ["new_group"] * 3 + ["ok", "new_group"]
    width = scored["pred_mean_high"] - scored["pred_mean_low"]
    assert width[0] > width[4] > width[3]
    design = encode_new_rows(nested.encoding, read_table(rows))
    together = np.corrcoef(nested.row_draws(design).values(np.arange(5))["mu"])
    assert together[0, 1] == pytest.approx(1) and together[0, 2] < 0.3
    region = nested.draws.parameters()["Intercept"] + nested.draws.effects[0].values[1, 0]
    assert scored["pred_mean"][4] == pytest.approx(region.mean(), abs=0.01)


def test_bad_rows_are_flagged_and_the_rest_scored(nested):
    rows = pd.DataFrame({"x": [0, np.nan, 0, 50], "c": ["a", "a", "unheard of", "b"], "g": "g1", "h": "h1"})
    scored = nested.predict(rows)
    assert list(scored["pred_status"]) == ["ok", "missing_input", "unknown_level", "extrapolated"]
    assert list(scored[NUMBERS].notna().sum(axis=1)) == [6, 0, 0, 6]
    assert list(nested.predict(rows[:0]).columns) == list(scored.columns)


def test_exposure_scales_the_mean_exactly(data):
    fitted = fit(data, "poisson ~ x", "poisson", exposure="exposure")
    scored = fitted.predict(pd.DataFrame({"x": 0.3, "exposure": [1, 2, 0, -1]}))
    assert scored["pred_mean"][1] == 2 * scored["pred_mean"][0]
    assert list(scored.loc[2, NUMBERS]) == [0] * 6 and scored["pred_status"][3] == "missing_input"
    with pytest.raises(InputError, match="exposure"):
        fitted.predict(pd.DataFrame({"x": [0.3]}))


def test_student_t_of_log_y_has_a_median_and_no_mean(data, caplog):
    scored = fit(data, "log(gamma) ~ x", "student_t").predict(data[:3])
    assert scored["pred_mean"].isna().all() and scored["pred_median"].notna().all()
    assert "does not exist" in caplog.text


def test_odd_names_survive_storage_and_open_in_arviz(data, tmp_path):
    import arviz as az

    odd = data.rename(
        columns={
            "x": "km/h",
            "t": "sigma",
            "w": "größe",
            "normal": "claim amount",
            "g": "chain",
            "se": "draw",
        }
    )
    odd["c"] = odd["c"].replace("b", "Auto, fleet [EU]").replace("a", "A")
    fitted = fit(
        odd,
        "`claim amount` ~ `km/h` + sigma + größe + draw + c + (1 + `km/h` | chain)",
        "student_t+hierarchical",
        prior="nu = 4",
    )
    assert {"km/h", "`sigma`", "sigma", "größe", "c[Auto, fleet [EU]]"} <= set(fitted.parameters)
    fitted.save(tmp_path)
    loaded = Fit.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.predict(odd), fitted.predict(odd), check_exact=True)
    posterior = az.from_netcdf(tmp_path / "idata.nc")["posterior"]
    np.testing.assert_array_equal(posterior["km∕h"], fitted.parameters["km/h"])
    assert az.summary(posterior)["r_hat"].astype(float).max() < 1.02
    assert set(loaded.to_arviz(odd, predictive=True).children) >= {"posterior_predictive", "observed_data"}
    assert loaded.pymc_model(odd).observed_RVs[0].name == "claim amount"


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("idata.nc", lambda content: content[:-9], "idata.nc does not match"),
        ("fit.json", lambda content: content[:200], "cannot be read"),
        (
            "fit.json",
            lambda content: content.replace(b'"prob": 0.94', b'"prob": 0.5'),
            "fit.json does not match",
        ),
        (
            "fit.json",
            lambda content: content.replace(b'"format_version": 2', b'"format_version": 99'),
            "Upgrade hoggfit",
        ),
    ],
)
def test_a_damaged_or_newer_fit_is_refused(nested, tmp_path, name, edit, message):
    nested.save(tmp_path)
    (tmp_path / name).write_bytes(edit((tmp_path / name).read_bytes()))
    with pytest.raises(InputError, match=message):
        Fit.load(tmp_path)


def test_credibility_of_nested_and_sloped_groups():
    rng = np.random.default_rng(0)
    row = np.arange(240)
    frame = pd.DataFrame(
        {"a": row // 6, "b": row // 2, "x": 1e4 + rng.normal(size=240), "y": rng.normal(size=240)}
    )
    groups = fit(
        frame, "y ~ 1 + (1 | a/b)", "hierarchical", prior="sigma = 1; sd(1|a) = 1; sd(1|a:b) = 2"
    ).groups
    expected = {"a": 1 / (1 + 4 / 3 + 1 / 6), "a:b": 4 / (4 + 1 / 2)}
    np.testing.assert_allclose(groups["Z"], groups["factor"].map(expected))
    far, near = (
        fit(each, "y ~ x + (1 + x | a)", "hierarchical").groups["Z"]
        for each in (frame, frame.assign(x=frame["x"] - 1e4))
    )
    np.testing.assert_allclose(far, near, atol=0.03)


def test_scoring_without_the_weights_says_what_it_assumes(data, caplog):
    fitted = fit(data, "normal ~ x", weights="w")
    assert list(fitted.predict(data[["x"]])["pred_low"]) == list(
        fitted.predict(data[["x"]].assign(w=1))["pred_low"]
    )
    assert 'no column "w"' in caplog.text
