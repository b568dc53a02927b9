"""A data set made ready for the benchmark: its reference, its grid, and the methods that apply to it."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from debiasbench.bench.runner.arms import Arm, make_arms
from debiasbench.bench.runner.config import DatasetEntry, MethodEntry, resolve_samplers
from debiasbench.bench.runner.draws import Simulated, Tables
from debiasbench.bench.runner.grids import Experiment, ExpertShare, LLMSize
from debiasbench.bench.runner.resampling import Resampled
from debiasbench.bench.store.checksums import checksum
from debiasbench.bench.store.records import CaseFacts, GridPoint
from debiasbench.core.adapters.adapter import Adapter
from debiasbench.core.adapters.containment import contained
from debiasbench.core.adapters.dataset import Population
from debiasbench.core.adapters.registry import Registry, source_checksum
from debiasbench.core.adapters.sampler import Sampler
from debiasbench.core.defaults import UNIFORM
from debiasbench.core.diagnostics.agreement import agreements
from debiasbench.core.diagnostics.identification import single_cluster_terms
from debiasbench.core.errors import InputError, listing, unknown
from debiasbench.core.notes import note, spell
from debiasbench.core.progress import showing_progress, step
from debiasbench.core.records.arrays import Bools, Floats
from debiasbench.core.records.estimate import Intervals
from debiasbench.core.records.sample import Sample
from debiasbench.questions.documents import reliabilities
from debiasbench.questions.studies import load, study_of
from debiasbench.questions.table import UserTable


@dataclass(frozen=True)
class Reference:
    terms: tuple[str, ...]
    values: Floats
    std_errors: Floats
    is_truth: bool


@dataclass(frozen=True)
class Case:
    dataset: str
    variant: str
    seed: tuple[int, str]
    tables: Tables
    reference: Reference
    cells: list[GridPoint]
    arms: list[Arm]  # the first is the yardstick: expert-only, on a uniform sample, with published intervals
    about: CaseFacts  # what reports say about it

    @property
    def planned(self) -> Bools:
        """(arm, cell): which arm runs at which grid point."""
        return np.array([[cell in arm.cells for cell in self.cells] for arm in self.arms])


def prepare_case(
    entry: DatasetEntry, methods: Sequence[MethodEntry], intervals: Sequence[Intervals], seed: int, registry: Registry
) -> Case:
    dataset = entry.dataset
    own_samplers = {id(own): resolve_samplers(own.designs, registry) for own in entry.experiments}
    with showing_progress(), contained(f"Loading the data set {dataset.name!r}"):
        step(f"Loading {dataset.title}")
        samplers = [*entry.samplers, *chain(*own_samplers.values())]
        columns = list(dict.fromkeys(column for sampler in samplers for column in sampler.columns))
        population, sample = load(dataset, registry, columns)
    tables, question, study = _tables(population, sample), population.question.by_name(), study_of(population.question)
    if not entry.experiments:
        entry = replace(entry, experiments=_default_experiments(sample))
    with showing_progress(), contained(f"Fitting the reference model of {dataset.name!r}"):
        step(f"Fitting the reference model of {dataset.title}")
        reference = _reference(tables, sample)
    grids = _grids(entry, sample.n_total)
    if question.unit and any(cell.n_total < sample.n_total for cells in grids.values() for cell in cells):
        raise InputError("With --unit, fewer documents would change the units' shares. Leave out llm-size.")
    data = _table_checksum(population.table)
    if population.ratings:
        data = checksum(data, [(own.rows.tolist(), own.cells.tolist()) for own in population.ratings.values()])
    generating_code = (source_checksum(dataset), dataset.variant) if population.regenerate else None
    asked = asdict(question), [asdict(a) for a in population.annotators], population.probability
    key = checksum(seed, dataset.name, data, asked, generating_code)
    experiments = [(own, own_samplers.get(id(own)) or entry.samplers) for own in entry.experiments]
    arms, not_applicable = make_arms(methods, registry.resolve(Sampler, UNIFORM), experiments, sample, key)
    cells = sorted({cell for cells in grids.values() for cell in cells})
    ranked = {cell for own in entry.experiments if own.ranked for cell in own.cells(sample.n_total)}
    options = {name: v.title if isinstance(v, Adapter) else v for name, v in dataset.changed_options.items()}
    path = options.pop("path", None)
    if options.get("labelling"):
        options["labelling"] = str(Path(options["labelling"]).expanduser().resolve())
    if options.get("join"):  # a DataFrame cannot be loaded again
        options["join"] = [str(Path(f).expanduser().resolve()) if isinstance(f, str) else "" for f in options["join"]]
    is_local = isinstance(path, str | Path) and Path(path).expanduser().exists()
    about = CaseFacts(
        dataset=dataset.title,
        variant=_variant(entry, population),
        name=dataset.name,
        options=options,
        sweeps=[dict(swept) for swept in entry.sweeps],
        summary=dataset.summary(),
        citation=dataset.citation,
        provenance=population.provenance,
        data="simulated" if population.provenance.simulated else "own" if isinstance(dataset, UserTable) else "real",
        takes_path=path is not None,
        path=str(Path(path).expanduser().resolve()) if is_local else None,
        key=key,
        data_checksum=data,
        question=question,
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
        designs=list(dict.fromkeys(sampler.title for _, own in experiments for sampler in own)),
        intervals=list(intervals),
        experiments=grids,
        headline=_headline(entry, grids, sample.n_total),
        unranked=[cell for cell in cells if cell not in ranked],
        not_applicable=not_applicable,
    )
    return Case(about.dataset, about.variant, (seed, dataset.name), tables, reference, cells, arms, about)


def _tables(population: Population, sample: Sample) -> Tables:
    if not sample.is_fully_labelled:
        return Resampled.of(sample)
    return Simulated(sample, population) if population.truth else Tables(sample)


def _default_experiments(sample: Sample) -> list[Experiment]:
    """The whole protocol, or a partly labelled table's own sizes."""
    if not sample.is_fully_labelled:
        return [ExpertShare(experts=(sample.n_expert,))]
    return [ExpertShare()] if sample.question.unit else [ExpertShare(), LLMSize()]


