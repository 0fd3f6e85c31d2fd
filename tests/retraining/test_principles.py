import numpy as np
import pandas as pd
import pytest
from harness import line_table
from pace import slow_except

ROWS = line_table(3000)
NORMAL = {"formula": "y ~ x + g", "models": "normal"}


def counts(rows, rate):
    return pd.DataFrame({"g": ROWS["g"], "y": np.random.default_rng(0).poisson(rate, len(ROWS))})[:rows]


def grouped(groups, size=20):
    """x is a property of the group, and explains nearly all that sets groups apart."""
    rng, code = np.random.default_rng(0), np.repeat(np.arange(groups), size)
    x, effect = rng.normal(size=(2, groups))[:, code]
    return pd.DataFrame({"x": x, "g": code, "y": 10 + 3 * x + 0.5 * effect + rng.normal(size=len(code))})


def test_what_cannot_be_compared_is_held(job):
    nightly = job(ROWS[:200], **NORMAL)
    nightly.holds(ROWS[:300].assign(z=ROWS["y"]), "service", "from y to z", formula="z ~ x")
    nightly.holds(ROWS[:300].assign(w=2), "service", "weighted by w", weights="w")
    nightly.holds(ROWS[:300].drop(columns="g"), "service", 'no column "g"', formula="y ~ x")


def test_a_level_may_vanish_only_if_it_is_still_scored(job):
    without_d = ROWS[:500].query("g != 'd'")
    job(ROWS[:400], **NORMAL).holds(without_d, "service", 'score "g[d]", which')
    nightly = job(ROWS[:400], "y ~ x + (1 | g)", models="hierarchical")
    nightly.holds(without_d, "service", '"g[d]"', **NORMAL)
    assert nightly.promotes(without_d).evidence.vanished_groups == ["g[d]"]


def test_with_no_new_rows(job):
    nightly = job(ROWS[:300], "y ~ x", models="normal")
    (shared,) = nightly.promotes(ROWS[:300], **NORMAL).comparisons
    assert (len(shared.gains), shared.total > 50) == (300, True)
    nightly.holds(ROWS[:300], "accuracy", "300 shared rows", formula="y ~ x")


def test_both_sides_are_blind_to_new_groups(job):
    """Without x it ties on the old groups, and on the new ones too once it has seen them."""
    rows, without_x = grouped(60), "y ~ (1 | g)"
    nightly = job(rows[:400], "y ~ x + (1 | g)", models="hierarchical")
    shared, new = nightly.judge(rows, formula=without_x)[0].comparisons
    assert abs(shared.total) < 10 < 300 < -new.total
    nightly.holds(rows, "accuracy", "800 new rows", formula=without_x)
    nightly.promotes(rows)


def test_many_rows_of_one_new_group_are_one_piece_of_evidence(job):
    rows = grouped(30)
    fresh = pd.DataFrame({"x": 0.0, "g": 99, "y": np.random.default_rng(1).normal(10.9, 1, 300)})
    job(rows, "y ~ x + (1 | g)", models="hierarchical").promotes(pd.concat([rows, fresh]))


def test_a_discrete_and_a_continuous_model_are_compared(job):
    rows = counts(700, 400)
    decision = job(rows[:600], "y ~ g", models="normal").promotes(rows, models="poisson")
    assert [abs(each.total) < 6 for each in decision.comparisons] == [True, True]


def test_a_model_that_scores_better_but_loses_the_total_is_held(job):
    rows = ROWS[:2000].assign(y=np.random.default_rng(0).lognormal(0, 1, 2000))
    job(rows, "y ~ x", models="normal").holds(rows, "movement", "have moved from 1.", models="student_t")


