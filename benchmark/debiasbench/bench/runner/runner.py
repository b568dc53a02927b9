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
from debiasbench.bench.runner.config import Config
from debiasbench.bench.runner.entries import (
    DatasetEntry,
    MethodEntry,
    resolve_datasets,
    resolve_methods,
    resolve_questions,
    with_intervals,
)
from debiasbench.bench.runner.fit_store import FitStore
from debiasbench.bench.runner.fits import Fits
from debiasbench.bench.runner.metrics import MetricSums
from debiasbench.bench.runner.parallel import run_tasks
from debiasbench.bench.runner.worker import FitTask, make_fits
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
MAX_FITS_PER_REPETITION = 500_000  # rows of the metrics
MAX_REPORTED_TERMS = 10_000_000  # rows of coefficients.csv
_VALUES_PER_BATCH = 200_000  # fits × terms held in memory at once
_ROWS_PER_TASK = 3_000_000  # fits × rows: about a second of work
_ROWS_PER_FIT = 3_000  # a fit's fixed cost, in rows
_LIBRARIES = "debiasbench", "numpy", "pandas", "formulaic", "statsmodels", "scikit-learn"


@dataclass(frozen=True)
class Run:
    """A config that has been checked against its data."""

    cases: list[Case]
    manifest: Manifest


def prepare(config: Config) -> Run:
    """Resolve every name and load every data set, so that bad input is refused before any work."""
    registry = Registry(config.plugins)
    questions = resolve_questions(config.questions)
    methods = with_intervals(resolve_methods(config.methods, registry), config)
    entries = resolve_datasets(config, registry)
    for entry in entries:
        for experiment in entry.experiments:
            for name in experiment.without:
                registry.find(Method, name)
    cases = _prepare_cases(entries, methods, config, registry)
    facts = [case.about for case in cases]

    if "methods" not in config.model_fields_set:  # Of the default methods, only those that apply are meant.
        running = {contender.method.title for case in cases for contender in case.contenders}
        methods = [entry for entry in methods if entry.method.title in running]
        for about in facts:
            about.not_applicable[:] = [skip for skip in about.not_applicable if skip.method in {None, *running}]
    [(title, times)] = Counter(about.title for about in facts).most_common(1)
    if times > 1:
        raise InputError(f"The config lists {title} {times} times. List it once, or give the files other names.")
    for about in facts:
        if about.is_resampled:
            note(resampling_note(about))
    for sentence in not_applicable(facts):
        note(sentence)

    manifest = Manifest(
        format=FORMAT_VERSION,
        **config.model_dump(include={"name", "description", "seed", "repetitions"}),
        versions={"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}},
        solver_checksum=solver_checksum(),
        questions=questions,
        methods={entry.method.title: _method_facts(entry) for entry in methods},
        datasets=facts,
    )
    # A run reports what its folder would: its options as JSON holds them.
    return Run(cases, Manifest.read(json.loads(manifest.to_json())))


def _prepare_cases(
    entries: list[DatasetEntry], methods: list[MethodEntry], config: Config, registry: Registry
) -> list[Case]:
    """Load the data sets, and stop as soon as the run is known to pass a limit."""
    declared_rows = [dict(entry.dataset).get("rows") for entry in entries]  # Simulated data sets have this option.
    _check_limit(sum(rows for rows in declared_rows if isinstance(rows, int)), MAX_ROWS, "rows of data")
    cases: list[Case] = []
    n_fits = n_terms = n_rows = 0
    for entry in entries:
        case = prepare_case(entry, methods, config, registry)
        cases.append(case)
        n_fits += case.fits_per_repetition
        n_terms += case.fits_per_repetition * len(case.reference.terms)
        n_rows += case.about.rows
        _check_limit(n_fits * config.repetitions, MAX_FITS, "fits")
        _check_limit(n_fits, MAX_FITS_PER_REPETITION, "fits in each repetition")
        _check_limit(n_terms, MAX_REPORTED_TERMS, "coefficients to report")
        if len(cases) > 1:
            _check_limit(n_rows, MAX_ROWS, "rows of data")
    return cases


def _check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"This run has {count:,} {what} or more; the limit is {limit:,}. Split it into several.")


