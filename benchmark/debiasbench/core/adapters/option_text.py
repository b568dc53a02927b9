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
# A level may hold any character, so it runs to the bracket that ends its factor.
_LEVEL = r"\[.*?\](?=\s*(?:[:,+]|$))"
_JSON_COLLECTION = rf'[\[{{](?:{_STRING}|[^"=])*?[\]}}](?=\s*(?:,\s*\w+\s*=|$))'
_PIECE = re.compile(rf"(?<==)(?:{_STRING}|{_JSON_COLLECTION})|`[^`]*`|{_LEVEL}|.", re.DOTALL)
_PIECE_IN_CALL = re.compile(rf"{_STRING}|'(?:\\.|[^'\\])*'|`[^`]*`|.", re.DOTALL)


def split_outside_brackets(text: str, separator: str) -> list[str]:
    """Split at each separator that is in no call's parentheses, level's brackets or name's backticks."""
    parts = [""]
    position = depth = 0
    while position < len(text):
        match = (_PIECE_IN_CALL if depth else _PIECE).match(text, position)
        assert match
        piece, position = match[0], match.end()
        if piece == "(":
            depth += 1
        elif piece == ")" and depth:
            depth -= 1
        if piece == separator and not depth:
            parts.append("")
        else:
            parts[-1] += piece
    return parts


def read_options(text: str, where: str) -> dict[str, Any]:
    """The options by key. A list written `a+b` stays text, since only the adapter knows which options are lists."""
    pairs = []
    for item in split_outside_brackets(text, ","):
        key, equals, value = item.partition("=")
        if not (key.strip() and equals):
            raise InputError(
                f"Expected KEY=VALUE[,KEY=VALUE…] in {where}, not {text!r}. Join a list's items with +, "
                'or write it as JSON: KEY=["a, b"].'
            )
        pairs.append((key.strip(), _read_value(value.strip())))
    return once_each(pairs, where)


def write_options(options: Mapping[str, object]) -> str:
    """The text that `read_options` reads. An object, such as a learner, is only described."""
    items = []
    for key, value in options.items():
        text = _plain(value)
        if not _reads_back(text, value):
            with suppress(TypeError):
                text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        items.append(f"{key}={text}")
    return ",".join(items)


def _read_value(text: str) -> Any:
    if text == "null" or text.startswith(('"', "[", "{")):
        with suppress(ValueError):  # A term may start with a bracket too.
            return json.loads(text)
    return text


def _plain(value: object) -> str:
    if isinstance(value, tuple | list):
        return "+".join(map(_plain, value))
    return " ".join(spell(value).split())


def _reads_back(text: str, value: object) -> bool:
    """Whether the plain text means this value, and leaves no bracket or quote open to take in the next option."""
    if value is None or isinstance(value, Mapping) or _read_value(text) != text:
        return False
    following = 'next="`]"[]'
    if split_outside_brackets(f"key={text},{following}", ",") != [f"key={text}", following]:
        return False
    if isinstance(value, tuple | list):
        return split_outside_brackets(text, "+") == [spell(item) for item in value]
    return text == spell(value)
