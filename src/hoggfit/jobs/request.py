"""One request to train, and what identifies it."""

import hashlib
import json
import platform
import shlex
from dataclasses import asdict, dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hoggfit.documents import Json
from hoggfit.jobs.options import TrainOptions, as_arguments
from hoggfit.table.options import ReadOptions
from hoggfit.version import __version__
from hoggfit.workflow.options import FitOptions

if TYPE_CHECKING:
    from hoggfit.workflow.problem import Problem


@dataclass(frozen=True)
class Request:
    job: TrainOptions
    fit: FitOptions
    read: ReadOptions
    launcher: str | None = None  # the run that `mlflow run` made for this job

    def fingerprint(self, rows: str) -> str:
        """Equal for the same `rows_digest`, specification and version."""
        return digest([rows, asdict(self.fit), self.job.by, __version__])

    def provenance(self) -> Json:
        """The summary's entries that say how to make the run again."""
        words = as_arguments(TrainOptions(self.job.data or "TABLE", by=self.job.by), self.fit, self.read)
        return {
            "command": shlex.join(["hoggfit", "train", *words]),
            "versions": _versions(),
            "data_path": str(Path(self.job.data).absolute()) if self.job.data else None,
            "read_options": asdict(self.read),
        }


def rows_digest(problem: "Problem") -> str:
    """`data_hash`, with what does not enter the fit: the data that scores it, and how many rows it drops."""
    from hoggfit.design import encode_new_rows  # the tracker forks only before NumPy is imported

    held = problem.held_out and encode_new_rows(problem.design.encoding, problem.held_out).data_hash()
    clusters = None if problem.clusters is None else problem.clusters.tolist()
    return digest([problem.data_hash, held, clusters, len(problem.design.dropped_lines)])


def digest(document: Any) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("pymc", "numba", "numpy", "pandas", "mlflow")}
    return {"hoggfit": __version__, "python": platform.python_version(), **libraries}