def _reference(tables: Tables, sample: Sample) -> Reference:
    fit, truth = tables.reference(), tables.truth()
    for term in truth or ():
        if term not in fit.terms:
            raise unknown("term in the data set's truth:", term, fit.terms)
    local = single_cluster_terms(sample)
    scored = [fit.terms.index(term) for term in truth or sample.design.targets if term not in local]
    if not scored:
        raise InputError("Every term rests on a single cluster, so none has a clustered error to compare methods on.")
    if local:
        note(f"{listing(local)} are not scored: each rests on one cluster, so it has no clustered error.")
    values = np.array([truth[fit.terms[i]] for i in scored], dtype=float) if truth else fit.coefficients[scored]
    std_errors = fit.std_errors[scored]
    terms = tuple(fit.terms[i] for i in scored)
    if (exact := ~(std_errors > 1e-10 * np.abs(values))).any():
        raise InputError(
            f"{listing(np.array(terms)[exact])} has no sampling error in this table, so there is nothing "
            "to compare methods on. Merge or drop groups whose outcome never varies, or whose quantile is a mass point."
        )
    return Reference(terms, np.where(np.abs(values) < 1e-8 * std_errors, 0, values), std_errors, bool(truth))


def _grids(entry: DatasetEntry, rows: int) -> dict[str, list[GridPoint]]:
    grids: dict[str, list[GridPoint]] = {}
    title = entry.dataset.title
    for experiment in entry.experiments:
        cells = experiment.cells(rows)
        if skipped := sorted(set(experiment.expert_sizes(rows)) - {cell.n_expert for cell in cells}):
            note(f"{title} has {rows:,} rows: {experiment.name} skips expert sizes {skipped}, which do not fit.")
        if cells:
            grids[experiment.name] = sorted({*grids.get(experiment.name, []), *cells})
    if not grids:
        raise InputError(f"No grid point fits the {rows:,} rows of {title}. Ask for fewer expert labels.")
    return grids


def _headline(entry: DatasetEntry, grids: dict[str, list[GridPoint]], rows: int) -> GridPoint:
    """The grid point that tables show: the first expert size listed (or else the smallest), with the most rows."""
    cells = [cell for cells in grids.values() for cell in cells]
    listed = [n for experiment in entry.experiments for n in experiment.expert_sizes(rows)]
    n = next((n for n in listed if any(cell.n_expert == n for cell in cells)), min(cells).n_expert)
    return max(cell for cell in cells if cell.n_expert == n)


def _variant(entry: DatasetEntry, population: Population) -> str:
    """The options that set this case apart. Simulated data always says so."""
    parts = [entry.dataset.variant] if entry.dataset.variant else []
    for key, value in (item for swept in entry.sweeps for item in swept.items()):
        # A default is shown only where it is one value of a single sweep.
        if f"{key}=" not in ",".join(parts) and (len(entry.sweeps) == 1 or key in entry.dataset.changed_options):
            parts.append(f"{key}={spell(value)}")
    if population.provenance.simulated and "simulated" not in " ".join([entry.dataset.title, *parts]):
        parts.append("simulated")
    return ",".join(parts)


def _table_checksum(table: pd.DataFrame) -> str:
    rows = pd.util.hash_pandas_object(table, index=False, categorize=False).to_numpy()
    orders = [list(table[name].cat.categories) for name in table.select_dtypes("category")]
    return checksum(list(table.columns), orders, hashlib.sha256(rows.tobytes()).hexdigest())
