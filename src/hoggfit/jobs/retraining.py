"""Registering a run's model, and deciding whether it takes over as champion."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hoggfit.bundle import Model
from hoggfit.errors import InputError
from hoggfit.files import write_json
from hoggfit.jobs.contest import Decision, Keys, contest
from hoggfit.jobs.options import ModelOptions
from hoggfit.jobs.references import bundle_of
from hoggfit.jobs.staging import finite
from hoggfit.table import Table
from hoggfit.tracking import lookup, registry, runs
from hoggfit.tracking.outbox import FINGERPRINT, SUMMARY
from hoggfit.tracking.registry import CHALLENGER, CHAMPION, Version
from hoggfit.tracking.tracker import Tracker

SUSPECTS = "suspect_rows.npy"  # the keys of the new rows on which the champion's coverage collapsed


def register(
    tracker: Tracker, name: str, force: bool, summary: dict[str, Any], table: Table, fingerprint: str
) -> dict[str, Any]:
    """Return the summary with the outcome under "registry". The run must already be logged whole."""
    run_id = summary["run_id"]
    entry: dict[str, Any] = {"name": name, "version": None, "alias": None}
    with tempfile.TemporaryDirectory(prefix="hoggfit-") as folder:
        scratch = Path(folder)
        if "model_uri" in summary:
            challenger = _load(tracker, summary, scratch)
            tags = {FINGERPRINT: fingerprint}
            entry["version"] = tracker.call(registry.add_version, name, summary["model_uri"], run_id, tags)
        else:
            entry["reason"] = "No Bayesian model passed the convergence gate, so nothing was registered."
        while "reason" not in entry:  # again only if another job changed the champion meanwhile
            standing = tracker.call(registry.standing, name)
            decision = _decide(tracker, standing, challenger, table, scratch)
            alias, reason = _outcome(decision, force)
            if alias == CHALLENGER and decision.suspects is not None:
                np.save(scratch / SUSPECTS, decision.suspects)
                tracker.call(runs.upload, run_id, scratch, [Path(SUSPECTS)])
            champion = standing.get(CHAMPION)
            if tracker.call(registry.set_alias, name, entry["version"], alias, reason, champion):
                entry |= {"alias": alias, "reason": reason, "against": champion and champion.number}
                entry |= decision.evidence
        summary = summary | {"registry": entry}
        write_json(scratch / SUMMARY, summary)
        tracker.call(runs.upload, run_id, scratch, [Path(SUMMARY)])
    numbers = {f"retraining/{key}": value for key, value in entry.items() if isinstance(value, int | float)}
    words = {f"retraining/{key}": entry[key] for key in ("name", "alias", "reason")}
    tracker.call(runs.annotate, run_id, finite(numbers), words)
    return summary


def _outcome(decision: Decision, force: bool) -> tuple[str, str]:
    if decision.promote:
        return CHAMPION, decision.reason
    if force:
        return CHAMPION, f"Promoted by --force, against this finding: {decision.reason}"
    return CHALLENGER, f"{decision.reason} To promote it anyway, run again with --force."


def _decide(
    tracker: Tracker, standing: dict[str, Version], challenger: Model, table: Table, scratch: Path
) -> Decision:
    if CHAMPION not in standing:
        return Decision(True, "It is the first model under this name to pass the gate.")
    suspects = _suspects(tracker, standing.get(CHALLENGER), scratch)
    try:
        champion = _load(tracker, tracker.call(lookup.read_summary, standing[CHAMPION].run_id), scratch)
        decision = contest(champion, challenger, table, suspects)
    except InputError as error:
        decision = Decision(False, f"The champion cannot be compared with it on this table: {error}")
    # A night that is held for another reason must not clear the suspicion.
    return replace(decision, suspects=suspects) if decision.suspects is None else decision


def _load(tracker: Tracker, summary: dict[str, Any], scratch: Path) -> Model:
    """Load from the store, with the training rows, which also proves that what was logged can be read."""
    return tracker.call(bundle_of, summary, ModelOptions(), scratch).load()


def _suspects(tracker: Tracker, held: Version | None, scratch: Path) -> Keys | None:
    try:
        return np.load(tracker.call(lookup.fetch, held.run_id, SUSPECTS, scratch)) if held else None
    except InputError:
        return None
