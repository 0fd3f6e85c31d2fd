"""Simulation-based calibration of the default samplers, and how often the ladder picks a planted model.

python tests/calibrate.py [--simulations 200] [--tables 50] [--only a,b]

Parameters are drawn from fixed priors with SciPy, and responses with NumPy, by code that shares
nothing with the models. If the posterior is right, each true value's rank among the draws is uniform
(Talts et al. 2018).
"""

import argparse
import logging
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

from hoggfit.cores import single_threaded_blas
from hoggfit.model.recipe import Recipe
from hoggfit.table import read_table
from hoggfit.workflow.ladder import climb
from hoggfit.workflow.options import FitOptions
from hoggfit.workflow.problem import prepare
from hoggfit.workflow.sampling import Sampling

LEVEL = 0.01  # the chance of a false alarm, over all comparisons together
THRESHOLDS = {"threshold[0|1]": -0.8, "threshold[1|2]": 0.0, "threshold[2|3]": 0.8}
PRIORS: dict[str, tuple[str, Any]] = {
    "Intercept": ("Normal(0.5, 0.5)", stats.norm(0.5, 0.5)),
    "x": ("Normal(0, 0.4)", stats.norm(0, 0.4)),
    "sigma": ("LogNormal(-0.5, 0.5)", stats.lognorm(0.5, scale=np.exp(-0.5))),
    "nu": ("Gamma(2, 0.1)", stats.truncate(stats.make_distribution(stats.gamma)(a=2) * 10, lb=1)),
    "alpha": ("Gamma(3, 1)", stats.gamma(3)),
    "shape": ("InverseGamma(4, 12)", stats.invgamma(4, scale=12)),
    "phi": ("Uniform(15, 60)", stats.uniform(15, 45)),
    "power": ("Uniform(1.2, 1.8)", stats.uniform(1.2, 0.6)),
    **dict.fromkeys(("zi", "hu", "zoi", "coi"), ("Beta(3, 6)", stats.beta(3, 6))),
    "zi~Intercept": ("Normal(-0.7, 0.5)", stats.norm(-0.7, 0.5)),
    "zi~x": ("Normal(0, 0.5)", stats.norm(0, 0.5)),
    **{name: (f"Normal({at}, 0.4)", stats.norm(at, 0.4)) for name, at in THRESHOLDS.items()},
    "outlier_share": ("Uniform(0, 0.3)", stats.uniform(0, 0.3)),
    "outlier_mean": ("Normal(0, 2)", stats.norm(0, 2)),
    "outlier_sd": ("LogNormal(1.5, 0.3)", stats.lognorm(0.3, scale=np.exp(1.5))),
    "sigma~Intercept": ("Normal(-0.5, 0.4)", stats.norm(-0.5, 0.4)),
    "sigma~x": ("Laplace(0, 0.2)", stats.laplace(0, 0.2)),
    "alpha~Intercept": ("Normal(1, 0.5)", stats.norm(1, 0.5)),
    "alpha~x": ("Normal(0, 0.5)", stats.norm(0, 0.5)),
    "shape~Intercept": ("Normal(1.5, 0.5)", stats.norm(1.5, 0.5)),
    "shape~x": ("Normal(0, 0.4)", stats.norm(0, 0.4)),
    "sd(1|g)": ("HalfNormal(0.6)", stats.halfnorm(scale=0.6)),
    "sd(x|g)": ("Exponential(3)", stats.expon(scale=1 / 3)),
    "cor(1,x|g)": ("LKJ(2)", stats.beta(2, 2, loc=-1, scale=2)),
    "sd(1|g:h)": ("HalfNormal(0.4)", stats.halfnorm(scale=0.4)),
    "sd(1|k)": ("Gamma(2, 5)", stats.gamma(2, scale=0.2)),
}


def _mixture(rng: np.random.Generator, eta: Any, p: dict[str, Any]) -> Any:
    strays = rng.normal(p["outlier_mean"], p["outlier_sd"], len(eta))
    return np.where(rng.random(len(eta)) < p["outlier_share"], strays, rng.normal(eta, p["sigma"]))


def _tweedie(rng: np.random.Generator, eta: Any, p: dict[str, Any]) -> Any:
    mu, phi, power = np.exp(eta), p["phi"], p["power"]
    counts = rng.poisson(mu ** (2 - power) / (phi * (2 - power)))
    return rng.gamma(counts * (2 - power) / (power - 1), phi * (power - 1) * mu ** (power - 1))


