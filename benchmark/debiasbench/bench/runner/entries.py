"""Resolving the entries of a config's lists, each a name with its options, into adapters and settings."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any, NamedTuple

from debiasbench.bench.runner.config import MAX_ENTRIES, Config, read_plain_words
from debiasbench.bench.runner.grids import EXPERIMENTS, Experiment
from debiasbench.bench.runner.yaml_files import as_declared, is_null
from debiasbench.bench.store.records import INTERVALS
from debiasbench.bench.store.report_questions import QUESTIONS
from debiasbench.core.adapters.adapter import Validated, brief
from debiasbench.core.adapters.dataset import Dataset
from debiasbench.core.adapters.method import Method
from debiasbench.core.adapters.registry import Kind, Registry, split_entry
from debiasbench.core.adapters.sampler import Sampler
from debiasbench.core.defaults import YARDSTICK
from debiasbench.core.errors import InputError, unknown
from debiasbench.core.records.estimate import Intervals

MAX_SWEEP = 200
MAX_ADAPTERS = 1_000  # data sets, or methods, in a run

Swept = dict[str, Any]  # an adapter's place in a sweep: its value of each swept option


@dataclass(frozen=True)
class DatasetEntry:
    dataset: Dataset
    sweeps: list[Swept]  # one for each sweep that it belongs to
    experiments: list[Experiment]
    samplers: list[Sampler]


class MethodEntry(NamedTuple):
    method: Method
    swept: Swept
    intervals: tuple[Intervals, ...] = ()  # the kinds that it runs with


def resolve_datasets(config: Config, registry: Registry) -> list[DatasetEntry]:
    """Return each data set with its experiments and samplers, which are the config's unless it has its own."""
    usual_experiments = _configure_each(config.experiments, "experiment", EXPERIMENTS)
    usual_samplers = resolve_samplers(config.designs, registry)
    _check_count(config.datasets, Dataset)
    entries = []
    by_options: dict[tuple[str, str], DatasetEntry] = {}
    for listed in config.datasets:
        if isinstance(listed, Dataset):
            entries.append(DatasetEntry(listed, [], usual_experiments, usual_samplers))
            continue
        name, options = _split(listed)
        experiments, samplers = usual_experiments, usual_samplers
        if "experiments" in options:
            experiments = _configure_each(options.pop("experiments"), "experiment", EXPERIMENTS)
        if "designs" in options:
            checked = Config.configure({"datasets": [listed], "designs": options.pop("designs")}, f"data set {name!r}")
            samplers = resolve_samplers(checked.designs, registry)
        for dataset, swept in _sweep(registry, Dataset, name, options):
            entry = DatasetEntry(dataset, [swept] if swept else [], list(experiments), samplers)
            may_cross = len(config.datasets) > 1  # Only then is the key made, which is slow for a large table.
            first = by_options.setdefault((name, dataset.options_key), entry) if may_cross else entry
            if first is entry or not swept:
                entries.append(entry)
            else:  # Where two sweeps cross, the data set runs once.
                first.sweeps.append(swept)
                first.experiments.extend(new for new in experiments if new not in first.experiments)
    return entries


def resolve_methods(entries: Iterable[Any], registry: Registry) -> list[MethodEntry]:
    """Return the methods, each once, with the yardstick first."""
    methods: dict[str, MethodEntry] = {}
    for method, swept in _adapters([YARDSTICK, *entries], Method, registry):
        methods.setdefault(method.title, MethodEntry(method, swept))
    return list(methods.values())


def resolve_samplers(entries: Sequence[Any], registry: Registry) -> list[Sampler]:
    by_title = {sampler.title: sampler for sampler, _ in _adapters(entries, Sampler, registry)}
    return list(by_title.values())


def resolve_questions(entries: object) -> list[Any]:
    return _configure_each(entries, "question", QUESTIONS)


