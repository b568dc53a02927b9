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
    text: str
    confidence: float | None = None  # the probability of this reply, where the annotator gives one
    origin: str | None = None  # when and how it was made, as JSON


class FailedCall(NamedTuple):
    """Why a prompt got no reply."""

    reason: str
    is_outage: bool = False  # the fault lies with the server, not with this prompt


class Labeller(Protocol):
    def replies(self, prompts: Sequence[str]) -> list[Reply | None]:
        """One reply for each prompt, in order; None where there is none."""

    def calls(self, prompts: Sequence[str]) -> int:
        """How many calls `replies` would make."""

    def preview(self, prompts: Sequence[str]) -> str:
        """What `replies` would do, without doing it."""


def today() -> str:
    return datetime.now(UTC).date().isoformat()


def origin(**facts: object) -> str:
    """The origin of a reply that is made now."""
    return json.dumps({"date": today(), **facts})


def bare(text: str) -> str:
    """A reply without its case and the quotes, emphasis or full stop around it."""
    return " ".join(text.strip(_DECORATION).casefold().split())


class LabelSet:
    """The answers that are allowed. Nothing is guessed: "not positive" is no label."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.names = tuple(labels)
        self._by_spelling = {bare(label): label for label in labels}
        if len(labels) < 2 or len(self._by_spelling.keys() - {""}) < len(labels):
            raise InputError(
                "--labels needs two or more labels that differ in more than case and punctuation, "
                f"as in --labels positive,negative; it has {listing(labels) or 'none'}."
            )

    def read(self, reply: str) -> str:
        return self._by_spelling.get(bare(reply), UNCLASSIFIED)
