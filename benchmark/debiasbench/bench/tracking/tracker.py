"""Sending results to MLflow: one parent run, and one child run per curve."""

import logging
import os
import re
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

import numpy as np
import requests
from filelock import FileLock

from debiasbench.bench.store.checksums import checksum
from debiasbench.bench.store.results import GRID_POINT, Results
from debiasbench.bench.tracking.curves import curves, milliseconds
from debiasbench.bench.tracking.redaction import redacted, report_of
from debiasbench.core.errors import InputError
from debiasbench.core.files import atomic, write_file

DEFAULT_URI = "sqlite:///mlflow.db"
_RESULTS_TAG = "debiasbench.results"  # which fits a run is about
_NUMBERS_TAG = "debiasbench.numbers"  # what came of them
_SUPERSEDED_TAG = "debiasbench.superseded_by"
_PARENT_TAG = "mlflow.parentRunId"
_BATCH = 900  # MLflow takes 1,000 values at a time


class TrackingError(InputError):
    """MLflow cannot take the results. They are safe on disk."""


class Tracker:
    def __init__(self, uri: str | None = None, experiment: str | None = None, track_values: bool = False) -> None:
        self.uri = uri or os.environ.get("MLFLOW_TRACKING_URI") or DEFAULT_URI
        self.experiment = experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME")
        self.track_values = track_values
        self._client: Any = None
        self._here = Path.cwd()

    @cached_property
    def _database(self) -> Path | None:
        """A local store's file. MLflow caches stores by URI, so a relative path would stick to the first folder."""
        if not (local := re.fullmatch(r"sqlite:///(?!:memory:|file:)(.*/)?([^/?]+)", self.uri)):
            return None
        from sqlalchemy import make_url

        # A folder that exists is meant as it is spelt, whatever its % or ? would mean in a URL.
        folder = self._here / (local[1] or "")
        folder, rest = (folder, f"sqlite:///{local[2]}") if folder.is_dir() else (self._here, self.uri)
        return None if (url := make_url(rest)).query else (folder / str(url.database)).resolve()

    @property
    def shown_uri(self) -> str:
        return _without_passwords(self.uri)

    @property
    def store_uri(self) -> str:
        """The store as `mlflow ui` takes it."""
        return _sqlite_uri(self._database) if re.search("[%?]", self.uri) and self._database else self.shown_uri

    def check_server(self) -> None:
        """Fail within seconds where MLflow's own retries would take minutes."""
        if self.uri.startswith(("http://", "https://")):
            try:
                status = requests.get(f"{self.uri.rstrip('/')}/health", timeout=3).status_code
            except requests.exceptions.SSLError:
                return  # it is up, and MLflow has its own certificate settings
            except requests.RequestException as error:
                raise TrackingError(f"The MLflow server at {self.shown_uri} does not answer.") from error
            if status >= 500:
                raise TrackingError(f"The MLflow server at {self.shown_uri} answers with status {status}.")

    def open(self) -> Any:
        """The client. Opening it takes seconds, so a run does that while its workers are busy."""
        if self._client is None:
            os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
            os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
            os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
            os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
            os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
            from mlflow import MlflowClient

            logging.getLogger("alembic").setLevel(logging.WARNING)
            if not (database := self._database):
                self._client = MlflowClient(self.uri)
                return self._client
            with self._lock():
                if not database.exists():
                    # Made under another name, since a kill during MLflow's migrations would leave it broken.
                    with atomic(database) as partial:
                        MlflowClient(_sqlite_uri(partial))._tracking_client.store.engine.dispose()
                self._client = MlflowClient(_sqlite_uri(database))
        return self._client

    def _lock(self) -> AbstractContextManager[object]:
        """Runs that share a local store take turns."""
        return FileLock(self._database.with_name(f".{self._database.name}.lock")) if self._database else nullcontext()

    def log(self, results: Results, jobs: int = 1, report: Mapping[str, bytes] | None = None) -> str:
        """Log the results unless they are there already, and return the MLflow experiment's id.

        What is sent is rendered from the results and never read from their folder. `report` spares drawing again.
        """
        self.check_server()
        try:
            self.open()
            with self._lock():
                experiment = self._experiment(self.experiment or results.name)
                self._log_once(experiment, results, jobs, report or {})
        except Exception as error:  # MLflow, SQLAlchemy and the artifact stores share no base class
            reason = _without_passwords(str(error).partition("\n")[0][:300])
            if self.uri.startswith("databricks") and not self.experiment:
                reason += " Databricks needs a workspace path, as in --tracking-experiment /Users/YOU/study."
            raise TrackingError(f"Could not log to MLflow at {self.shown_uri}: {reason}") from error
        return experiment

    def _experiment(self, name: str) -> str:
        """A deleted experiment keeps its name, so its successor is numbered."""
        client = self.open()
        for attempt in count(1):
            candidate = name if attempt == 1 else f"{name} ({attempt})"
            if not (experiment := client.get_experiment_by_name(candidate)):
                # Without this tag, the UI asks whether the experiment is about GenAI.
                tags = {"mlflow.experimentKind": "custom_model_development"}
                return client.create_experiment(candidate, self._artifact_location(candidate), tags)
            if experiment.lifecycle_stage == "active":
                return experiment.experiment_id
        raise AssertionError

    def _artifact_location(self, experiment: str) -> str | None:
        """None leaves it to MLflow, which reads the working folder's path as a URL and so mistakes %20 for a space."""
        is_misread = self._database and unquote(str(self._here)) != str(self._here)
        return (self._here / "mlruns" / checksum(experiment)).as_uri() if is_misread else None

    def _log_once(self, experiment: str, results: Results, jobs: int, report: Mapping[str, bytes]) -> None:
        client, metrics = self.open(), results.metrics
        key = checksum(results.shown[["key", *GRID_POINT, "repetitions"]].to_numpy().tolist())
        outcomes = metrics.drop(columns=["seconds", "reasons"]).to_json(double_precision=15)
        tags = {_RESULTS_TAG: key, _NUMBERS_TAG: checksum(outcomes, self.track_values)}
        earlier = client.search_runs([experiment], f"tags.`{_RESULTS_TAG}` = '{key}'", max_results=50_000)
        finished = {run.info.run_id for run in earlier if run.info.status == "FINISHED"}
        current = []
        for run in earlier:
            if run.data.tags.get(_PARENT_TAG, run.info.run_id) not in finished:  # an interrupted attempt left it
                client.set_terminated(run.info.run_id, "KILLED")
                client.delete_run(run.info.run_id)
            elif _SUPERSEDED_TAG not in run.data.tags:
                current.append(run)
        if current and all(run.data.tags.get(_NUMBERS_TAG) == tags[_NUMBERS_TAG] for run in current):
            return
        sent = results if self.track_values else redacted(results)
        parent = self._log_run(experiment, tags, sent, report_of(sent, results, report, jobs))
        for run in current:
            client.set_tag(run.info.run_id, _SUPERSEDED_TAG, parent)

    def _log_run(self, experiment: str, tags: dict[str, str], results: Results, files: Mapping[str, bytes]) -> str:
        """A run lasts as long as its fits took. Its name tells it from others with another seed or other settings."""
        client, seed = self.open(), results.manifest.seed
        description = {"mlflow.note.content": files["leaderboard.md"].decode().partition("\n## Results by")[0][:7000]}
        mark = f"seed {seed} · {tags[_RESULTS_TAG][:4]}"
        parent = client.create_run(experiment, run_name=f"{results.name} · {mark}", tags=tags | description).info
        status = "FAILED"
        try:
            settings = {"seed": seed, "repetitions": results.manifest.repetitions}
            names = {
                "datasets": ", ".join(about.title for about in results.cases),
                "methods": ", ".join(results.methods),
            }
            self._write(parent.run_id, settings | names, [])
            with TemporaryDirectory() as folder:
                for name, content in files.items():
                    write_file(Path(folder, name), content)
                client.log_artifacts(parent.run_id, folder)
            for curve in curves(results):
                # Starting just before the parent keeps the parent on the first page of the runs table.
                start, name = parent.start_time - 1, f"{curve.name[:220]} · {mark}"
                run = client.create_run(experiment, start, tags | {_PARENT_TAG: parent.run_id}, name).info.run_id
                self._write(run, curve.params | {"seed": seed, "run": results.name}, curve.points)
                client.set_terminated(run, end_time=start + curve.milliseconds)
            status = "FINISHED"
        finally:
            client.set_terminated(parent.run_id, status, parent.start_time + milliseconds(results.metrics))
        return parent.run_id

    def _write(self, run: str, params: Mapping[str, object], points: list[tuple[str, float, int]]) -> None:
        from mlflow.entities import Metric, Param

        now = int(time.time() * 1000)
        metrics = [Metric(name, float(value), now, int(step)) for name, value, step in points if np.isfinite(value)]
        given = [Param(name, str(value)[:6000]) for name, value in params.items() if value != ""]
        for start in range(0, max(1, len(metrics)), _BATCH):
            self.open().log_batch(run, metrics[start : start + _BATCH], [] if start else given)


def _sqlite_uri(database: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(database)).render_as_string()


def _without_passwords(text: str) -> str:
    return re.sub(r"://[^/\s]*@", "://", text)
