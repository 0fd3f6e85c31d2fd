"""Sending a RunFolder to the store. Each call sends only what is missing, so any call can be repeated."""

import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hoggfit.documents import Json
from hoggfit.tracking.keys import safe_keys
from hoggfit.tracking.lookup import is_finished
from hoggfit.tracking.outbox import KIND, LADDER, PARENT, PLOTS, SUMMARY, RunFolder
from hoggfit.tracking.settings import time_to_transfer
from hoggfit.tracking.store import can_write, choose_experiment, open_client, unless_absent

if TYPE_CHECKING:
    from mlflow import MlflowClient

LONGEST_VALUE = 6000
LONGEST_NAME = 250


def send(run: RunFolder, final: bool = True) -> str:
    """Log a run and its children, and return its id.

    Until the `final` call, plots may still be in the making: they are left out, and a ladder stays open.
    A run is marked as finished last, so one that looks finished is whole.
    """
    client = open_client()
    record = run.record()
    receipt = _open(client, run)
    if receipt.get("ended") and record["tags"][KIND] != "model":  # only a model gains more: weight and plots
        return receipt["run_id"]
    before = json.dumps(receipt)
    for child in run.children():
        send(child, final)
    try:
        is_whole = "status" in record and (final or run.parent)
        if "status" in record:
            _send_model(client, run, receipt)
        if is_whole:  # before the values, which MLflow would otherwise read back to find the run's folder
            _complete_summary(run, receipt)
            _send_files(run, receipt, final)
        _send_values(client, record, receipt)
        if is_whole and not receipt.get("ended"):
            client.set_terminated(receipt["run_id"], record["status"])
            receipt["ended"] = True
    finally:
        if json.dumps(receipt) != before:
            run.write_receipt(receipt)
    return receipt["run_id"]


def abandon(run: RunFolder, status: str) -> None:
    """End every run that is still open."""
    for child in run.children():
        abandon(child, status)
    receipt = run.receipt()
    if receipt and not receipt.get("ended"):
        open_client().set_terminated(receipt["run_id"], status)


def end_run(run_id: str, status: str) -> None:
    client = open_client()
    if client.get_run(run_id).info.status == "RUNNING":
        client.set_terminated(run_id, status)


def adopt(run: RunFolder, child_id: str) -> None:
    """Move a finished run under `run`, if its own parent never finished or was deleted."""
    client = open_client()
    parent = unless_absent(client.get_run, client.get_run(child_id).data.tags[PARENT])
    if not parent or not is_finished(parent) or parent.info.lifecycle_stage != "active":
        client.set_tag(child_id, PARENT, _open(client, run)["run_id"])


def forget_unknown(run: RunFolder) -> None:
    """Drop the receipts of runs that this store does not have, so that `send` makes them anew."""
    for child in run.children():
        forget_unknown(child)
    if receipt := run.receipt():
        found = unless_absent(open_client().get_run, receipt["run_id"])
        if not found or found.info.lifecycle_stage != "active":
            run.write_receipt({})


def upload(run_id: str, folder: Path, names: list[Path] | None = None) -> None:
    """Add a folder's files, or the named ones, to a run's artifacts.

    One at a time, because MLflow then replaces each atomically; a whole folder it copies in place.
    """
    client = open_client()
    for name in _files(folder) if names is None else names:
        with time_to_transfer((folder / name).stat().st_size):
            client.log_artifact(
                run_id, str(folder / name), name.parent.as_posix() if name.parent.parts else None
            )


def annotate(run_id: str, metrics: dict[str, float], tags: Json) -> None:
    _send_values(open_client(), {"metrics": metrics, "tags": tags}, {"run_id": run_id, "sent": []})


def log_prediction(
    launcher: str | None, experiment: str | None, data: str, metrics: dict[str, float], tags: Json
) -> str:
    """Log scores to the run that `mlflow run` made, or else to a new one beside the model's."""
    client = open_client()
    name = f"predict {data}"[:LONGEST_NAME]
    run_id = launcher or client.create_run(choose_experiment(client, experiment), run_name=name).info.run_id
    status = "KILLED"
    try:
        annotate(run_id, metrics, {KIND: "predict", **tags})
        status = "FINISHED"
    finally:
        client.set_terminated(run_id, status)
    return run_id


def _open(client: "MlflowClient", run: RunFolder) -> Json:
    if receipt := run.receipt():
        return receipt
    record = run.record()
    name = record["name"][:LONGEST_NAME]
    if run.parent:
        above = _open(client, run.parent)
        tags = {key: str(value)[:LONGEST_VALUE] for key, value in record["tags"].items()}
        info = client.create_run(above["experiment_id"], None, tags | {PARENT: above["run_id"]}, name).info
        receipt = {
            "run_id": info.run_id,
            "experiment_id": info.experiment_id,
            "sent": [f"tags/{key}" for key in tags],
        }
    else:
        receipt = _open_top(client, name, record.get("experiment"), record.get("launcher"))
    run.write_receipt(receipt)
    return receipt


