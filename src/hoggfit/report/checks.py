"""The report's tables of a model's checks."""

from collections.abc import Iterator

from hoggfit.design import Design
from hoggfit.documents import Json
from hoggfit.plots.rows import AnyFit
from hoggfit.plots.wording import fixed, interval, mass, number, percent
from hoggfit.report.tables import table_of
from hoggfit.results.checks import Checks, ResidualTests

_MOST_NAMED = 20
_STATISTICS = {
    "spread": "Spread of standardised residuals",
    "tails": "Tail weight (root mean square over mean size)",
    "minimum": "Smallest value",
    "maximum": "Largest value",
    "zeros": "Share of zeros",
    "small_counts": "Share of the smallest counts above 0",
}


def check_tables(fit: AnyFit, design: Design) -> list[Json | None]:
    checks = fit.record.checks
    facts = [*(_facts(checks) if checks else ()), *_residual_facts(fit.record.residual_tests)]
    statistics = [
        (
            _STATISTICS.get(name, name),
            number(s.observed),
            number(s.expected),
            interval(s.low, s.high),
            percent(s.p),
        )
        for name, s in (checks.predictive.items() if checks else ())
    ]
    influential = [
        (row.line, fixed(row.influence, 2), fixed(row.pareto_k, 2), fixed(row.residual, 2))
        for row in (checks.influential_rows if checks else ())
    ]
    return [
        table_of(["Check", "Result"], facts, "tt"),
        table_of(
            ["Statistic", "Data", "Simulated", "94% range", "Above the data"],
            statistics,
            caption="The data against tables simulated from the model",
        ),
        table_of(
            [design.line_unit.capitalize(), "Log score lost when left out", "Pareto k", "Residual"],
            influential,
            caption=f"The most influential rows of {design.source}",
        ),
    ]


def _facts(checks: Checks) -> Iterator[tuple[str, str]]:
    held = (f"{percent(each.observed, 1)} in {mass(each.nominal)}" for each in checks.coverage)
    yield "Left-out rows inside their intervals", ", ".join(held)
    yield "LOO-PIT's distance from uniform", f"{fixed(checks.pit_distance, 3)} ({_p_value(checks.pit_p)})"
    curves = [f"{each.predictor} ({percent(each.share, 1)} of their variance)" for each in checks.curvature]
    yield "Curvature left in the residuals", "; ".join(curves) or "none found"
    if balance := checks.balance:
        total = balance.overall
        expected, observed, error = (
            number(each, total.error) for each in (total.expected, total.observed, total.error)
        )
        yield "Expected total against observed", f"{expected} against {observed} ± {error}"
        yield "Levels whose total is off", ", ".join(each.level for each in balance.levels_off) or "none"
    if checks.impossible:
        yield "Intervals that reach impossible values", percent(checks.impossible.stray_intervals, 1)
        serial, widened = checks.serial, dict.fromkeys(each.coefficient for each in checks.robust_errors)
        yield (
            "Serial correlation",
            f"{fixed(serial.correlation, 2)} along {serial.time}" if serial else "none found",
        )
        yield "Intervals that a robust estimate shows too narrow", ", ".join(widened) or "none"
    driven = checks.prior_driven
    yield (
        "Parameters that the prior drives",
        ", ".join(driven[:_MOST_NAMED]) + ", …" * (len(driven) > _MOST_NAMED) or "none",
    )
    if checks.dispersion is not None:
        yield "Variance over what the model expects", fixed(checks.dispersion, 2)


def _residual_facts(tests: ResidualTests) -> Iterator[tuple[str, str]]:
    if tests.fan_p is not None:
        yield "Test for a fan shape", _p_value(tests.fan_p)
    if tests.tails_p is not None:
        yield (
            "Test for heavy tails",
            f"{_p_value(tests.tails_p)} (excess kurtosis {fixed(tests.excess_kurtosis, 2)})",
        )


def _p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {fixed(p, 3)}"
