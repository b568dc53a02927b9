"""Reading YAML so that a word such as `no`, `1.10` or `010` means what its option's type says."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, TypeAdapter

from debiasbench.core.errors import InputError
from debiasbench.core.options import Options

MAX_BYTES = 1_000_000
MAX_REPEATED = 100_000  # characters that aliases may add
MAX_DEPTH = 20
_TEXT_OPTIONS = str, str | None, dict[str, str]


class Word(str):
    """Text as typed, which YAML would read as a boolean, a number, a date or null."""

    meaning: object


class _Loader(yaml.SafeLoader):
    def construct_word(self, node: yaml.ScalarNode) -> str:
        word = Word(self.construct_scalar(node))
        try:
            word.meaning = yaml.SafeLoader.yaml_constructors[node.tag](self, node)
        except Exception:  # It only looks like a value, as the date 2024-13-45 does.
            return str(word)
        return word

    def construct_document(self, node: yaml.Node) -> Any:
        _refuse_excess(node)
        return super().construct_document(node)


for _tag in ("null", "bool", "int", "float", "timestamp", "value", "merge"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_word)


def read_yaml(path: Path) -> object:
    """Return the file's content, with a `Word` wherever the meaning is still open."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} has over {MAX_BYTES:,} bytes, the limit for a config.")
    try:
        with path.open("rb") as file:
            return yaml.load(file, _Loader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    except RecursionError:
        raise InputError(f"{path} is nested over {MAX_DEPTH} deep, the limit.") from None


def _refuse_excess(root: yaml.Node) -> None:
    """Refuse aliases that make much of little."""
    seen = set()
    repeated = 0
    for node in _written_out(root, []):
        if node in seen:
            repeated += 1 + len(node.value) if isinstance(node, yaml.ScalarNode) else 1
        if repeated > MAX_REPEATED:
            raise _refusal(node, f"its aliases repeat over {MAX_REPEATED:,} characters, the limit,")
        seen.add(node)


def _written_out(node: yaml.Node, parents: list[yaml.Node]) -> Iterator[yaml.Node]:
    """Yield every node, as often as aliases repeat it. Refuse a cycle, deep nesting and a repeated key."""
    yield node
    if isinstance(node, yaml.ScalarNode):
        return
    if node in parents:
        raise _refusal(node, "an alias stands inside its own anchor")
    if len(parents) == MAX_DEPTH:
        raise _refusal(node, f"it is nested over {MAX_DEPTH} deep, the limit,")
    children = node.value
    if isinstance(node, yaml.MappingNode):
        _refuse_repeated_keys(node)
        children = chain(*node.value)
    for child in children:
        yield from _written_out(child, [*parents, node])


def _refuse_repeated_keys(mapping: yaml.MappingNode) -> None:
    """YAML would keep the last without a word."""
    names = set()
    for key, _ in mapping.value:
        if isinstance(key, yaml.ScalarNode):
            if key.value in names:
                raise _refusal(key, f"the key {key.value!r} is repeated")
            names.add(key.value)


def _refusal(node: yaml.Node, problem: str) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def is_null(value: object) -> bool:
    return isinstance(value, Word) and value.meaning is None


def as_declared(options: Mapping[str, Any], model: type[BaseModel]) -> dict[str, Any]:
    """Read each `Word` as YAML does if its option's type takes that value. Otherwise it stays as typed."""
    return {key: _read_option(key, value, model) for key, value in options.items()}


def _read_option(key: str, value: Any, model: type[BaseModel]) -> Any:
    if is_null(value) and issubclass(model, Options):  # There, None stands for any option's default.
        return None
    declared: Any = model.model_fields[key].annotation if key in model.model_fields else Any
    if key == "path" and declared is Any:  # It stands for a file or a DataFrame.
        declared = str | None
    items = value.values() if isinstance(value, dict) else [value]
    if declared in _TEXT_OPTIONS and any(isinstance(item, list | dict) for item in items):
        raise InputError(f"{key!r} holds a list or mapping where a single value belongs.")
    # One value may stand for a list of one.
    return _read_words(value, lambda candidate: _has_type(candidate, declared) or _has_type([candidate], declared))


def _read_words(value: Any, fits: Callable[[object], bool]) -> Any:
    """`fits` says whether the option would take something in this value's place."""
    if isinstance(value, Word):
        return value.meaning if fits(value.meaning) else str(value)
    if type(value) is list:
        return [_read_words(item, lambda candidate: fits([candidate])) for item in value]
    if type(value) is not dict:
        return value
    read = {}
    for key, item in value.items():
        name = _read_words(key, lambda _: fits(0))  # Keys are text, unless the place takes anything, even a number.
        read[name] = _read_words(item, lambda candidate, key=key: fits({key: candidate}))  # type: ignore[misc]
    return read


def _has_type(value: object, declared: Any) -> bool:
    """JSON's strict rules take a list for a tuple and an integer for a float, but no boolean for a number."""
    try:
        _validator(declared).validate_json(json.dumps([value]), strict=True)
    except (ValueError, TypeError):  # JSON has no dates, and pydantic reads them from text.
        return False
    return True


@cache
def _validator(declared: Any) -> TypeAdapter[Any]:
    """A list of the type takes a config even where the type is a model with its own."""
    return TypeAdapter(list[declared], config=ConfigDict(arbitrary_types_allowed=True))
