"""Registering a run's model, and deciding whether it takes over as champion."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hoggfit.bundle import Bundle, Model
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
    """Return the summary with the outcome under "registry". The run is already whole, so no alias can
    point at a partial one."""
    run_id = summary["run_id"]
    with tempfile.TemporaryDirectory(prefix="hoggfit-") as folder:
        scratch, files = Path(folder), Path(folder, "artifacts")
        files.mkdir()
        entry: dict[str, Any] = {"name": name, "version": None, "alias": None}
        if "model_uri" not in summary:
            entry["reason"] = "No Bayesian model passed the convergence gate, so nothing was registered."
        else:
            challenger = _load(tracker, summary, scratch)
            tags = {FINGERPRINT: fingerprint}
            while not entry["alias"]:  # again only if another job changed the champion meanwhile
                standing = tracker.call(registry.standing, name)
                decision = _decide(tracker, standing, challenger, table, scratch)
                alias, reason = CHAMPION if decision.promote or force else CHALLENGER, decision.reason
                if force and not decision.promote:
                    reason = f"Promoted by --force, against this finding: {reason}"
                elif not decision.promote:
                    reason += " To promote it anyway, run again with --force."
                if alias == CHALLENGER and decision.suspects is not None:
                    np.save(files / SUSPECTS, decision.suspects)
                    tracker.call(runs.upload, run_id, files)
                version = entry["version"] or tracker.call(
                    registry.add_version, name, summary["model_uri"], run_id, tags
                )
                entry["version"], champion = version, standing.get(CHAMPION)
                if tracker.call(registry.set_alias, name, version, alias, reason, champion):
                    entry |= {"alias": alias, "reason": reason, "against": champion and champion.number}
                    entry |= decision.evidence
        summary = summary | {"registry": entry}
        write_json(files / SUMMARY, summary)
        tracker.call(runs.upload, run_id, files)
        numbers = {
            f"retraining/{key}": value for key, value in entry.items() if isinstance(value, int | float)
        }
        tags = {f"retraining/{key}": entry[key] for key in ("name", "alias", "reason")}
        tracker.call(runs.annotate, run_id, finite(numbers), tags)
    return summary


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
    bundle: Bundle = tracker.call(bundle_of, summary, ModelOptions(), scratch)
    return bundle.load()


def _suspects(tracker: Tracker, held: Version | None, scratch: Path) -> Keys | None:
    try:
        return np.load(tracker.call(lookup.fetch, held.run_id, SUSPECTS, scratch)) if held else None
    except InputError:
        return None
