"""Find a formula that does clearly better than the user's, by trying it."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.checks.comparison import Units, beats, clearly_better
from hoggfit.design import parse
from hoggfit.distributions.links.log import LOG
from hoggfit.distributions.parameter import LOCATION
from hoggfit.errors import InputError
from hoggfit.model.recipe import FAN, LOG_Y
from hoggfit.posterior import Fit
from hoggfit.posterior.rows import keyed_generator
from hoggfit.table import Table
from hoggfit.table.labels import backquoted
from hoggfit.workflow.choice import score
from hoggfit.workflow.fitting import fit_model
from hoggfit.workflow.problem import Problem, prepare

MOST_ROWS = 5000
_SKEW = 20  # a positive predictor whose largest value is this many times its median is worth a log

log = logging.getLogger("hoggfit")


@dataclass(frozen=True)
class Suggestion:
    formula: str
    model: str
    predictors: list[str]  # those whose terms it changes
    gain: float  # in elpd, over the best model with the user's formula
    error: float
    rows: int


@dataclass(frozen=True)
class _Trial:
    formula: str
    model: str
    predictors: list[str]


def suggest(problem: Problem, best: Fit, fits: Iterable[Fit]) -> Suggestion | None:
    """Return the plainest change that clearly helps."""
    traits = best.spec.recipe.traits - {LOG_Y, FAN}
    alike = [fit for fit in fits if fit.converged and fit.spec.recipe.traits - {LOG_Y} == traits]
    if not (trials := list(_trials(problem, best, [fit for fit in alike if not fit.family.is_robust]))):
        return None
    log.info("Trying %d other formula%s", len(trials), "s" * (len(trials) > 1))
    rows = problem.design.rows
    table = problem.table.take(np.sort(keyed_generator("advice").permutation(rows)[:MOST_ROWS]))
    is_as_fitted = len(rows) <= MOST_ROWS and problem.clusters is None
    current = best if is_as_fitted else _fit(problem, table, problem.options.formula, best.name)
    tried = [(trial, _fit(problem, table, trial.formula, trial.model)) for trial in trials if current]
    better = [(trial, fit) for trial, fit in tried if fit and current and _helps(fit, current)]
    if not (better and current):
        return None
    top = max((fit for _, fit in better), key=score)
    trial, fit = next(each for each in better if not beats(top, each[1]))
    gain, error = Units.of(fit.rows).total_and_error(fit.pointwise() - current.pointwise())
    return Suggestion(trial.formula, trial.model, trial.predictors, gain, error, table.n_rows)


def _trials(problem: Problem, best: Fit, plain: list[Fit]) -> Iterator[_Trial]:
    """The plainest come first. `plain` are the fits with the same groups, and no fan or heavy tails."""
    formula, variables = parse(problem.options.formula), problem.design.encoding.variables
    if formula.curve is not None:
        return
    # A fan or heavy tails can soak up a bend, which the plain model on the same scale still shows.
    # But not if there are outliers, which the plain model would bend to reach.
    may_hide = best not in plain and not (best.family.is_robust and best.checks.outliers.count)
    witnesses = [best, *[fit for fit in plain if fit.spec.scale == best.spec.scale][:1] * may_hide]
    witness = next((fit for fit in witnesses if fit.checks.curvature), best)
    curved = [each.predictor for each in witness.checks.curvature]
    on_log_scale = max((fit for fit in plain if fit.spec.scale == LOG), key=score, default=witness)
    factors = [factor for term in formula.sides[LOCATION] if not term.has_groups for factor in term.factors]
    positive = [
        name
        for name, variable in variables.items()
        if variable.kind == "number"
        and (variable.low or 0) >= 0
        and {f.is_plain for f in factors if name in f.expression.names} == {True}
    ]
    skewed = [name for name in positive if _is_skewed(np.asarray(problem.design.columns[name]))]
    if logged := list(dict.fromkeys([*(name for name in curved[:1] if name in positive), *skewed])):
        changed = formula
        for name in logged:
            changed = parse(changed.with_instead(name, _log_of(name, problem)))
        yield from (_Trial(changed.text, fit.name, logged) for fit in dict.fromkeys([witness, on_log_scale]))
    for name in curved[:1]:
        yield _Trial(formula.with_term(f"I({backquoted(name)}^2)"), witness.name, [name])
        yield _Trial(formula.with_instead(name, f"bs({backquoted(name)}, df=5)"), witness.name, [name])


def _is_skewed(values: Floats) -> bool:
    return bool(values.max() > _SKEW * np.median(values[values > 0]))


def _log_of(name: str, problem: Problem) -> str:
    """A column with zeros is first moved up by its smallest other value."""
    values = np.asarray(problem.design.columns[name])
    shift = "" if values.min() > 0 else f" + {values[values > 0].min():.1g}"
    return f"log({backquoted(name)}{shift})"


def _fit(problem: Problem, table: Table, formula: str, model: str) -> Fit | None:
    """Return None if the formula does not suit these rows, or the fit fails the gate."""
    options = replace(
        problem.options, formula=formula, models=model, holdout=None, loo_group=None, sampler="auto"
    )
    try:
        with _silence():
            fit = fit_model(prepare(table, options, problem.builder.masses), model, is_optional=True)
    except InputError:
        return None
    return fit if fit.converged else None


def _helps(fit: Fit, current: Fit) -> bool:
    """It must do so without the row that it helps most, which may be a mistake in the table."""
    gains = fit.pointwise() - current.pointwise()
    units = Units.of(fit.rows)
    if not clearly_better(gains, units):
        return False
    if units.repeats is None:
        gains[np.argmax(gains)] = 0.0
    return clearly_better(gains, units)


@contextmanager
def _silence() -> Iterator[None]:
    def refuse(_: logging.LogRecord) -> bool:
        return False

    log.addFilter(refuse)
    try:
        yield
    finally:
        log.removeFilter(refuse)
