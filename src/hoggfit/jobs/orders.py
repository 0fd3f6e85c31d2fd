"""What is to be drawn for a model and for a ladder."""

from collections.abc import Mapping
from pathlib import Path

from hoggfit.design import Design
from hoggfit.documents import Json
from hoggfit.plots.chart import Order
from hoggfit.plots.gallery import ladder_charts, model_charts
from hoggfit.plots.rows import AnyFit
from hoggfit.report.content import content


def model_order(fit: AnyFit, design: Design, folder: Path, ols: AnyFit | None) -> Order:
    return Order(folder, {f"{name}.png": chart for name, chart in model_charts(fit, design, ols).items()})


def ladder_order(summary: Json, fits: Mapping[str, AnyFit], design: Design, folder: Path) -> Order:
    """The report is about the best model or, if none passed, about the last."""
    lead = fits[summary["best"] or [name for name in fits if name != "ols"][-1]]
    charts = ladder_charts(summary, fits, lead, design)
    figures = model_charts(lead, design, fits.get("ols")) | {
        f"ladder_{name}": each for name, each in charts.items()
    }
    files = {f"plots/{name}.png": chart for name, chart in charts.items()}
    return Order(folder, files, content(summary, lead, design), figures)
