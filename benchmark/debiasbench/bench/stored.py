"""`leaderboard`, `verify` and `log`: working with stored results."""

from pathlib import Path
from shlex import quote
from typing import Any

from joblib import cpu_count

from debiasbench.bench.board.leaderboard import Leaderboard
from debiasbench.bench.options import LeaderboardOptions, LogOptions, VerifyOptions
from debiasbench.bench.runner.audit import audit
from debiasbench.bench.store.folder import ESTIMATES_FILE, METRICS_FILE, OutputFolder, claim
from debiasbench.bench.store.merging import merge
from debiasbench.bench.store.reading import damaged_estimates, has_results, read_results
from debiasbench.bench.store.sealing import DamageError
from debiasbench.bench.tracking.tracker import DEFAULT_URI, Tracker
from debiasbench.core.errors import InputError
from debiasbench.core.notes import note
from debiasbench.core.options import documented


@documented(LeaderboardOptions)
def leaderboard(*results: str | Path, **keywords: Any) -> Leaderboard:
    """Render stored results again.

    Example:
        leaderboard("results/quickstart", "results/mine", out="results/both")
    """
    options = LeaderboardOptions.read({"results": results, **keywords})
    runs = [read_results(source) for source in options.results]
    is_merge = len(runs) > 1
    merged = merge(runs) if is_merge else runs[0]
    folder = options.out or (Path("results/merged") if is_merge else options.results[0])
    is_source = folder.resolve() in map(Path.resolve, options.results)
    writes_results = is_merge or not is_source
    if writes_results and (folder / ESTIMATES_FILE).exists():
        raise InputError(f"{folder} holds a run of its own. Choose another --out.")
    with claim(folder):
        if not is_source and has_results(folder) and not merged.contains(read_results(folder)):
            raise InputError(f"{folder} holds other results. Name it too, or choose another --out.")
        if writes_results:
            OutputFolder(folder).register(METRICS_FILE)
            merged.write(folder)
        rendered = Leaderboard(merged, folder)
        rendered.write(cpu_count())
    note(f"Open {folder / 'leaderboard.html'}")
    return rendered


@documented(VerifyOptions)
def verify(results: str | Path, **keywords: Any) -> list[str]:
    """What is wrong with stored results: damaged files, pages that do not match, or cells that do not recompute.

    Example:
        assert verify("results/quickstart", cells=3) == []
    """
    options = VerifyOptions.read({"results": results, **keywords})
    folder = options.results
    try:
        stored = read_results(folder)
    except DamageError as damage:
        return [str(damage)]
    remedy = f"Run: debiasbench leaderboard {quote(str(folder))}"
    stale = Leaderboard(stored, folder).stale_files()
    problems = [f"{name} does not match the stored results. {remedy}" for name in stale]
    return problems + damaged_estimates(folder) + audit(stored, options.cells, options.plugins, options.data)


@documented(LogOptions)
def log(results: str | Path, **keywords: Any) -> str:
    """Send stored results to MLflow, and return the id of the experiment that holds them.

    Example:
        log("results/quickstart", tracking_uri="sqlite:///mlflow.db")
    """
    options = LogOptions.read({"results": results, **keywords})
    tracker = Tracker(options.tracking_uri, options.tracking_experiment, options.track_values)
    experiment = tracker.log(read_results(options.results), cpu_count())
    announce_logged(tracker, experiment)
    return experiment


def announce_logged(tracker: Tracker, experiment: str) -> None:
    """Say how to open an experiment in MLflow's UI."""
    # Without the last part, the UI opens on its GenAI view, whatever the experiment's kind.
    page = f"/#/experiments/{experiment}/runs?workflowType=machine_learning"
    if tracker.uri.startswith("http"):
        note(f"The runs are in MLflow: {tracker.shown_uri.rstrip('/')}{page}")
    else:
        store = "" if tracker.uri == DEFAULT_URI else f" --backend-store-uri {quote(tracker.store_uri)}"
        note(f"The runs are in MLflow: start `mlflow ui{store}` here, and open http://127.0.0.1:5000{page}")
