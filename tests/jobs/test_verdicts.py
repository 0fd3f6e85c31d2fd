"""What a verdict and a total say, through the commands."""

import numpy as np
import pandas as pd
import pytest
from harness import hoggfit, saved, scored, train

pytestmark = pytest.mark.usefixtures("scratch")


def test_a_model_that_was_passed_over_can_be_scored_by_the_id_in_the_verdict(rng):
    claims = saved(pd.DataFrame({"y": 500 * (rng.pareto(2.5, 1500) + 0.2)}))
    summary = train(claims, "y ~ 1", "--no-plots", "--models", "normal,student_t")
    assert (summary["best"], summary["checks_pass"]) == ("normal", False)
    advice, run_id = summary["verdict"][-1].split(" --model ")
    assert advice == "To score with student_t, give"
    centre = summary["models"]["student_t"]["parameters"]["Intercept"]["mean"]
    assert scored(run_id, claims)["pred_median"][0] == pytest.approx(centre, rel=0.01)


def test_a_weighted_total_says_what_it_sums():
    counted = pd.DataFrame({"claims": [0, 1, 2, 3], "n": [6000, 800, 60, 4]})
    train(saved(counted), "claims ~ 1", "--no-plots", "--models", "poisson", "--weights", "n")
    assert "Totals of n × claims" in hoggfit("predict", "--data", "table.csv", "--totals").out
    (total,) = hoggfit("predict", "--data", "table.csv", "--totals", "--json").json["totals"]
    assert total["mean"] == pytest.approx(np.dot(counted["claims"], counted["n"]), rel=0.01)
    bare = hoggfit("predict", "--data", saved(counted[["claims"]], "bare.csv"), "--totals")
    assert "Totals of claims" in bare.out and "each row counts once" in bare.err
