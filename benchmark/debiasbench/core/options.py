"""Declaring an option once, as a typed field of an `Options` class with an `Option` in its annotation.

    weights: Annotated[str | None, Option("The rows' survey weights.", "COL", role=ColumnRole.NUMBERS)] = None

The flag, the Python keyword, the YAML key, the help and the columns to read all follow from that field. This module
and those that declare options import no numerical library, so that the command line starts at once.
"""

import inspect
import textwrap
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, InstanceOf, ValidationError, model_validator
from pydantic.fields import FieldInfo

from debiasbench.core.adapters.adapter import Adapter, Validated, brief
from debiasbench.core.adapters.option_text import split_outside_brackets
from debiasbench.core.errors import InputError, unknown
from debiasbench.core.notes import spell

Documented = TypeVar("Documented", bound=Callable[..., Any])
Intervals = Literal["guarded", "published"]  # Ours, which allow for unseen errors, or the method's own.


class ColumnRole(Enum):
    """How the columns that an option names are read."""

    VALUES = auto()  # As what they look like: numbers or words.
    NUMBERS = auto()  # As numbers, also where the file has value labels for them.
    CODES = auto()  # As typed, so that 1.1 and 1.10 differ.


@dataclass(frozen=True)
class Option:
    """What a field's type and default do not say about an option."""

    help: str
    metavar: str = ""  # It stands for the value in --help.
    panel: str = ""  # The heading under which --help shows it.
    flag: str = ""  # By default, the keyword with hyphens.
    role: ColumnRole | None = None  # Set if it names columns. Of a mapping, the values do.
    read: Callable[[Sequence[str], "Option"], Any] | None = None  # It turns the flag's texts into the value.
    example: str = ""  # A text for the flag, which a message about a wrong one shows.
    python: str = ""  # A value for the keyword, where that is written otherwise than the flag's text.
    is_repeatable: bool | None = None  # By default, the flag of a list or a mapping is.
    is_positional: bool = False
    is_secret: bool = False  # No message repeats its value.

    def completed(self, keyword: str, field: FieldInfo) -> "Option":
        """Fill in the flag and whether it may be repeated. The help gains any default that it does not speak of."""
        text = self.help
        if field.default and not field.is_required() and "default" not in text.casefold():
            text += f" Default: {str(field.default).removesuffix('.')}."
        is_repeatable = self.is_repeatable
        if is_repeatable is None:
            is_repeatable = get_origin(field.annotation) in (tuple, dict)
        return replace(self, help=text, flag=self.flag or f"--{keyword.replace('_', '-')}", is_repeatable=is_repeatable)


