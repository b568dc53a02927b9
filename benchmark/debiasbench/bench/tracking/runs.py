"""Writing results to MLflow: one parent run with the report, and one child run for each curve."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from debiasbench.bench.store.checksums import checksum
from debiasbench.bench.store.results import GRID_POINT, Results
from debiasbench.bench.tracking.child_runs import MetricValue, child_runs, milliseconds
from debiasbench.bench.tracking.redaction import redacted, report_of
from debiasbench.core.files import write_file

_FITS_TAG = "debiasbench.results"  # which fits a run is about
_NUMBERS_TAG = "debiasbench.numbers"  # what came of them
_SUPERSEDED_TAG = "debiasbench.superseded_by"
_PARENT_TAG = "mlflow.parentRunId"
_BATCH = 900  # MLflow takes 1,000 values at a time.


def log_once(
    client: Any, experiment_id: str, results: Results, track_values: bool, report: Mapping[str, bytes], jobs: int
) -> None:
    """Log results that the experiment lacks. Its runs of the same fits with other numbers are marked as superseded."""
    fits_key = checksum(results.shown[["key", *GRID_POINT, "repetitions"]].to_numpy().tolist())
    numbers = results.metrics.drop(columns=["seconds", "reasons"]).to_json(double_precision=15)
    numbers_key = checksum(numbers, track_values)
    current = _current_runs(client, experiment_id, fits_key)
    if {run.data.tags.get(_NUMBERS_TAG) for run in current} == {numbers_key}:
        return
    sent = results if track_values else redacted(results)
    files = report_of(sent, results, report, jobs)
    parent_id = _log_family(client, experiment_id, sent, files, {_FITS_TAG: fits_key, _NUMBERS_TAG: numbers_key})
    for run in current:
        client.set_tag(run.info.run_id, _SUPERSEDED_TAG, parent_id)


def _current_runs(client: Any, experiment_id: str, fits_key: str) -> list[Any]:
    """Return the runs of these fits that are not superseded, after deleting any that an interrupted attempt left."""
    runs = client.search_runs([experiment_id], f"tags.`{_FITS_TAG}` = '{fits_key}'", max_results=50_000)
    finished = {run.info.run_id for run in runs if run.info.status == "FINISHED"}
    current = []
    for run in runs:
        run_id = run.info.run_id
        if run.data.tags.get(_PARENT_TAG, run_id) not in finished:
            client.set_terminated(run_id, "KILLED")
            client.delete_run(run_id)
        elif _SUPERSEDED_TAG not in run.data.tags:
            current.append(run)
    return current


def _log_family(
    client: Any, experiment_id: str, results: Results, files: Mapping[str, bytes], tags: dict[str, str]
) -> str:
    """Log a parent run with its children, and return its id. Each run lasts as long as its fits took."""
    seed = results.manifest.seed
    mark = f"seed {seed} · {tags[_FITS_TAG][:4]}"  # It tells runs with other seeds or settings apart.
    ranking = files["leaderboard.md"].decode().partition("\n## Results by")[0]
    description = {"mlflow.note.content": ranking[:7000]}
    parent = client.create_run(experiment_id, run_name=f"{results.name} · {mark}", tags=tags | description).info
    status = "FAILED"
    try:
        params = {
            "seed": seed,
            "repetitions": results.manifest.repetitions,
            "datasets": ", ".join(about.title for about in results.cases),
            "methods": ", ".join(results.methods),
        }
        _log_values(client, parent.run_id, params, [])
        with TemporaryDirectory() as folder:
            for name, content in files.items():
                write_file(Path(folder, name), content)
            client.log_artifacts(parent.run_id, folder)

        start = parent.start_time - 1  # This keeps the parent on the first page of the runs table.
        child_tags = tags | {_PARENT_TAG: parent.run_id}
        for child in child_runs(results):
            run_id = client.create_run(experiment_id, start, child_tags, f"{child.name[:220]} · {mark}").info.run_id
            _log_values(client, run_id, child.params | {"seed": seed, "run": results.name}, child.metrics)
            client.set_terminated(run_id, end_time=start + child.milliseconds)
        status = "FINISHED"
    finally:
        client.set_terminated(parent.run_id, status, parent.start_time + milliseconds(results.metrics))
    return parent.run_id


def _log_values(client: Any, run_id: str, params: Mapping[str, object], values: Sequence[MetricValue]) -> None:
    """Log a run's params that are not empty, and its metrics' finite values."""
    from mlflow.entities import Metric, Param

    now = int(time.time() * 1000)
    metrics = [Metric(name, float(value), now, int(step)) for name, value, step in values if np.isfinite(value)]
    given = [Param(name, str(value)[:6000]) for name, value in params.items() if value != ""]
    client.log_batch(run_id, metrics[:_BATCH], given)
    for start in range(_BATCH, len(metrics), _BATCH):
        client.log_batch(run_id, metrics[start : start + _BATCH])
