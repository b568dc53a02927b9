"""`run`: benchmark a config."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from shlex import quote
from threading import Thread
from typing import Any

from joblib import cpu_count

from debiasbench.bench.board.leaderboard import Leaderboard
from debiasbench.bench.runner.config import Config, read_settings
from debiasbench.bench.runner.runner import execute, prepare
from debiasbench.bench.store.folder import claim
from debiasbench.bench.stored import announce_logged
from debiasbench.bench.tracking.tracker import Tracker, TrackingError
from debiasbench.bench.validity.command import run_validity
from debiasbench.bench.validity.config import ValidityConfig
from debiasbench.bench.validity.report import Validity
from debiasbench.core.adapters.registry import MethodSpec
from debiasbench.core.adapters.sampler import Sampler
from debiasbench.core.errors import InputError
from debiasbench.core.notes import note
from debiasbench.core.records.estimate import Intervals


def run(
    config: str | Path | Mapping[str, Any] = "quickstart",
    *,
    methods: Sequence[MethodSpec] | None = None,
    plugins: Sequence[str | Path] = (),
    designs: Sequence[str | Sampler] | None = None,
    intervals: Intervals | Sequence[Intervals] | None = None,
    name: str | None = None,
    out: str | Path | None = None,
    repetitions: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    tracking_uri: str | None = None,
    tracking_experiment: str | None = None,
    track_values: bool = False,
    tracking: bool = True,
) -> Leaderboard | Validity:
    """Run a benchmark, and store, render and log its results.

    The config "validity" tests the intervals of `estimate` and `shares` instead. It writes one table, and logs nothing.

    Example:
        run("quickstart", methods=["dsl", "ppi++"], tracking=False).to_frame()

    Args:
        config: The name of a built-in config, a YAML file or a mapping.
        methods, designs, name, repetitions, seed: Each replaces the config's own.
        intervals: "guarded", "published" or a list of both. It replaces the config's own, by default "guarded".
        plugins: Python files with more adapters.
        out: The output folder. By default it is results/NAME.
        jobs: The number of worker processes. By default there is one for each core.
        scheduler: The address of a Dask scheduler, whose workers then do the work.
        tracking, tracking_uri, tracking_experiment: Whether to log to MLflow, to which store and which experiment.
        track_values: Also send MLflow what may quote the table, such as the levels in terms.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs must be at least 1, not {jobs}.")
    jobs = jobs or cpu_count()
    given, where = read_settings(
        config,
        designs=designs,
        intervals=intervals,
        name=name,
        repetitions=repetitions,
        seed=seed,
        plugins=list(plugins),
        methods=methods and list(methods),
    )
    if "validity" in given:
        if scheduler:
            raise InputError("A validity run uses this machine's cores. Leave out --scheduler.")
        return run_validity(ValidityConfig.configure(given, where), out, jobs)
    settings = Config.configure(given, where)
    prepared = prepare(settings)
    folder = Path(out or Path("results") / settings.name)
    later = f"Log the results later with: debiasbench log {quote(str(folder))}"
    tracker = Tracker(tracking_uri, tracking_experiment, track_values)
    if tracking:
        try:
            tracker.check_server()
        except TrackingError as error:
            note(f"{error} The run goes on. {later}")

    with claim(folder):
        warm_up = Thread(target=_warm_up, args=[tracker if tracking else None], daemon=True)
        if jobs > 1:
            warm_up.start()
        results = execute(prepared, folder, jobs, scheduler)
        if jobs > 1:
            warm_up.join()
        leaderboard = Leaderboard(results, folder)
        report = leaderboard.write(jobs)
        note(f"Results are in {folder}; open {folder / 'leaderboard.html'}")
        if tracking:
            try:
                announce_logged(tracker, tracker.log(results, jobs, report))
            except TrackingError as error:
                note(f"{error} {later}")
    return leaderboard


def _warm_up(tracker: Tracker | None) -> None:
    """Load the plotting libraries and open MLflow while the workers are busy. Logging reports any error."""
    import_module("debiasbench.bench.board.figures")
    if tracker:
        with suppress(Exception):
            tracker.open()
