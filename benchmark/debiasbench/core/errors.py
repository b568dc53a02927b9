"""The two kinds of expected error: bad input, and a fit that has no answer."""

import unicodedata
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import TypeVar

Item = TypeVar("Item")


class InputError(ValueError):
    """Something that the user can fix. The message names the cause and the remedy."""


class FitError(Exception):
    """A method has no estimate on this sample. Reads as "kind: detail"."""

    kind = "failed"

    @property
    def detail(self) -> str:
        return super().__str__()

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}"


class SeparationError(FitError):
    kind = "separation"


class SingularError(FitError):
    kind = "singular design"


class NoRootError(FitError):
    kind = "no root"


class MissingClassError(FitError):
    kind = "missing class"


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote a few values for a message."""
    quoted = [repr(value if len(value) <= 60 else value[:57] + "...") for value in map(str, values)]
    more = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def unknown(kind: str, name: object, valid: Iterable[object]) -> InputError:
    """The error for a misspelt name, with the nearest valid one."""
    names = {str(option).casefold(): str(option) for option in valid}
    nearest = get_close_matches(str(name)[:200].casefold(), names, n=1, cutoff=0.5)
    if nearest:
        remedy = f"Did you mean {names[nearest[0]]!r}?"
    elif names:
        remedy = f"Choose from {listing(names.values(), most=20)}."
    else:
        remedy = "There are none to choose."
    return InputError(f"Unknown {kind} {listing([name])}. {remedy}")


def find_name(kind: str, name: str, valid: Collection[str]) -> str:
    """The valid name that was meant: this one, or the only one that differs from it in case alone."""

    def folded(text: object) -> str:
        return unicodedata.normalize("NFC", str(text)).casefold()

    if name in valid:
        return name
    fitting = list(dict.fromkeys(option for option in valid if folded(option) == folded(name)))
    if len(fitting) > 1:
        raise InputError(f"The {kind} {name!r} could be {listing(fitting)}. Type it exactly.")
    if not fitting:
        raise unknown(kind, name, valid)
    return fitting[0]


def once_each(pairs: Iterable[tuple[str, Item]], where: str) -> dict[str, Item]:
    """Pairs as a dictionary, which would otherwise silently keep the last of two values for one key."""
    found: dict[str, Item] = {}
    for key, value in pairs:
        if found.setdefault(key, value) != value:
            raise InputError(f"{key!r} is given two values in {where}: {listing([found[key], value])}. Give it one.")
    return found
