"""Time hoggfit's features in process, once everything is imported.

python stages.py score TABLE.parquet RESPONSE    with the latest model
python stages.py stages TABLE.parquet FORMULA
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

import hoggfit
from hoggfit.jobs.painter import draw_ladder, draw_model
from hoggfit.posterior import Fit
from hoggfit.table import read_table
from hoggfit.workflow.ladder import climb
from hoggfit.workflow.options import FitOptions
from hoggfit.workflow.problem import prepare


def seconds(work: Callable[[], object]) -> float:
    """The faster of two runs, so that the first can do the importing."""
    times = []
    for _ in range(2):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def stages(table: pd.DataFrame, formula: str, folder: Path) -> dict[str, Callable[[], object]]:
    options = FitOptions(formula)
    table.to_csv(folder / "clean.csv", index=False)
    table.to_csv(folder / "messy.csv", index=False, sep=";", decimal=",", encoding="utf-16")
    ladder = climb(problem := prepare(read_table(table), options))
    best, new = ladder.fits[str(ladder.best)], table.drop(columns="y")
    assert isinstance(best, Fit)
    summary = ladder.summary | {"command": "", "versions": {}}
    return {
        "read and check a clean CSV": lambda: prepare(read_table(folder / "clean.csv"), options),
        "the same in UTF-16 with decimal commas": lambda: prepare(read_table(folder / "messy.csv"), options),
        "fit, score and check the ladder": lambda: climb(problem),
        "`hoggfit.train`, logged, without plots": lambda: hoggfit.train(table, formula, no_plots=True),
        "`hoggfit.train`, logged, with plots": lambda: hoggfit.train(table, formula),
        "one model's plots": lambda: draw_model(best, problem.design, folder / "plots"),
        "the report": lambda: draw_ladder(summary, ladder.fits, problem.design, folder / "report"),
        "`hoggfit.load`": hoggfit.load,
        "predict": lambda: best.predict(new),
        "predict, with log scores": lambda: best.predict(table),
        "totals": lambda: sum(draws.sum(axis=0) for _, draws in best.simulate(new)),
    }


if __name__ == "__main__":
    data = pd.read_parquet(sys.argv[2])
    if sys.argv[1] == "score":
        model, rows = hoggfit.load(), data.drop(columns=sys.argv[3])
        print(seconds(lambda: model.predict(rows)))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            for name, work in stages(data, sys.argv[3], Path(scratch)).items():
                print(f"{name}\t{seconds(work)}")
