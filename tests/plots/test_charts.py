"""The numbers that charts show, against answers worked out elsewhere."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from hoggfit.plots import coefficients, diagnostics, effects, fitted, groups, predictive, residuals
from hoggfit.posterior.sweeps import Sweeper


def mark(panel, label):
    (found,) = (each for each in panel.marks if each.label == label)
    return found


def test_least_squares_bands_are_the_classical_ones(fit_of, frame):
    sweeper = Sweeper.of(*fit_of("y ~ x + I(x^2)", "ols"))
    line, rows = sweeper.location("x"), sweeper.new_rows("x")
    grid = pd.DataFrame({"x": line.x})
    known = smf.ols("y ~ x + I(x**2)", frame).fit().get_prediction(grid).summary_frame(alpha=0.06)
    expected = known[["mean", "mean_ci_lower", "mean_ci_upper", "obs_ci_lower", "obs_ci_upper"]].T
    np.testing.assert_allclose([line.middle, line.low, line.high, rows.low, rows.high], expected, rtol=1e-8)


def test_a_normal_models_bands_are_near_the_classical_ones(fit_of, frame):
    sweeper = Sweeper.of(*fit_of("y ~ x + g", "normal"))
    line, rows = sweeper.location("x"), sweeper.new_rows("x")
    grid = pd.DataFrame({"x": line.x, "g": frame["g"].mode()[0]})
    known = smf.ols("y ~ x + g", frame).fit().get_prediction(grid).summary_frame(alpha=0.06)
    np.testing.assert_allclose([line.low, line.high], known[["mean_ci_lower", "mean_ci_upper"]].T, atol=0.04)
    np.testing.assert_allclose([rows.low, rows.high], known[["obs_ci_lower", "obs_ci_upper"]].T, atol=0.08)


def test_the_effect_of_a_count_model_is_a_rate(fit_of, frame):
    sweep = Sweeper.of(*fit_of("claims ~ x", "poisson", exposure="exposure")).location("x")
    exposed = frame[frame["exposure"] > 0]
    known = smf.poisson("claims ~ x", exposed, exposure=exposed["exposure"]).fit(disp=0).params
    np.testing.assert_allclose(sweep.middle, np.exp(known["Intercept"] + known["x"] * sweep.x), rtol=0.02)


def test_sigma_follows_the_planted_fan(fit_of):
    (panel,) = effects.on_parameter(*fit_of("fan ~ x", "heteroscedastic"), "sigma").panels
    line = panel.marks[-1]
    np.testing.assert_allclose(line.y, np.exp(0.2 * line.x), rtol=0.25)
    assert (panel.x.label, panel.y.label) == ("x", "sigma of fan")


def test_each_group_gets_its_own_rows_and_line(fit_of, frame):
    fit, design = fit_of("y ~ x + (1 | g)", "hierarchical")
    for panel, (name, rows) in zip(fitted.chart(fit, design).panels, frame.groupby("g"), strict=True):
        line = mark(panel, "mean")
        assert panel.title == f"{name} ({len(rows)} rows)"
        np.testing.assert_array_equal(mark(panel, "observed").y, rows["y"])
        predicted = fit.predict(pd.DataFrame({"x": line.x, "g": name}))["pred_mean"]
        np.testing.assert_allclose(line.y, predicted, atol=0.05)


def test_dates_lie_on_a_date_axis(fit_of, frame):
    (panel,) = fitted.chart(*fit_of("y ~ day", "ols")).panels
    assert panel.x.scale == "date"
    assert list(pd.to_datetime(mark(panel, "observed").x, unit="D")) == list(frame["day"])


def test_the_planted_outlier_is_marked_and_errors_are_drawn(fit_of, frame):
    (panel,) = fitted.chart(*fit_of("stray ~ x", "mixture", se="error")).panels
    assert list(mark(panel, "likely outlier, with its probability").y) == [frame["stray"][7]]
    ends = mark(panel, "± error").y.reshape(-1, 3)[:, :2]
    np.testing.assert_allclose(ends, frame[["stray"]].to_numpy() + np.array([-1, 1]))


@pytest.mark.parametrize(
    ("response", "model", "roles"),
    [
        ("y", "hierarchical", {}),
        ("claims", "poisson+hierarchical", {"exposure": "exposure"}),
        ("hits", "binomial+hierarchical", {"trials": "trials"}),
    ],
)
def test_shrinkage_starts_at_the_plain_average(fit_of, frame, response, model, roles):
    fit, design = fit_of(f"{response} ~ 1 + (1 | g)", model, **roles)
    (panel,) = groups.shrinkage(fit, design).panels
    sums = frame.assign(one=1).groupby("g")[[response, next(iter(roles), "one")]].sum()
    sums = sums.loc[list(panel.y.categories)].to_numpy()
    assert list(sums[:, 1]) == sorted(sums[:, 1], reverse=True)
    np.testing.assert_allclose(mark(panel, "own estimate").x, sums[:, 0] / sums[:, 1], rtol=1e-5)


def test_an_outlier_does_not_drag_its_groups_own_estimate(fit_of):
    def own(response):
        (panel,) = groups.shrinkage(*fit_of(f"{response} ~ x + (1 | g)", "student_t+hierarchical")).panels
        return mark(panel, "own estimate").x

    # The plain average of even the largest group would move by 0.4.
    np.testing.assert_allclose(own("stray"), own("y"), atol=0.2)


def test_credibility_shows_both_kinds_of_z(fit_of):
    fit, design = fit_of("claims ~ 1 + (1 | g)", "poisson+hierarchical", exposure="exposure")
    (panel,) = groups.credibility(fit, design).panels
    table = fit.groups.sort_values("exposure", ascending=False)
    for label, column in (("this model", "Z"), ("Bühlmann-Straub", "bs_Z")):
        np.testing.assert_array_equal(
            [mark(panel, label).x, mark(panel, label).y], table[["exposure", column]].T
        )


def test_the_rootogram_hangs_observed_counts_from_poisson_ones(fit_of, frame):
    fit, design = fit_of("claims ~ x", "poisson", exposure="exposure")
    (panel,) = predictive.Replicates(fit, design).rootogram().panels
    corners = mark(panel, "observed").y.reshape(-1, 5)
    heights, counts = corners[:, 2] - corners[:, 0], np.bincount(frame["claims"][frame["exposure"] > 0])
    np.testing.assert_allclose(heights**2, [*counts, 0], atol=1e-9)
    expected = stats.poisson.pmf(np.arange(len(counts))[:, None], fit.rows["fitted"].to_numpy()).sum(axis=1)
    np.testing.assert_allclose(mark(panel, "expected").y[:-1], np.sqrt(expected), atol=0.25)


def test_calibration_bins_add_up_to_the_data(fit_of, frame):
    (panel,) = predictive.calibration(*fit_of("lapsed ~ x", "bernoulli")).panels
    bins = mark(panel, "observed, with 94% interval")
    known = (frame["lapsed"] == "Yes").groupby(pd.qcut(frame["x"], len(bins.x))).mean()
    np.testing.assert_allclose(bins.y, known)
    assert panel.y.label == "share with lapsed = Yes"


def test_the_qq_plot_is_scipys(fit_of):
    fit, design = fit_of("y ~ day", "ols")
    points = residuals.chart(fit, design).panels[0].marks[-1]
    ranks = np.searchsorted(np.sort(fit.rows["residual"]), points.y)
    np.testing.assert_allclose(points.x, stats.norm.ppf((ranks + 0.5) / design.n_rows))
    assert (ranks[0], ranks[-1]) == (0, design.n_rows - 1)


@pytest.mark.parametrize("count", [4, 240, 1_000_000])
def test_chance_ranges_are_binomial_quantiles(count):
    for share in (0.05, 0.5, 0.94, 0.99):
        known = stats.binom.ppf([0.005, 0.995], count, share)
        np.testing.assert_allclose(diagnostics.chance_range(share, count), known)


def test_coefficients_on_another_scale_are_not_set_side_by_side(ladder_of):
    ladder = ladder_of("y ~ x", models="ols,normal,gamma,log_y")

    def shown(lead):
        chart = coefficients.of_ladder(list(ladder.fits.values()), ladder.fits[lead], ladder.problem.design)
        return [each.label for each in chart.panels[1].marks if each.label]

    assert shown("normal") == ["ols", "normal"]
    assert shown("gamma") == ["gamma", "log_y"]
