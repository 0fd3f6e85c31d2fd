"""What report.html says, as plain text and tables. The template escapes all of it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from hoggfit.checks.convergence import ESS_FLOOR, RHAT_LIMIT
from hoggfit.formula import Design
from hoggfit.plots import equation, groups
from hoggfit.plots.rows import AnyFit, evenly, response_axis
from hoggfit.plots.wording import MISSING, amount, count, fixed, interval, mass, number, percent
from hoggfit.posterior import Fit
from hoggfit.posterior.record import RATIOS

type Json = dict[str, Any]

_MOST_ROWS, _LAST_ROWS, _MOST_READINGS, _MOST_GROUPS, _MOST_LINES = 400, 15, 40, 25, 60
_STATISTICS = {
    "spread": "Spread of standardised residuals",
    "tails": "Tail weight (root mean square over mean size)",
    "minimum": "Smallest value",
    "maximum": "Largest value",
    "zeros": "Share of zeros",
    "small_counts": "Share of the smallest counts above 0",
}
_RATIO_OF = {"relativities": "mean", "median_ratios": "median", "odds_ratios": "odds"}


def content(summary: Json, lead: AnyFit, design: Design) -> Json:
    record, models = lead.record, summary["models"]
    checks, data = record.get("checks", {}), summary["data"]
    dropped = [str(line) for line in data["dropped_lines"][:_MOST_LINES]]
    return {
        "summary": {key: value for key, value in summary.items() if key != "models"},
        "lead": lead.name,
        "response": design.encoding.response_name,
        "standing": "bad"
        if summary["best"] is None
        else "good"
        if checks and not checks["failed"]
        else "doubtful",
        "rows": {key: f"{summary[f'rows_{key}']:,}" for key in ("used", "dropped", "held_out")},
        "dropped": {
            "unit": design.line_unit,
            "lines": dropped,
            "more": summary["rows_dropped"] - len(dropped),
        },
        "readings": _table(["Column", "Read as"], data["readings"].items(), "tt", most=_MOST_READINGS),
        "comparison": _comparison(summary),
        "other_scores": _other_scores(summary, lead),
        "rungs": [_rung(name, model) for name, model in models.items()],
        "tries": _tries(models),
        "equation": equation.lines(lead, design),
        "equation_notes": equation.notes(lead),
        "priors": _table(["Parameter", "Prior"], lead.priors.items(), "tt"),
        "coefficients": _coefficients(lead),
        "groups": _groups(lead, design) if isinstance(lead, Fit) else [],
        "has_group_terms": design.encoding.formula.has_groups,
        "problems": checks.get("problems", []),
        "check_tables": _checks(lead, design),
        "command": summary.get("command"),
        "versions": summary.get("versions", {}),
    }


def _table(
    head: Sequence[str],
    rows: Iterable[Sequence[Any]],
    kinds: str = "t",
    caption: str = "",
    note: str = "",
    most: int = _MOST_ROWS,
) -> Json | None:
    """`kinds` has, for the first columns, "t" for text or "m" for a model's name. The others hold numbers."""
    cells = [[str(cell) for cell in row] for row in rows]
    if hidden := max(0, len(cells) - most):  # the last rows stay, since scales follow the coefficients
        cells[most - _LAST_ROWS : -_LAST_ROWS] = [["…"] * len(head)]
    table = {"head": head, "rows": cells, "kinds": kinds.ljust(len(head), "n"), "hidden": hidden}
    return table | {"caption": caption, "note": note} if cells else None


def _with_error(value: float | None, error: float | None) -> str:
    return MISSING if value is None else f"{fixed(value, 1)} ± {fixed(error, 1)}"


def _comparison(summary: Json) -> Json | None:
    rows = [
        (
            name,
            _with_error(model["elpd_loo"], model["elpd_se"]),
            "top" if model["elpd_diff"] == 0 else _with_error(model["elpd_diff"], model["elpd_diff_se"]),
            fixed(model["p_loo"], 1),
            fixed(model["weight"], 2),
            "passed" if model["converged"] else "failed",
        )
        for name, model in summary["models"].items()
        if name != "ols"
    ]
    difference = "Difference on unseen groups" if summary["compared_by"] == "group_cv" else "Difference"
    note = (
        "elpd is the expected log predictive density of left-out rows, on the response's own scale; "
        "higher is better. p_loo is the effective number of parameters, and Weight the stacking weight. "
        f"The gate is R-hat under {RHAT_LIMIT}, ESS over {ESS_FLOOR} and no divergences. {summary['rule']}"
    )
    return _table(["Model", "elpd", difference, "p_loo", "Weight", "Gate"], rows, "m", note=note)


