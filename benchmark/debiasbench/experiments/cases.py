"""A data set made ready for the benchmark: its reference, its grid, and the methods that apply to it."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from debiasbench.concepts.arrays import Floats
from debiasbench.concepts.cells import spell
from debiasbench.concepts.dataset import Dataset, Population
from debiasbench.concepts.method import Method
from debiasbench.concepts.sample import Feature, Sample
from debiasbench.errors import InputError, listing, unknown
from debiasbench.estimation.agreement import agreements
from debiasbench.estimation.census import single_cluster_terms
from debiasbench.estimation.loop import score_test
from debiasbench.experiments.config import DatasetEntry
from debiasbench.experiments.draws import ACTIVE, UNIFORM, Rerandomised, Simulated, Source
from debiasbench.experiments.grids import Cell, Experiment, ExpertShare, LLMSize
from debiasbench.experiments.resampling import Resampled
from debiasbench.guard import guarded
from debiasbench.inputs.table import UserTable
from debiasbench.notes import note
from debiasbench.registry import source_checksum

_TRACKS = {
    Feature.EXPERIMENT: "experiment",
    Feature.MULTINOMIAL: "multi-class",
    Feature.LABELLED_REGRESSOR: "regressor",
}


@dataclass(frozen=True)
class Arm:
    """One method with one annotator. Its key covers everything that its numbers depend on."""

    method: Method
    annotator: str
    design: str
    key: str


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
    source: Source
    reference: Reference
    cells: list[Cell]
    arms: list[Arm]  # the first is expert-only
    about: dict[str, Any]  # what reports say about it


def checksum(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=repr, sort_keys=True).encode()).hexdigest()[:20]


@cache
def solver_checksum() -> str:
    """Of all shared code that a fit's numbers depend on."""
    package = Path(__file__).parents[1]
    patterns = (
        "concepts/*.py",
        "estimation/*.py",
        "experiments/draws.py",
        "experiments/resampling.py",
        "experiments/worker.py",
    )
    return checksum([path.read_text("utf-8") for pattern in patterns for path in sorted(package.glob(pattern))])


def prepare_case(entry: DatasetEntry, methods: Sequence[Method], seed: int) -> Case:
    dataset = entry.dataset
    with guarded(f"Loading the data set {dataset.name!r}"):
        population = dataset.load()
        sample = population.encode()
        dataset.check(sample)
    source = _source(population, sample)
    if not entry.experiments:
        entry = replace(entry, experiments=_default_experiments(sample))
    reference = _reference(source, sample)
    grids = _grids(entry, sample.n_total)
    data = _table_checksum(population.table)
    generating_code = (source_checksum(dataset), dataset.variant) if population.regenerate else None
    question = asdict(population.question), [asdict(a) for a in population.annotators], population.probability
    key = checksum(seed, dataset.name, data, question, generating_code)
    arms, not_applicable = _arms(methods, entry.designs, sample, key)
    variant = _variant(entry, population)
    about = {
        "dataset": dataset.title,
        "variant": variant,
        "name": dataset.name,
        "designs": entry.designs,
        "options": {key: value for key, value in dataset.changed_options.items() if key != "path"},
        **_whereabouts(dataset),
        "sweeps": [dict(swept) for swept in entry.sweeps],
        "key": key,
        "data_checksum": data,
        "summary": dataset.summary(),
        "citation": dataset.citation,
        "provenance": asdict(population.provenance),
        "question": asdict(population.question),
        "track": next((track for feature, track in _TRACKS.items() if feature in sample.features), "outcome"),
        "rows": sample.n_total,
        "expert_rows": sample.n_expert,
        "data": "simulated" if population.provenance.simulated else "own" if isinstance(dataset, UserTable) else "real",
        "dropped": dict(population.dropped),
        "annotators": [annotation.name for annotation in sample.annotations],
        "agreement": [asdict(agreement) for agreement in agreements(sample)],
        "score_tests": {a.name: score_test(sample, a) for a in sample.annotations if a.scores is not None},
        "terms": reference.terms,
        "reference": reference.values.tolist(),
        "reference_se": reference.std_errors.tolist(),
        "is_truth": reference.is_truth,
        "experiments": grids,
        "headline": _headline(entry, grids, sample.n_total),
        "not_applicable": not_applicable,
    }
    cells = sorted({cell for cells in grids.values() for cell in cells})
    return Case(dataset.title, variant, (seed, dataset.name), source, reference, cells, arms, about)


