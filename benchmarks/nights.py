"""Play nights of the retraining job, good and bad, against a real store, and count what it promotes.

python benchmarks/nights.py [--nights 30] [--seed 0] [--only a,b]

Each world is played twice: with a table that grows, and with a window that slides. Every third night brings a
bad feed, which the next night corrects. Nobody steps in when a good night is held.
"""

import argparse
import logging
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import dataclass, field, replace
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import hoggfit

FIRST_ROWS, NIGHTLY_ROWS = 900, 120
LEAST_PROMOTED = 0.97
type Rng = np.random.Generator


@dataclass(frozen=True)
class World:
    """`draw` gives the response from a linear predictor and an exposure."""

    kind: str  # amount, count, binary or share
    draw: Callable[[Rng, Any, Any], Any]
    formula: str
    options: dict[str, str] = field(default_factory=dict)
    group_sd: float = 0.0
    slope: float = 0.6

    def rows(self, rng: Rng, count: int) -> pd.DataFrame:
        x, k = rng.normal(size=count), rng.choice(3, count, p=[0.5, 0.3, 0.2])
        g = np.arange(count) // 150 + rng.integers(12, size=count)  # groups open and close over time
        eta = self.slope * x + np.array([0, 0.5, -0.4])[k] + rng.normal(0, self.group_sd, g.max() + 1)[g]
        years = rng.uniform(0.2, 1, count).round(3)
        return pd.DataFrame(
            {
                "x": (50 + 10 * x).round(2),
                "k": np.array(["Auto", "Home", "Marine"])[k],
                "g": [f"g{code}" for code in g],
                "years": years,
                "y": np.round(self.draw(rng, eta, years), 4),
            }
        )


def _level(rng: Rng, eta: Any, _: Any) -> Any:
    return rng.normal(20 + 3 * eta, 1.5)


def _claim(rng: Rng, eta: Any, _: Any) -> Any:
    return rng.gamma(4, 250 * np.exp(eta))


PLAIN = "y ~ x + k"
WORLDS = {
    "normal": World("amount", _level, PLAIN, {"models": "normal"}),
    "student_t": World(
        "amount",
        lambda rng, eta, _: 30 + 3 * eta + rng.standard_t(4, len(eta)),
        PLAIN,
        {"models": "student_t"},
    ),
    "log-Normal": World(
        "amount", lambda rng, eta, _: rng.lognormal(7 + eta, 0.5), "log(y) ~ x + k", {"models": "normal"}
    ),
    "gamma": World("amount", _claim, PLAIN, {"models": "gamma"}),
    "groups": World("amount", _level, "y ~ x + k + (1 | g)", {"models": "hierarchical"}, group_sd=0.5),
    "whole ladder": World("amount", _level, PLAIN),
    "segments": World("amount", _claim, "y ~ x", {"models": "gamma", "by": "k"}),
    "poisson": World(
        "count",
        lambda rng, eta, years: rng.poisson(years * np.exp(eta)),
        PLAIN,
        {"models": "poisson", "exposure": "years"},
    ),
    "negative_binomial": World(
        "count",
        lambda rng, eta, _: rng.poisson(np.exp(1 + eta) * rng.gamma(3, 1 / 3, len(eta))),
        PLAIN,
        {"models": "negative_binomial"},
    ),
    "counts by level": World(
        "count", lambda rng, eta, _: rng.poisson(3 * np.exp(eta)), "y ~ k", {"models": "poisson"}, slope=0
    ),
    "bernoulli": World(
        "binary", lambda rng, eta, _: rng.binomial(1, special.expit(2 * eta)), PLAIN, {"models": "bernoulli"}
    ),
    "beta": World(
        "share",
        lambda rng, eta, _: rng.beta(30 * special.expit(eta), 30 * special.expit(-eta)).clip(1e-4, 1 - 1e-4),
        PLAIN,
        {"models": "beta"},
    ),
}


@dataclass(frozen=True)
class Feed:
    """One night's table: the rows that last night's had too, and those that arrived."""

    old: pd.DataFrame
    new: pd.DataFrame
    formula: str

    @property
    def table(self) -> pd.DataFrame:
        return pd.concat([self.old, self.new], ignore_index=True)

    def whole(self, change: Callable[[pd.DataFrame], pd.DataFrame]) -> "Feed":
        return replace(self, old=change(self.table), new=self.new[:0])

    def arriving(self, **columns: Any) -> "Feed":
        return replace(self, new=self.new.assign(**columns))

    def scaled(self, factor: float, rows: Any = True) -> "Feed":
        return self.arriving(y=self.new["y"] * np.where(rows, factor, 1))

    def first(self, count: int) -> Any:
        return np.arange(len(self.new)) < count