RESPONSES: dict[str, Callable[[np.random.Generator, Any, dict[str, Any]], Any]] = {
    "normal": lambda rng, eta, p: rng.normal(eta, p["sigma"]),
    "student_t": lambda rng, eta, p: eta + p["sigma"] * rng.standard_t(p["nu"], len(eta)),
    "laplace": lambda rng, eta, p: rng.laplace(eta, p["sigma"]),
    "mixture": _mixture,
    "poisson": lambda rng, eta, p: rng.poisson(np.exp(eta)),
    "negative_binomial": lambda rng, eta, p: rng.negative_binomial(
        p["alpha"], 1 / (1 + np.exp(eta) / p["alpha"])
    ),
    "bernoulli": lambda rng, eta, p: rng.binomial(1, special.expit(eta)),
    "binomial": lambda rng, eta, p: rng.binomial(6, special.expit(eta)),
    "gamma": lambda rng, eta, p: rng.gamma(p["shape"], np.exp(eta) / p["shape"]),
    "beta": lambda rng, eta, p: rng.beta(p["phi"] * special.expit(eta), p["phi"] * special.expit(-eta)),
    "weibull": lambda rng, eta, p: (
        np.exp(eta) * rng.weibull(p["shape"], len(eta)) / special.gamma(1 + 1 / p["shape"])
    ),
    "pareto": lambda rng, eta, p: np.exp(eta) * (p["shape"] - 1) * rng.pareto(p["shape"], len(eta)),
    "beta_binomial": lambda rng, eta, p: rng.binomial(6, RESPONSES["beta"](rng, eta, p)),
    "tweedie": _tweedie,
    "ordinal": lambda rng, eta, p: np.searchsorted([p[name] for name in THRESHOLDS], rng.logistic(eta)),
}
# Where the one in PRIORS does not suit the family.
OWN_PRIORS = {
    "pareto": {"shape": ("Uniform(1.5, 5)", stats.uniform(1.5, 3.5))},
    "beta_binomial": {"phi": ("Gamma(3, 0.6)", stats.gamma(3, scale=1 / 0.6))},
    "tweedie": {"phi": ("LogNormal(0, 0.5)", stats.lognorm(0.5))},
}


@dataclass(frozen=True)
class Setup:
    model: str
    terms: str = ""
    scales: tuple[str, ...] = ()
    rows: int = 60
    options: dict[str, str] = field(default_factory=dict)

    @property
    def recipe(self) -> Recipe:
        return Recipe.parse(self.model)

    @property
    def priors(self) -> dict[str, tuple[str, Any]]:
        recipe = self.recipe
        own = [parameter.name for parameter in recipe.family.parameters]
        if "heteroscedastic" in recipe.traits:
            own[:1] = [f"{own[0]}~Intercept", f"{own[0]}~x"]
        if "varying_zeros" in recipe.traits:
            own[-1:] = [f"{own[-1]}~Intercept", f"{own[-1]}~x"]
        if self.model == "beta+hurdle":
            own[-1:] = ["zoi", "coi"]
        first = list(THRESHOLDS) if recipe.likelihood == "ordinal" else ["Intercept"]
        known = PRIORS | OWN_PRIORS.get(recipe.likelihood, {})
        return {name: known[name] for name in (*first, "x", *own, *self.scales)}


SLOPES = ("sd(1|g)", "sd(x|g)", "cor(1,x|g)")
SETUPS = {
    name: Setup(name, options={"trials": "n"} if name in ("binomial", "beta_binomial") else {})
    for name in RESPONSES
} | {
    "many rows": Setup("poisson", rows=2000),
    "heteroscedastic": Setup("heteroscedastic"),
    "varying alpha": Setup("negative_binomial+heteroscedastic"),
    "varying shape": Setup("gamma+heteroscedastic+hierarchical", "+ (1 | g)", ("sd(1|g)",)),
    "probit": Setup("bernoulli", options={"link": "probit"}),
    "cloglog": Setup(
        "binomial+hierarchical", "+ (1 | g)", ("sd(1|g)",), options={"trials": "n", "link": "cloglog"}
    ),
    "extra zeros": Setup("poisson+zero_inflated"),
    "varying zeros": Setup(
        "negative_binomial+zero_inflated+varying_zeros+hierarchical", "+ (1 | g)", ("sd(1|g)",), 90
    ),
    "hurdle on counts": Setup("negative_binomial+hurdle"),
    "hurdle on amounts": Setup("gamma+hurdle"),
    "hurdle on logs": Setup("log_y+hurdle"),
    "zeros and ones": Setup("beta+hurdle"),
    "grouped ranks": Setup("ordinal+hierarchical", "+ (1 | g)", ("sd(1|g)",), 90),
    "left-censored": Setup("hierarchical", "+ (1 | g)", ("sd(1|g)",), options={"left_censored": "is_cut"}),
    "right-censored": Setup("gamma", options={"right_censored": "is_cut"}),
    "intervals": Setup("weibull", options={"interval_end": "end"}),
    "truncated counts": Setup("poisson", options={"truncated_below": "1"}),
    "deductible and limit": Setup("log_y", options={"truncated_below": "1", "right_censored": "is_cut"}),
    "few groups": Setup("hierarchical", "+ (1 | g)", ("sd(1|g)",), rows=24),
    "correlated slopes": Setup("student_t+heteroscedastic+hierarchical", "+ (1 + x | g)", SLOPES, rows=90),
    "nested": Setup("hierarchical", "+ (1 | g/h)", ("sd(1|g)", "sd(1|g:h)"), rows=90),
    "crossed counts": Setup(
        "poisson+hierarchical", "+ (1 | g:h) + (1 | k)", ("sd(1|g:h)", "sd(1|k)"), rows=150
    ),
}


