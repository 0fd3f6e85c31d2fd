"""Judging a run's model against the champion, and registering it with the outcome."""

from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from hoggfit.documents import Json, to_json
from hoggfit.errors import InputError
from hoggfit.files import write_json
from hoggfit.jobs.options import ModelOptions
from hoggfit.jobs.references import bundle_of
from hoggfit.jobs.staging import finite
from hoggfit.retraining import NO_SUSPECTS, Candidate, Decision, Ledger, incomparable, judge
from hoggfit.table import Table
from hoggfit.tracking import lookup, registry, runs
from hoggfit.tracking.outbox import ALIAS, SUMMARY
from hoggfit.tracking.registry import CHALLENGER, CHAMPION, Entrant, Version
from hoggfit.tracking.tracker import Tracker
from hoggfit.workflow.options import FitOptions

LEDGER = "ledger.npz"


def register(tracker: Tracker, name: str, force: bool, summary: Json, table: Table, fingerprint: str) -> Json:
    """Return the summary with the outcome under "registry". The run must already be logged whole."""
    entry: Json = {"name": name, "version": None, "alias": None}
    if "model_uri" in summary:
        entry |= _enter(tracker, name, force, summary, table, fingerprint)
    else:
        entry["reason"] = "No Bayesian model passed the convergence gate, so nothing was registered."
    summary = summary | {"registry": entry}
    write_json(tracker.scratch / SUMMARY, summary)
    tracker.call(runs.upload, summary["run_id"], tracker.scratch, [Path(SUMMARY)])
    numbers = {f"retraining/{key}": value for key, value in entry.items() if isinstance(value, int | float)}
    words = {"retraining/name": name, ALIAS: entry["alias"], "retraining/reason": entry["reason"]}
    tracker.call(runs.annotate, summary["run_id"], finite(numbers), words)
    return summary


def _enter(tracker: Tracker, name: str, force: bool, summary: Json, table: Table, fingerprint: str) -> Json:
    """The version is made last, so that a fault in judging leaves none without an outcome."""
    challenger = _load(tracker, summary)
    while True:  # again only if another job changed the champion meanwhile
        standing = tracker.call(registry.standing, name)
        champion, held = standing.get(CHAMPION), standing.get(CHALLENGER)
        decision = _decide(tracker, champion, held, challenger, table)
        decision.ledger.save(tracker.scratch / LEDGER)
        tracker.call(runs.upload, summary["run_id"], tracker.scratch, [Path(LEDGER)])

        is_held = bool(decision.findings) and not force
        nights = 1 + (held.nights_held if held else 0) if is_held else 0
        alias, reason = CHALLENGER if is_held else CHAMPION, _reason(decision, champion, nights)
        entrant = Entrant(summary["model_uri"], summary["run_id"], fingerprint, alias, reason, nights)
        if number := tracker.call(registry.add_version, name, entrant, champion):
            outcome = {"version": number, "alias": alias, "reason": reason, "nights_held": nights}
            return outcome | {"against": champion and champion.number} | _figures(decision)


def _decide(
    tracker: Tracker, champion: Version | None, held: Version | None, challenger: Candidate, table: Table
) -> Decision:
    if champion is None:
        return judge(None, challenger, table)
    suspects = ledger.suspects if held and (ledger := _ledger(tracker, held)) else NO_SUSPECTS
    try:
        rival = _load(tracker, tracker.call(lookup.read_summary, champion.run_id))
    except InputError as error:
        return replace(judge(None, challenger, table, suspects), findings=[incomparable(error)])
    return judge(replace(rival, ledger=_ledger(tracker, champion)), challenger, table, suspects)


def _reason(decision: Decision, champion: Version | None, nights_held: int) -> str:
    if champion is None:
        return "It is the first model under this name to pass the gate."
    if not decision.findings:
        return decision.explain()
    if not nights_held:
        return f"Promoted by --force, against this finding: {decision.explain()}"
    run_of_holds = f"{nights_held:,} nights running" if nights_held > 1 else "1 night"
    return (
        f"{decision.explain()} Promotion has been held for {run_of_holds}, and version {champion.number} "
        "stays @champion. If the change is real, accept it by running again with --force."
    )


def _figures(decision: Decision) -> Json:
    figures: Json = {"principles_failed": [each.principle.value for each in decision.findings]}
    if decision.evidence:
        figures |= asdict(decision.evidence)
    if decision.comparisons:  # of the new rows, where there are any
        figures |= {
            "score_diff": decision.comparisons[-1].total,
            "score_diff_se": decision.comparisons[-1].error,
        }
    return to_json(figures)


def _load(tracker: Tracker, summary: Json) -> Candidate:
    """Load from the store, with the training rows, which also proves that what was logged can be read."""
    model = tracker.call(bundle_of, summary, ModelOptions(), tracker.scratch).load()
    ladder = next(each for each in (summary, *summary.get("segments", {}).values()) if "options" in each)
    options = FitOptions(**ladder["options"])
    return Candidate(model, options, summary["rows_dropped"])


def _ledger(tracker: Tracker, version: Version) -> Ledger | None:
    with suppress(InputError):  # a version that was registered by other means has none
        return Ledger.load(tracker.call(lookup.fetch, version.run_id, LEDGER, tracker.scratch))
    return None
