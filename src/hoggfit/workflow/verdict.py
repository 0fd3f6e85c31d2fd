"""The ladder's verdict, in plain words."""

from collections.abc import Iterator, Mapping

from hoggfit.checks.comparison import ERRORS, Units, beats
from hoggfit.errors import name_lines
from hoggfit.posterior import Fit
from hoggfit.workflow.advice import Suggestion
from hoggfit.workflow.choice import Choice, score, stated_terms
from hoggfit.workflow.complaints import BALANCE_CHECKS, FALSE_OUTLIERS, IMPOSSIBLE, LOOK_FURTHER, figure
from hoggfit.workflow.findings import failure, listed, outliers, tails

_NOTABLE_GAP = 0.1
_METHODS = {
    "integration": "integrating out their group's effect",
    "refit": "refitting",
    "k-fold": "K-fold refits",
}
_VIRTUES = {
    "fails_checks": "passes its checks",
    "is_off_balance": "expects the observed total",
    "strays": "stays where the response can lie",
    "faults_of_likelihood": "fails fewer checks",
    "distance_from_own_scale": "keeps to the response's own scale",
    "complexity": "is the simplest",
}


def verdict(
    bayesian: Mapping[str, Fit], choice: Choice | None, suggestion: Suggestion | None, groups: str | None
) -> list[str]:
    failed = [
        f"{name} {failure(fit)} and was not considered."
        for name, fit in bayesian.items()
        if not fit.converged
    ]
    if choice is None:
        which = " with all of the formula's terms" * any(fit.converged for fit in bayesian.values())
        return [
            f"No model{which} passed the convergence gate, so there is no best one. Simplify the formula, "
            "tighten --prior or raise --draws.",
            *failed,
        ]
    best = bayesian[choice.best]
    said: list[str | None] = [*_choice(bayesian, choice), *_others(bayesian, choice)]
    if groups:
        said.append(f'Models were compared on groups of "{groups}" that they had not seen.')
        if unsound := [n for n, fit in bayesian.items() if (cv := fit.record.group_cv) and cv.folds_in_doubt]:
            said.append(
                f"Some of those refits did not converge, so the scores of {listed(unsound)} are rough."
            )
    said += [*_complaints(best, suggestion), tails(best, bayesian), outliers(best), *_cautions(best), *failed]
    said.append(_beyond_limits(best, [bayesian[name] for name in choice.tied]))
    said.append(choice.for_totals and _for_totals(bayesian[choice.for_totals]))
    said += [
        _loo_account(fit)
        for fit in bayesian.values()
        if fit is best or (fit.name in choice.tied and fit.record.loo and fit.record.loo.rows_in_doubt)
    ]
    if not best.checks.failed:
        held = best.checks.at(best.prob).observed
        covered = f": {best.prob:.0%} intervals hold {held:.0%} of left-out rows"
        said.append(f"Its checks pass{'' if best.family.is_discrete else covered}.")
    return list(filter(None, said))


def _beyond_limits(best: Fit, tied: list[Fit]) -> str | None:
    """Models that tie on what was recorded may differ on the rest."""
    if not (best.of_limits and best.has_mean):
        return None
    means = {fit.name: fit.rows["fitted"].mean() for fit in tied if fit.has_mean and fit.rows is not None}
    ours, other = means[best.name], max(means, key=lambda name: abs(means[name] - means[best.name]))
    if abs(means[other] - ours) < _NOTABLE_GAP * abs(ours):
        return None
    return (
        f"The data say little of what lies beyond the limits: the mean is {figure(ours)} under {best.name}, "
        f"and {figure(means[other])} under {other}, which fits as well."
    )


def _for_totals(fit: Fit) -> str:
    caveat = ", though it fails other checks" * bool(fit.checks.failed)
    return f"For means and totals, as in pricing, {fit.name} has sound ones{caveat}."


def _stories(best: Fit, other: Fit, coefficient: str | None) -> str:
    if coefficient is None:
        return f"{best.name} sets some rows apart as outliers, and {other.name} fits them with the rest"
    a, b = (
        f"{figure(each.mean)} ± {figure(each.sd)}"
        for each in (best.record.parameters[coefficient], other.record.parameters[coefficient])
    )
    scales = "" if best.spec.scale == other.spec.scale else ", on another scale"
    return f"{coefficient} is {a} under {best.name}, and {b} under {other.name}{scales}"


def _gap(first: Fit, second: Fit) -> str:
    gap, error = Units.of(first.rows).total_and_error(first.pointwise() - second.pointwise())
    return f"{gap:,.1f} ± {error:,.1f}"


