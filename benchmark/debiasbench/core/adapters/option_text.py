"""An adapter's options as text: `key=value,key=a+b`.

Commas and plus signs separate only outside brackets, so a term is written as results name it. A value that this cannot
express, such as the term `C++:x`, is written as JSON: `term=["C++:x"]`.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from debiasbench.core.errors import InputError, once_each
from debiasbench.core.notes import spell

_STRING = r'"(?:\\.|[^"\\])*"'
_SINGLE_QUOTED = r"'(?:\\.|[^'\\])*'"
_BACKTICKED = r"`[^`]*`"
# A level may hold any character, so it runs to the bracket that ends its factor.
_LEVEL = r"\[.*?\](?=\s*(?:[:,+]|$))"
# A JSON list or object runs to the bracket that the next key follows.
_JSON_COLLECTION = rf'[\[{{](?:{_STRING}|[^"=])*?[\]}}](?=\s*(?:,\s*\w+\s*=|$))'

# A piece is a stretch of text that is never split, or else one character.
_PIECE = re.compile(rf"(?<==)(?:{_STRING}|{_JSON_COLLECTION})|{_BACKTICKED}|{_LEVEL}|.", re.DOTALL)
_PIECE_IN_CALL = re.compile(rf"{_STRING}|{_SINGLE_QUOTED}|{_BACKTICKED}|.", re.DOTALL)

# This option closes every quote and bracket, so an option before it that leaves one open takes it in.
_CLOSING_OPTION = 'next="`]"[]'


def split_outside_brackets(text: str, separator: str) -> list[str]:
    """Split at each separator that is in no call's parentheses, level's brackets or name's backticks."""
    parts = [""]
    position = 0
    open_calls = 0
    while position < len(text):
        match = (_PIECE_IN_CALL if open_calls else _PIECE).match(text, position)
        assert match
        piece = match[0]
        position = match.end()
        if piece == "(":
            open_calls += 1
        elif piece == ")" and open_calls:
            open_calls -= 1
        if piece == separator and not open_calls:
            parts.append("")
        else:
            parts[-1] += piece
    return parts


def read_options(text: str, where: str) -> dict[str, Any]:
    """The options by key. A list written `a+b` stays text, since only the adapter knows which options are lists."""
    pairs = []
    for item in split_outside_brackets(text, ","):
        key, equals, value = map(str.strip, item.partition("="))
        if not (key and equals):
            raise InputError(
                f"Expected KEY=VALUE[,KEY=VALUE…] in {where}, not {text!r}. Join a list's items with +, "
                'or write it as JSON: KEY=["a, b"].'
            )
        pairs.append((key, _read_value(value)))
    return once_each(pairs, where)


def _read_value(text: str) -> Any:
    if text == "null" or text.startswith(('"', "[", "{")):
        with suppress(ValueError):  # A term may start with a bracket too.
            return json.loads(text)
    return text


def write_options(options: Mapping[str, object]) -> str:
    """The text that `read_options` reads. An object, such as a learner, is only described."""
    return ",".join(f"{key}={_write_value(value)}" for key, value in options.items())


def _write_value(value: object) -> str:
    """Plain text if that reads back as the value, and otherwise JSON."""
    text = _without_quotes(value)
    if not _reads_back(text, value):
        with suppress(TypeError):
            return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text


def _without_quotes(value: object) -> str:
    if isinstance(value, tuple | list):
        return "+".join(map(_without_quotes, value))
    return " ".join(spell(value).split())


def _reads_back(text: str, value: object) -> bool:
    if value is None or isinstance(value, Mapping) or _read_value(text) != text:
        return False
    items = [f"key={text}", _CLOSING_OPTION]
    if split_outside_brackets(",".join(items), ",") != items:
        return False
    if isinstance(value, tuple | list):
        return split_outside_brackets(text, "+") == list(map(spell, value))
    return text == spell(value)
