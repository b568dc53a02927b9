"""The one interface that data sets, methods, models and samplers share."""

import reprlib
from collections.abc import Mapping
from typing import Any, ClassVar, Self, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError

from debiasbench.core.adapters.containment import contained
from debiasbench.core.adapters.option_text import split_outside_brackets, write_options
from debiasbench.core.errors import InputError, unknown


def brief(value: object) -> str:
    """A value for a message, however large or nested it is."""
    short = reprlib.Repr()
    short.maxlevel = 3
    short.maxstring = short.maxother = 80
    return short.repr(value)[:300]


class Validated(BaseModel):
    """Typed settings, with messages written for people."""

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True, defer_build=True)
    splits_lists: ClassVar[bool] = True  # Whether one value, or the text a+b, may stand for any field's list.

    @classmethod
    def configure(cls, settings: object, where: str) -> Self:
        """Validate a mapping of settings. `where` says in messages whose they are, as in "method 'dsl'"."""
        if not isinstance(settings, Mapping):
            raise InputError(f"Expected 'key: value' pairs in {where}, not {brief(settings)}.")
        values = dict(settings)
        for key, value in settings.items():
            if key not in cls.model_fields:
                raise unknown(f"key in {where}:", key, cls.model_fields)
            field = cls.model_fields[key]
            is_list = isinstance(field.default, tuple) or get_origin(field.annotation) in (tuple, list)
            if cls.splits_lists and is_list and isinstance(value, str | int | float):
                values[key] = split_outside_brackets(value, "+") if isinstance(value, str) else [value]
        with contained(f"Setting up {where}"):  # A plug-in may have validators of its own.
            try:
                return cls.model_validate(values)
            except ValidationError as error:
                raise _first_problem(error, where) from None


def _first_problem(error: ValidationError, where: str) -> InputError:
    problem = error.errors()[0]
    reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["loc"]:
        where = f"{problem['loc'][0]!r} in {where}"
        if problem["type"] not in ("missing", "value_error"):
            reason += f" (got {brief(problem['input'])})"
    if not reason.endswith("?"):
        reason += "."
    return InputError(f"Invalid {where}: {reason}")


class Adapter(Validated):
    """A name, a citation, a summary (the docstring's first line) and options (the typed fields)."""

    kind: ClassVar[str]
    name: ClassVar[str]
    citation: ClassVar[str] = ""

    @classmethod
    def summary(cls) -> str:
        return (cls.__doc__ or "").strip().partition("\n")[0]

    @property
    def changed_options(self) -> dict[str, Any]:
        """The options that differ from their defaults, or have none."""
        return {
            key: getattr(self, key)
            for key, field in type(self).model_fields.items()
            if field.is_required() or getattr(self, key) != field.get_default(call_default_factory=True)
        }

    @property
    def options_key(self) -> str:
        """A hash that is equal for equal options, also where those are objects such as learners or tables."""
        import joblib

        return joblib.hash(self.changed_options)

    @property
    def title(self) -> str:
        """The name with any changed options, as the command line takes it."""
        return f"{self.name}:{self.variant}" if self.variant else self.name

    @property
    def variant(self) -> str:
        """The changed options as `key=value,…`."""
        return write_options(self.changed_options)
