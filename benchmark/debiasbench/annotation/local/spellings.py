"""The probability that a model's reply begins with a label, however it is spelt."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np

from debiasbench.core.errors import InputError
from debiasbench.core.records.arrays import Floats

TokenIds = tuple[int, ...]
# This maps prompts and a begun reply to next-token probabilities, of shape (prompts, len(reply) + 1, vocabulary).
NextTokens = Callable[[list[TokenIds], TokenIds], Floats]

_OPENINGS = ("", " ", "**")
_CASES: list[Callable[[str], str]] = [str, str.lower, str.capitalize, str.title, str.upper]
_NEGLIGIBLE = 1e-3  # A spelling that cannot have this share of the likeliest one's probability counts as zero.


class LabelSpellings:
    """The labels in a model's vocabulary: in each usual case, and after a space or in bold."""

    def __init__(self, labels: Sequence[str], tokenizer: Any) -> None:
        by_label = [_tokenised_spellings(label, tokenizer) for label in labels]
        distinct = set().union(*by_label)
        is_ambiguous = len(distinct) < sum(map(len, by_label))
        if is_ambiguous or not all(by_label):
            raise InputError("This model's vocabulary cannot spell the --labels, or tell them apart. Use plain words.")

        self._spellings = sorted(distinct, key=lambda spelling: (len(spelling), spelling))
        # (spellings, labels): whether this spelling is one of that label's.
        self._spells = np.array([[spelling in of_label for of_label in by_label] for spelling in self._spellings])
        self.longest = len(self._spellings[-1])

    def label_probabilities(self, prompts: list[TokenIds], predict: NextTokens) -> Floats:
        """Return the probability that each prompt's reply begins with each label, with shape (prompts, labels).

        It is the sum over the label's spellings. Where one spelling begins another, as 1 does 10, a reply counts for
        the longer alone.
        """
        probabilities = self._spelling_probabilities(prompts, predict)
        for place, spelling in reversed(list(enumerate(self._spellings))):
            is_longer = [other != spelling and other[: len(spelling)] == spelling for other in self._spellings]
            remainder = probabilities[:, place] - probabilities[:, is_longer].sum(axis=1)
            probabilities[:, place] = np.maximum(remainder, 0)
        return probabilities @ self._spells

    def _spelling_probabilities(self, prompts: list[TokenIds], predict: NextTokens) -> Floats:
        """Return Π_t P(token t | the tokens before it) for each spelling, with shape (prompts, spellings).

        A pass of the network over one spelling also scores the start of every other, up to the first token in which
        they differ. That bounds the other's probability from above, and it gets a pass of its own only for the prompts
        where the bound is not negligible.
        """
        bounds = np.ones((len(prompts), len(self._spellings)))
        is_exact = np.zeros_like(bounds, dtype=bool)
        for place, spelling in enumerate(self._spellings):
            likeliest = (bounds * is_exact).max(axis=1)
            rows = np.flatnonzero(~is_exact[:, place] & (bounds[:, place] > _NEGLIGIBLE * likeliest))
            if not len(rows):
                continue
            next_tokens = predict([prompts[row] for row in rows], spelling[:-1])
            for column, other in enumerate(self._spellings):
                start = _scored_start(other, spelling[:-1])
                probability = next_tokens[:, range(len(start)), start].prod(axis=1, dtype=float)
                bounds[rows, column] = np.minimum(bounds[rows, column], probability)
                is_exact[rows, column] |= start == other
        return bounds * is_exact


def _scored_start(spelling: TokenIds, reply: TokenIds) -> TokenIds:
    """Return the start of a spelling that a pass over a begun reply scores: what the two share, and one token more."""
    n_shared = 0
    for token, replied in zip(spelling, reply, strict=False):
        if token != replied:
            break
        n_shared += 1
    return spelling[: n_shared + 1]


def _tokenised_spellings(label: str, tokenizer: Any) -> set[TokenIds]:
    """Return those of a label's spellings that the vocabulary can write."""
    spellings = set()
    for opening, case in product(_OPENINGS, _CASES):
        tokens = tuple(tokenizer.encode(opening + case(label), add_special_tokens=False))
        if tokens and tokenizer.unk_token_id not in tokens:
            spellings.add(tokens)
    return spellings
