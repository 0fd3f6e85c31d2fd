"""Two small jobs for after a fault: logging a kept fit, and repairing the store."""

from pathlib import Path

from hoggfit.documents import Json
from hoggfit.errors import InputError
from hoggfit.jobs.options import LogOptions
from hoggfit.tracking import runs
from hoggfit.tracking.outbox import RunFolder
from hoggfit.tracking.store import open_client, store_errors


def log_kept(options: LogOptions) -> Json:
    """Log what a train job could not, carrying on with its runs where the store has them."""
    run = RunFolder(Path(options.folder).absolute())
    if not run.is_done:
        raise InputError(f"{options.folder} holds no finished fit. Give the folder that hoggfit train named.")
    run.describe(launcher=None, experiment=options.experiment or run.record()["experiment"])
    with store_errors():
        runs.forget_unknown(run)
        runs.send(run)
    return run.summary()


def repair() -> Json:
    """Create the store if it is missing, and point its paths at its folder if that has moved."""
    with store_errors():
        return {"experiments": len(open_client().search_experiments())}
