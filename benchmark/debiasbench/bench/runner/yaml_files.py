"""Reading YAML so that a word stays as typed: `no`, `1.10` or `010` means what its option's type says."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import yaml
from pydantic import BaseModel

from debiasbench.core.errors import InputError

MAX_BYTES = 1_000_000
MAX_REPEATED = 100_000  # characters that aliases may add
MAX_DEPTH = 20


class Scalar(str):
    """Text as typed, which YAML would read as a boolean, a number, a date or null."""

    value: object


class _Loader(yaml.SafeLoader):
    """Keeps scalars as typed. Refuses a repeated key, and aliases that make much of little."""

    def __init__(self, stream: Any) -> None:
        super().__init__(stream)
        self.extents: dict[yaml.Node, tuple[int, int]] = {}  # each node's size and depth, with aliases written out
        self.repeated = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        node = super().compose_node(parent, index)
        assert node

        def refuse(problem: str) -> Exception:
            return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)

        if isinstance(event, yaml.AliasEvent):
            if node not in self.extents:
                raise refuse("an alias stands inside its own anchor")
            self.repeated += self.extents[node][0]
            if self.repeated > MAX_REPEATED:
                raise refuse(f"its aliases repeat over {MAX_REPEATED:,} characters, the limit,")
        elif isinstance(node, yaml.ScalarNode):
            self.extents[node] = 1 + len(node.value), 0
        else:
            parts = [part for pair in node.value for part in pair] if isinstance(node, yaml.MappingNode) else node.value
            sizes, depths = zip((1, 0), *(self.extents[part] for part in parts), strict=True)
            if max(depths) == MAX_DEPTH:
                raise refuse(f"it is nested over {MAX_DEPTH} deep, the limit,")
            self.extents[node] = sum(sizes), 1 + max(depths)
            if isinstance(node, yaml.MappingNode):
                _refuse_repeated_keys(node)
        return node

    def construct_as_typed(self, node: yaml.ScalarNode) -> str:
        text = self.construct_scalar(node)
        with suppress(KeyError, ValueError, AttributeError, IndexError, OverflowError):  # as for the date 2024-13-45
            scalar = Scalar(text)
            scalar.value = yaml.SafeLoader.yaml_constructors[node.tag](self, node)
            return scalar
        return text


for _tag in ("null", "bool", "int", "float", "timestamp", "value", "merge"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_as_typed)


def _refuse_repeated_keys(node: yaml.MappingNode) -> None:
    """YAML would silently keep the last."""
    seen = set()
    for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
        if key.value in seen:
            raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} is repeated", problem_mark=key.start_mark)
        seen.add(key.value)


def read_yaml(path: Path) -> object:
    """The file's content, with a `Scalar` wherever the meaning of a word is still open."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} has over {MAX_BYTES:,} bytes, the limit for a config.")
    try:
        with path.open("rb") as file:
            return yaml.load(file, _Loader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    except RecursionError:
        raise InputError(f"{path} is nested over {MAX_DEPTH} deep, the limit.") from None


def is_null(value: object) -> bool:
    return isinstance(value, Scalar) and value.value is None


def as_declared(options: Mapping[str, Any], model: type[BaseModel]) -> dict[str, Any]:
    """Settle each `Scalar` by the type of the model's field that it is for."""
    settled = {}
    for key, value in options.items():
        declared: Any = model.model_fields[key].annotation if key in model.model_fields else Any
        if key == "path" and declared is Any:  # which stands for a file or a DataFrame
            declared = str | None
        if isinstance(value, dict) and _is_text(declared):  # as in reference: {party: Tory}
            declared = dict[str, str]
        settled[key] = _settle(value, declared, key)
    return settled


def _settle(value: Any, declared: Any, option: str) -> Any:
    kinds = _alternatives(declared)
    if type(value) in (dict, list) and _is_text(declared):
        raise InputError(f"{option!r} holds a list or mapping where a single value belongs.")
    if type(value) is dict:
        for kind in kinds:
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                return as_declared(value, kind)
        keys, items = next((get_args(kind) for kind in kinds if len(get_args(kind)) == 2), (Any, Any))
        return {_settle(key, keys, option): _settle(item, items, option) for key, item in value.items()}
    # One value may stand for a list of one.
    members = [member for kind in kinds if get_origin(kind) is not Literal for member in get_args(kind)]
    if type(value) is list:
        by_place = len(members) == len(value) and ... not in members
        return [_settle(item, members[i * by_place] if members else Any, option) for i, item in enumerate(value)]
    if not isinstance(value, Scalar):
        return value
    kinds += _alternatives(members[0]) if members else []
    takes_value = type(value.value) in kinds or (type(value.value) is int and float in kinds)
    takes_text = any(
        value in get_args(kind) or (isinstance(kind, type) and issubclass(kind, str | PurePath)) for kind in kinds
    )
    return str(value) if takes_text and not takes_value else value.value


def _is_text(declared: Any) -> bool:
    return declared in (str, str | None)


def _alternatives(declared: Any) -> list[Any]:
    if get_origin(declared) is Annotated:
        return _alternatives(get_args(declared)[0])
    if get_origin(declared) in (Union, UnionType):
        return [kind for member in get_args(declared) for kind in _alternatives(member)]
    return [NoneType if declared is None else declared]
