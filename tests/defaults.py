"""How often a default run is right, on simulated tables whose truth is known.

python tests/defaults.py [--tables 300] [--only a,b]
"""

import argparse
import logging
import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hoggfit.checks.comparison import beats
from hoggfit.table import read_table
from hoggfit.workflow.ladder import Ladder, climb
from hoggfit.workflow.options import FitOptions
from hoggfit.workflow.problem import prepare

type Rng = np.random.Generator


def run(frame: pd.DataFrame, formula: str, models: str | None = None) -> Ladder:
    return climb(prepare(read_table(frame), FitOptions(formula, models=models)))


def cluster_trial(rng: Rng) -> bool:
    """20 schools of 50, half of them treated, with an intraclass correlation of 0.03 and no effect."""
    school = np.arange(20).repeat(50)
    y = rng.normal(0, 0.03**0.5, 20)[school] + rng.normal(0, 0.97**0.5, 1000)
    ladder = run(pd.DataFrame({"y": y, "treat": school % 2, "school": school}), "y ~ treat + (1 | school)")
    effect = ladder.summary["models"][ladder.best]["parameters"]["treat"]
    return bool(effect["hdi_low"] < 0 < effect["hdi_high"])


def clean_line(level: float, whole: bool = False) -> Callable[[Rng], bool]:
    """Tables of 30 to 1,000 rows, with noise of sd 1 to 10 about a mean of `level` sds."""

    def trial(rng: Rng) -> bool:
        rows, sigma = int(np.exp(rng.uniform(np.log(30), np.log(1000)))), np.exp(rng.uniform(0, np.log(10)))
        x, z, c = rng.normal(size=rows), rng.uniform(-1, 1, rows), rng.integers(3, size=rows)
        y = sigma * (level + rng.uniform(0, 1.5) * x + 0.5 * z + 0.4 * c + rng.normal(size=rows))
        frame = pd.DataFrame({"y": y.round() if whole else y, "x": x, "z": z, "c": np.array(list("abc"))[c]})
        ladder = run(frame, str(rng.choice(["y ~ x + z + c", "y ~ x"])))
        return ladder.best == "normal" and ladder.summary["checks_pass"]

    return trial


def exact_tie(rng: Rng) -> bool:
    """Under Student-t noise with 7.2 degrees of freedom, the best Normal and the best Laplace score alike."""
    rows = int(rng.choice([100, 400, 1600]))
    x = rng.normal(size=rows)
    first, second = run(
        pd.DataFrame({"x": x, "y": x + rng.standard_t(7.2, rows)}), "y ~ x", "normal,laplace"
    ).fits.values()
    return beats(first, second) or beats(second, first)  # type: ignore[arg-type]


def picks_extra_zeros(are_planted: bool) -> Callable[[Rng], bool]:
    """300 to 2,000 Poisson or negative binomial counts with a mean of 2 to 10; 15% to 40% extra zeros."""

    def trial(rng: Rng) -> bool:
        rows, mean = (
            int(np.exp(rng.uniform(np.log(300), np.log(2000)))),
            np.exp(rng.uniform(np.log(2), np.log(10))),
        )
        x, alpha = rng.normal(size=rows), rng.choice([3, 10, 1e6])
        y = rng.poisson(mean * np.exp(0.4 * x) * rng.gamma(alpha, 1 / alpha, rows))
        y *= rng.random(rows) >= are_planted * rng.uniform(0.15, 0.4)
        best = str(run(pd.DataFrame({"x": x, "y": y}), "y ~ x").best)
        return "zero_inflated" in best or "hurdle" in best

    return trial


@dataclass(frozen=True)
class Study:
    what: str
    trial: Callable[[Rng], bool]
    low: float
    high: float

    def share(self, tables: int) -> float:
        return float(
            np.mean(
                [self.trial(np.random.default_rng([seed, *self.what.encode()])) for seed in range(tables)]
            )
        )


STUDIES = {
    "cluster": Study(
        "Cluster trials: the best model's 94% interval holds the effect", cluster_trial, 0.91, 0.97
    ),
    "clean": Study("Clean lines: `normal` is best and green", clean_line(0), 0.9, 1),
    "positive": Study("The same, above 0", clean_line(10), 0.9, 1),
    "whole": Study("The same, above 0 and rounded to whole numbers", clean_line(10, whole=True), 0.9, 1),
    "tie": Study("Laplace and Normal tie exactly: one is called clearly better", exact_tie, 0, 0.05),
    "zeros": Study("Counts with extra zeros: a model of them is best", picks_extra_zeros(True), 0.9, 1),
    "no zeros": Study("Counts without: a model of them is best", picks_extra_zeros(False), 0, 0.1),
}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tables", type=int, default=300)
    parser.add_argument("--only", help=", ".join(STUDIES))
    arguments, passed = parser.parse_args(), True
    logging.getLogger("hoggfit").setLevel(logging.ERROR)
    print(f"| Of {arguments.tables} tables | Share | Required |\n| --- | ---: | ---: |")
    for name in arguments.only.split(",") if arguments.only else STUDIES:
        study = STUDIES[name]
        share = study.share(arguments.tables)
        passed &= study.low <= share <= study.high
        print(f"| {study.what} | {share:.1%} | {study.low:.0%} to {study.high:.0%} |", flush=True)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
