"""Asking a model only for the replies that the cache lacks."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from debiasbench.annotation.answers import FailedCall, Reply
from debiasbench.annotation.cache import Cache, open_cache
from debiasbench.annotation.prompts import Task, size
from debiasbench.core.errors import InputError
from debiasbench.core.notes import note

Record = Callable[[str, Reply | FailedCall], None]
_MOST_FAILURES_IN_A_ROW = 8
_BYTES_PER_TOKEN = 4
_TOKENS_PER_MESSAGE = 4


class LanguageModel(ABC):
    """Something that is slow or costly to ask."""

    task: Task

    @property
    @abstractmethod
    def settings(self) -> Mapping[str, object]:
        """Everything besides the prompt that a reply depends on."""

    @property
    def former_settings(self) -> Mapping[str, object] | None:
        """The settings under which version 0.1 cached this model's replies, if some of those need `salvage`."""
        return None

    def salvage(self, prompt: str, reply: Reply) -> Reply | None:
        """What is sound in a reply that was cached under the former settings."""
        return None

    @abstractmethod
    def ask(self, prompts: Sequence[str], record: Record) -> None:
        """Pass each prompt and its outcome to `record`, one at a time, as they arrive. `record` may raise to stop."""


@dataclass(frozen=True)
class CachedModel:
    """A model as a `Labeller`. Equal prompts are asked once, and empty ones never."""

    model: LanguageModel
    path: Path
    skip_failed: bool = False

    def replies(self, prompts: Sequence[str]) -> list[Reply | None]:
        distinct = _distinct(prompts)
        with open_cache(self.path, self.model.settings) as cache:
            found = self._find(distinct, cache)
            missing = [prompt for prompt in distinct if prompt not in found]
            note(f"{len(distinct):,} distinct prompts: {len(found):,} cached in {self.path}, {len(missing):,} to ask.")
            failures = self._ask(missing, cache) if missing else []
            found |= cache.find(missing)
        if failures:
            self._report(failures, len(missing), bool(found))
        return [found.get(prompt) for prompt in prompts]

    def calls(self, prompts: Sequence[str]) -> int:
        return len(self._missing(prompts))

    def preview(self, prompts: Sequence[str]) -> str:
        distinct = _distinct(prompts)
        calls = list(map(self.model.task.messages, self._missing(prompts)))
        tokens = sum(map(size, calls)) // _BYTES_PER_TOKEN + _TOKENS_PER_MESSAGE * sum(map(len, calls))
        shown = [f"[{message['role']}]\n{message['content']}" for message in self.model.task.messages(distinct[0])]
        cached = len(distinct) - len(calls)
        counts = f"{len(calls):,} calls, with about {tokens:,} input tokens; {cached:,} more are cached."
        return "\n\n".join([*shown, counts])

    def _missing(self, prompts: Sequence[str]) -> list[str]:
        distinct, found = _distinct(prompts), {}
        if self.path.exists():
            with open_cache(self.path, self.model.settings) as cache:
                found = self._find(distinct, cache)
        return [prompt for prompt in distinct if prompt not in found]

    def _find(self, prompts: Sequence[str], cache: Cache) -> dict[str, Reply]:
        found = cache.find(prompts)
        if settings := self.model.former_settings:
            former = cache.under(settings).find(prompt for prompt in prompts if prompt not in found)
            found |= {prompt: sound for prompt, reply in former.items() if (sound := self.model.salvage(prompt, reply))}
        return found

    def _ask(self, prompts: Sequence[str], cache: Cache) -> list[str]:
        """Store each reply as it arrives. Returns the reason for each failure."""
        console = Console(stderr=True)
        columns = [*Progress.get_default_columns(), MofNCompleteColumn()]
        failures: list[str] = []
        in_a_row = 0
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
            bar = progress.add_task("Annotating", total=len(prompts))

            def record(prompt: str, outcome: Reply | FailedCall) -> None:
                nonlocal in_a_row
                progress.advance(bar)
                if isinstance(outcome, Reply):
                    cache.store(prompt, outcome)
                    in_a_row = 0
                    return
                failures.append(outcome.reason)
                in_a_row += outcome.is_outage or not self.skip_failed
                if in_a_row >= _MOST_FAILURES_IN_A_ROW:
                    raise InputError(
                        f"Stopped after {_MOST_FAILURES_IN_A_ROW} failed calls in a row: {outcome.reason}. "
                        "The answers so far are cached, and the same command asks only for the rest"
                        + ("." if outcome.is_outage else "; --skip-failed goes on past prompts that fail.")
                    )

            self.model.ask(prompts, record)
        return failures

    def _report(self, failures: list[str], asked: int, has_answers: bool) -> None:
        reasons = "; ".join(f"{reason} ({count:,})" for reason, count in Counter(failures).most_common(3))
        summary = f"{len(failures):,} of {asked:,} calls failed: {reasons}."
        if not has_answers:
            raise InputError(f"{summary} No row has an answer.")
        if not self.skip_failed:
            raise InputError(
                f"{summary} The other answers are cached: run the same command to ask for these alone, "
                "or add --skip-failed to go on without them."
            )
        note(f"{summary} Going on without them.")


def _distinct(prompts: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, prompts)))
