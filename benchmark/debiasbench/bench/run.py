"""`run`: benchmark a config."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from importlib import import_module
from pathlib import Path
from shlex import quote
from threading import Thread
from typing import Any

from joblib import cpu_count

from debiasbench.bench.board.leaderboard import Leaderboard
from debiasbench.bench.options import DEFAULT_CONFIG, BenchmarkOptions, RunOptions
from debiasbench.bench.runner.config import Config, read_settings
from debiasbench.bench.runner.runner import execute, prepare
from debiasbench.bench.store.folder import claim
from debiasbench.bench.stored import announce_logged
from debiasbench.bench.tracking.tracker import Tracker, TrackingError
from debiasbench.bench.validity.command import run_validity
from debiasbench.bench.validity.config import ValidityConfig
from debiasbench.bench.validity.report import Validity
from debiasbench.core.errors import InputError
from debiasbench.core.notes import note
from debiasbench.core.options import documented


@documented(RunOptions)
def run(config: str | Path | Mapping[str, Any] = DEFAULT_CONFIG, **keywords: Any) -> Leaderboard | Validity:
    """Run a benchmark, and store, render and log its results.

    A keyword that is also a key of the config replaces it, except that plug-ins are added to the config's. The config
    "validity" tests the intervals of `estimate` and `shares` instead. It writes one table, and logs nothing.

    Example:
        run("quickstart", methods=["dsl", "ppi++"], tracking=False).to_frame()
    """
    options = RunOptions.read({"config": config, **keywords})
    settings, where = read_settings(options.config, **options.overrides)
    if "validity" not in settings:
        return run_benchmark(Config.configure(settings, where), options)
    if options.scheduler:
        raise InputError("A validity run uses this machine's cores. Leave out --scheduler.")
    return run_validity(ValidityConfig.configure(settings, where), options.out, options.jobs or cpu_count())


def run_benchmark(config: Config, options: BenchmarkOptions) -> Leaderboard:
    """Compute, store and render a config's results, and log them. A failure of MLflow costs no result."""
    jobs = options.jobs or cpu_count()
    prepared = prepare(config)
    folder = options.out or Path("results") / config.name
    log_later = f"Log the results later with: debiasbench log {quote(str(folder))}"
    tracker = None
    if options.tracking:
        tracker = Tracker(options.tracking_uri, options.tracking_experiment, options.track_values)
        try:
            tracker.check_server()
        except TrackingError as error:
            note(f"{error} The run goes on. {log_later}")

    with claim(folder):
        with _warming_up(tracker) if jobs > 1 else nullcontext():
            results = execute(prepared, folder, jobs, options.scheduler)
        leaderboard = Leaderboard(results, folder)
        report = leaderboard.write(jobs)
        note(f"Results are in {folder}; open {folder / 'leaderboard.html'}")
        if tracker:
            try:
                announce_logged(tracker, tracker.log(results, jobs, report))
            except TrackingError as error:
                note(f"{error} {log_later}")
    return leaderboard


@contextmanager
def _warming_up(tracker: Tracker | None) -> Iterator[None]:
    """Load the plotting libraries and open MLflow in a thread, while this process waits for its workers."""

    def warm_up() -> None:
        import_module("debiasbench.bench.board.figures")
        if tracker:
            with suppress(Exception):  # Logging will report it.
                tracker.open()

    thread = Thread(target=warm_up, daemon=True)
    thread.start()
    yield
    thread.join()
