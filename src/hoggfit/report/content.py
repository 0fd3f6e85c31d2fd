"""What report.html says, as plain text and tables. The template escapes all of it."""

from hoggfit.arrays import evenly
from hoggfit.checks.convergence import ESS_FLOOR, RHAT_LIMIT
from hoggfit.design import Design
from hoggfit.documents import Json
from hoggfit.plots import groups
from hoggfit.plots.gallery import parameter_chart_name
from hoggfit.plots.rows import AnyFit, response_axis
from hoggfit.plots.wording import MISSING, amount, count, fixed, interval, mass, number, percent
from hoggfit.posterior import Fit
from hoggfit.report import equation
from hoggfit.report.checks import check_tables
from hoggfit.report.tables import table_of
from hoggfit.terms.predictor import INTERCEPT

_MOST_READINGS, _MOST_GROUPS, _MOST_LINES = 40, 25, 60


def content(summary: Json, lead: AnyFit, design: Design) -> Json:
    checks, models, data = lead.record.checks, summary["models"], summary["data"]
    dropped = [str(line) for line in data["dropped_lines"][:_MOST_LINES]]
    return {
        "summary": {key: value for key, value in summary.items() if key != "models"},
        "lead": lead.name,
        "response": design.encoding.response_name,
        "standing": "bad"
        if summary["best"] is None
        else "good"
        if checks and not checks.failed
        else "doubtful",
        "rows": {key: f"{summary[f'rows_{key}']:,}" for key in ("used", "dropped", "held_out")},
        "dropped": {
            "unit": design.line_unit,
            "lines": dropped,
            "more": summary["rows_dropped"] - len(dropped),
        },
        "readings": table_of(["Column", "Read as"], data["readings"].items(), "tt", most=_MOST_READINGS),
        "comparison": _comparison(summary),
        "other_scores": _other_scores(summary, lead),
        "rungs": [_rung(name, model) for name, model in models.items()],
        "tries": _tries(models),
        "equation": equation.lines(lead, design),
        "equation_notes": equation.notes(lead),
        "priors": table_of(["Parameter", "Prior"], lead.priors.items(), "tt"),
        "coefficients": _coefficients(lead),
        "groups": _groups(lead, design) if isinstance(lead, Fit) else [],
        "has_group_terms": design.encoding.formula.has_groups,
        "problems": checks.problems if checks else [],
        "check_tables": check_tables(lead, design),
        "parameter_figures": [parameter_chart_name(name) for name in lead.likelihood.modelled],
        "command": summary.get("command"),
        "versions": summary.get("versions", {}),
    }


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
    return table_of(["Model", "elpd", difference, "p_loo", "Weight", "Gate"], rows, "m", note=note)


def _other_scores(summary: Json, lead: AnyFit) -> list[Json | None]:
    models, options = summary["models"], summary["options"]
    held = {name: model["holdout"] for name, model in models.items() if model.get("holdout")}
    unseen = {name: model["group_cv"] for name, model in models.items() if model.get("group_cv")}
    return [
        table_of(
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
        table_of(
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
    return table_of(head, rows, "mtt", note=note)


def _coefficients(fit: AnyFit) -> Json | None:
    ratios, span, is_sampled = fit.record.ratios, f"{mass(fit.prob)} interval", isinstance(fit, Fit)
    head = ["Parameter", *(["Mean", "sd"] if is_sampled else ["Estimate", "Standard error"]), span]
    note = "Intervals are the shortest that hold this much of the posterior." * is_sampled
    if ratios and ratios.by_name:
        head += [ratios.kind.title.capitalize(), span]
        note += (
            f" The {ratios.kind.title} multiplies the {ratios.kind.multiplies} for each unit of its "
            "term, or for its level against the baseline."
            + " The intercept's is the base value."
            * (INTERCEPT.name in ratios.by_name)
        )
    rows = []
    for name, figures in fit.record.parameters.items():
        sd = figures.sd
        row = [name, number(figures.mean, sd), number(sd, sd)]
        row.append(interval(figures.hdi_low, figures.hdi_high, sd) if sd != 0 else "fixed")
        if ratios and (ratio := ratios.by_name.get(name)):
            error = ratio.median * min(sd, 0.5)
            row += [number(ratio.median, error), interval(ratio.low, ratio.high, error)]
        rows.append(row + [""] * (len(head) - len(row)))
    return table_of(head, rows, note=note)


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
        found.append(table_of(list(columns), zip(*columns.values(), strict=True), caption=caption, note=note))
    return found