def simulate(setup: Setup, rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, float]]:
    quantiles = {name: getattr(law, "ppf", None) or law.icdf for name, (_, law) in setup.priors.items()}
    truth = {name: float(quantile(rng.random())) for name, quantile in quantiles.items()}
    row, x = np.arange(setup.rows), rng.normal(0.5, 1, setup.rows)
    g, h, k = row % 6, row // 6 % 4, row % 19
    sd = {name: truth.get(name, 0.0) for name in (*SLOPES, "sd(1|g:h)", "sd(1|k)")}
    first, second = rng.normal(size=(2, 6))
    slopes = sd["sd(x|g)"] * (sd["cor(1,x|g)"] * first + np.sqrt(1 - sd["cor(1,x|g)"] ** 2) * second)
    eta = truth.get("Intercept", 0.0) + sd["sd(1|g)"] * first[g] + (truth["x"] + slopes[g]) * x
    eta += rng.normal(0, sd["sd(1|g:h)"], (6, 4))[g, h] + rng.normal(0, sd["sd(1|k)"], 19)[k]
    fanned = [name.removesuffix("~x") for name in truth if name.endswith("~x")]
    varying = {name: np.exp(truth[f"{name}~Intercept"] + truth[f"{name}~x"] * x) for name in fanned}
    varying |= {"zi": varying["zi"] / (1 + varying["zi"])} if "zi" in varying else {}
    if law := {"probit": stats.norm, "cloglog": stats.gumbel_l}.get(setup.options.get("link")):
        eta = law.logcdf(eta) - law.logsf(eta)  # as log-odds
    y = _response(setup, rng, eta, truth | varying)
    return _recorded(pd.DataFrame({"y": y, "x": x, "g": g, "h": h, "k": k, "n": 6}), setup.options), truth


def _response(setup: Setup, rng: np.random.Generator, eta: Any, p: dict[str, Any]) -> Any:
    recipe, least = setup.recipe, float(setup.options.get("truncated_below", -np.inf))
    if "log_y" in recipe.traits and least > 0:  # to draw until one is large enough could take for ever
        floor = (np.log(least) - eta) / p["sigma"]
        return np.exp(stats.truncnorm.rvs(floor, np.inf, eta, p["sigma"], random_state=rng))
    least = 1e-300 if "hurdle" in recipe.traits else least
    y = np.full(len(eta), np.nan)
    while (todo := ~(y >= least)).any():
        drawn = RESPONSES[recipe.likelihood](rng, eta, p)
        y[todo] = (np.exp(drawn) if "log_y" in recipe.traits else drawn)[todo]
    if recipe.wrapper:
        is_apart = rng.random(len(y)) < p.get("zi", p.get("hu", p.get("zoi")))
        y = np.where(is_apart, rng.random(len(y)) < p.get("coi", 0), y)
    return y


def _recorded(data: pd.DataFrame, options: dict[str, str]) -> pd.DataFrame:
    y, limit = data["y"], 1.5 + data.index % 4
    if "left_censored" in options:
        return data.assign(y=np.maximum(y, limit - 3), is_cut=y <= limit - 3)
    if "right_censored" in options:
        return data.assign(y=np.minimum(y, limit), is_cut=y > limit)
    if "interval_end" in options:
        is_seen = data.index % 3 == 0
        return data.assign(y=y.where(is_seen, np.floor(y)), end=np.ceil(y).mask(is_seen))
    return data


