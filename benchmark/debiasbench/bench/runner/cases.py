"""A data set made ready for the benchmark: its reference, its grid, and the methods that apply to it."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from debiasbench.bench.runner.config import Config
from debiasbench.bench.runner.contenders import Contender, Schedule, make_contenders
from debiasbench.bench.runner.draws import SimulatedSource, TableSource
from debiasbench.bench.runner.entries import DatasetEntry, MethodEntry, resolve_samplers
from debiasbench.bench.runner.grids import Experiment, ExpertShare, LLMSize
from debiasbench.bench.runner.reference import Reference, scored_reference
from debiasbench.bench.runner.resampling import ResampledSource
from debiasbench.bench.store.checksums import checksum
from debiasbench.bench.store.records import CaseFacts, GridPoint, as_stored
from debiasbench.core.adapters.adapter import Adapter
from debiasbench.core.adapters.containment import contained
from debiasbench.core.adapters.dataset import Dataset, Population
from debiasbench.core.adapters.registry import Registry, source_checksum
from debiasbench.core.diagnostics.agreement import agreements
from debiasbench.core.errors import InputError
from debiasbench.core.notes import note, spell
from debiasbench.core.progress import showing_progress, step
from debiasbench.core.records.arrays import Bools
from debiasbench.core.records.sample import Sample
from debiasbench.questions.documents import reliabilities
from debiasbench.questions.studies import load, study_of
from debiasbench.questions.table import UserTable


@dataclass(frozen=True)
class Case:
    """A data set with one setting of its options, and all that a worker needs to make its fits."""

    seed: tuple[int, str]  # the run's seed and the data set's name, with which every draw's seed starts
    source: TableSource
    reference: Reference
    grid: list[GridPoint]  # of all its experiments
    contenders: list[
        Contender
    ]  # The first is the yardstick: expert-only, on a uniform sample, with published intervals.
    about: CaseFacts  # what reports say about it

    @property
    def planned(self) -> Bools:
        """(contender, grid point): which contender runs where."""
        return np.array([[point in contender.points for point in self.grid] for contender in self.contenders])

    @property
    def fits_per_repetition(self) -> int:
        return sum(len(contender.points) for contender in self.contenders)


def prepare_case(entry: DatasetEntry, methods: Sequence[MethodEntry], config: Config, registry: Registry) -> Case:
    """Load a data set, fit its reference, and work out what runs on it."""
    dataset = entry.dataset
    population, sample = _load(entry, registry)
    source = _source(population, sample)
    with showing_progress(), contained(f"Fitting the reference model of {dataset.name!r}"):
        step(f"Fitting the reference model of {dataset.title}")
        reference = scored_reference(source.full_fit(), source.truth(), sample)

    schedules = _schedules(entry, sample, registry)
    grids: dict[str, list[GridPoint]] = {}
    for experiment, _, points in schedules:
        if points:
            grids[experiment.name] = sorted({*grids.get(experiment.name, []), *points})
    grid = sorted(set().union(*grids.values()))
    if not grid:
        raise InputError(
            f"No grid point fits the {sample.n_total:,} rows of {dataset.title}. Ask for fewer expert labels."
        )
    if population.question.unit and any(point.n_total < sample.n_total for point in grid):
        raise InputError("With --unit, fewer documents would change the units' shares. Leave out llm-size.")
    ranked = {point for schedule in schedules if schedule.experiment.ranked for point in schedule.grid}

    data_checksum = _data_checksum(population)
    key = _case_key(config.seed, dataset, population, data_checksum)
    contenders, not_applicable = make_contenders(methods, schedules, sample, key)
    study = study_of(population.question)
    options = _stored_options(dataset)
    path = options.pop("path", None)
    is_local = isinstance(path, str | Path) and Path(path).expanduser().exists()
    about = CaseFacts(
        dataset=dataset.title,
        variant=_variant(entry, population),
        name=dataset.name,
        options=options,
        sweeps=entry.sweeps,
        summary=dataset.summary(),
        citation=dataset.citation,
        provenance=population.provenance,
        data=_kind_of_data(dataset, population),
        takes_path=path is not None,
        path=_absolute(path) if is_local else None,
        key=key,
        data_checksum=data_checksum,
        question=population.question.by_name(),
        track=study.track(sample),
        rows=sample.n_total,
        expert_rows=sample.n_expert,
        dropped=dict(population.dropped),
        annotators=[annotation.name for annotation in sample.annotations],
        agreement=agreements(sample),
        reliability=reliabilities(population, sample),
        score_tests=study.score_tests(sample),
        terms=list(reference.terms),
        reference=reference.values.tolist(),
        reference_se=reference.std_errors.tolist(),
        is_truth=reference.is_truth,
        designs=list(dict.fromkeys(sampler.title for schedule in schedules for sampler in schedule.samplers)),
        intervals=list(config.intervals),
        experiments=grids,
        headline=_headline(schedules, grid, sample.n_total),
        unranked=[point for point in grid if point not in ranked],
        not_applicable=not_applicable,
    )
    return Case((config.seed, dataset.name), source, reference, grid, contenders, about)


def _load(entry: DatasetEntry, registry: Registry) -> tuple[Population, Sample]:
    """Load a data set with the columns that any of its samplers needs."""
    samplers = list(entry.samplers)
    for experiment in entry.experiments:
        samplers += resolve_samplers(experiment.designs, registry)
    with showing_progress(), contained(f"Loading the data set {entry.dataset.name!r}"):
        step(f"Loading {entry.dataset.title}")
        columns = dict.fromkeys(column for sampler in samplers for column in sampler.columns)
        return load(entry.dataset, registry, list(columns))


def _source(population: Population, sample: Sample) -> TableSource:
    if not sample.is_fully_labelled:
        return ResampledSource.of(sample)
    return SimulatedSource(sample, population) if population.truth else TableSource(sample)


def _schedules(entry: DatasetEntry, sample: Sample, registry: Registry) -> list[Schedule]:
    rows = sample.n_total
    schedules = []
    for experiment in entry.experiments or _default_experiments(sample):
        grid = experiment.grid(rows)
        unfit = sorted(set(experiment.expert_sizes(rows)) - {point.n_expert for point in grid})
        if unfit:
            title = entry.dataset.title
            note(f"{title} has {rows:,} rows: {experiment.name} skips expert sizes {unfit}, which do not fit.")
        schedules.append(Schedule(experiment, resolve_samplers(experiment.designs, registry) or entry.samplers, grid))
    return schedules


def _default_experiments(sample: Sample) -> list[Experiment]:
    """Return the whole protocol, or for a partly labelled table its real sizes."""
    if not sample.is_fully_labelled:
        return [ExpertShare(experts=(sample.n_expert,))]
    return [ExpertShare()] if sample.question.unit else [ExpertShare(), LLMSize()]


def _headline(schedules: Sequence[Schedule], grid: list[GridPoint], rows: int) -> GridPoint:
    """Return the grid point that tables show: the first expert size listed, or else the smallest, with most rows."""
    largest = {point.n_expert: point for point in grid}  # The grid is sorted.
    listed = [size for schedule in schedules for size in schedule.experiment.expert_sizes(rows) if size in largest]
    return largest[listed[0] if listed else min(largest)]


def _data_checksum(population: Population) -> str:
    """Return a checksum of the table's values, the order of its categories, and any coders' ratings."""
    table = population.table
    rows = pd.util.hash_pandas_object(table, index=False, categorize=False).to_numpy()
    orders = [list(table[name].cat.categories) for name in table.select_dtypes("category")]
    of_table = checksum(list(table.columns), orders, hashlib.sha256(rows.tobytes()).hexdigest())
    ratings = [(rated.rows.tolist(), rated.cells.tolist()) for rated in population.ratings.values()]
    return checksum(of_table, ratings) if ratings else of_table


def _case_key(seed: int, dataset: Dataset, population: Population, data_checksum: str) -> str:
    """Return a checksum of all that the draws depend on. Runs merge only where it is equal."""
    annotators = [asdict(annotator) for annotator in population.annotators]
    asked = as_stored(population.question.by_name()), annotators, population.probability
    generating_code = (source_checksum(dataset), dataset.variant) if population.regenerate else None
    return checksum(seed, dataset.name, data_checksum, asked, generating_code)


def _stored_options(dataset: Dataset) -> dict[str, Any]:
    """Return the options with which `verify` loads the data set again, from any folder."""
    options = {
        name: value.title if isinstance(value, Adapter) else value for name, value in dataset.changed_options.items()
    }
    if options.get("labelling"):
        options["labelling"] = _absolute(options["labelling"])
    if options.get("join"):  # A DataFrame cannot be loaded again.
        options["join"] = [_absolute(table) if isinstance(table, str) else "" for table in options["join"]]
    return options


def _absolute(path: str | Path) -> str:
    return str(Path(path).expanduser().resolve())


def _kind_of_data(dataset: Dataset, population: Population) -> Literal["real", "simulated", "own"]:
    if population.provenance.simulated:
        return "simulated"
    return "own" if isinstance(dataset, UserTable) else "real"


def _variant(entry: DatasetEntry, population: Population) -> str:
    """Return the options that set this case apart. Simulated data always says so."""
    dataset = entry.dataset
    parts = [dataset.variant] if dataset.variant else []
    for swept in entry.sweeps:
        for key, value in swept.items():
            # A default is shown only where it is one value of a single sweep.
            is_shown = len(entry.sweeps) == 1 or key in dataset.changed_options
            if is_shown and f"{key}=" not in ",".join(parts):
                parts.append(f"{key}={spell(value)}")
    if population.provenance.simulated and "simulated" not in " ".join([dataset.title, *parts]):
        parts.append("simulated")
    return ",".join(parts)
