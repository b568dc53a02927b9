"""A run's settings: read from YAML, validated, and resolved into adapters."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, NamedTuple, get_args

from pydantic import Field, field_validator

from debiasbench.bench.board import questions
from debiasbench.bench.runner.grids import EXPERIMENTS, Experiment
from debiasbench.bench.runner.yaml_files import as_declared, is_null, read_yaml
from debiasbench.core.adapters.adapter import Validated, brief
from debiasbench.core.adapters.dataset import Dataset
from debiasbench.core.adapters.method import Method
from debiasbench.core.adapters.registry import BUILTIN, Kind, Registry, split_entry
from debiasbench.core.adapters.sampler import Sampler
from debiasbench.core.defaults import BENCHMARKED, QUESTIONS, UNIFORM, YARDSTICK
from debiasbench.core.errors import InputError, unknown
from debiasbench.core.records.estimate import Intervals

INTERVALS: tuple[Intervals, ...] = get_args(Intervals)  # in the order in which reports show them
MAX_SWEEP = 200
MAX_ADAPTERS = 1_000  # data sets, or methods, in a run
MAX_EXPERIMENTS = 100
# The options in these lists are settled once their adapter is known.
_ENTRIES = "datasets", "methods", "experiments", "designs", "questions"


class RunSettings(Validated):
    """The keys that every kind of config has."""

    name: str = Field("run", pattern=r"^[^/\\]*[^/\\.\s][^/\\]*$", max_length=200, coerce_numbers_to_str=True)
    description: str = ""
    seed: int = Field(0, ge=0)
    repetitions: int = Field(250, ge=1, le=100_000)
    plugins: list[Path] = Field(default_factory=list)

    @field_validator("name", mode="before")
    @classmethod
    def _is_no_path(cls, name: Any) -> Any:
        if isinstance(name, str) and "/" in name:
            raise ValueError("it names one folder. Give a path with --out, or MLflow's with --tracking-experiment")
        return name


class Config(RunSettings):
    datasets: list[Any] = Field(min_length=1)
    methods: list[Any] = Field(default_factory=BENCHMARKED.copy)
    experiments: list[Any] = Field(default_factory=list)  # by default, those that suit each data set
    designs: tuple[Any, ...] = Field((UNIFORM,), min_length=1, max_length=MAX_EXPERIMENTS)  # the samplers
    intervals: tuple[Intervals, ...] = Field(("guarded",), min_length=1)
    like_for_like: bool = False  # whether every method gets the bias step with its guarded intervals
    questions: list[Any] = Field(default_factory=QUESTIONS.copy)  # those that the report answers

    @field_validator("intervals")
    @classmethod
    def _each_once(cls, intervals: tuple[Intervals, ...]) -> tuple[Intervals, ...]:
        return tuple(kind for kind in INTERVALS if kind in intervals)


@dataclass(frozen=True)
class DatasetEntry:
    dataset: Dataset
    sweeps: list[Mapping[str, Any]]  # its place in each sweep that it belongs to
    experiments: list[Experiment]
    samplers: list[Sampler]


class MethodEntry(NamedTuple):
    method: Method
    swept: Mapping[str, Any]
    intervals: tuple[Intervals, ...] = ()  # the kinds that it runs with


def builtin_configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted((BUILTIN / "configs").glob("*.yaml"))}


def read_config(source: str | Path | Mapping[str, Any], **overrides: Any) -> Config:
    return Config.configure(*read_settings(source, **overrides))


def read_settings(source: str | Path | Mapping[str, Any], **overrides: Any) -> tuple[dict[str, Any], str]:
    """Those of a built-in config, a YAML file or a mapping, and its name for messages.

    Overrides that are None do not apply.
    """
    given = {key: value for key, value in overrides.items() if value is not None}
    if isinstance(source, Mapping):
        settings, where = dict(source), "the config"
    else:
        path = builtin_configs().get(str(source), Path(source))
        settings, where = _read_yaml(path), path.name
    if isinstance(settings.get("plugins"), list):
        given["plugins"] = [*settings["plugins"], *given.get("plugins", [])]
    return settings | given, where


def _read_yaml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        if path.suffix or path.parent.name:
            raise InputError(f"There is no config file {path}.")
        raise unknown("config", path, builtin_configs())
    settings = read_yaml(path)
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold 'key: value' pairs, such as 'datasets: [simulated]'.")
    plain = as_declared({key: value for key, value in settings.items() if key not in _ENTRIES}, Config)
    return {"name": path.stem} | _beside(path.parent, settings | plain)


def _beside(folder: Path, settings: dict[str, Any]) -> dict[str, Any]:
    """Make plug-ins, tables and labelling folders relative to the config file, where such a file exists."""

    def locate(path: object) -> object:
        with suppress(OSError, ValueError):  # text that can be no file's name
            if isinstance(path, str) and not is_null(path) and (folder / path).exists():
                return str(folder / path)
        return path

    if isinstance(settings.get("plugins"), list):
        settings["plugins"] = list(map(locate, settings["plugins"]))
    for entry in settings["datasets"] if isinstance(settings.get("datasets"), list) else ():
        for options in entry.values() if isinstance(entry, dict) else ():
            for key in options.keys() & {"path", "labelling", "join"} if isinstance(options, dict) else ():
                options[key] = list(map(locate, own)) if isinstance(own := options[key], list) else locate(own)
    return settings


def resolve_datasets(config: Config, registry: Registry) -> list[DatasetEntry]:
    default, samplers = _experiments(config.experiments), resolve_samplers(config.designs, registry)
    _check_count(config.datasets, Dataset)
    entries: list[DatasetEntry] = []
    by_options: dict[tuple[str, str], DatasetEntry] = {}
    for entry in config.datasets:
        if isinstance(entry, Dataset):
            entries.append(DatasetEntry(entry, [], default, samplers))
            continue
        name, options = _split(entry)
        experiments = _experiments(options.pop("experiments")) if "experiments" in options else default
        own = {"datasets": [entry], "designs": options.pop("designs", config.designs)}
        designs = resolve_samplers(Config.configure(own, f"data set {name!r}").designs, registry)
        for dataset, swept in _sweep(registry, Dataset, name, options):
            new = DatasetEntry(dataset, [swept] if swept else [], list(experiments), designs)
            # Where two sweeps cross, the data set runs once.
            first = by_options.setdefault((name, dataset.options_key), new) if len(config.datasets) > 1 else new
            if swept and first is not new:
                first.sweeps.append(swept)
                first.experiments.extend(e for e in experiments if e not in first.experiments)
            else:
                entries.append(new)
    return entries


def resolve_methods(entries: Iterable[Any], registry: Registry) -> list[MethodEntry]:
    """The methods, each once, with the yardstick first."""
    entries = [YARDSTICK, *entries]
    _check_count(entries, Method)
    methods: dict[str, MethodEntry] = {}
    for entry in entries:
        made = [(entry, {})] if isinstance(entry, Method) else _sweep(registry, Method, *_split(entry))
        for method, swept in made:
            methods.setdefault(method.title, MethodEntry(method, swept))
    return list(methods.values())


def with_intervals(entries: Iterable[MethodEntry], config: Config) -> list[MethodEntry]:
    """The methods that a config runs, each with its kinds of interval. The yardstick stays, even with none."""
    methods: dict[str, MethodEntry] = {}
    for listed, swept, _ in entries:
        for method, kind in _like_for_like(listed) if config.like_for_like else product([listed], INTERVALS):
            known = methods.get(method.title, MethodEntry(method, swept))
            kinds = tuple(own for own in config.intervals if own in (kind, *known.intervals))
            methods[method.title] = known._replace(intervals=kinds)
    return [entry for entry in methods.values() if entry.intervals or entry.method.title == YARDSTICK]


def _like_for_like(method: Method) -> Iterator[tuple[Method, Intervals]]:
    """A method as published, and with guarded intervals and the bias step. One that combines annotators also runs
    with each alone."""
    for own in method, *[method.model_copy(update={"one_annotator": True})] * (method.annotators == "all"):
        yield own, "published"
        yield own.model_copy(update={"bias_step": own.uses_gold}), "guarded"


def _split(entry: object) -> tuple[str, dict[str, Any]]:
    if isinstance(entry, Mapping):
        entry = {name: None if is_null(options) else options for name, options in entry.items()}
    return split_entry(entry)


def _check_count(entries: Iterable[Any], kind: type[Kind]) -> None:
    """Count before any adapter is made, so that the refusal is quick."""
    total = 0
    for entry in entries:
        name, options = ("", {}) if isinstance(entry, kind) else _split(entry)
        sweep, where = options.get("sweep", {}), f"'sweep' in {kind.kind} {name!r}"
        if not (isinstance(sweep, Mapping) and all(isinstance(v, list | tuple) and v for v in sweep.values())):
            raise InputError(f"{where} must give a list for each option, as in 'key: [1, 2]'.")
        if (combinations := prod(map(len, sweep.values()))) > MAX_SWEEP:
            raise InputError(f"{where} has over {MAX_SWEEP} combinations, the limit.")
        if (total := total + combinations) > MAX_ADAPTERS:
            raise InputError(f"This run has over {MAX_ADAPTERS:,} {kind.kind}s, the limit. Split it into several.")


def _sweep(
    registry: Registry, kind: type[Kind], name: str, options: dict[str, Any]
) -> list[tuple[Kind, dict[str, Any]]]:
    """One adapter for each combination of the values listed under `sweep`."""
    adapter, sweep = registry.find(kind, name), options.pop("sweep", {})
    options = as_declared(options, adapter)
    points = [as_declared(dict(zip(sweep, values, strict=True)), adapter) for values in product(*sweep.values())]
    return [(registry.create(kind, name, options | swept), swept) for swept in points]


def resolve_samplers(entries: Iterable[Any], registry: Registry) -> list[Sampler]:
    _check_count(entries, Sampler)
    samplers: dict[str, Sampler] = {}
    for entry in entries:
        made = [(entry, {})] if isinstance(entry, Sampler) else _sweep(registry, Sampler, *_split(entry))
        samplers |= {sampler.title: sampler for sampler, _ in made}
    return list(samplers.values())


def resolve_questions(entries: object) -> list[Any]:
    return _listed(entries, "question", questions.QUESTIONS)


def _experiments(entries: object) -> list[Experiment]:
    return _listed(entries, "experiment", EXPERIMENTS)


def _listed(entries: object, kind: str, known: Mapping[str, type[Validated]]) -> list[Any]:
    """The settings for a list of names, each of which may have options."""
    if not isinstance(entries, list):
        raise InputError(f"'{kind}s' must be a list, as in [{', '.join(list(known)[:2])}], not {brief(entries)}.")
    if len(entries) > MAX_EXPERIMENTS:
        raise InputError(f"'{kind}s' has {len(entries):,} entries; the limit is {MAX_EXPERIMENTS}.")
    found = []
    for name, options in map(_split, entries):
        if name not in known:
            raise unknown(kind, name, known)
        found.append(known[name].configure(as_declared(options, known[name]), f"{kind} {name!r}"))
    return found
