"""The probability that a model's reply begins with a label, however it is spelt."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from debiasbench.core.errors import InputError
from debiasbench.core.records.arrays import Floats

Tokens = tuple[int, ...]
# Maps prompts and the start of a reply to next-token probabilities, of shape (prompts, len(reply) + 1, vocabulary).
Predict = Callable[[list[Tokens], Tokens], Floats]

_OPENINGS = ("", " ", "**")
_CASES = (str, str.lower, str.capitalize, str.title, str.upper)
_NEGLIGIBLE = 1e-3


class Spellings:
    """The labels in a model's vocabulary: in each usual case, and after a space or in bold."""

    def __init__(self, labels: Sequence[str], tokenizer: Any) -> None:
        spelt = [_spellings(label, tokenizer) for label in labels]
        self._tokens = sorted(set().union(*spelt), key=lambda tokens: (len(tokens), tokens))
        self._owners = np.array([[tokens in own for own in spelt] for tokens in self._tokens])
        if not all(spelt) or self._owners.sum() > len(self._tokens):
            raise InputError("This model's vocabulary cannot spell the --labels, or tell them apart. Use plain words.")
        self.longest = len(self._tokens[-1])

    def probabilities(self, prompts: list[Tokens], predict: Predict) -> Floats:
        """(prompts, labels). Where one spelling begins another, as 1 does 10, a reply counts for the longer alone."""
        found = self._read(prompts, predict)
        for i, tokens in reversed(list(enumerate(self._tokens))):
            longer = [j for j, other in enumerate(self._tokens) if j != i and other[: len(tokens)] == tokens]
            found[:, i] = np.maximum(found[:, i] - found[:, longer].sum(axis=1), 0)
        return found @ self._owners

    def _read(self, prompts: list[Tokens], predict: Predict) -> Floats:
        """(prompts, spellings). A spelling gets a pass of its own only where its start is likely enough to matter."""
        bounds = np.ones((len(prompts), len(self._tokens)))  # the probability of as much of each as has been read
        is_whole = np.zeros_like(bounds, dtype=bool)
        for i, tokens in enumerate(self._tokens):
            best = (bounds * is_whole).max(axis=1)
            rows = np.flatnonzero(~is_whole[:, i] & (bounds[:, i] > _NEGLIGIBLE * best))
            if not len(rows):
                continue
            steps = predict([prompts[row] for row in rows], tokens[:-1])
            for j, other in enumerate(self._tokens):
                read = other[: 1 + max(n for n in range(min(len(tokens), len(other))) if other[:n] == tokens[:n])]
                bounds[rows, j] = np.minimum(bounds[rows, j], steps[:, range(len(read)), read].prod(1, dtype=float))
                is_whole[rows, j] |= read == other
        return bounds * is_whole


def _spellings(label: str, tokenizer: Any) -> set[Tokens]:
    texts = (opening + case(label) for opening in _OPENINGS for case in _CASES)
    encoded = (tuple(tokenizer.encode(text, add_special_tokens=False)) for text in texts)
    return {tokens for tokens in encoded if tokens and tokenizer.unk_token_id not in tokens}
