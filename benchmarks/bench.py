"""Run hoggfit and its peers side by side on the same tables, and print the ratios as Markdown.

python benchmarks/bench.py [SECTION ...] [--seed N] [--rscript PATH]

Use a quiet machine: Bambi needs over 20 GB for the medium ladder, and all sections take over an hour.
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from jobs import LIKELIHOODS, NEAREST, Job
from running import HERE, Bench, Run, run

FULL = "student_t+heteroscedastic+hierarchical"
LADDER = ("normal", "heteroscedastic", "student_t", "hierarchical", FULL)
MOTOR = Job(
    "motor",
    "poisson",
    "coverage + ageph + sex + bm + power + agec + fuel + use + fleet",
    "nclaims",
    "(1 | postcode)",
    "expo",
)

type Rows = Iterator[tuple[str, ...]]


def against(name: str, ours: float, peer: Run) -> tuple[str, ...]:
    theirs, beyond = peer.peer_seconds, "over " * bool(peer.stopped)
    return name, f"{ours:.1f} s", f"{theirs:.0f} s {peer.stopped}".strip(), f"{beyond}{theirs / ours:.1f}×"


def efficiency(name: str, ours: dict[str, float], theirs: dict[str, float]) -> tuple[str, ...]:
    first, second = (figures["ess_min"] / figures["fit_seconds"] for figures in (ours, theirs))
    return f"{name}: smallest ESS per second", f"{first:,.0f}", f"{second:,.1f}", f"{first / second:,.0f}×"


def small(bench: Bench) -> Rows:
    jobs = [Job.of("small", model) for model in LADDER]
    caches = {name: str(Path(name).resolve()) for name in ("HOGGFIT_CACHE", "NUMBA_CACHE_DIR")}
    for label in ("first run", "warm"):
        ours = bench.ours(
            jobs[-1], True, warm=False, PYTENSOR_FLAGS=f"base_compiledir={Path('ours').resolve()}", **caches
        )
        peer = bench.bambi(jobs, PYTENSOR_FLAGS=f"base_compiledir={Path('peer').resolve()}", **caches)
        yield against(f"small ladder, {label}", ours.seconds, peer)


def small_models(bench: Bench) -> Rows:
    for model in ("normal", "student_t", "poisson", "hierarchical"):
        job = Job.of("small", model)
        yield against(f"small `{model}` alone", bench.ours(job).seconds, bench.bambi([job]))


def medium(bench: Bench) -> Rows:
    jobs = [Job.of("medium", model) for model in LADDER]
    ours = bench.ours(jobs[-1], True)
    peers = {job.model: bench.bambi([job]) for job in jobs}  # a process each, or its memory piles up
    peer = Run(
        sum(p.peer_seconds for p in peers.values()),
        max(p.gigabytes for p in peers.values()),
        "".join(p.output for p in peers.values()),
        "".join({p.stopped for p in peers.values()}),
    )
    yield against("medium ladder", ours.seconds, peer)
    yield "medium ladder: peak memory", f"{ours.gigabytes:.2f} GB", f"{peer.gigabytes:.1f} GB", ""
    models, theirs = ours.summary["models"], peer.figures
    yield efficiency(f"`{FULL}`", models[FULL], theirs[FULL])
    scored = [name for name in LADDER if "loo_seconds" in theirs[name]]
    for label, names in (
        (f"LOO of `{FULL}`", scored[-1:]),
        ("LOO of the five models, with our repairs", scored),
    ):
        first = sum(models[name]["loo_seconds"] + models[name]["repair_seconds"] for name in names)
        second = sum(theirs[name]["loo_seconds"] for name in names)
        yield label, f"{first:.2f} s", f"{second:.0f} s", f"{second / first:.0f}×"
    yield (
        f"elpd of `{scored[-1]}`",
        *(f"{each[scored[-1]]['elpd_loo']:,.1f}" for each in (models, theirs)),
        "",
    )
    for job in jobs:
        yield against(f"`{job.model}` alone", bench.ours(job, warm=False).seconds, peers[job.model])


def scaling(bench: Bench) -> Rows:
    base = bench.ours(Job.of("medium", FULL), True)
    for table in ("medium, ten times the rows", "medium, ten times the groups", "huge"):
        ours = bench.ours(Job.of(table, FULL), True, warm=False)
        yield (
            f"ladder: {table}",
            f"{ours.seconds:.0f} s, {ours.gigabytes:.2f} GB",
            "",
            f"{ours.seconds / base.seconds:.1f}× medium's time",
        )


def families(bench: Bench) -> Rows:
    for name in list(LIKELIHOODS)[2:10]:
        ours = bench.ours(job := Job.of("medium", name))
        if LIKELIHOODS[name][1] is None:
            yield f"`{name}`", f"{ours.seconds:.1f} s", "has none", ""
            continue
        yield against(
            f"`{name}`",
            ours.seconds,
            peer := bench.bambi([job], limit=bench.patience * ours.seconds, lines=2),
        )
        yield efficiency(f"`{name}`", ours.summary["models"][name], peer.figures[name])
    curve = Job.of(
        "medium", "normal", response="decay", terms="a + b * exp(-k * exposure); a ~ 1; b ~ 1; k ~ 1"
    )
    yield "a three-parameter curve", f"{bench.ours(curve).seconds:.1f} s", "not run", ""


def recorded(bench: Bench) -> Rows:
    jobs = {f"`{name}`": Job.of("medium", name) for name in list(LIKELIHOODS)[10:]} | {
        "censored `normal`": Job.of("medium", "normal", response="capped", is_censored=True),
        "censored `weibull`": Job.of("medium", "weibull", response="followed", is_censored=True),
        "truncated `normal`": Job.of("medium", "normal", response="above_floor", floor=-1),
    }
    for name, job in jobs.items():
        ours = bench.ours(job, False, "--no-plots")
        # Bambi finds no starting point for the truncated model.
        if nearest := NEAREST.get(job.model) if job.floor is None else job.model:
            plain = bench.ours(Job.of("medium", nearest), False, "--no-plots")
            ratio = f"{ours.seconds / plain.seconds:.1f}× its time"
            yield f"{name}, against `{nearest}`", f"{ours.seconds:.1f} s", f"{plain.seconds:.1f} s", ratio
        else:
            yield efficiency(
                name, ours.summary["models"][job.model], bench.bambi([job], "fit").figures[job.model]
            )


def motor(bench: Bench) -> Rows:
    if not bench.path("motor").exists():
        yield "beMTPL97", "skipped: give --reference", "", ""
        return
    seconds = bench.ours(MOTOR).summary["models"]["poisson"]["fit_seconds"]
    yield against("beMTPL97 `poisson`, the fit alone", seconds, bench.bambi([MOTOR], "fit"))
    ours = bench.ours(replace(MOTOR, model="poisson+hierarchical"), True, warm=False)
    yield "beMTPL97 count ladder by postcode", f"{ours.seconds:.0f} s, {ours.gigabytes:.2f} GB", "", ""


def shapes(bench: Bench) -> Rows:
    jobs = {
        "200 predictors": Job.of("wide", "normal"),
        "a 300-level category": Job.of("medium", "normal", terms="x0 + c"),
        "20,000 groups": Job.of("many groups", "hierarchical", groups="(1 | g)"),
        "two crossed groupings of 1,000": Job.of(
            "crossed", "hierarchical", response="crossed", groups="(1 | g) + (1 | h)"
        ),
    }
    for name, job in jobs.items():
        seconds = bench.ours(job).seconds
        yield against(name, seconds, bench.bambi([job], limit=bench.patience * seconds))


def scoring(bench: Bench) -> Rows:
    for model in ("normal", "poisson", "hierarchical"):
        job = Job.of("medium", model)
        bench.ours(job, warm=False)
        ours = float(
            run(sys.executable, HERE / "stages.py", "score", bench.path("medium"), job.response).output
        )
        theirs = bench.bambi([job], "predict").figures[model]["predict_seconds"]
        yield f"scoring 20,000 rows, `{model}`", f"{ours:.2f} s", f"{theirs:.1f} s", f"{theirs / ours:.0f}×"


def rstanarm(bench: Bench) -> Rows:
    if bench.rscript is None:
        yield "rstanarm", "skipped: give --rscript", "", ""
        return
    for table in ("small", "medium"):
        for model in ("normal", "poisson", "hierarchical"):
            seconds = bench.ours(job := Job.of(table, model)).seconds
            yield against(
                f"rstanarm, {table} `{model}`", seconds, bench.rstanarm(job, bench.patience * seconds)
            )


def interfaces(bench: Bench) -> Rows:
    for table in ("small", "medium"):
        formula = Job.of(table, FULL).options[1]
        lines = run(
            sys.executable, HERE / "stages.py", "stages", bench.path(table), formula
        ).output.splitlines()
        yield from (
            (f"{table}: {name}", f"{float(seconds):.2f} s", "", "")
            for name, seconds in (line.split("\t") for line in lines)
        )
        uri = f"sqlite:///{Path('mlflow.db').resolve()}"
        parameters = ["-P", f"data={bench.path(table)}", "-P", f"formula={formula}", "-P", "config="]
        project = run(
            "mlflow", "run", HERE.parent, "--env-manager", "local", *parameters, MLFLOW_TRACKING_URI=uri
        )
        yield f"{table}: the ladder through `mlflow run`", f"{project.seconds:.2f} s", "", ""
    yield "`--help`", f"{run('hoggfit', 'train', '--help').seconds:.2f} s", "", ""


def production(_: Bench) -> Rows:
    for line in run(sys.executable, HERE / "production.py").output.splitlines():
        name, _colon, figures = line.partition(": ")
        yield name, figures, "", ""


SECTIONS: dict[str, Callable[[Bench], Rows]] = {
    section.__name__: section
    for section in (
        small,
        small_models,
        medium,
        scaling,
        families,
        recorded,
        motor,
        shapes,
        scoring,
        rstanarm,
        interfaces,
        production,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", choices=SECTIONS)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument(
        "--patience", type=float, default=6, help="stop a slow peer at this many times our time"
    )
    parser.add_argument("--reference", type=Path, default=HERE.parents[1] / "shared" / "reference")
    parser.add_argument("--rscript", default=shutil.which("Rscript"), help="an Rscript that has rstanarm")
    arguments = parser.parse_args()
    bench = Bench(arguments.seed, arguments.patience, arguments.reference.resolve(), arguments.rscript)
    print("| Work | hoggfit | Peer | Ratio |\n| --- | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in arguments.sections or SECTIONS:
            for row in SECTIONS[name](bench):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
