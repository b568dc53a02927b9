"""Reading the texts that a repeatable flag was given as a mapping. Each reader serves as an `Option.read`."""

import csv
from collections.abc import Sequence

from debiasbench.core.errors import InputError, once_each
from debiasbench.core.options import Option


def misuse(option: Option, text: str) -> InputError:
    return InputError(f"{option.flag} takes {option.metavar}, as in {option.example}, not {text!r}.")


def read_pairs(texts: Sequence[str], option: Option) -> dict[str, str]:
    """Read `KEY=VALUE,KEY=VALUE`. A key is an answer or a column, so it may hold any bracket or an equals sign."""
    pairs = []
    for text in texts:
        for item in text.split(","):
            key, _, value = item.rpartition("=")
            if not key.strip():
                raise InputError(f"Expected KEY=VALUE[,KEY=VALUE…] in {option.flag}, not {text!r}.")
            pairs.append((key.strip(), value.strip()))
    return once_each(pairs, option.flag)


def read_lists(texts: Sequence[str], option: Option) -> dict[str, list[str]]:
    """Read `NAME=ITEM,ITEM`. Quotes keep a comma within an item, and a name that is given again gains more items."""
    lists: dict[str, list[str]] = {}
    for text in texts:
        name, _, listed = text.partition("=")
        if not (name.strip() and listed.strip()):
            raise misuse(option, text)
        [items] = csv.reader([" ".join(listed.splitlines())], skipinitialspace=True)
        lists.setdefault(name.strip(), []).extend(map(str.strip, items))
    return lists


def read_assignments(texts: Sequence[str], option: Option) -> dict[str, str]:
    """Read one `NAME=VALUE` from each text. The value may hold commas."""
    values: dict[str, str] = {}
    for text in texts:
        name, _, value = map(str.strip, text.partition("="))
        if not (name and value) or name in values:
            flag = option.flag
            raise InputError(f"Each {flag} takes its own name and a value, as in {flag} {option.example}.")
        values[name] = value
    return values
