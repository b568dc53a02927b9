"""Running a config: prepare everything, make the fits that the folder lacks, then add them up."""

import json
import platform
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from debiasbench.bench.runner.cases import Case, prepare_case
from debiasbench.bench.runner.config import (
    Config,
    DatasetEntry,
    MethodEntry,
    resolve_datasets,
    resolve_methods,
    resolve_questions,
    with_intervals,
)
from debiasbench.bench.runner.fit_store import Store
from debiasbench.bench.runner.fits import Fits
from debiasbench.bench.runner.metrics import Tally
from debiasbench.bench.runner.pool import run_tasks
from debiasbench.bench.runner.worker import FitTask
from debiasbench.bench.store.checksums import checksum, solver_checksum
from debiasbench.bench.store.records import Manifest, MethodFacts
from debiasbench.bench.store.results import Results, not_applicable, resampling_note
from debiasbench.bench.store.sealing import FORMAT_VERSION, sealed_writer
from debiasbench.core.adapters.method import Method
from debiasbench.core.adapters.registry import Registry, source_checksum
from debiasbench.core.errors import InputError
from debiasbench.core.files import scratch
from debiasbench.core.notes import note

MAX_FITS = 100_000_000
MAX_ROWS = 50_000_000  # of all data sets together, which are held in memory
MAX_POINTS = 500_000  # rows of the metrics
MAX_TERMS = 10_000_000  # rows of coefficients.csv
_VALUES_PER_BATCH = 200_000  # fits × terms held in memory at once
_ROWS_PER_TASK = 3_000_000  # fits × rows: about a second of work
_ROWS_PER_FIT = 3_000  # a fit's fixed cost, in rows
_LIBRARIES = "debiasbench", "numpy", "pandas", "formulaic", "statsmodels", "scikit-learn"


@dataclass(frozen=True)
class Run:
    """A config that has been checked against its data."""

    cases: list[Case]
    repetitions: int
    manifest: Manifest


