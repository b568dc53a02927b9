"""Noticing that a server dropped the front of a prompt and answered all the same, as Ollama does.

No rule of thumb gives a prompt's tokens exactly. But if a few more words at its front leave the server's count
unchanged, the front was not read. That test costs a call, so it is made only where there is cause for doubt.
"""

from collections.abc import Callable
from dataclasses import dataclass

from debiasbench.annotation.prompts import Messages, size

_EXTRA_WORDS = "This line is not a part of the task.\n\n"
_SHORT = 1_000  # bytes that fit any context
_MOST_BYTES_PER_TOKEN = 10


@dataclass
class Truncation:
    """What one run has learnt of how much the server reads."""

    most_bytes: int = _SHORT
    most_tokens: int = 0
    was_seen: bool = False

    def befell(self, messages: Messages, tokens: int, count: Callable[[Messages], int]) -> bool:
        """`tokens` is the server's count for these messages, and `count` asks for another."""
        if not self._is_doubtful(messages, tokens):
            return False
        first, *rest = messages
        if count([{**first, "content": _EXTRA_WORDS + first["content"]}, *rest]) == tokens:
            self.was_seen = True
            return True
        self.most_bytes, self.most_tokens = max(self.most_bytes, size(messages)), max(self.most_tokens, tokens)
        return False

    def _is_doubtful(self, messages: Messages, tokens: int) -> bool:
        is_placeholder = tokens * _MOST_BYTES_PER_TOKEN < min(size(messages[-1:]), _SHORT)  # such as 0 for every call
        if size(messages) <= max(_SHORT, tokens) or is_placeholder:
            return False
        is_round = (tokens + 1) % 512 <= 4  # Ollama keeps its whole context or half, give or take a few tokens
        return self.was_seen or is_round or size(messages) > self.most_bytes or tokens > self.most_tokens
