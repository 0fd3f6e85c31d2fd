"""A Gamma model of data/claims.csv, whose real claims reach 26 times their median."""

import numpy as np
import pandas as pd
import pytest
from harness import CLAIMS

ROWS = pd.read_csv(CLAIMS)
FORMULA = "amount ~ log(value) + line"
IS_NEW = ROWS.index >= 750


def scaled(factor, rows, frame=ROWS):
    return frame.assign(amount=frame["amount"] * np.where(rows, factor, 1))


def with_new_labels(change):
    return ROWS.assign(line=ROWS["line"].mask(IS_NEW, change))


@pytest.fixture(scope="module")
def nightly(job):
    return job(ROWS[:750], FORMULA, models="gamma")


BAD_TABLES = {
    "cut in a number": (scaled(0.01, ROWS.index == 29)[:30], "succession", "721 of the champion's 750 rows"),
    "cut near the end": (scaled(0.01, ROWS.index == 699)[:700], "succession", "cut short"),
    "sorted and cut": (ROWS.sort_values("line")[:540], "service", '"line[Home]"'),
    "labels respelt": (
        ROWS.replace({"Auto": "Motor", "Home": "House"}),
        "service",
        '"line[Auto]", "line[Home]"',
    ),
    "30 rows in cents": (scaled(100, ROWS.index >= 820), "succession", "100 new rows are higher"),
    "a line in cents": (scaled(100, IS_NEW & (ROWS["line"] == "Commercial")), "succession", "units"),
    "a row in cents": (scaled(100, ROWS.index == 777), "succession", "row 778 is further off"),
    "history × 0.6": (scaled(0.6, ~IS_NEW), "succession", "are back"),
    "a line's history × 0.6": (scaled(0.6, ROWS["line"] == "Commercial"), "succession", "another response"),
    "tripled": (pd.concat([ROWS] * 3), "succession", "1,700 of the 1,800 new rows are copies"),
    "a batch sent twice": (
        pd.concat([ROWS, ROWS[700:750]]),
        "succession",
        "50 of the 150 new rows are copies",
    ),
    "upper-case cents": (
        scaled(100, IS_NEW, with_new_labels(ROWS["line"].str.upper())),
        "succession",
        '"AUTO"',
    ),
    "a new label in cents": (scaled(100, IS_NEW, with_new_labels("Marine")), "succession", "new label"),
    "large claims purged": (ROWS[IS_NEW | (ROWS["amount"] < 9000)], "succession", "champion's highest"),
    "new claims capped": (
        ROWS.assign(amount=ROWS["amount"].mask(IS_NEW, ROWS["amount"].clip(0, 4500))),
        "succession",
        "new rows",
    ),
    "no values": (
        ROWS.assign(value=ROWS["value"].mask(IS_NEW)),
        "succession",
        "100 of the 100 rows that arrived",
    ),
    "a code for a value": (
        ROWS.assign(value=ROWS["value"].mask(ROWS.index == 800, 1e9)),
        "succession",
        "row 801",
    ),
}


@pytest.mark.parametrize("name", BAD_TABLES)
def test_a_bad_table_is_held(nightly, name):
    nightly.holds(*BAD_TABLES[name])


def test_a_far_worse_formula_cannot_hide_behind_three_new_rows(nightly):
    nightly.holds(ROWS[:753], "accuracy", "750 shared rows", formula="log(amount) ~ 1", models="normal")


def test_a_better_model_with_no_mean_is_held(job):
    nightly = job(ROWS[:100], FORMULA, models="gamma")
    nightly.holds(ROWS[:700], "service", "pred_mean is empty for 100%", models="student_t+log_y")
    nightly.promotes(ROWS[:700])


@pytest.mark.parametrize("window", [850, 400])
def test_every_real_night_is_promoted(job, window):
    nightly = job(ROWS[:100], FORMULA, models="gamma")
    for end in range(175, 851, 75):
        nightly.promotes(ROWS[max(end - window, 0) : end])


def test_ordinary_changes_are_promoted(job):
    nightly = job(ROWS[:750], FORMULA, models="gamma")
    nightly.promotes(scaled(1.3, ROWS.index.isin([3, 40, 500]))[:750])  # corrections
    assert nightly.promotes(with_new_labels("Marine")).evidence.new_groups == ["line[Marine]"]
    nightly.promotes(with_new_labels("Marine").sample(frac=1, random_state=0), models="log_y")
