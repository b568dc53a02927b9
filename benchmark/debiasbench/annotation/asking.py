"""Asking a language model only for the replies that the cache lacks."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from debiasbench.annotation.answers import FailedCall, Reply
from debiasbench.annotation.cache import ReplyCache, open_cache
from debiasbench.annotation.prompts import Instructions, text_bytes
from debiasbench.core.errors import InputError
from debiasbench.core.notes import note

Receiver = Callable[[str, Reply | FailedCall], None]  # It takes a prompt and what came of it.

_MOST_FAILURES_IN_A_ROW = 8
# A dry run estimates the tokens from these two.
_BYTES_PER_TOKEN = 4
_TOKENS_PER_MESSAGE = 4


@dataclass(frozen=True)
class LanguageModel(ABC):
    """An annotator that is slow or costly to ask."""

    instructions: Instructions

    @property
    @abstractmethod
    def settings(self) -> Mapping[str, object]:
        """Everything besides the prompt that a reply depends on. A change to it hides the replies in users' caches."""

    @abstractmethod
    def ask(self, prompts: Sequence[str], receive: Receiver) -> None:
        """Pass each prompt and its outcome to `receive`, one at a time, as they arrive. It may raise to stop."""

    def look_up(self, prompts: Sequence[str], cache: ReplyCache) -> dict[str, Reply]:
        """Return the cached replies that may be used, by prompt."""
        return cache.find(prompts)


@dataclass(frozen=True)
class CachedModel:
    """A language model as a `Labeller`. Equal prompts are asked once, and empty ones never."""

    model: LanguageModel
    path: Path
    skip_failed: bool

    def replies(self, prompts: Sequence[str]) -> list[Reply | None]:
        distinct = _distinct_prompts(prompts)
        with open_cache(self.path, self.model.settings) as cache:
            found = self.model.look_up(distinct, cache)
            missing = [prompt for prompt in distinct if prompt not in found]
            note(f"{len(distinct):,} distinct prompts: {len(found):,} cached in {self.path}, {len(missing):,} to ask.")
            failures = self._ask(missing, cache) if missing else []
            found |= cache.find(missing)

        if failures:
            reasons = "; ".join(f"{reason} ({count:,})" for reason, count in Counter(failures).most_common(3))
            summary = f"{len(failures):,} of {len(missing):,} calls failed: {reasons}."
            if not found:
                raise InputError(f"{summary} No row has an answer.")
            if not self.skip_failed:
                raise InputError(
                    f"{summary} The other answers are cached: run the same command to ask for these alone, "
                    "or add --skip-failed to go on without them."
                )
            note(f"{summary} Going on without them.")
        return [found.get(prompt) for prompt in prompts]

    def calls(self, prompts: Sequence[str]) -> int:
        return len(self._uncached(_distinct_prompts(prompts)))

    def preview(self, prompts: Sequence[str]) -> str:
        distinct = _distinct_prompts(prompts)
        conversation = self.model.instructions.messages
        calls = [conversation(prompt) for prompt in self._uncached(distinct)]
        n_tokens = sum(map(text_bytes, calls)) // _BYTES_PER_TOKEN + _TOKENS_PER_MESSAGE * sum(map(len, calls))
        n_cached = len(distinct) - len(calls)

        paragraphs = [f"[{message['role']}]\n{message['content']}" for message in conversation(distinct[0])]
        paragraphs.append(f"{len(calls):,} calls, with about {n_tokens:,} input tokens; {n_cached:,} more are cached.")
        return "\n\n".join(paragraphs)

    def _uncached(self, prompts: list[str]) -> list[str]:
        """Return the prompts that would have to be asked, without creating a cache."""
        if not self.path.exists():
            return prompts
        with open_cache(self.path, self.model.settings) as cache:
            found = self.model.look_up(prompts, cache)
        return [prompt for prompt in prompts if prompt not in found]

    def _ask(self, prompts: Sequence[str], cache: ReplyCache) -> list[str]:
        """Store each reply as it arrives, and return the reason for each failure."""
        console = Console(stderr=True)
        columns = [*Progress.get_default_columns(), MofNCompleteColumn()]
        progress = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        bar = progress.add_task("Annotating", total=len(prompts))
        failures: list[str] = []
        in_a_row = 0

        def receive(prompt: str, outcome: Reply | FailedCall) -> None:
            nonlocal in_a_row
            progress.advance(bar)
            if isinstance(outcome, Reply):
                cache.store(prompt, outcome)
                in_a_row = 0
                return
            failures.append(outcome.reason)
            if outcome.is_outage or not self.skip_failed:
                in_a_row += 1
            if in_a_row >= _MOST_FAILURES_IN_A_ROW:
                hint = "" if outcome.is_outage else "; --skip-failed goes on past prompts that fail"
                raise InputError(
                    f"Stopped after {_MOST_FAILURES_IN_A_ROW} failed calls in a row: {outcome.reason}. "
                    f"The answers so far are cached, and the same command asks only for the rest{hint}."
                )

        with progress:
            self.model.ask(prompts, receive)
        return failures


def _distinct_prompts(prompts: Sequence[str]) -> list[str]:
    """Return each prompt once, leaving out the empty one."""
    return list(dict.fromkeys(filter(None, prompts)))
