"""The ladder's models side by side."""

import numpy as np

from hoggfit.checks.comparison import ERRORS
from hoggfit.documents import Json
from hoggfit.plots import wording
from hoggfit.plots.chart import BLUE, GREY, RED, Axis, Chart, Panel, dots, rule, spans


def chart(summary: Json) -> Chart | None:
    models = {name: model for name, model in summary["models"].items() if name != "ols"}
    if not models:
        return None
    by_group = summary["compared_by"] == "group_cv"
    passed = sorted(
        (n for n in models if models[n]["elpd_diff"] is not None), key=lambda n: -models[n]["elpd_diff"]
    )
    names = passed + [name for name in models if name not in passed]
    gaps, errors = (
        np.array([models[n][key] for n in names], dtype=float) for key in ("elpd_diff", "elpd_diff_se")
    )
    at, is_best = np.arange(len(names)), np.array([name == summary["best"] for name in names])
    marks = [
        rule(0, upright=True),
        spans(at, gaps - ERRORS * errors, gaps + ERRORS * errors, GREY, 1, f"± {ERRORS:g} se", across=True),
        spans(at, gaps - errors, gaps + errors, GREY, 3, "± 1 se", across=True),
        dots(gaps[~is_best], at[~is_best], BLUE, 4.5),
        dots(gaps[is_best], at[is_best], RED, 5.5, "best"),
    ]
    y = Axis(categories=names, notes=[_note(models[name]) for name in names])
    x = Axis("elpd, less the top model's (higher is better)")
    panel = (
        Panel("", x, y, marks) if passed else Panel("", Axis(categories=["no model can be scored"]), y, [])
    )
    left_out = f"whole groups of {summary['options']['loo_group']}" if by_group else "each row"
    subtitle = f"How well each model predicts {left_out} when left out of the fit, with its stacking weight."
    heading = "Model comparison by " + ("leaving groups out" if by_group else "leave-one-out")
    return Chart(heading, subtitle, [panel], height=20 + 30 * len(names))


def _note(model: Json) -> str:
    if model["elpd_diff"] is None:
        return "failed the gate"
    gap, error = model["elpd_diff"], model["elpd_diff_se"]
    stated = f"{wording.fixed(gap, 1)} ± {wording.fixed(error, 1)}" if gap else "top"
    return f"{stated}, weight {wording.fixed(model['weight'], 2)}"
