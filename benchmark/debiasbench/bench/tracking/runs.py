"""Writing results to MLflow: a parent run with the report, and its children.

A run is marked as finished only once it is whole, and a parent only once its children are. So the store itself says
where an interrupted log stopped.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from debiasbench.bench.board.leaderboard import Leaderboard
from debiasbench.bench.store.checksums import checksum
from debiasbench.bench.store.results import GRID_POINT, Results
from debiasbench.bench.tracking.child_runs import child_runs
from debiasbench.bench.tracking.contents import Contents, MetricValue
from debiasbench.bench.tracking.parent_run import description, parent_run
from debiasbench.bench.tracking.redaction import redacted, unchanged_figures
from debiasbench.core.files import write_file
from debiasbench.core.notes import note
from debiasbench.core.progress import step

_FITS_TAG = "debiasbench.results"  # which fits a run is about
_NUMBERS_TAG = "debiasbench.numbers"  # what came of them
_RUN_TAG = "debiasbench.run"  # which of their runs it is
_SUPERSEDED_TAG = "debiasbench.superseded_by"
_PARENT_TAG = "mlflow.parentRunId"
_DESCRIPTION_TAG = "mlflow.note.content"
_UNFINISHED = "These results are not all here yet. If their log was interrupted, `debiasbench log` goes on with it."
_PAGE = 100  # A server finds this many runs well within a request's time limit.


def log_once(
    client: Any, experiment_id: str, results: Results, track_values: bool, report: Mapping[str, bytes], jobs: int
) -> None:
    """Log what the experiment lacks of these results. Its runs of the same fits with other numbers are superseded."""
    fits_key = checksum(results.shown[["key", *GRID_POINT, "repetitions"]].to_numpy().tolist())
    numbers = results.metrics.drop(columns=["seconds", "reasons"]).to_json(double_precision=15)
    tags = {_FITS_TAG: fits_key, _NUMBERS_TAG: checksum(numbers, track_values)}
    sent = results if track_values else redacted(results)
    leaderboard = Leaderboard(sent, Path(), links_out=False)
    family = _Family(client, experiment_id, leaderboard, tags)

    runs = _runs_of(client, experiment_id, fits_key)
    parent = family.find_parent(runs) or family.create_parent()
    parent_id = parent.info.run_id
    if not _is_finished(parent):
        children = [run for run in runs if run.data.tags.get(_PARENT_TAG) == parent_id]
        family.finish(parent, children, unchanged_figures(sent, results, report), jobs)
    elif not parent.data.metrics:  # Release 0.2.0 gave a parent none.
        _log_values(client, parent, {}, family.parent.metrics)
    _retire_others(client, runs, parent_id)


class _Family:
    """The parent run and the children that one set of results should have in an experiment."""

    def __init__(self, client: Any, experiment_id: str, leaderboard: Leaderboard, tags: dict[str, str]) -> None:
        self.client = client
        self.experiment_id = experiment_id
        self.leaderboard = leaderboard
        self.tags = tags
        self.parent = parent_run(leaderboard)

    def find_parent(self, runs: Sequence[Any]) -> Any:
        """Return the parent that holds these numbers, or else one that was begun for them, or else None."""
        current = [run for run in runs if not {_PARENT_TAG, _SUPERSEDED_TAG} & run.data.tags.keys()]
        same = [run for run in current if run.data.tags.get(_NUMBERS_TAG) == self.tags[_NUMBERS_TAG]]
        finished = [run for run in same if _is_finished(run)]
        begun = [run for run in same if run.data.tags.get(_RUN_TAG) == _key(self.parent)]
        return next(iter(finished + begun), None)

    def create_parent(self) -> Any:
        return self._create(self.parent, {_DESCRIPTION_TAG: _UNFINISHED})

    def finish(self, parent: Any, children: Sequence[Any], figures: Mapping[str, bytes], jobs: int) -> None:
        """Give a parent whatever it lacks: its values, its children and its report."""
        parent_id = parent.info.run_id
        self.client.update_run(parent_id, "RUNNING")
        status = "FAILED"
        try:
            _log_values(self.client, parent, self.parent.params, self.parent.metrics)
            with self.leaderboard.drawing(jobs, figures) as drawings:
                self._log_children(parent, children)
                self._log_report(parent_id, drawings)
            status = "FINISHED"
        except KeyboardInterrupt:
            status = "KILLED"
            note("Stopped. MLflow keeps what it has; the same command resumes.")
            raise
        finally:
            self.client.set_terminated(parent_id, status, parent.info.start_time + self.parent.milliseconds)

    def _log_children(self, parent: Any, existing: Sequence[Any]) -> None:
        results = self.leaderboard.stored
        wanted = {_key(child): child for child in child_runs(results)}
        begun = {}
        for run in existing:
            key = run.data.tags.get(_RUN_TAG)
            if key in wanted and key not in begun:
                begun[key] = run
            else:  # Another version made it, or a request was sent twice.
                self.client.delete_run(run.info.run_id)
        n_done = sum(map(_is_finished, begun.values()))
        if n_done:
            note(f"MLflow has {n_done:,} of the {len(wanted):,} runs already.")

        start = parent.info.start_time - 1  # This keeps the parent on the first page of the runs table.
        for key, child in wanted.items():
            run = begun.get(key) or self._create(child, {_PARENT_TAG: parent.info.run_id}, start)
            if _is_finished(run):
                continue
            step(f"Logging {len(wanted):,} runs to MLflow: {10 * n_done // len(wanted) * 10}%")
            params = child.params | {"seed": results.manifest.seed, "run": results.name}
            _log_values(self.client, run, params, child.metrics)
            self.client.set_terminated(run.info.run_id, end_time=start + child.milliseconds)
            n_done += 1

    def _log_report(self, parent_id: str, drawings: Iterable[tuple[str, bytes]]) -> None:
        step("Drawing the report for MLflow")
        files = self.leaderboard.render(drawn=dict(drawings))
        step("Sending the report to MLflow")
        with TemporaryDirectory() as folder:
            for name, content in files.items():
                write_file(Path(folder, name), content)
            self.client.log_artifacts(parent_id, folder)
        self.client.set_tag(parent_id, _DESCRIPTION_TAG, description(files["leaderboard.md"].decode()))

    def _create(self, contents: Contents, tags: Mapping[str, str], start: int | None = None) -> Any:
        """Make an empty run. The end of its name tells it from those with other seeds or settings."""
        name = f"{contents.name[:220]} · seed {self.parent.params['seed']} · {self.tags[_FITS_TAG][:4]}"
        return self.client.create_run(self.experiment_id, start, {**self.tags, **tags, _RUN_TAG: _key(contents)}, name)


def _key(contents: Contents) -> str:
    """Params cannot be changed, so a run is taken up again only if they are the same."""
    return checksum(contents.name, contents.params)


def _is_finished(run: Any) -> bool:
    return run.info.status == "FINISHED"


def _runs_of(client: Any, experiment_id: str, fits_key: str) -> list[Any]:
    runs = []
    token = None
    while True:
        page = client.search_runs(
            [experiment_id], f"tags.`{_FITS_TAG}` = '{fits_key}'", max_results=_PAGE, page_token=token
        )
        runs += page
        token = page.token
        if not token:
            return runs


def _log_values(client: Any, run: Any, params: Mapping[str, object], values: Sequence[MetricValue]) -> None:
    """Log the params that are not empty, and the finite values that the run lacks. MLflow would keep a step twice."""
    from mlflow.entities import Metric, Param

    run_id = run.info.run_id
    logged = {(name, point.step) for name in run.data.metrics for point in client.get_metric_history(run_id, name)}
    metrics = [
        Metric(name, float(value), run.info.start_time, int(size))
        for name, value, size in values
        if math.isfinite(value) and (name, size) not in logged
    ]
    given = [Param(name, str(value)[:6000]) for name, value in params.items() if value != ""]
    client.log_batch(run_id, metrics, given)


def _retire_others(client: Any, runs: Sequence[Any], parent_id: str) -> None:
    """Mark other finished families as superseded by this parent, and delete what is left of unfinished ones."""
    step("Tidying earlier runs in MLflow")
    finished = {run.info.run_id for run in runs if _is_finished(run)}
    # Parents come first, so that a family which is partly marked is never taken for a current one.
    for run in sorted(runs, key=lambda run: _PARENT_TAG in run.data.tags):
        family_id = run.data.tags.get(_PARENT_TAG, run.info.run_id)
        if family_id == parent_id:
            continue
        if family_id not in finished:
            client.delete_run(run.info.run_id)
        elif _SUPERSEDED_TAG not in run.data.tags:
            client.set_tag(run.info.run_id, _SUPERSEDED_TAG, parent_id)