class Options(Validated):
    """A set of options. Wherever one is given as None, it has its default."""

    splits_lists = False  # Each field says for itself what may stand for its list.
    omitted: ClassVar[tuple[str, ...]] = ()  # The inherited fields that users cannot set.

    @model_validator(mode="before")
    @classmethod
    def _tidied(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        for name, option in cls.declared().items():
            # An unset variable in a shell would otherwise silently drop the weights or the probabilities.
            if option.metavar == "COL" and isinstance(given.get(name), str) and not given[name].strip():
                raise InputError(f"{option.flag} needs the name of a column, but is empty.")
        return {name: _as_plain_python(value) for name, value in given.items() if value is not None}

    @classmethod
    @cache
    def declared(cls) -> dict[str, Option]:
        """Each option by its keyword, completed with what follows from its field's name, type and default."""
        options = {}
        for name, field in cls.model_fields.items():
            for option in field.metadata:
                if isinstance(option, Option) and name not in cls.omitted:
                    options[name] = option.completed(name, field)
        return options

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> Self:
        """The options from a command's keywords. A message about a wrong value names its flag."""
        declared = cls.declared()
        for name in given:
            if name not in declared:
                raise unknown("option", name, declared)
        try:
            options = cls.model_validate(given)
        except ValidationError as error:
            problem = error.errors()[0]
            cause = problem.get("ctx", {}).get("error")
            if isinstance(cause, InputError):
                raise cause from None
            name = str(problem["loc"][0])
            option = declared[name]
            message = f"{name if option.is_positional else option.flag}: {problem['msg']}"
            if problem["type"] != "missing" and not option.is_secret:
                message += f" (got {brief(problem['input'])})"
            if option.python:
                message += f". In Python, write {name}={option.python}"
            raise InputError(f"{message}.") from None
        options.check_values()
        return options

    def check_values(self) -> None:
        """Refuse the values and the combinations that the types let through."""

    def columns_named(self, roles: Collection[ColumnRole] = tuple(ColumnRole)) -> list[str]:
        """The columns that the options with these roles name, in the order of the fields."""
        columns = []
        for name, option in self.declared().items():
            if option.role in roles:
                columns += _names_in(getattr(self, name))
        return columns

    def respelt(self, find: Callable[[str], str]) -> Self:
        """The same options, with `find(name)` in place of each name of a column."""
        with_columns = [name for name, option in self.declared().items() if option.role]
        return self.model_copy(update={name: _respelt(getattr(self, name), find) for name in with_columns})


def _as_plain_python(value: Any) -> Any:
    """NumPy's and pandas' arrays and numbers become lists and numbers. A set is sorted, so that results repeat."""
    if isinstance(value, dict):
        return {key: _as_plain_python(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value.tolist() if hasattr(value, "tolist") else value


def _names_in(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = tuple(value.values())
    if isinstance(value, tuple):
        return [name for item in value for name in _names_in(item)]
    return [value] if value else []


def _respelt(value: Any, find: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _respelt(item, find) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(find, value))
    return value and find(value)


def documented(options: type[Options]) -> Callable[[Documented], Documented]:
    """Add every option's help to the docstring of the command that takes them."""

    def add_help(command: Documented) -> Documented:
        lines = [inspect.cleandoc(command.__doc__ or ""), "", "Args:"]
        for name, option in sorted(options.declared().items(), key=lambda item: not item[1].is_positional):
            entry = f"{name}: {option.help}"
            if option.python:
                entry += f" As in {name}={option.python}."
            lines.append(textwrap.fill(entry, 110, initial_indent=" " * 4, subsequent_indent=" " * 8))
        command.__doc__ = "\n".join(lines)
        return command

    return add_help


def one_of(kind: str, choices: object) -> BeforeValidator:
    """For a field with these literal choices: answer any other value with the nearest of them."""

    def check(value: object) -> object:
        if value not in get_args(choices):
            raise unknown(kind, value, get_args(choices))
        return value

    return BeforeValidator(check)


def _as_list(value: object) -> object:
    is_single = isinstance(value, str | Mapping | BaseModel) or not isinstance(value, Iterable)
    return [value] if is_single else value


def _split_at_plus(value: object) -> object:
    return split_outside_brackets(value, "+") if isinstance(value, str) else _as_list(value)


ONE_OR_MORE = BeforeValidator(_as_list)  # One value stands for a list of one.
JOINED_BY_PLUS = BeforeValidator(_split_at_plus)  # So does it here, but the text a+b stands for two.
AS_TEXT = BeforeValidator(spell)  # A number or a path stands for its text.
ADAPTER = "NAME[:KEY=VALUE,…]"

Texts = Annotated[tuple[str, ...], ONE_OR_MORE]
AdapterSpec = str | InstanceOf[Adapter] | dict[str, Any]  # A name with any options, or the adapter itself.

# The options that several products share.
Methods = Annotated[
    tuple[AdapterSpec, ...],
    ONE_OR_MORE,
    Option("A method to run, in place of the default ones.", ADAPTER, flag="--method", python='["dsl:folds=10"]'),
]
Plugins = Annotated[tuple[Path, ...], ONE_OR_MORE, Option("A Python file with more adapters.", "FILE", flag="--plugin")]