def _can_show_every_parameter(setup: Setup, data: pd.DataFrame, truth: dict[str, float]) -> bool:
    """To choose tables by their data leaves the ranks uniform, and the prior has the thresholds in order."""
    if setup.recipe.likelihood == "ordinal":
        return data["y"].nunique() == 4 and bool((np.diff([truth[name] for name in THRESHOLDS]) > 0).all())
    return "coi" not in truth or bool((data["y"] == 1).any())


def ranks(setup: Setup, simulations: int) -> tuple[pd.DataFrame, list[int]]:
    """Return each true value's place among its draws, and the tries that each fit took (0 if it failed)."""
    prior, found, tries = "; ".join(f"{name} ~ {text}" for name, (text, _) in setup.priors.items()), [], []
    for seed in range(simulations):
        rng = np.random.default_rng([seed, *setup.model.encode(), setup.rows])
        while not _can_show_every_parameter(setup, *(simulated := simulate(setup, rng))):
            pass
        data, truth = simulated
        options = FitOptions(
            f"y ~ x {setup.terms}", models=setup.model, prior=prior, seed=seed, **setup.options
        )  # type: ignore[arg-type]
        sampling = Sampling(
            prepare(read_table(data), options).builder.build(Recipe.parse(setup.model)), options
        )
        with single_threaded_blas():
            draws, convergence = sampling.run()
        tries.append(0 if convergence.faults else len(sampling.tries))
        named = draws.parameters()
        found.append({name: np.mean(named[name] < value) for name, value in truth.items()})
    return pd.DataFrame(found), tries


def smallest_p(places: pd.DataFrame) -> float:
    """Each parameter is tested twice: for a shift, and for ranks that are too central or too extreme."""
    return float(
        min(
            stats.kstest(u, "uniform").pvalue
            for name in places
            for u in (places[name], abs(2 * places[name] - 1))
        )
    )


def threshold(setups: list[Setup]) -> float:
    """Bonferroni's bound on any one p-value."""
    return LEVEL / sum(2 * len(setup.priors) for setup in setups)


PLANTED = {
    "clean": "normal",
    "fan": "heteroscedastic",
    "heavy tails": "student_t",
    "groups": "hierarchical",
    "all three": "student_t+heteroscedastic+hierarchical",
}


def picks(model: str, tables: int) -> list[str | None]:
    chosen = []
    for seed in range(tables):
        rng = np.random.default_rng([seed, *model.encode()])
        x, z, g = rng.normal(size=500), rng.normal(size=500), rng.integers(15, size=500)
        noise = rng.standard_t(3, 500) if "student_t" in model else rng.normal(size=500)
        y = (
            1
            + x
            - 0.5 * z
            + noise * np.exp(0.4 * x * ("hetero" in model))
            + rng.normal(size=15)[g] * ("hier" in model)
        )
        table = read_table(pd.DataFrame({"y": y, "x": x, "z": z, "g": g}))
        chosen.append(
            climb(prepare(table, FitOptions("y ~ x + z" + " + (1 | g)" * ("hier" in model), seed=seed))).best
        )
    return chosen


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--simulations", type=int, default=200)
    parser.add_argument("--tables", type=int, default=50)
    parser.add_argument("--only", help="names of setups or planted models")
    arguments = parser.parse_args()
    logging.getLogger("hoggfit").setLevel(logging.ERROR)
    wanted = arguments.only.split(",") if arguments.only else [*SETUPS, *PLANTED]
    setups = {name: setup for name, setup in SETUPS.items() if name in wanted}
    passed, limit = True, threshold(list(setups.values())) if setups else 0
    print(
        f"| Setup | Model | Smallest p (fails under {limit:.1e}) | Passed the gate | At the first "
        "try |\n| --- | --- | ---: | ---: | ---: |"
    )
    for name, setup in setups.items():
        places, tries = ranks(setup, arguments.simulations)
        passed &= (p := smallest_p(places)) > limit
        print(
            f"| {name} | `{setup.model}` | {p:.3f} | {np.count_nonzero(tries)} of {len(tries)} | "
            f"{tries.count(1)} |",
            flush=True,
        )
    print("\n| Planted | Picked | Otherwise |\n| --- | ---: | --- |")
    for name in filter(wanted.__contains__, PLANTED):
        chosen = picks(PLANTED[name], arguments.tables)
        passed &= (hits := chosen.count(PLANTED[name])) >= 0.9 * len(chosen)
        others = ", ".join(sorted({str(each) for each in chosen} - {PLANTED[name]}))
        print(f"| {name} | {hits} of {len(chosen)} | {others} |", flush=True)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
