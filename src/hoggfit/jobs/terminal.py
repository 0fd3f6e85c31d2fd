"""What each job prints for a person."""

import shlex
import shutil
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hoggfit.documents import Json

MOST_ROWS = 40


def printable(text: str) -> str:
    """A label from a file must not be able to move the cursor or recolour the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def show_training(summary: Json) -> str:
    if summary.get("unchanged"):
        return _join(_wrap(summary["registry"]["reason"]))
    body = _segments(summary) if "segments" in summary else _ladder(summary)
    entry, model = summary.get("registry", {}), summary["run_id"]
    if entry.get("alias"):
        model = f"models:/{entry['name']}@champion"
    command = shlex.join(
        [_program(), "predict", "--model", model, "--data", "new.csv", "--output", "scored.csv"]
    )
    closing = f"Run {summary['run_id']}." + (
        f" Score new rows with:\n  {command}" if "model_uri" in summary else ""
    )
    return _join(*body, _registry(entry), _files(summary), closing)


def _files(summary: Json) -> str:
    models, name = summary.get("models", {}), summary["best"]
    if name not in models or "group_counts" not in models[name]:
        return ""
    command = (
        f"mlflow artifacts download --run-id {models[name]['run_id']} --artifact-path groups.csv --dst-path ."
    )
    return f"Each group's estimate and credibility under {name}:\n  {command}"


def show_prediction(summary: Json) -> str:
    counts = ", ".join(f"{count:,} {status}" for status, count in summary["status"].items())
    written = f" Written to {summary['output']}." if summary["output"] else ""
    parts = [f"{summary['rows']:,} rows{': ' if counts else ''}{counts}.{written} Model: {summary['model']}."]
    if preview := summary.get("preview"):
        parts.append(_table(list(preview[0]), [list(row.values()) for row in preview]))
        parts.append("Give --output FILE to write every row and column.")
    if scores := summary.get("scores"):
        said = f"On the {scores['rows']:,} rows with a response, the mean log score is "
        said += _number(scores["log_score"])
        if scores["coverage"] is not None:
            said += f" and the RMSE {_number(scores['rmse'])}. "
            said += f"Coverage of the {summary['prob']:.0%} intervals is {scores['coverage']:.1%}"
        parts.append(_wrap(f"{said}."))
    if totals := summary.get("totals"):
        shown = totals if len(totals) <= MOST_ROWS else [*totals[: MOST_ROWS - 1], totals[-1]]
        title = f"Totals of {summary['totals_of']}, with {summary['prob']:.0%} intervals"
        title += "" if len(shown) == len(totals) else " (the first few; --totals-output writes all)"
        parts.append(f"{title}:\n" + _table(list(totals[0]), [list(row.values()) for row in shown]))
    return _join(*parts)


def _program() -> str:
    """After `make demo` the environment is not active, so the bare name would not be found."""
    script = Path(sys.executable).with_name("hoggfit")
    if shutil.which("hoggfit") or not script.exists():
        return "hoggfit"
    return str(script.relative_to(Path.cwd()) if script.parent.parent.parent == Path.cwd() else script)


def _ladder(summary: Json) -> list[str]:
    models, best = summary["models"], summary["best"]
    keys = ["elpd_loo", "elpd_diff", "elpd_diff_se", "weight", "p_loo", "rhat_max", "ess_min"]
    places = [".1f", "z.1f", ".1f", ".2f", ".1f", ".3f", ".0f"]
    rows = [
        [name]
        + [
            None if model.get(key) is None else format(model[key], f)
            for key, f in zip(keys, places, strict=True)
        ]
        + ["best" if name == best else "failed" if model.get("converged") is False else ""]
        for name, model in models.items()
    ]
    dropped = f", {summary['rows_dropped']:,} dropped" if summary["rows_dropped"] else ""
    parts = [
        f"{summary['formula']}\n{summary['rows_used']:,} rows{dropped}",
        _table(
            [
                "model",
                "elpd_loo",
                "diff" if summary["compared_by"] == "loo" else "diff by group",
                "se",
                "weight",
                "p_loo",
                "R-hat",
                "ESS",
                "",
            ],
            rows,
        ),
        _out_of_sample(models, "group_cv", "leaving groups out"),
        _out_of_sample(models, "holdout", "held-out rows"),
    ]
    if best:
        parts.append(_coefficients(best, models[best], summary["options"]["prob"]))
    return [*parts, "\n".join(_wrap(line) for line in summary["verdict"])]


def _out_of_sample(models: dict[str, Json], key: str, title: str) -> str:
    scores = {name: model[key] for name, model in models.items() if key in model}
    if not scores:
        return ""
    return _table(
        [title, *next(iter(scores.values()))], [[name, *row.values()] for name, row in scores.items()]
    )


def _coefficients(name: str, model: Json, prob: float) -> str:
    from hoggfit.distributions.link import ratios  # slow to import, and --help needs this module

    header = [name, "mean", "sd", f"{prob:.0%} low", "high"]
    rows = {
        parameter: [parameter, *(figures[key] for key in ("mean", "sd", "hdi_low", "hdi_high"))]
        for parameter, figures in model["parameters"].items()
    }
    for kind in ratios():
        if found := model.get(kind.key):
            header += [kind.title, "low", "high"]
            for parameter, row in rows.items():
                row += found[parameter].values() if parameter in found else [""] * 3
    return _table(header, list(rows.values()))


def _segments(summary: Json) -> list[str]:
    segments = summary["segments"]
    rows = [
        [label, entry.get("rows_used"), entry["status"], entry["best"]] for label, entry in segments.items()
    ]
    failures = [_wrap(f"{label}: {segments[label]['error']}") for label in summary["failed_segments"]]
    counts = f"{len(segments):,} segments by {summary['by']}, {len(failures):,} failed"
    return [
        f"{summary['formula']}\n{counts}",
        _table([summary["by"], "rows", "status", "best"], rows),
        "\n".join(failures),
        f"Draw the segments' plots and reports with: hoggfit plots --run {summary['run_id']}",
    ]


def _registry(entry: Json) -> str:
    if not entry.get("alias"):
        return _wrap(entry.get("reason", ""))
    lines = [
        f"Registered as {entry['name']} version {entry['version']}, @{entry['alias']}. {entry['reason']}"
    ]
    if entry.get("champion_coverage") is not None and not entry["principles_failed"]:
        lines.append(f"Version {entry['against']} covers {entry['champion_coverage']:.0%} of the new rows.")
    if shifts := list(entry.get("shifts", {}).items())[:3]:
        lines.append(
            "Moved most, in posterior sds: " + ", ".join(f"{name} {by:+.1f}" for name, by in shifts) + "."
        )
    for kind in ("new", "vanished"):
        if count := entry.get(f"{kind}_group_count"):
            lines.append(f"{kind.title()} groups ({count:,}): {', '.join(entry[f'{kind}_groups'][:8])}.")
    return "\n".join(map(_wrap, lines))


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """Text to the left and numbers to the right."""
    cells = [
        list(header),
        *([_number(value).replace("\n", " ") for value in row] for row in rows[:MOST_ROWS]),
    ]
    lines = [""] * len(cells)
    for position, column in enumerate(zip(*cells, strict=True)):
        is_text = not position or any(cell[:1].isalpha() for cell in column[1:])
        width = max(map(len, column))
        lines = [
            f"{line}{cell:{'<' if is_text else '>'}{width}}  "
            for line, cell in zip(lines, column, strict=True)
        ]
    more = [f"and {len(rows) - MOST_ROWS:,} more; --json lists all"] if len(rows) > MOST_ROWS else []
    return "\n".join([*(line.rstrip() for line in lines), *more])


def _number(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if isinstance(value, int) or 1e3 <= abs(value) < 1e15 else f"{value:.4g}"


def _wrap(text: str) -> str:
    width = min(shutil.get_terminal_size((100, 24)).columns, 110)
    return textwrap.fill(text, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)


def _join(*parts: str) -> str:
    return printable("\n\n".join(part for part in parts if part))
