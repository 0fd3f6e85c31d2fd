"""Fit every reference case with default sampler settings and print how far each is from its outside answer.

python tests/validate.py [--reference FOLDER] [--cases a,b]
"""

import argparse
import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hoggfit.posterior import Fit, OlsFit
from hoggfit.table import read_table
from hoggfit.workflow.ladder import climb
from hoggfit.workflow.options import FitOptions
from hoggfit.workflow.problem import prepare

type Case = dict[str, Any]

FEATURES = (  # those of more_cases.json that hoggfit has
    *("dispersion", "link", "censored", "truncated", "zero_inflated", "hurdle", "inflated_beta"),
    *("beta_binomial", "tweedie", "ordinal"),
)
# The sources' own priors, for the cases whose answers depend on them.
PRIORS = {
    "kilpisjarvi": "Intercept ~ Normal(9.31290322580645, 100); x ~ Normal(0, 0.0333333333333333)",
    "eight_schools": "Intercept ~ Normal(0, 5); sd(1|school) ~ HalfCauchy(5)",
    "loss_triangle": "ult ~ Normal(5000, 1000); omega ~ Normal(1, 2); theta ~ Normal(45, 10); "
    "sigma ~ HalfStudentT(3, 1963.7); ult~sd(1|AY) ~ HalfStudentT(3, 1963.7)",
}


@dataclass(frozen=True)
class Outcome:
    case: Case
    fit: Fit | OlsFit

    @property
    def pairs(self) -> dict[str, tuple[dict[str, float], dict[str, float]]]:
        """Ours and theirs, for each coefficient that has an outside standard error."""
        ours = self.fit.summary()["parameters"]
        theirs = {name: value for name, value in self.case["coefficients"].items() if value["se"]}
        other = self.case.get("other") or {}
        theirs |= {f"threshold[{name}]": value for name, value in other.get("thresholds", {}).items()}
        theirs |= {"Intercept": other["intercept_for_log_mean"]} if "intercept_for_log_mean" in other else {}
        if self.case.get("feature"):
            theirs |= {name: other[name] for name in ours.keys() & other.keys()}
        for key, coefficients in other.items():
            if match := re.fullmatch(r"(?:log_)?(\w+)_coefficients", key):
                theirs |= {f"{match[1]}~{name}": value for name, value in coefficients.items()}
        return {name: (ours.get(name) or ours[f"{name}~Intercept"], value) for name, value in theirs.items()}

    @property
    def gaps(self) -> dict[str, float]:
        """Differences in outside standard errors."""
        return {name: (a["mean"] - b["estimate"]) / b["se"] for name, (a, b) in self.pairs.items()}

    @property
    def sd_ratios(self) -> dict[str, float]:
        return {name: a["sd"] / b["se"] for name, (a, b) in self.pairs.items()}

    @property
    def credibility_error(self) -> float:
        """The largest relative difference in a classical Z or premium."""
        assert self.fit.groups is not None
        groups, other = self.fit.groups.set_index("group"), self.case["other"]
        return max(
            abs(groups[f"bs_{key}"][g] / v - 1) for key in ("Z", "premium") for g, v in other[key].items()
        )


def read_cases(folder: Path) -> dict[str, Case]:
    cases, more = (json.loads((folder / name).read_text()) for name in ("cases.json", "more_cases.json"))
    for case in more:
        if actuarial := case["other"].pop("exposure_as_weight", None):  # as hoggfit takes an exposure
            case["coefficients"], case["other"] = actuarial.pop("coefficients"), actuarial
    return {case["name"]: case for case in [*cases, *(each for each in more if each["feature"] in FEATURES)]}


def options_of(case: Case) -> FitOptions:
    extra, statements = case["extra"], [case["formula"]]
    statements += [
        f"{name} ~ {side}" for name, side in extra.get("nonlinear", {}).get("parameters", {}).items()
    ]
    statements += [extra["sigma_formula"]] if "sigma_formula" in extra else []
    formula = "; ".join(statements)
    traits = ["heteroscedastic"] * ("sigma_formula" in extra) + ["hierarchical"] * ("|" in formula)
    likelihood = "normal" if case["family"] == "buhlmann_straub" else case["family"]
    priors = [PRIORS.get(case["name"]), "sigma = 0" if extra.get("residual_sigma") is False else None]
    kinds = (case.get("other") or {}).get("censoring", {})
    limits = {
        f"{side}_censored": f"{extra['censoring_column']}={side}" for side in {"left", "right"} & set(kinds)
    }
    return FitOptions(
        formula,
        models="+".join(traits if traits and likelihood == "normal" else [likelihood, *traits]),
        prior="; ".join(filter(None, priors)) or None,
        link=extra["link"] if case.get("feature") == "link" else None,
        **{role: extra.get(role) for role in ("exposure", "trials", "weights", "se")},
        **{name: extra.get(name) for name in ("interval_end", "truncated_below")},
        **limits,
    )


def run_case(folder: Path, case: Case) -> Outcome:
    (fit,) = climb(prepare(read_table(folder / case["file"]), options_of(case))).fits.values()
    return Outcome(case, fit)


def table_row(outcome: Outcome) -> str:
    case, record = outcome.case, outcome.fit.summary()
    gate = (
        "exact"
        if outcome.fit.name == "ols"
        else f"try {record['n_tries']}"
        if record["converged"]
        else "FAILED"
    )
    if gaps := outcome.gaps:
        worst, ratios = max(gaps, key=lambda name: abs(gaps[name])), outcome.sd_ratios.values()
        gap = f"{abs(gaps[worst]):.0e}" if outcome.fit.name == "ols" else f"{gaps[worst]:+.2f}"
        shown = worst.replace("|", r"\|")  # or it would end the cell
        agreement = f"{gap} (`{shown}`) | {min(ratios):.2f} to {max(ratios):.2f}"
    else:
        agreement = f"Z and premiums within {outcome.credibility_error:.0e} | "
    source = case["reference_kind"].partition(": ")[2] or case["reference_kind"]
    return f"| {case['name']} | {case['n_rows']:,} | `{outcome.fit.name}` | {source} | {gate} | {agreement} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reference", type=Path, default=Path(__file__).parents[2] / "shared" / "reference")
    parser.add_argument("--cases")
    arguments = parser.parse_args()
    if not (arguments.reference / "cases.json").is_file():
        parser.error(f"{arguments.reference} has no cases.json; point --reference at the reference cases")
    cases, passed = read_cases(arguments.reference), True
    print(
        "| Case | Rows | Model | Outside answer | Gate | Largest gap, in their standard errors | "
        "Our sd / their se |"
    )
    print("| --- | ---: | --- | --- | --- | --- | --- |")
    for name in arguments.cases.split(",") if arguments.cases else cases:
        outcome = run_case(arguments.reference, cases[name])
        passed &= outcome.fit.converged
        print(table_row(outcome), flush=True)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
