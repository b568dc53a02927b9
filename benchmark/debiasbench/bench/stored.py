"""`leaderboard`, `verify` and `log`: working with stored results."""

from collections.abc import Sequence
from pathlib import Path
from shlex import quote

from joblib import cpu_count

from debiasbench.bench.board.leaderboard import Leaderboard
from debiasbench.bench.runner.audit import audit
from debiasbench.bench.store.folder import ESTIMATES_FILE, METRICS_FILE, OutputFolder, claim
from debiasbench.bench.store.merging import merge
from debiasbench.bench.store.reading import damaged_estimates, has_results, read_results
from debiasbench.bench.store.sealing import DamageError
from debiasbench.bench.tracking.tracker import DEFAULT_URI, Tracker
from debiasbench.core.errors import InputError
from debiasbench.core.notes import note
from debiasbench.inputs.reader import Source


def leaderboard(*results: str | Path, out: str | Path | None = None) -> Leaderboard:
    """Render stored results again.

    Example:
        leaderboard("results/quickstart", "results/mine", out="results/both")

    Args:
        results: Folders that `run` or `compare` wrote. Several are merged.
        out: The folder to write. By default it is the one given, or results/merged for several.
    """
    if not results:
        raise InputError("Name at least one results folder.")
    folders = [Path(folder) for folder in results]
    folder = Path(out or (folders[0] if len(folders) == 1 else Path("results") / "merged"))
    runs = [read_results(source) for source in folders]
    merged = merge(runs) if len(runs) > 1 else runs[0]
    is_input = folder.resolve() in [source.resolve() for source in folders]
    is_in_place = is_input and len(folders) == 1
    if (folder / ESTIMATES_FILE).exists() and not is_in_place:
        raise InputError(f"{folder} holds a run of its own. Choose another --out.")
    with claim(folder):
        if not is_in_place:
            if not is_input and has_results(folder) and not merged.contains(read_results(folder)):
                raise InputError(f"{folder} holds other results. Name it too, or choose another --out.")
            OutputFolder(folder).register(METRICS_FILE)
            merged.write(folder)
        rendered = Leaderboard(merged, folder)
        rendered.write(cpu_count())
    note(f"Open {folder / 'leaderboard.html'}")
    return rendered


def verify(
    results: str | Path, *, cells: int = 1, plugins: Sequence[str | Path] = (), data: Source | None = None
) -> list[str]:
    """What is wrong with stored results: damaged files, pages that do not match, or cells that do not recompute.

    Example:
        assert verify("results/quickstart", cells=3) == []

    Args:
        results: A folder that `run` or `compare` wrote.
        cells: How many cells to compute again.
        plugins: The Python files with the run's own adapters.
        data: The table of a `compare`, if it has moved or was a DataFrame.
    """
    folder = Path(results)
    try:
        stored = read_results(folder)
    except DamageError as damage:
        return [str(damage)]
    remedy = f"Run: debiasbench leaderboard {quote(str(folder))}"
    problems = [
        f"{name} does not match the stored results. {remedy}" for name in Leaderboard(stored, folder).stale_files()
    ]
    return problems + damaged_estimates(folder) + audit(stored, cells, plugins, data)


def log(
    results: str | Path,
    *,
    tracking_uri: str | None = None,
    tracking_experiment: str | None = None,
    track_values: bool = False,
) -> str:
    """Send stored results to MLflow, and return the id of the experiment that holds them.

    The keywords are those of `run`.

    Example:
        log("results/quickstart", tracking_uri="sqlite:///mlflow.db")
    """
    tracker = Tracker(tracking_uri, tracking_experiment, track_values)
    experiment = tracker.log(read_results(Path(results)), cpu_count())
    announce_logged(tracker, experiment)
    return experiment


def announce_logged(tracker: Tracker, experiment: str) -> None:
    # Without the last part, the UI opens on its GenAI view, whatever the experiment's kind.
    page = f"/#/experiments/{experiment}/runs?workflowType=machine_learning"
    if tracker.uri.startswith("http"):
        note(f"The runs are in MLflow: {tracker.shown_uri.rstrip('/')}{page}")
    else:
        store = "" if tracker.uri == DEFAULT_URI else f" --backend-store-uri {quote(tracker.store_uri)}"
        note(f"The runs are in MLflow: start `mlflow ui{store}` here, and open http://127.0.0.1:5000{page}")