def test_rows_with_leverage_cannot_flatten_a_slope(job):
    """Each is within what so weak a slope allows out there, but together they hold it at zero."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.uniform(-1, 1, 3000)}).assign(
        y=lambda t: 0.4 * t["x"] + rng.normal(size=3000)
    )
    far = pd.DataFrame({"x": [19.0, 19.5, 20.0, 20.5], "y": -3.0})
    job(rows, "y ~ x", models="normal").holds(pd.concat([rows, far]), "movement", " x have moved")


@pytest.mark.slow
def test_a_slow_drift_is_followed_and_a_small_one_is_ignored(job):
    drifting = ROWS.assign(y=ROWS["y"] + ROWS.index / 2000)
    nightly = job(drifting[:400], **NORMAL)
    for end in range(600, 3001, 200):
        nightly.promotes(drifting[:end])
    large = line_table(40_000)
    job(large[:20_000], **NORMAL).promotes(large.assign(y=large["y"] + 0.15 * (large.index >= 20_000)))


@pytest.mark.parametrize("model", slow_except(["normal", "gamma", "student_t"], "normal"))
def test_an_accepted_change_of_level_is_plausible_from_then_on(job, model):
    risen = ROWS.assign(y=ROWS["y"] * np.where(ROWS.index < 600, 1, 2.5))
    nightly = job(risen[:600], "y ~ x + g", models=model)
    assert "The 120 new rows are higher" in nightly.night(risen[:720], force=True).explain()
    for end in range(840, 1400, 120):
        nightly.promotes(risen[:end])


def test_an_accepted_change_in_one_level_is_plausible_from_then_on(job):
    risen = ROWS.assign(y=ROWS["y"] + 2 * ((ROWS.index >= 1000) & (ROWS["g"] == "b")))
    nightly = job(risen[:1000], **NORMAL)
    assert 'with g "b" are higher' in nightly.night(risen[:1120], force=True).explain()
    for end in (1240, 1360, 1480):
        nightly.promotes(risen[:end])


def test_a_misfit_that_the_old_rows_share_is_excused(job):
    rows = ROWS.assign(y=np.random.default_rng(0).negative_binomial(0.5, 0.05, len(ROWS)))
    job(rows[:1500], "y ~ x", models="poisson").promotes(rows)


@pytest.mark.parametrize("order", slow_except(["oldest first", "newest first", "shuffled"], "shuffled"))
def test_a_window_slides_over_rows_that_are_mostly_equal(job, order):
    def window(start):
        rows = counts(3000, 1.0)[start : start + 1500]
        return (
            rows.sample(frac=1, random_state=start)
            if order == "shuffled"
            else rows[:: -1 if "new" in order else 1]
        )

    nightly = job(window(0), "y ~ g", models="poisson")
    for start in range(300, 1501, 300):
        evidence = nightly.promotes(window(start)).evidence
        assert order == "shuffled" or (evidence.new_rows, evidence.rows_gone) == (300, 300)


def test_equal_rows_are_new_unless_the_file_is_multiplied(job):
    rows = counts(1500, 1.0)
    nightly = job(rows[:1000], "y ~ g", models="poisson")
    nightly.holds(pd.concat([rows[:1000], rows]), "succession", "copies")
    nightly.holds(rows.loc[rows.index.repeat(3)], "succession", "copies")
    assert nightly.promotes(rows).evidence.new_rows == 500


@pytest.mark.parametrize("family", ["normal", "bernoulli"])
def test_a_panel_is_neither_repeated_nor_rewritten(job, family):
    rng = np.random.default_rng(0)
    x = np.tile(rng.normal(size=300), 5)
    y = x + rng.logistic(size=len(x)) - 2
    panel = pd.DataFrame({"x": x, "y": y if family == "normal" else y > 0})
    nightly = job(panel[:300], "y ~ x", models=family)
    for start, end in ((0, 600), (0, 900), (300, 1200)):
        nightly.promotes(panel[start:end])
    job(panel[:300], "y ~ x", models=family).promotes(panel[60:360])


def test_vanished_events_are_held_until_they_are_back(job):
    policies = ROWS.assign(y=np.random.default_rng(0).poisson(0.13, len(ROWS)))
    spoilt = policies.assign(y=policies["y"].mask(policies.index.isin(range(1000, 1400)), 0))
    nightly = job(policies[:1000], "y ~ x", models="poisson")
    assert "400 new rows are lower" in nightly.night(spoilt[:1400]).explain()
    nightly.holds(spoilt, "succession", "400 rows held before")
    nightly.promotes(policies)


def test_new_rows_that_lose_their_link_to_the_predictors(job):
    rng = np.random.default_rng(0)
    rows = ROWS[:1200].assign(y=2 * ROWS["x"][:1200] + rng.logistic(size=1200) > 0)
    shifted = rows.assign(y=rows["y"].mask(rows.index >= 1000, np.roll(rows["y"], 1)))
    job(rows[:1000], "y ~ x", models="bernoulli").holds(shifted, "succession", "new rows")


def test_a_new_floor_is_held_until_the_rows_below_it_arrive(job):
    arrivals = ROWS[1000:1120].nlargest(60, "y")
    nightly = job(ROWS[:1000], **NORMAL)
    assert "higher floor" in nightly.night(pd.concat([ROWS[:1000], arrivals.sort_index()])).explain()
    nightly.promotes(ROWS[:1120])


def test_dates_and_gaps_are_ordinary(job):
    rows = ROWS[:600].assign(
        day=pd.date_range("2020-01-01", periods=600), x=ROWS["x"].mask(ROWS.index % 3 == 0)
    )
    nightly = job(rows[:400], "y ~ x + g + day", models="normal")
    nightly.promotes(rows[:500])
    nightly.promotes(rows[100:])


def test_limits_are_no_departure_and_other_units_still_are(job, root):
    losses = pd.read_csv(root / "data" / "losses.csv")
    limits = {"right_censored": "loss>=limit", "truncated_below": "deductible"}
    nightly = job(losses[:400], "loss ~ log(value)", models="log_y", **limits)
    tripled = losses[:600].copy()
    tripled.loc[400:, ["loss", "limit"]] *= 5
    nightly.holds(tripled, "succession", "are higher")
    nightly.promotes(losses[:600])


def test_a_hurdle_replaces_a_normal_in_any_unit(job, root):
    """In this unit the Normal's density at 0 is far above any probability."""
    patients = pd.read_csv(root / "data" / "patients.csv").assign(cost=lambda t: t["cost"] / 1e6)
    nightly = job(patients[:500], "cost ~ age", models="normal")
    decision, _ = nightly.judge(patients, models="gamma+hurdle")
    assert all(each.total > 0 for each in decision.comparisons) and len(decision.comparisons) == 2
