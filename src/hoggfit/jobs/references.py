"""From what a user calls a model to its files."""

import logging
import os
from contextlib import suppress
from pathlib import Path

from hoggfit.bundle import WHOLE, Bundle, Scorer
from hoggfit.documents import Json
from hoggfit.errors import InputError
from hoggfit.files import atomic_folder, partial_pattern
from hoggfit.jobs.options import ModelOptions
from hoggfit.leftovers import removed_if_killed, scratch_folder
from hoggfit.tracking import lookup
from hoggfit.tracking.lookup import StoredRun
from hoggfit.tracking.outbox import POSTERIOR
from hoggfit.tracking.store import store_errors

log = logging.getLogger("hoggfit")


def load_model(options: ModelOptions, export_to: Path | None = None) -> tuple[Scorer, StoredRun | None]:
    """Return the verified model and, if it came from the store, its run."""
    with scratch_folder() as scratch:
        bundle, run = _find(options, scratch)
        model = bundle.load()
        if export_to:
            with removed_if_killed(partial_pattern(export_to)), atomic_folder(export_to) as partial:
                bundle.write(partial)
        return model, run


def export(options: ModelOptions, output: str) -> Json:
    """Copy a model to a plain folder, which can be scored with no store."""
    folder = Path(output)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists. Remove it, or give --output a new folder.")
    _, run = load_model(options, export_to=folder)
    return {"output": output, "model_run_id": run and run.run_id}


def _find(options: ModelOptions, scratch: Path) -> tuple[Bundle, StoredRun | None]:
    reference = options.model
    if reference != "latest" and os.path.isdir(reference):
        bundle = Bundle.read(Path(reference))
        if options.stack and all(len(fits) < 2 for fits in bundle.parts.values()):
            raise InputError(f"{reference} holds no stack. Export one with: hoggfit export --stack")
        return bundle, None
    with store_errors():
        if reference.startswith("models:/") and not options.stack:
            bundle = Bundle.read(lookup.fetch_model(reference, scratch))
            with suppress(InputError):  # a registered model outlives its run
                return bundle, lookup.find_run(reference)
            return bundle, None
        run = lookup.find_run(reference, options.experiment, options.allow_failed)
        if reference == "latest":
            log.info("Using run %s: %s", run.run_id, run.name)
        if run.kind != "model":
            return bundle_of(lookup.read_summary(run.run_id), options, scratch), run
        if options.stack:
            raise InputError(f"--stack mixes a whole ladder. Give its run: --model {run.parent_id}")
        return Bundle({WHOLE: [(lookup.fetch(run.run_id, POSTERIOR, scratch), 1.0)]}), run


def bundle_of(summary: Json, options: ModelOptions, scratch: Path) -> Bundle:
    """Return the fits that a run's summary names, with their training rows."""
    if not summary["best"] and not options.allow_failed:
        raise InputError(
            f"No model of run {summary['run_id']} passed the convergence gate. "
            "Train with more --draws, or use the one that came nearest anyway with --allow-failed."
        )
    parts = {
        label: [
            (lookup.fetch(ladder["models"][name]["run_id"], POSTERIOR, scratch), weight)
            for name, weight in _choose(ladder, options).items()
        ]
        for label, ladder in summary.get("segments", {WHOLE: summary}).items()
    }
    if not any(parts.values()):
        raise InputError(
            f"Run {summary['run_id']} has only ols, which cannot predict. Train a Bayesian model too."
        )
    return Bundle(parts, summary["by"] if "segments" in summary else None)


def _choose(ladder: Json, options: ModelOptions) -> dict[str, float]:
    models = {name: model for name, model in ladder.get("models", {}).items() if name != "ols"}
    if ladder["best"] not in models:
        if not options.allow_failed or not models:
            return {}
        return {min(models, key=lambda name: models[name]["rhat_max"] or float("inf")): 1.0}
    if not options.stack:
        return {ladder["best"]: 1.0}
    return {name: model["weight"] for name, model in models.items() if model["weight"]}