def _other_scores(summary: Json, lead: AnyFit) -> list[Json | None]:
    models, options = summary["models"], summary["options"]
    held = {name: model["holdout"] for name, model in models.items() if model.get("holdout")}
    unseen = {name: model["group_cv"] for name, model in models.items() if model.get("group_cv")}
    return [
        _table(
            ["Model", "Rows", "Mean log score", "RMSE", f"Coverage of {mass(lead.prob)} intervals"],
            (
                (
                    name,
                    fixed(s["rows"]),
                    fixed(s["log_score"], 3),
                    number(s["rmse"]),
                    percent(s["coverage"], 1),
                )
                for name, s in held.items()
            ),
            "m",
            caption=f"Scores on the held-out rows ({options.get('holdout')})",
        ),
        _table(
            ["Model", "elpd"],
            ((name, _with_error(score["elpd"], score["elpd_se"])) for name, score in unseen.items()),
            "m",
            caption=f"Scores when whole groups of {options.get('loo_group')} are left out",
        ),
    ]


def _rung(name: str, model: Json) -> Json:
    loo, repair = model.get("loo", {}), ""
    if loo.get("high_k_rows"):
        how = ", ".join(f"{rows:,} by {method}" for method, rows in loo["repaired"].items()) or "none"
        lines = ", ".join(map(str, loo["lines_in_doubt"])) + ", …" * (
            loo["rows_in_doubt"] > len(loo["lines_in_doubt"])
        )
        doubt = (
            f"Doubt remains for {count(loo['rows_in_doubt'], 'row')} ({lines})."
            if lines
            else "No doubt remains."
        )
        repair = f"{count(loo['high_k_rows'], 'row')} had a high Pareto k. Repaired: {how}. {doubt}"
    return {"name": name, "repair": repair} | {key: model[key] for key in ("why", "finding", "converged")}


def _tries(models: Json) -> Json | None:
    rows = [
        (
            name if place == 0 else "",
            f"{attempt['sampler']}: {attempt['reason']}",
            "passed" if attempt["passed"] else f"failed: {', '.join(attempt['faults'])}",
            fixed(attempt["draws"]),
            fixed(attempt.get("rhat_max"), 3),
            fixed(attempt.get("ess_min")),
            fixed(attempt.get("divergences")),
        )
        for name, model in models.items()
        for place, attempt in enumerate(model.get("tries", []))
    ]
    head = ["Model", "Sampler, and why", "Gate", "Draws", "R-hat", "ESS", "Div."]
    note = "Draws are per chain. R-hat and ESS are the worst over all parameters. Div. counts divergences."
    return _table(head, rows, "mtt", note=note)


def _coefficients(fit: AnyFit) -> Json | None:
    kind = next((key for key in RATIOS if fit.record.get(key)), None)
    ratios, span = fit.record.get(kind or "", {}), f"{mass(fit.prob)} interval"
    head = ["Parameter", *(["Mean", "sd"] if isinstance(fit, Fit) else ["Estimate", "Standard error"]), span]
    rows = []
    for name, figures in fit.record["parameters"].items():
        sd = figures["sd"]
        row = [name, number(figures["mean"], sd), number(sd, sd)]
        row.append(interval(figures["hdi_low"], figures["hdi_high"], sd) if sd != 0 else "fixed")
        if ratio := ratios.get(name):
            error = (ratio["median"] or 0) * min(sd or 0, 0.5)
            row += [number(ratio["median"], error), interval(ratio["low"], ratio["high"], error)]
        rows.append(row + [""] * (len(head) + 2 * bool(kind) - len(row)))
    note = "Intervals are the shortest that hold this much of the posterior." if isinstance(fit, Fit) else ""
    if kind:
        name, what = RATIOS[kind].capitalize(), _RATIO_OF[kind]
        head += [name, span]
        note += (
            f" The {name.lower()} multiplies the {what} for each unit of its term, or for its level "
            "against the baseline." + " The intercept's is the base value." * ("Intercept" in ratios)
        )
    return _table(head, rows, note=note)


