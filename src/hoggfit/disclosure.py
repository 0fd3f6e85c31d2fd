"""What a fit may take out of the store, as an export or a served model.

These are lists of what is allowed, so that a figure added to fit.json stays private until it is named here.
docs/predicting.md tells users what they amount to.
"""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hoggfit.errors import InputError
from hoggfit.files import read_json, write_json
from hoggfit.posterior.store import document_digest

DOCUMENT, _DRAWS = "fit.json", "idata.nc"

_TOP = ("format_version", "hoggfit", "name", "prob", "priors", "tape", "draws", "sigma_floor")
_ENCODING = (
    *("formula", "roles", "variables", "bases", "groups", "success", "failure", "missing"),
    *("step", "cells", "ranks", "is_rate"),
)
_MEASURE = ("kind", "levels", "habit")  # of the response, exposure, trials, weights and known errors
_RECORD = (
    *("mean_exists", "mean_withheld", "curve_solution", "training_digest", "balance"),
    *("settings", "sampler", "sampler_reason", "centering", "n_features"),
    *("converged", "rhat_max", "ess_min", "divergences", "elpd_loo", "elpd_se", "p_loo"),
    *("parameters", "noise", "relativities", "median_ratios", "odds_ratios"),
)


def copy_for_release(source: Path, folder: Path) -> None:
    """Copy a stored fit with only what prediction and the table of estimates need."""
    stored = read_json(source / DOCUMENT)
    if stored.pop("sha256") != document_digest(stored):  # a new checksum must not vouch for damage
        raise InputError(f"The stored fit in {source} is damaged. Restore it from a copy, or train again.")
    measures = {
        name: _only(measure, _MEASURE) | {"reading": "", "typical": 0.0}
        for name, measure in stored["encoding"]["measures"].items()
    }
    document = _only(stored, _TOP) | {
        "encoding": _only(stored["encoding"], _ENCODING) | {"measures": measures},
        "record": _only(stored["record"], _RECORD),
        "files": _only(stored["files"], [_DRAWS]),
    }
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source / _DRAWS, folder / _DRAWS)
    write_json(folder / DOCUMENT, document | {"sha256": document_digest(document)})


def _only(entries: dict[str, Any], allowed: Iterable[str]) -> dict[str, Any]:
    return {key: entries[key] for key in allowed if key in entries}
