"""Text for people. Notes and progress go to stderr, so that stdout holds results alone."""

import sys
from collections.abc import Sequence

_KEPT = "\n\u200c\u200d"  # Persian, Indic scripts and emoji are spelt with the joiners


def printable(text: object) -> str:
    """Text with control characters made harmless, so that users' data cannot steer a terminal."""
    plain = str(text)
    if plain.isprintable():
        return plain
    return "".join(character if character.isprintable() or character in _KEPT else " " for character in plain)


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def spell(value: object) -> str:
    """A value as text, with whole numbers shown as integers."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def series(items: Sequence[str]) -> str:
    """Join words as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