def _whereabouts(dataset: Dataset) -> dict[str, str | None]:
    """For a data set that was given a `path`: the local file or folder, if it is one, so that `verify` finds it."""
    if (path := dataset.changed_options.get("path")) is None:
        return {}
    is_local = isinstance(path, str | Path) and Path(path).expanduser().exists()
    return {"path": str(Path(path).expanduser().resolve()) if is_local else None}


def _source(population: Population, sample: Sample) -> Source:
    if not sample.is_fully_labelled:
        return Resampled.of(sample)
    if population.truth:
        return Simulated(sample, population)
    return Rerandomised(sample) if sample.trial else Source(sample)


def _default_experiments(sample: Sample) -> list[Experiment]:
    """The whole protocol, or a partly labelled table's own sizes."""
    return [ExpertShare(), LLMSize()] if sample.is_fully_labelled else [ExpertShare(experts=(sample.n_expert,))]


def _reference(source: Source, sample: Sample) -> Reference:
    fit, truth = source.reference(), source.truth()
    for term in truth or ():
        if term not in fit.terms:
            raise unknown("term in the data set's truth:", term, fit.terms)
    local = single_cluster_terms(sample)
    scored = [fit.terms.index(term) for term in truth or fit.terms if term not in local]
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
            "to compare methods on. Merge or drop groups whose outcome never varies."
        )
    return Reference(terms, np.where(np.abs(values) < 1e-8 * std_errors, 0, values), std_errors, bool(truth))


def _grids(entry: DatasetEntry, rows: int) -> dict[str, list[Cell]]:
    grids: dict[str, list[Cell]] = {}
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


def _headline(entry: DatasetEntry, grids: dict[str, list[Cell]], rows: int) -> Cell:
    """The grid point that tables show: the first expert size listed (or else the smallest), with the most rows."""
    cells = [cell for cells in grids.values() for cell in cells]
    listed = [n for experiment in entry.experiments for n in experiment.expert_sizes(rows)]
    n = next((n for n in listed if any(cell.n_expert == n for cell in cells)), min(cells).n_expert)
    return max(cell for cell in cells if cell.n_expert == n)


def _arms(
    methods: Sequence[Method], designs: Sequence[str], sample: Sample, case_key: str
) -> tuple[list[Arm], dict[str, str]]:
    """The arms that apply, and the reason for each method that has none. Uniform expert-only always runs."""
    arms, not_applicable = [], {}
    for design in dict.fromkeys([UNIFORM, *designs]):
        if design == ACTIVE and not sample.annotation_with_answers:
            not_applicable["active labelling"] = "needs an annotator's prediction of the label"
            continue
        probe = replace(sample, unequal_probabilities=sample.probabilities) if design == ACTIVE else sample
        for method in methods if design in designs else methods[:1]:
            code = method.name, source_checksum(method), method.options_key, solver_checksum()
            reasons = {annotator: method.obstacle(view) for annotator, view in method.views(probe).items()}
            for annotator in (annotator for annotator, reason in reasons.items() if reason is None):
                arms.append(Arm(method, annotator, design, checksum(case_key, code, annotator, design)))
            if all(reasons.values()) and method.title not in not_applicable:
                title = method.title if design == UNIFORM else f"{method.title} with {design} labelling"
                not_applicable[title] = str(next(iter(reasons.values())))
    return arms, not_applicable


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