def prepare(config: Config) -> Run:
    """Resolve every name and load every data set, so that bad input is refused before any work."""
    registry, questions = Registry(config.plugins), resolve_questions(config.questions)
    methods = with_intervals(resolve_methods(config.methods, registry), config)
    entries = resolve_datasets(config, registry)
    for name in (name for entry in entries for experiment in entry.experiments for name in experiment.without):
        registry.find(Method, name)
    cases = _load(entries, methods, config, registry)
    if "methods" not in config.model_fields_set:  # of the default methods, only those that apply are meant
        methods = [entry for entry in methods if any(arm.method is entry.method for case in cases for arm in case.arms)]
        kept = {None, *(entry.method.title for entry in methods)}
        for skipped in (case.about.not_applicable for case in cases):
            skipped[:] = [own for own in skipped if own.method in kept]
    [(title, times)] = Counter(case.about.title for case in cases).most_common(1)
    if times > 1:
        raise InputError(f"The config lists {title} {times} times. List it once, or give the files other names.")
    for case in cases:
        if case.about.expert_rows < case.about.rows:
            note(resampling_note(case.about))
    for sentence in not_applicable([case.about for case in cases]):
        note(sentence)
    manifest = Manifest(
        format=FORMAT_VERSION,
        **config.model_dump(include={"name", "description", "seed", "repetitions"}),
        versions={"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}},
        solver_checksum=solver_checksum(),
        questions=questions,
        methods={entry.method.title: _facts(entry) for entry in methods},
        datasets=[case.about for case in cases],
    )
    # A run reports what its folder would: its options as JSON holds them.
    return Run(cases, config.repetitions, Manifest.read(json.loads(manifest.to_json())))


def _facts(entry: MethodEntry) -> MethodFacts:
    method = entry.method
    return MethodFacts(
        name=method.name,
        summary=method.summary(),
        citation=method.citation,
        debiases=method.debiases,
        biased=method.biased,
        known_failures=dict(method.known_failures),
        options=dict(method),
        swept=dict(entry.swept),
        source_checksum=source_checksum(method),
        departure=method.departure(),
        tuned_on=list(method.tuned_on),
    )


def _load(entries: list[DatasetEntry], methods: list[MethodEntry], config: Config, registry: Registry) -> list[Case]:
    """Load the data sets, and stop as soon as the run is known to pass a limit."""

    def check(count: int, limit: int, what: str) -> None:
        if count > limit:
            raise InputError(f"This run has {count:,} {what} or more; the limit is {limit:,}. Split it into several.")

    # Simulated data sets declare their size.
    check(sum(n for e in entries if isinstance(n := dict(e.dataset).get("rows"), int)), MAX_ROWS, "rows of data")
    cases: list[Case] = []
    for entry in entries:
        cases.append(prepare_case(entry, methods, config.intervals, config.seed, registry))
        check(_fits(cases, config.repetitions), MAX_FITS, "fits")
        check(_fits(cases, 1), MAX_POINTS, "fits in each repetition")
        check(sum(_fits([case], len(case.reference.terms)) for case in cases), MAX_TERMS, "coefficients to report")
        if len(cases) > 1:
            check(sum(case.about.rows for case in cases), MAX_ROWS, "rows of data")
    return cases


def execute(run: Run, folder: Path, jobs: int, scheduler: str | None = None, quiet: bool = False) -> Results:
    """Run in a folder that the caller has claimed."""
    grid = [([arm.key for arm in case.arms], case.cells) for case in run.cases]
    store = Store(folder, checksum(grid, run.repetitions))
    tasks = list(_missing_tasks(run, store))
    total, missing = _fits(run.cases, run.repetitions), sum(int(task.wanted.sum()) for task in tasks)
    if not quiet:
        note(f"{total:,} fits" + (f", of which {total - missing:,} are stored already." if missing < total else "."))
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with (
        Progress(*columns, console=Console(stderr=True), disable=quiet or not missing) as progress,
        closing(run_tasks(tasks, jobs, scheduler)) as finished,
    ):
        bar = progress.add_task("Fitting", total=missing)
        try:
            for task, fits in finished:
                store.save(task.case, fits)
                progress.advance(bar, int(task.wanted.sum()))
        except KeyboardInterrupt:
            note("Stopped. Finished work is kept; the same command resumes.")
            raise
    return _collect(run, store)


def _fits(cases: list[Case], repetitions: int) -> int:
    return repetitions * sum(len(arm.cells) for case in cases for arm in case.arms)


def _batches(case: Case, run: Run, store: Store) -> Iterator[Fits]:
    size = max(1, _VALUES_PER_BATCH // (len(case.arms) * len(case.cells) * len(case.reference.terms)))
    for start in range(0, run.repetitions, size):
        yield store.load(case, range(start, min(start + size, run.repetitions)))


def _missing_tasks(run: Run, store: Store) -> Iterator[FitTask]:
    for case in run.cases:
        cost = sum(cell.n_total + _ROWS_PER_FIT for arm in case.arms for cell in arm.cells)
        size = max(1, _ROWS_PER_TASK // cost)
        for stored in _batches(case, run, store):
            lacking = ~stored.settled & case.planned[..., None]
            for start in range(0, len(stored.repetitions), size):
                if (wanted := lacking[..., start : start + size]).any():
                    yield FitTask(case, stored.repetitions[start : start + size], wanted)


def _collect(run: Run, store: Store) -> Results:
    """Gather the fits into one file, adding up the metrics on the way."""
    tallies = []
    schema = Fits.empty(run.cases[0], range(0)).to_table(run.cases[0]).schema
    with scratch(store.folder.path) as estimates:
        with sealed_writer(estimates, schema) as writer:
            for case in run.cases:
                tallies.append(tally := Tally(case))
                for fits in _batches(case, run, store):
                    if not fits.made[case.planned].all():
                        raise InputError(f"Fits went missing from {store.folder.path}. Repeat the command.")
                    writer.write_table(fits.to_table(case))
                    tally.add(fits)
        results = Results(run.manifest, pd.concat([tally.to_frame() for tally in tallies], ignore_index=True))
        store.finish(results, estimates)
    return results
