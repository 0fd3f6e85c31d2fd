"""A run as a folder on disk, written before any of it goes to MLflow, so that a failing store loses nothing.

run.json        name, params, metrics, tags, dataset and, once the work is done, status
receipt.json    the run's id and what the store already has
artifacts/      the run's files
model/          what to log as an MLflow model
children/N/     child runs, in the same form
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hoggfit.documents import Json
from hoggfit.files import read_json, write_json

# Tags by which runs are found again.
KIND = "hoggfit.kind"  # ladder, segments, segment, model or predict
BEST = "best_model"
FINGERPRINT = "hoggfit.fingerprint"
LADDER = "hoggfit.ladder"  # on a run of `mlflow run` that could not hold the ladder itself
ALIAS = "retraining/alias"
PARENT = "mlflow.parentRunId"

SUMMARY = "summary.json"
POSTERIOR = "posterior"
PLOTS = "plots"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def artifacts(self) -> Path:
        return self.path / "artifacts"

    @property
    def model(self) -> Path:
        return self.path / "model"

    @property
    def parent(self) -> "RunFolder | None":
        above = RunFolder(self.path.parent.parent)
        return above if self.path.parent.name == "children" and above.record() else None

    @property
    def is_done(self) -> bool:
        return "status" in self.record()

    def child(self, number: int) -> "RunFolder":
        return RunFolder(self.path / "children" / f"{number:05}")

    def children(self) -> list["RunFolder"]:
        return [RunFolder(file.parent) for file in sorted(self.path.glob("children/[0-9]*/run.json"))]

    def record(self) -> Json:
        return self._read("run.json")

    def describe(self, **entries: Any) -> None:
        """Add to the record. Params, metrics and tags are merged with those already there."""
        record = self.record()
        for key, value in entries.items():
            record[key] = {**record.get(key, {}), **value} if isinstance(value, dict) else value
        write_json(self.path / "run.json", record)

    def receipt(self) -> Json:
        return self._read("receipt.json")

    def write_receipt(self, receipt: Json) -> None:
        write_json(self.path / "receipt.json", receipt)

    def summary(self) -> Json:
        return self._read(f"artifacts/{SUMMARY}")

    def write_summary(self, summary: Json) -> None:
        write_json(self.artifacts / SUMMARY, summary)

    def _read(self, name: str) -> Json:
        return read_json(self.path / name) if (self.path / name).is_file() else {}