def with_intervals(entries: Iterable[MethodEntry], config: Config) -> list[MethodEntry]:
    """Return the methods that a config runs, each with its kinds of interval. The yardstick stays, even with none."""
    methods: dict[str, MethodEntry] = {}
    for entry in entries:
        versions = _like_for_like(entry.method) if config.like_for_like else product([entry.method], INTERVALS)
        for method, intervals in versions:
            known = methods.get(method.title, MethodEntry(method, entry.swept))
            kinds = tuple(kind for kind in config.intervals if kind == intervals or kind in known.intervals)
            methods[method.title] = known._replace(intervals=kinds)
    return [entry for entry in methods.values() if entry.intervals or entry.method.title == YARDSTICK]


def _like_for_like(method: Method) -> Iterator[tuple[Method, Intervals]]:
    """Yield a method as published, and with guarded intervals and the bias step."""
    versions = [method]
    if method.annotators == "all":  # It also runs with each annotator alone.
        versions.append(method.model_copy(update={"one_annotator": True}))
    for version in versions:
        yield version, "published"
        yield version.model_copy(update={"bias_step": version.uses_gold}), "guarded"


def _adapters(entries: Sequence[Any], kind: type[Kind], registry: Registry) -> Iterator[tuple[Kind, Swept]]:
    _check_count(entries, kind)
    for entry in entries:
        if isinstance(entry, kind):
            yield entry, {}
        else:
            yield from _sweep(registry, kind, *_split(entry))


def _sweep(registry: Registry, kind: type[Kind], name: str, options: dict[str, Any]) -> Iterator[tuple[Kind, Swept]]:
    """Yield one adapter for each combination of the values that are listed under `sweep`."""
    adapter = registry.find(kind, name)
    sweep = options.pop("sweep", {})
    fixed = as_declared(options, adapter)
    for values in product(*sweep.values()):
        swept = as_declared(dict(zip(sweep, values, strict=True)), adapter)
        yield registry.create(kind, name, fixed | swept), swept


def _check_count(entries: Iterable[Any], kind: type[Kind]) -> None:
    """Count the adapters before any is made, so that a refusal is quick."""
    total = 0
    for entry in entries:
        total += 1 if isinstance(entry, kind) else _sweep_size(kind.kind, *_split(entry))
        if total > MAX_ADAPTERS:
            raise InputError(f"This run has over {MAX_ADAPTERS:,} {kind.kind}s, the limit. Split it into several.")


def _sweep_size(kind: str, name: str, options: dict[str, Any]) -> int:
    sweep = options.get("sweep", {})
    where = f"'sweep' in {kind} {name!r}"
    lists = sweep.values() if isinstance(sweep, Mapping) else [None]
    if not all(isinstance(values, list | tuple) and values for values in lists):
        raise InputError(f"{where} must give a list for each option, as in 'key: [1, 2]'.")
    size = prod(map(len, sweep.values()))
    if size > MAX_SWEEP:
        raise InputError(f"{where} has over {MAX_SWEEP} combinations, the limit.")
    return size


def _configure_each(entries: object, kind: str, known: Mapping[str, type[Validated]]) -> list[Any]:
    """Return the settings of each entry in a list of experiments or questions."""
    if not isinstance(entries, list):
        raise InputError(f"'{kind}s' must be a list, as in [{', '.join(list(known)[:2])}], not {brief(entries)}.")
    if len(entries) > MAX_ENTRIES:
        raise InputError(f"'{kind}s' has {len(entries):,} entries; the limit is {MAX_ENTRIES}.")
    configured = []
    for name, options in map(_split, entries):
        if name not in known:
            raise unknown(kind, name, known)
        model = known[name]
        configured.append(model.configure(read_plain_words(options, model), f"{kind} {name!r}"))
    return configured


def _split(entry: object) -> tuple[str, dict[str, Any]]:
    """Return an entry's name and options. In YAML, a name may be followed by a colon and nothing else."""
    if isinstance(entry, Mapping):
        entry = {name: None if is_null(options) else options for name, options in entry.items()}
    return split_entry(entry)