def _groups(fit: Fit, design: Design) -> list[Json | None]:
    found, unit = [], groups.volume_name(design)
    what = response_axis(fit, design).label
    for factor, whole in groups.tables(fit, design).items():
        table = whole.iloc[evenly(len(whole), _MOST_GROUPS)]
        records = table.to_dict("records")
        columns = {
            factor + " ": [g["group"] for g in records],
            "Rows": [fixed(g["rows"]) for g in records],
            "Size": [amount(g["volume"]) for g in records] if unit != "rows" else [],
            "Observed": [number(g["observed"], g["sd"]) for g in records],
            "Estimate": [number(g["mean"], g["sd"]) for g in records],
            f"{mass(fit.prob)} interval": [interval(g["hdi_low"], g["hdi_high"], g["sd"]) for g in records],
            "Z": [fixed(g["Z"], 3) for g in records],
        }
        note = f"Observed is the group's average {what}, and Estimate the model's"
        note += "." if fit.has_mean else " average of its rows' medians, since the mean does not exist."
        note += f" Size is its {unit}." * (unit != "rows") + " Z is the weight that its own data get."
        if groups.has_classical(table):
            columns["B-S Z"] = [fixed(g["bs_Z"], 3) for g in records]
            columns["B-S premium"] = [number(g["bs_premium"], g["sd"]) for g in records]
            note += " B-S is classical Bühlmann-Straub credibility."
        if len(table) < len(whole):
            note += (
                f" These {len(table)} are evenly spaced from the largest to the smallest; groups.csv has all."
            )
        columns = {name: cells for name, cells in columns.items() if cells}
        caption = f"{factor}: {count(len(whole), 'group')}"
        found.append(_table(list(columns), zip(*columns.values(), strict=True), caption=caption, note=note))
    return found


def _p_value(p: float | None) -> str:
    return "p < 0.001" if p is not None and p < 0.001 else f"p = {fixed(p, 3)}"


def _totals_and_patterns(checks: Json) -> Iterator[tuple[str, str]]:
    if total := (checks.get("balance") or {}).get("overall"):
        expected, observed = (number(total[key], total["error"]) for key in ("expected", "observed"))
        yield (
            "Expected total against observed",
            f"{expected} against {observed} ± {number(total['error'], total['error'])}",
        )
        yield (
            "Levels whose total is off",
            ", ".join(each["level"] for each in checks["balance"]["levels_off"]) or "none",
        )
    if "impossible" in checks:
        serial, narrow = checks["serial"], checks["robust_errors"]
        yield "Intervals that reach impossible values", percent(checks["impossible"]["stray_intervals"], 1)
        yield (
            "Serial correlation",
            f"{fixed(serial['correlation'], 2)} along {serial['time']}" if serial else "none found",
        )
        widened = dict.fromkeys(each["coefficient"] for each in narrow)
        yield "Intervals that a robust estimate shows too narrow", ", ".join(widened) or "none"


def _checks(fit: AnyFit, design: Design) -> list[Json | None]:
    checks, tests = fit.record.get("checks", {}), fit.record["residual_tests"]
    facts = []
    if checks:
        held = (f"{percent(each['observed'], 1)} in {mass(each['nominal'])}" for each in checks["coverage"])
        curves = [
            f"{each['predictor']} ({percent(each['share'], 1)} of their variance)"
            for each in checks["curvature"]
        ]
        driven = checks["prior_driven"]
        facts += [
            ("Left-out rows inside their intervals", ", ".join(held)),
            (
                "LOO-PIT's distance from uniform",
                f"{fixed(checks['pit_distance'], 3)} ({_p_value(checks['pit_p'])})",
            ),
            ("Curvature left in the residuals", "; ".join(curves) or "none found"),
            *_totals_and_patterns(checks),
            (
                "Parameters that the prior drives",
                ", ".join(driven[:20]) + ", …" * (len(driven) > 20) or "none",
            ),
        ]
    if checks.get("dispersion") is not None:
        facts.append(("Variance over what the model expects", fixed(checks["dispersion"], 2)))
    if tests.get("fan_p") is not None:
        facts.append(("Test for a fan shape", _p_value(tests["fan_p"])))
    if tests.get("tails_p") is not None:
        kurtosis = fixed(tests["excess_kurtosis"], 2)
        facts.append(("Test for heavy tails", f"{_p_value(tests['tails_p'])} (excess kurtosis {kurtosis})"))
    statistics = [
        (
            _STATISTICS.get(name, name),
            number(s["observed"]),
            number(s["expected"]),
            interval(s["low"], s["high"]),
            percent(s["p"]),
        )
        for name, s in checks.get("predictive", {}).items()
    ]
    influential = [
        (row["line"], fixed(row["influence"], 2), fixed(row["pareto_k"], 2), fixed(row["residual"], 2))
        for row in checks.get("influential_rows", [])
    ]
    return [
        _table(["Check", "Result"], facts, "tt"),
        _table(
            ["Statistic", "Data", "Simulated", "94% range", "Above the data"],
            statistics,
            caption="The data against tables simulated from the model",
        ),
        _table(
            [design.line_unit.capitalize(), "Log score lost when left out", "Pareto k", "Residual"],
            influential,
            caption=f"The most influential rows of {design.source}",
        ),
    ]
