"""A run's settings, read from a YAML file or a mapping."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from debiasbench.bench.runner.yaml_files import as_declared, is_null, read_yaml
from debiasbench.bench.store.records import INTERVALS
from debiasbench.core.adapters.adapter import Validated
from debiasbench.core.adapters.registry import BUILTIN
from debiasbench.core.defaults import BENCHMARKED, QUESTIONS, UNIFORM
from debiasbench.core.errors import InputError, unknown
from debiasbench.core.records.estimate import Intervals

MAX_ENTRIES = 100  # samplers, experiments or questions in one list
_ENTRY_LISTS = "datasets", "methods", "experiments", "designs", "questions"
_PATH_OPTIONS = "path", "labelling", "join"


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
    """A benchmark. Its lists hold names with options, which `entries.py` resolves."""

    datasets: list[Any] = Field(min_length=1)
    methods: list[Any] = Field(default_factory=BENCHMARKED.copy)
    experiments: list[Any] = Field(default_factory=list)  # by default, those that suit each data set
    designs: tuple[Any, ...] = Field((UNIFORM,), min_length=1, max_length=MAX_ENTRIES)  # the samplers
    intervals: tuple[Intervals, ...] = Field(("guarded",), min_length=1)
    like_for_like: bool = False  # whether every method gets the bias step with its guarded intervals
    questions: list[Any] = Field(default_factory=QUESTIONS.copy)  # those that the report answers

    @field_validator("intervals")
    @classmethod
    def _each_once(cls, intervals: tuple[Intervals, ...]) -> tuple[Intervals, ...]:
        return tuple(kind for kind in INTERVALS if kind in intervals)


def builtin_configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted((BUILTIN / "configs").glob("*.yaml"))}


def read_config(source: str | Path | Mapping[str, Any], **overrides: Any) -> Config:
    return Config.configure(*read_settings(source, **overrides))


def read_settings(source: str | Path | Mapping[str, Any], **overrides: Any) -> tuple[dict[str, Any], str]:
    """Return the settings of a built-in config, a YAML file or a mapping, and its name for messages.

    An override replaces a setting, unless it is None. Plug-ins are added to the config's.
    """
    if isinstance(source, Mapping):
        settings = dict(source)
        where = "the config"
    else:
        path = builtin_configs().get(str(source), Path(source))
        settings = _read_file(path)
        where = path.name
    given = {key: value for key, value in overrides.items() if value is not None}
    if isinstance(settings.get("plugins"), list):
        given["plugins"] = [*settings["plugins"], *given.get("plugins", [])]
    return settings | given, where


def read_plain_words(settings: dict[str, Any], model: type[Validated]) -> dict[str, Any]:
    """Read the words of all settings but the lists of entries, whose options' types are not known yet."""
    return settings | as_declared({key: value for key, value in settings.items() if key not in _ENTRY_LISTS}, model)


def _read_file(path: Path) -> dict[str, Any]:
    if not path.is_file():
        if path.suffix or path.parent.name:
            raise InputError(f"There is no config file {path}.")
        raise unknown("config", path, builtin_configs())
    content = read_yaml(path)
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold 'key: value' pairs, such as 'datasets: [simulated]'.")
    settings = {"name": path.stem} | read_plain_words(content, Config)
    if "plugins" in settings:
        settings["plugins"] = _beside(path.parent, settings["plugins"])
    for options in _dataset_options(settings.get("datasets")):
        for key in options.keys() & _PATH_OPTIONS:
            options[key] = _beside(path.parent, options[key])
    return settings


def _dataset_options(entries: object) -> list[dict[str, Any]]:
    """Return the options of each data set that has some. What has another shape is refused later."""
    if not isinstance(entries, list):
        return []
    values = [value for entry in entries if isinstance(entry, dict) for value in entry.values()]
    return [value for value in values if isinstance(value, dict)]


def _beside(folder: Path, path: object) -> object:
    """Make a path, or a list of them, relative to the config's folder, where such a file exists."""
    if isinstance(path, list):
        return [_beside(folder, item) for item in path]
    with suppress(OSError, ValueError):  # Some text can be no file's name.
        if isinstance(path, str) and not is_null(path) and (folder / path).exists():
            return str(folder / path)
    return path
