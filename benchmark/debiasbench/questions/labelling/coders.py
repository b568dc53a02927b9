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
_SHORTEST_PART = 3  # A shorter name counts only as a whole word.


def coder_of(titles: Sequence[str], names: Sequence[str]) -> str:
    """Return the coder whom the first title that names anyone names. They are a sheet's tab, file and folders."""
    by_words = {_words(name): name for name in names}
    texts = [_words(_OUR_WORDS.sub("", title)) for title in titles]
    whole = [[words for words in by_words if words in text] for text in texts]
    parts = [[words for words in by_words if _is_part(words.strip(), text)] for text in texts]
    for title, found in zip([*titles, *titles], whole + parts, strict=True):
        longest = [by_words[words] for words in found if sum(words.strip() in other for other in found) == 1]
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


def _is_part(name: str, text: str) -> bool:
    return len(name) >= _SHORTEST_PART and not name[-1].isdigit() and name in text


def check_names(names: Sequence[str]) -> None:
    """Refuse names that could not be part of a file's name, or could not be told apart there."""
    for name in names:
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