def _open_top(client: "MlflowClient", name: str, experiment: str | None, launcher: str | None) -> Json:
    """Take over the run that `mlflow run` made where that is possible, else make one and link the two."""
    from mlflow.tracking.context.registry import resolve_tags

    experiment_id = choose_experiment(client, experiment)
    given = unless_absent(client.get_run, launcher) if launcher else None
    if (
        given
        and given.info.experiment_id == experiment_id
        and can_write(client, given.info.artifact_uri)
        and KIND not in given.data.tags
    ):
        taken = [f"params/{key}" for key in given.data.params]  # MLflow refuses a second value
        return {"run_id": launcher, "experiment_id": experiment_id, "sent": taken}
    run_id = client.create_run(experiment_id, tags=resolve_tags(), run_name=name).info.run_id
    if given:
        client.set_tag(given.info.run_id, LADDER, run_id)
    return {"run_id": run_id, "experiment_id": experiment_id, "sent": []}


def _send_values(client: "MlflowClient", record: Json, receipt: Json) -> None:
    from mlflow.entities import Metric, Param, RunTag

    sent, fresh = set(receipt["sent"]), list[str]()

    def missing(kind: str) -> list[tuple[str, Any]]:
        values = record.get(kind, {})
        names = [name for name in values if f"{kind}/{name}" not in sent and values[name] is not None]
        fresh.extend(f"{kind}/{name}" for name in names)
        keys = safe_keys(values)
        return [(keys[name], values[name]) for name in names]

    now = int(time.time() * 1000)
    metrics = [Metric(key, float(value), now, 0) for key, value in missing("metrics")]
    params = [Param(key, str(value)[:LONGEST_VALUE]) for key, value in missing("params")]
    tags = [RunTag(key, str(value)[:LONGEST_VALUE]) for key, value in missing("tags")]
    if fresh:
        client.log_batch(receipt["run_id"], metrics, params, tags, synchronous=True)
    if "dataset" in record and "dataset" not in sent:
        _send_dataset(client, receipt["run_id"], record["dataset"])
        fresh.append("dataset")
    receipt["sent"] += fresh


def _send_dataset(client: "MlflowClient", run_id: str, data: Json) -> None:
    from mlflow.entities import Dataset, DatasetInput, InputTag

    dataset = Dataset(
        name=data["name"][:LONGEST_NAME],
        digest=data["hash"][:32],
        source_type="local" if data["path"] else "code",
        source=json.dumps({"uri": data["path"]} if data["path"] else {"tags": {}}),
        schema=json.dumps({"mlflow_colspec": data["columns"]}),
        profile=json.dumps({"num_rows": data["rows"]}),
    )
    client.log_inputs(run_id, [DatasetInput(dataset, [InputTag("mlflow.data.context", "training")])])


def _send_model(client: "MlflowClient", run: RunFolder, receipt: Json) -> None:
    if run.model.is_dir() and "model_id" not in receipt:
        from hoggfit.tracking.pyfunc import log_model

        columns = run.record()["dataset"]["columns"]
        receipt["model_id"] = log_model(
            client, receipt["experiment_id"], receipt["run_id"], run.model, columns
        )


def _complete_summary(run: RunFolder, receipt: Json) -> None:
    """Write the ids, which only the store could give, into the summary."""
    summary = run.summary()
    if not summary or f"files/{SUMMARY}" in receipt["sent"]:
        return
    for child in run.children():
        section, key = child.record()["entry"]
        summary[section][key] |= child.summary() | {"run_id": child.receipt()["run_id"]}
    summary["run_id"] = receipt["run_id"]
    for name in dict.fromkeys(filter(None, map(summary.get, ("passed_over", "for_totals")))):
        if (line := f"To score with {name}, give --model {summary['models'][name]['run_id']}") not in summary[
            "verdict"
        ]:
            summary["verdict"].append(line)
    if "model_id" in receipt:
        summary["model_uri"] = f"models:/{receipt['model_id']}"
    run.write_summary(summary)


def _send_files(run: RunFolder, receipt: Json, with_plots: bool) -> None:
    ready = {
        f"files/{name.as_posix()}": name
        for name in _files(run.artifacts)
        if with_plots or name.parts[0] != PLOTS
    }
    missing = {entry: name for entry, name in ready.items() if entry not in receipt["sent"]}
    upload(receipt["run_id"], run.artifacts, list(missing.values()))
    receipt["sent"] += missing


def _files(folder: Path) -> list[Path]:
    return sorted(file.relative_to(folder) for file in folder.rglob("[!.]*") if file.is_file())