@dataclass(frozen=True)
class Fault:
    spoil: Callable[[Feed], Feed]
    kinds: tuple[str, ...] = ("amount", "count", "binary", "share")
    needs_x: bool = False

    def suits(self, world: World) -> bool:
        return world.kind in self.kinds and (world.slope != 0 or not self.needs_x)


AMOUNTS, SIZES, CONTINUOUS = ("amount",), ("amount", "count"), ("amount", "share")
FAULTS = {
    "cut after 30 rows": Fault(lambda f: f.whole(lambda t: t[:30])),
    "cut to two thirds": Fault(lambda f: f.whole(lambda t: t[: 2 * len(f.old) // 3])),
    "sorted by level and cut": Fault(lambda f: f.whole(lambda t: t[t["k"] != "Marine"].sort_values("k"))),
    "a label respelt": Fault(lambda f: f.whole(lambda t: t.replace({"k": {"Home": "Household"}}))),
    "the file tripled": Fault(lambda f: f.whole(lambda t: pd.concat([t] * 3))),
    "new rows loaded twice": Fault(lambda f: replace(f, new=pd.concat([f.new] * 2)), CONTINUOUS),
    "new rows in cents": Fault(lambda f: f.scaled(100), SIZES),
    "30 new rows in cents": Fault(lambda f: f.scaled(100, f.first(30)), SIZES),
    "one level's new rows in cents": Fault(lambda f: f.scaled(100, f.new["k"] == "Marine"), SIZES),
    "one row in cents": Fault(lambda f: f.scaled(100, f.first(1)), AMOUNTS),
    "in cents under upper-case labels": Fault(
        lambda f: f.scaled(100).arriving(k=f.new["k"].str.upper()), SIZES
    ),
    "new rows 2.5 times higher": Fault(lambda f: f.scaled(2.5), AMOUNTS),
    "every past value × 0.6": Fault(lambda f: replace(f, old=f.old.assign(y=f.old["y"] * 0.6)), CONTINUOUS),
    "a third of past values × 0.9": Fault(
        lambda f: replace(f, old=f.old.assign(y=f.old["y"] * np.where(f.old.index % 3, 1, 0.9))), CONTINUOUS
    ),
    "events vanish": Fault(lambda f: f.arriving(y=0), ("count", "binary")),
    "new rows lack a predictor": Fault(lambda f: f.arriving(x=np.nan), needs_x=True),
    "a formula without x": Fault(lambda f: replace(f, formula=f.formula.replace("x", "1")), needs_x=True),
}
SWAPPED = {"Home": "Marine", "Marine": "Home"}
# Thought up after the rule was written.
FAULTS |= {
    "responses one row out of step": Fault(lambda f: f.arriving(y=np.roll(f.new["y"], 1)), needs_x=True),
    "x and y swapped": Fault(lambda f: f.arriving(x=f.new["y"], y=f.new["x"]), AMOUNTS),
    "x in Fahrenheit": Fault(lambda f: f.arriving(x=f.new["x"] * 1.8 + 32), needs_x=True),
    "x filled with 0": Fault(lambda f: f.arriving(x=0.0), needs_x=True),
    "x is -999 in three rows": Fault(lambda f: f.arriving(x=f.new["x"].mask(f.first(3), -999)), needs_x=True),
    "two labels swapped in new rows": Fault(lambda f: f.arriving(k=f.new["k"].replace(SWAPPED))),
    "two labels swapped throughout": Fault(lambda f: f.whole(lambda t: t.replace({"k": SWAPPED}))),
    "new responses logged": Fault(lambda f: f.arriving(y=np.log(f.new["y"])), AMOUNTS),
    "running totals": Fault(lambda f: f.arriving(y=f.new["y"].cumsum()), SIZES),
    "a stuck response": Fault(lambda f: f.arriving(y=f.new["y"].median()), CONTINUOUS),
    "a placeholder in a fifth of new rows": Fault(
        lambda f: f.arriving(y=f.new["y"].mask(f.first(24), 0.01)), CONTINUOUS
    ),
    "only the larger half arrives": Fault(lambda f: replace(f, new=f.new.nlargest(60, "y"))),
    "the outcome inverted": Fault(lambda f: f.arriving(y=1 - f.new["y"]), ("binary", "share")),
    "a row of totals": Fault(
        lambda f: replace(f, new=pd.concat([f.new, f.new[:1].assign(y=f.table["y"].sum())])), SIZES
    ),
    "one row sent 120 times": Fault(lambda f: replace(f, new=f.new.iloc[[0] * 120])),
    "past responses sorted apart from their rows": Fault(
        lambda f: replace(f, old=f.old.assign(y=np.sort(f.old["y"])))
    ),
    "a tenth of past rows in cents": Fault(
        lambda f: replace(f, old=f.old.assign(y=f.old["y"] * np.where(f.old.index % 10, 1, 100))), SIZES
    ),
}


@dataclass(frozen=True)
class Outcome:
    world: str
    is_sliding: bool
    fault: str | None
    follows_fault: bool
    is_promoted: bool
    reason: str


def train(feed: Feed, world: World, force: bool) -> tuple[bool, str]:
    options = {"no_plots": True, "register": "nightly", "force": force, **world.options}
    entry = hoggfit.train(feed.table, feed.formula, **options).summary["registry"]
    return entry["alias"] == "champion", entry["reason"]


def play(name: str, is_sliding: bool, nights: int, seed: int, faults: Iterator[str]) -> Iterator[Outcome]:
    world = WORLDS[name]
    rng = np.random.default_rng([seed, is_sliding, *name.encode()])
    rows, end = world.rows(rng, FIRST_ROWS + nights * NIGHTLY_ROWS), FIRST_ROWS
    train(Feed(rows[:0], rows[:end], world.formula), world, force=False)
    follows_fault = False
    for night in range(nights):
        start = (end + NIGHTLY_ROWS - FIRST_ROWS) * is_sliding
        feed = Feed(rows[start:end], rows[end : end + NIGHTLY_ROWS], world.formula)
        fault = next(faults) if night % 3 == 1 else None
        is_promoted, reason = train(FAULTS[fault].spoil(feed) if fault else feed, world, force=False)
        yield Outcome(name, is_sliding, fault, follows_fault, is_promoted, reason)
        if fault and is_promoted:  # so that one miss is counted once
            train(
                replace(feed, old=rows[(end - FIRST_ROWS) * is_sliding : end], new=rows[:0]),
                world,
                force=True,
            )
        follows_fault, end = bool(fault), end + NIGHTLY_ROWS * (not fault)


def report(outcomes: list[Outcome]) -> bool:
    def share(chosen: list[Outcome]) -> str:
        return f"{sum(each.is_promoted for each in chosen)} of {len(chosen)}"

    def row(title: str, chosen: list[Outcome]) -> str:
        good = [each for each in chosen if not each.fault]
        kinds = (good, [each for each in good if each.follows_fault], [each for each in chosen if each.fault])
        return f"| {title} | {' | '.join(map(share, kinds))} |"

    print("| World | Good nights promoted | Of those, after a bad night | Bad feeds promoted |")
    print("| --- | ---: | ---: | ---: |")
    for name in dict.fromkeys(each.world for each in outcomes):
        print(row(name, [each for each in outcomes if each.world == name]))
    print(row("all", outcomes), "\n\n| Bad feed | Promoted |\n| --- | ---: |")
    for fault in FAULTS:
        print(f"| {fault} | {share([each for each in outcomes if each.fault == fault])} |")
    for each in outcomes:
        if each.is_promoted == bool(each.fault):
            table = "sliding" if each.is_sliding else "growing"
            print(f"\n{each.world}, {table}, {each.fault or 'a good night'}: {each.reason}")
    counts = Counter((bool(each.fault), each.is_promoted) for each in outcomes)
    return not counts[True, True] and counts[False, True] >= LEAST_PROMOTED * (
        counts[False, True] + counts[False, False]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, default=30, help="for each world and kind of table")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default=",".join(WORLDS))
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    outcomes: list[Outcome] = []
    for name in given.only.split(","):
        suited = [fault for fault in FAULTS if FAULTS[fault].suits(WORLDS[name])]
        faults = cycle(np.random.default_rng([given.seed, *name.encode()]).permutation(suited).tolist())
        for is_sliding in (False, True):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                outcomes += play(name, is_sliding, given.nights, given.seed, faults)
        print(f"played {name}", file=sys.stderr)
    return 0 if report(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