def _method_facts(entry: MethodEntry) -> MethodFacts:
    method = entry.method
    return MethodFacts(
        name=method.name,
        summary=method.summary(),
        citation=method.citation,
        debiases=method.debiases,
        biased=method.biased,
        known_failures=dict(method.known_failures),
        options=dict(method),
        swept=entry.swept,
        source_checksum=source_checksum(method),
        departure=method.departure(),
        tuned_on=list(method.tuned_on),
    )


def execute(run: Run, folder: Path, jobs: int, scheduler: str | None = None, quiet: bool = False) -> Results:
    """Make the fits that are not stored yet, and store the results. The caller has claimed the folder."""
    repetitions = run.manifest.repetitions
    planned = [([contender.key for contender in case.contenders], case.grid) for case in run.cases]
    store = FitStore(folder, checksum(planned, repetitions))
    tasks = [task for case in run.cases for task in _missing_tasks(case, repetitions, store)]
    total = repetitions * sum(case.fits_per_repetition for case in run.cases)
    missing = sum(int(task.wanted.sum()) for task in tasks)
    if not quiet:
        stored = f", of which {total - missing:,} are stored already" if missing < total else ""
        note(f"{total:,} fits{stored}.")

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with (
        Progress(*columns, console=Console(stderr=True), disable=quiet or not missing) as progress,
        closing(run_tasks(make_fits, tasks, jobs, scheduler)) as finished,
    ):
        bar = progress.add_task("Fitting", total=missing)
        try:
            for number, fits in finished:
                store.save(tasks[number].case, fits)
                progress.advance(bar, int(tasks[number].wanted.sum()))
        except KeyboardInterrupt:
            note("Stopped. Finished work is kept; the same command resumes.")
            raise
    return _collect(run, store)


def _stored_batches(case: Case, repetitions: int, store: FitStore) -> Iterator[Fits]:
    """Yield a case's stored fits, in as many repetitions at a time as memory allows."""
    size = max(1, _VALUES_PER_BATCH // (len(case.contenders) * len(case.grid) * len(case.reference.terms)))
    for start in range(0, repetitions, size):
        yield store.load(case, range(start, min(start + size, repetitions)))


def _missing_tasks(case: Case, repetitions: int, store: FitStore) -> Iterator[FitTask]:
    """Yield the fits that are still to be made, in tasks of about a second."""
    rows_per_repetition = sum(
        point.n_total + _ROWS_PER_FIT for contender in case.contenders for point in contender.points
    )
    size = max(1, _ROWS_PER_TASK // rows_per_repetition)
    for stored in _stored_batches(case, repetitions, store):
        is_missing = ~stored.is_final & case.planned[..., None]
        for start in range(0, len(stored.repetitions), size):
            part = slice(start, start + size)
            if is_missing[..., part].any():
                yield FitTask(case, stored.repetitions[part], is_missing[..., part])


def _collect(run: Run, store: FitStore) -> Results:
    """Gather the fits into one file, adding up the metrics on the way."""
    first = run.cases[0]
    schema = Fits.empty(first, range(0)).to_table(first).schema
    metrics = []
    with scratch(store.path) as estimates:
        with sealed_writer(estimates, schema) as writer:
            for case in run.cases:
                sums = MetricSums(case)
                for fits in _stored_batches(case, run.manifest.repetitions, store):
                    if not fits.is_made[case.planned].all():
                        raise InputError(f"Fits went missing from {store.path}. Repeat the command.")
                    writer.write_table(fits.to_table(case))
                    sums.add(fits)
                metrics.append(sums.to_frame())
        results = Results(run.manifest, pd.concat(metrics, ignore_index=True))
        store.finish(results, estimates)
    return results
