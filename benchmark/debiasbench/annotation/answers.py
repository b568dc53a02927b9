"""The interface that all annotators share, and the reading of a reply as a label."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from string import whitespace
from typing import NamedTuple, Protocol

from debiasbench.core.errors import InputError, listing
from debiasbench.core.records.labels import UNCLASSIFIED

_DECORATION = whitespace + "\"'`“”‘’*.,:;!()[]"


class Reply(NamedTuple):
    """What an annotator answered to one prompt."""

    text: str
    confidence: float | None = None  # The probability of this reply, where the annotator gives one.
    origin: str | None = None  # When and how it was made, as JSON.


class FailedCall(NamedTuple):
    """Why a prompt got no reply."""

    reason: str
    is_outage: bool = False  # The fault lies with the server, and not with this prompt.


class Labeller(Protocol):
    """Whatever answers prompts: a language model behind its cache, or a classical learner."""

    def replies(self, prompts: Sequence[str]) -> list[Reply | None]:
        """Return each prompt's reply, in order, with None where there is none."""

    def calls(self, prompts: Sequence[str]) -> int:
        """Count the calls that `replies` would make."""

    def preview(self, prompts: Sequence[str]) -> str:
        """Say what `replies` would do, without doing it."""


def today() -> str:
    return datetime.now(UTC).date().isoformat()


def make_origin(**facts: object) -> str:
    """Return the origin of a reply that is made now."""
    return json.dumps({"date": today(), **facts})


def bare(text: str) -> str:
    """Return a reply without its case, and without the quotes, emphasis or full stop around it."""
    return " ".join(text.strip(_DECORATION).casefold().split())


class LabelSet:
    """The answers that are allowed."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.names = tuple(labels)
        self._by_spelling = {bare(label): label for label in labels}
        if len(labels) < 2 or len(self._by_spelling) < len(labels) or "" in self._by_spelling:
            raise InputError(
                "--labels needs two or more labels that differ in more than case and punctuation, "
                f"as in --labels positive,negative; it has {listing(labels) or 'none'}."
            )

    def read(self, reply: str) -> str:
        """Return the label that a reply spells. Nothing is guessed, so "not positive" is unclassified."""
        return self._by_spelling.get(bare(reply), UNCLASSIFIED)
