"""Climbing one ladder and writing it down as a RunFolder: the same for a whole table and for a segment."""

import html
import math
import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from hoggfit.bundle import WHOLE, Bundle
from hoggfit.documents import Json, to_json
from hoggfit.files import write_json
from hoggfit.posterior import Fit, OlsFit
from hoggfit.table import write_table
from hoggfit.tracking.outbox import BEST, KIND, POSTERIOR, RunFolder
from hoggfit.workflow.ladder import Ladder, climb
from hoggfit.workflow.problem import Problem

COMPARED = ("elpd_diff", "elpd_diff_se", "weight")
COMPARISON = ("elpd_loo", "elpd_se", *COMPARED, "p_loo", "converged", "rhat_max", "ess_min", "divergences")


def stage_models(
    run: RunFolder, problem: Problem, on_model: Callable[[Fit | OlsFit, RunFolder], None] | None = None
) -> Ladder:
    """Climb, writing each model as a child run as soon as it is fitted."""

    def on_fit(fit: Fit | OlsFit) -> None:
        child = run.child(len(run.children()))
        _stage_model(child, fit, problem.data_hash)
        if on_model:
            on_model(fit, child)

    return climb(problem, on_fit)


def _stage_model(child: RunFolder, fit: Fit | OlsFit, data_hash: str) -> None:
    fit.save(child.artifacts / POSTERIOR)
    tags = {KIND: "model", "data_hash": data_hash, "model_family": fit.name}
    if isinstance(fit, Fit):
        tags |= {"model_family": fit.family.name, "converged": str(fit.converged).lower()}
        if fit.groups is not None:
            write_table([fit.groups], child.artifacts / "groups.csv")
        write_json(child.artifacts / "tries.json", to_json(fit.record.tries))
    child.describe(
        name=fit.name,
        entry=["models", fit.name],
        params=fit.params(),
        metrics=finite(fit.record.metrics()),
        tags=tags,
        status="FINISHED",
    )


def stage_verdict(run: RunFolder, summary: Json, with_model: bool) -> None:
    """Write what is known only when the ladder is complete. The status comes last."""
    models, best = summary["models"], summary["best"]
    for child in run.children():
        name = child.record()["name"]
        child.describe(
            metrics=finite({key: models[name][key] for key in COMPARED}),
            tags={"best": str(name == best).lower(), **_in_words(models[name])},
        )
    if with_model and best not in (None, "ols"):
        Bundle({WHOLE: best_fit(run, summary)}).write(run.model)
    rows = [{"model": name} | {key: model.get(key) for key in COMPARISON} for name, model in models.items()]
    write_table([pd.DataFrame(rows)], run.artifacts / "comparison.csv")
    run.write_summary(summary)
    run.describe(
        metrics=finite(
            {key: summary[key] for key in ("rows_used", "rows_dropped")}
            | {"best_elpd_loo": models.get(best, {}).get("elpd_loo")}
        ),
        tags={BEST: best or "none", **_note(summary["verdict"])},
        status="FINISHED" if best else "FAILED",
    )


def _in_words(model: Json) -> dict[str, str]:
    """Tags that say which model won and why in the UI's Compare view, where the metrics are a long list."""
    tags = {"finding": model["finding"], "why_tried": model["why"]}
    if model["elpd_diff"] is not None:
        gap = (
            f"{model['elpd_diff']:.1f} ± {model['elpd_diff_se'] or 0:.1f} from the top"
            if model["elpd_diff"]
            else "top"
        )
        tags["comparison"] = f"elpd: {gap}; weight {model['weight']:.2f}"
    return tags


def best_fit(run: RunFolder, summary: Json) -> list[tuple[Path, float]]:
    """Return the best model's folder, as a Bundle takes it."""
    return [(run.child(list(summary["models"]).index(summary["best"])).artifacts / POSTERIOR, 1.0)]


def finite(metrics: Json) -> dict[str, float]:
    """MLflow would store an infinity as 1.8e308."""
    return {key: float(value) for key, value in metrics.items() if value is not None and math.isfinite(value)}


def _note(lines: list[str]) -> dict[str, str]:
    """The description that the UI shows. It is Markdown, so punctuation is escaped to stay text."""
    plain = (html.escape(re.sub(r"[\\`*_\[\]#|~]", r"\\\g<0>", line), quote=False) for line in lines)
    return {"mlflow.note.content": "\n\n".join(plain)} if lines else {}
