"""Reaching an MLflow store, whether it is a local file or a server."""

import logging
import os
import re
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import count
from pathlib import Path
from tempfile import gettempdir
from typing import Any
from urllib.parse import unquote

import requests
from filelock import FileLock

from debiasbench.bench.store.checksums import checksum
from debiasbench.bench.store.results import Results
from debiasbench.bench.tracking.runs import log_once
from debiasbench.core.errors import InputError
from debiasbench.core.files import atomic
from debiasbench.core.progress import showing_progress, step

DEFAULT_URI = "sqlite:///mlflow.db"
_MLFLOW_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


class TrackingError(InputError):
    """MLflow cannot take the results. They are safe on disk."""


class Tracker:
    """An MLflow store, and the experiment in it that results go to."""

    def __init__(self, uri: str | None = None, experiment: str | None = None, track_values: bool = False) -> None:
        self.uri = uri or os.environ.get("MLFLOW_TRACKING_URI") or DEFAULT_URI
        self.experiment = experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME")
        self.track_values = track_values
        self._client: Any = None
        self._working_folder = Path.cwd()

    @property
    def shown_uri(self) -> str:
        return _without_passwords(self.uri)

    @property
    def store_uri(self) -> str:
        """The store as `mlflow ui` takes it."""
        if re.search("[%?]", self.uri) and self._database:
            return _sqlite_uri(self._database)
        return self.shown_uri

    def check_server(self) -> None:
        """Fail within seconds where MLflow's own retries would take minutes."""
        if not self.uri.startswith(("http://", "https://")):
            return
        try:
            status = requests.get(f"{self.uri.rstrip('/')}/health", timeout=3).status_code
        except requests.exceptions.SSLError:
            return  # It is up, and MLflow has its own certificate settings.
        except requests.RequestException as error:
            raise TrackingError(f"The MLflow server at {self.shown_uri} does not answer.") from error
        if status >= 500:
            raise TrackingError(f"The MLflow server at {self.shown_uri} answers with status {status}.")

    def open(self) -> Any:
        """Return MLflow's client. Opening it takes seconds, so a run does that while its workers are busy."""
        if self._client is None:
            for name, value in _MLFLOW_DEFAULTS.items():
                os.environ.setdefault(name, value)
            from mlflow import MlflowClient

            logging.getLogger("alembic").setLevel(logging.WARNING)
            database = self._database
            with self._lock():
                if database and not database.exists():
                    # It is made under another name, since a kill during MLflow's migrations would leave it broken.
                    with atomic(database) as partial:
                        MlflowClient(_sqlite_uri(partial))._tracking_client.store.engine.dispose()
                self._client = MlflowClient(_sqlite_uri(database) if database else self.uri)
        return self._client

    @showing_progress()
    def log(self, results: Results, jobs: int = 1, report: Mapping[str, bytes] | None = None) -> str:
        """Log whatever of the results is not there already, and return the MLflow experiment's id.

        What is sent is rendered from the results and never read from their folder. `report` spares drawing again.
        """
        self.check_server()
        try:
            step("Opening MLflow")
            client = self.open()
            with self._lock():
                step("Preparing the runs for MLflow")
                experiment_id = self._experiment_id(self.experiment or results.name)
                log_once(client, experiment_id, results, self.track_values, report or {}, jobs)
        except Exception as error:  # MLflow, SQLAlchemy and the artifact stores share no base class.
            reason = _without_passwords(str(error).partition("\n")[0][:300])
            if self.uri.startswith("databricks") and not self.experiment:
                reason += " Databricks needs a workspace path, as in --tracking-experiment /Users/YOU/study."
            raise TrackingError(f"Could not log to MLflow at {self.shown_uri}: {reason}") from error
        return experiment_id

    @cached_property
    def _database(self) -> Path | None:
        """A local store's file. MLflow caches stores by URI, so a relative path would stick to the first folder."""
        local = re.fullmatch(r"sqlite:///(?!:memory:|file:)(?P<folder>.*/|)(?P<file>[^/?]+)", self.uri)
        if not local:
            return None
        from sqlalchemy import make_url

        folder = self._working_folder / local["folder"]
        if folder.is_dir():  # It is meant as it is spelt, whatever its % or ? would mean in a URL.
            url = make_url(f"sqlite:///{local['file']}")
        else:
            folder = self._working_folder
            url = make_url(self.uri)
        return None if url.query else (folder / str(url.database)).resolve()

    def _lock(self) -> AbstractContextManager[object]:
        """Logs take turns, or two would finish the same runs. With a server, those of one user on one machine do."""
        database = self._database
        if database:
            return FileLock(database.with_name(f".{database.name}.lock"))
        return FileLock(Path(gettempdir(), f"debiasbench-{checksum(self.shown_uri, Path.home())}.lock"))

    def _experiment_id(self, name: str) -> str:
        """Find or create an experiment. A deleted one keeps its name, so its successor is numbered."""
        client = self.open()
        candidate = name
        for number in count(2):
            experiment = client.get_experiment_by_name(candidate)
            if not experiment:
                break
            if experiment.lifecycle_stage == "active":
                return experiment.experiment_id
            candidate = f"{name} ({number})"
        # Without this tag, the UI asks whether the experiment is about GenAI.
        tags = {"mlflow.experimentKind": "custom_model_development"}
        return client.create_experiment(candidate, self._artifact_location(candidate), tags)

    def _artifact_location(self, experiment: str) -> str | None:
        """None leaves it to MLflow, which reads the working folder's path as a URL and so mistakes %20 for a space."""
        folder = self._working_folder
        is_misread = self._database and unquote(str(folder)) != str(folder)
        return (folder / "mlruns" / checksum(experiment)).as_uri() if is_misread else None


def _sqlite_uri(database: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(database)).render_as_string()


def _without_passwords(text: str) -> str:
    return re.sub(r"://[^/\s]*@", "://", text)
