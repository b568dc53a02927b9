"""Coders' names: whose a sheet is, and which rows each of them gets."""

import re
from collections.abc import Sequence

import numpy as np

from debiasbench.core.errors import InputError, listing
from debiasbench.core.records.arrays import Bools
from debiasbench.core.records.ratings import UNNAMED
from debiasbench.inputs.cells import tidy_text

_OUR_WORDS = re.compile(r"^labels$|round-\d+")  # These are in every sheet's tab or file name, and name no coder.
_WORD = re.compile(r"[^\W\d_]+|\d+")
_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])")  # Here a word starts in sheetOfName.


def coder_of(titles: Sequence[str], names: Sequence[str]) -> str:
    """Return the first coder whose name is a word of one of a sheet's titles: its tab, its file and its folders."""
    by_words = {_words(name): name for name in names}
    for title in titles:
        plain = _OUR_WORDS.sub("", title)
        text = _words(plain) + _words(_CAPITAL.sub(" ", plain))
        found = [words for words in by_words if words in text]
        longest = [by_words[words] for words in found if sum(words in other for other in found) == 1]
        if len(longest) > 1:
            raise InputError(
                f"The name {title!r} holds those of the coders {listing(longest)}. Keep one of them in it."
            )
        if longest:
            return longest[0]
    return UNNAMED


def _words(text: str) -> str:
    """Return a text's runs of letters and of digits, in lower case and each between spaces."""
    return f" {' '.join(_WORD.findall(tidy_text(text).casefold()))} "


def check_names(names: Sequence[str]) -> None:
    """Refuse names that could not be part of a file's name, or could not be told apart there."""
    for name in names:
        if "," in name:
            raise InputError(f"--coder takes one name, not {name!r}. Repeat it for each coder.")
        if not re.fullmatch(r'[^\W_][^<>:"/\\|?*\x00-\x1f]{0,59}', name) or _OUR_WORDS.search(name):
            raise InputError(f"--coder {name!r} cannot be part of a sheet's file name. Use letters and digits.")
    if len(set(map(_words, names))) < len(names):
        raise InputError(f"The coders {listing(names)} need names that differ by more than case and punctuation.")


def assign(n_rows: int, coders: Sequence[str], overlap: float, rng: np.random.Generator) -> dict[str, Bools]:
    """Mark each coder's rows. A random share goes to all of them, and the rest are dealt out evenly at random."""
    coders = coders or [UNNAMED]
    n_shared = max(round(overlap * n_rows), int(overlap > 0))
    turns = rng.permutation(n_rows) - n_shared
    shares = {name: (turns < 0) | (turns % len(coders) == place) for place, name in enumerate(coders)}
    return {name: rows for name, rows in shares.items() if rows.any()}