def _choice(fits: Mapping[str, Fit], choice: Choice) -> Iterator[str]:
    best, opening = fits[choice.best], f"The best model is {choice.best}"
    others = [name for name in choice.tied if name != choice.best]
    below = [fits[name] for name in choice.eligible if name != choice.best]
    if dispute := choice.disagreement:
        other = fits[dispute.other]
        yield f"{opening}: it leads {other.name} by {_gap(best, other)} in elpd, which is not decisive."
        yield f"The two tell different stories: {_stories(best, other, dispute.coefficient)}."
    elif others:
        virtues = listed([_VIRTUES[field] for field in choice.settled_by or ["complexity"]])
        yield f"{opening}: it cannot be told apart from {listed(others)}, and it {virtues}."
    elif below:
        runner = max(below, key=score)
        gap, error = Units.of(best.rows).total_and_error(best.pointwise() - runner.pointwise())
        lopsided = " That error is large only because the other misses a few rows badly." * (
            gap < ERRORS * error
        )
        beaten = f"the next contender, {runner.name}, by {_gap(best, runner)} in elpd"
        yield f"{opening}: it clearly beats {beaten}.{lopsided}"
    elif barred := [
        n for n, f in fits.items() if f is not best and f.converged and not _is_yardstick(f, best)
    ]:
        faults = "An unsound mean or range, or false outliers,"
        yield f"{opening}, the only contender. {faults} rule out {listed(barred)}."
    else:
        has_yardsticks = any(_is_yardstick(fit, best) for fit in fits.values())
        which = "with all of the formula's terms that" if has_yardsticks else "that was fitted and"
        yield f"{opening}, the only Bayesian one {which} passed the gate."


def _is_yardstick(fit: Fit, best: Fit) -> bool:
    formula = best.encoding.formula
    return stated_terms(fit.spec, formula) < stated_terms(best.spec, formula)


def _others(fits: Mapping[str, Fit], choice: Choice) -> Iterator[str]:
    """Name the higher scorers that could not be best."""
    best = fits[choice.best]
    if choice.passed_over:
        other = fits[choice.passed_over]
        bars = (FALSE_OUTLIERS, *[IMPOSSIBLE] * bool(other.of_limits), *BALANCE_CHECKS * other.has_mean)
        found = [each.finding for each in other.checks.complaints if each.check in bars]
        fault = found[0] if found else "it has no sound mean"
        yield f"{other.name} scores higher, by {_gap(other, best)}, and was passed over: {fault}."
    if yardsticks := [fit for fit in fits.values() if _is_yardstick(fit, best) and beats(fit, best)]:
        other = max(yardsticks, key=score)
        yield f"{other.name} scores higher, by {_gap(other, best)}, but lacks terms that the formula states."


def _complaints(best: Fit, suggestion: Suggestion | None) -> Iterator[str]:
    complaints = best.checks.complaints
    if complaints:
        yield f"Even the best model fits badly: {'; '.join(each.finding for each in complaints)}."
    # A wrong shape follows from any of the other faults, so its remedy is given only when it stands alone.
    causes = [each for each in complaints if each.is_cause] or complaints
    if suggestion:
        causes = [each for each in causes if each.check != "curvature" and each.remedy != LOOK_FURTHER]
    yield from dict.fromkeys(each.remedy for each in causes)
    if suggestion:
        sample = f" on a sample of {suggestion.rows:,} rows" * (
            best.rows is not None and suggestion.rows < len(best.rows)
        )
        yield (
            f'Try the formula "{suggestion.formula}": under {suggestion.model} it did clearly better, by '
            f"{suggestion.gain:,.1f} ± {suggestion.error:,.1f} in elpd{sample}."
        )


def _cautions(fit: Fit) -> Iterator[str]:
    if (share := fit.record.second_mode_share) > 0.01:
        yield (
            "The posterior has two modes: a second cluster of points supports another line, with "
            f"about {share:.0%} of the probability. The draws cover both, so means and intervals blend them."
        )
    if driven := fit.checks.prior_driven:
        remedy = "check that you accept it, or state your own with --prior"
        yield f"The prior matters for {listed(driven)}: {remedy}."
    if separated := fit.checks.separated:
        yield f"Outcomes are perfectly separated by {listed(separated)}; the prior sets how far that goes."
    if of_limits := fit.of_limits:
        yield of_limits
    if reason := fit.why_no_mean:
        yield f"Under it {reason}. Use the median."


def _loo_account(fit: Fit) -> str | None:
    loo = fit.record.loo
    if not (loo and loo.high_k_rows):
        return None
    how = listed([f"{count} by {_METHODS[method]}" for method, count in loo.repaired.items()] or ["none"])
    left = loo.rows_in_doubt
    doubt = f"Doubt remains for {name_lines(loo.lines_in_doubt, left)}." if left else "No doubt remains."
    return (
        f"LOO for {fit.name} had {loo.high_k_rows} row{'s' * (loo.high_k_rows > 1)} with a high "
        f"Pareto k; it rescored {how}. {doubt}"
    )
