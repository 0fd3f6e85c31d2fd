"""What a fit may take out of the store, as an export or a served model.

These are lists of what is allowed, so that a figure added to fit.json stays private until it is named here.
docs/predicting.md tells users what they amount to.
"""

import shutil
from collections.abc import Iterable
from pathlib import Path

from hoggfit.documents import Json
from hoggfit.posterior.store import DRAWS, read_document, write_document

_TOP = ("format_version", "hoggfit", "name", "prob", "specification", "priors", "tape", "draws")
_ENCODING = (
    *("formula", "roles", "limits", "variables"),
    *("success", "failure", "missing", "step", "ranks", "is_rate"),
)
_MEASURE = ("kind", "levels", "habit")  # of the response, exposure, trials, weights and known errors
_RECORD = (
    *("mean_exists", "mean_withheld", "curve_solution", "training_digest", "balance"),
    *("settings", "sampler", "sampler_reason", "centering", "n_features"),
    *("converged", "rhat_max", "ess_min", "divergences", "elpd_loo", "elpd_se", "p_loo"),
    *("parameters", "noise", "ratios"),
)


def copy_for_release(source: Path, folder: Path) -> None:
    """Copy a stored fit with only what prediction and the table of estimates need."""
    stored = read_document(source)
    measures = {
        name: _only(measure, _MEASURE) | {"reading": "", "typical": 0.0}
        for name, measure in stored["encoding"]["measures"].items()
    }
    document = _only(stored, _TOP) | {
        "encoding": _only(stored["encoding"], _ENCODING) | {"measures": measures},
        "record": _only(stored["record"], _RECORD),
        "files": _only(stored["files"], [DRAWS]),
    }
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source / DRAWS, folder / DRAWS)
    write_document(folder, document)


def _only(entries: Json, allowed: Iterable[str]) -> Json:
    return {key: entries[key] for key in allowed if key in entries}
