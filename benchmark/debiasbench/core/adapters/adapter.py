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
    short.maxlevel, short.maxstring, short.maxother = 3, 80, 80
    return short.repr(value)[:300]


class Validated(BaseModel):
    """Typed settings, with messages written for people."""

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True, defer_build=True)
    unsplit: ClassVar[tuple[str, ...]] = ()  # the lists whose items may hold a plus sign

    @classmethod
    def configure(cls, settings: object, where: str) -> Self:
        if not isinstance(settings, Mapping):
            raise InputError(f"Expected 'key: value' pairs in {where}, not {brief(settings)}.")
        values = dict(settings)
        for key, value in settings.items():
            if key not in cls.model_fields:
                raise unknown(f"key in {where}:", key, cls.model_fields)
            field = cls.model_fields[key]
            is_list = isinstance(field.default, tuple) or get_origin(field.annotation) in (tuple, list)
            if is_list and isinstance(value, str | int | float):
                is_split = isinstance(value, str) and key not in cls.unsplit
                values[key] = split_outside_brackets(str(value), "+") if is_split else [value]  # a list, written as a+b
        with contained(f"Setting up {where}"):  # a plug-in may have validators
            return cls._validate(values, where)

    @classmethod
    def _validate(cls, values: Mapping[str, Any], where: str) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
            key = f"{problem['loc'][0]!r} in {where}" if problem["loc"] else where
            reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
            if problem["loc"] and problem["type"] not in ("missing", "value_error"):
                reason += f" (got {brief(problem['input'])})"
            raise InputError(f"Invalid {key}: {reason}{'' if reason.endswith('?') else '.'}") from None


class Adapter(Validated):
    """A name, a citation, a summary (the docstring's first line) and options (the typed fields)."""

    kind: ClassVar[str]
    name: ClassVar[str]
    citation: ClassVar[str] = ""

    @classmethod
    def summary(cls) -> str:
        return (vars(cls).get("__doc__") or "").strip().partition("\n")[0]

    @property
    def changed_options(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        fields = type(self).model_fields
        defaults = {key: f.get_default(call_default_factory=True) for key, f in fields.items() if not f.is_required()}
        return {key: value for key, value in self if key not in defaults or value != defaults[key]}

    @property
    def options_key(self) -> str:
        """Equal for equal options, also where those are objects such as learners or tables."""
        from joblib import hash as deep_hash

        return deep_hash(self.changed_options)

    @property
    def title(self) -> str:
        """The name with any changed options, as the command line takes it."""
        return f"{self.name}:{self.variant}" if self.variant else self.name

    @property
    def variant(self) -> str:
        """The changed options as `key=value,…`."""
        return write_options(self.changed_options)
