"""Noticing that a server dropped the front of a prompt and answered all the same, as Ollama does.

No rule of thumb gives a prompt's tokens exactly. But if a few more words at its front leave the server's count
unchanged, the front was not read. That test costs a call, so it is made only where there is cause for doubt.
"""

from collections.abc import Callable
from dataclasses import dataclass

from debiasbench.annotation.prompts import Messages, text_bytes

_EXTRA_WORDS = "This line is not a part of the task.\n\n"
_SHORT = 1_000  # So many bytes fit any context.
_MOST_BYTES_PER_TOKEN = 10


@dataclass
class TruncationCheck:
    """The test, with what one run has learnt of how much the server reads."""

    # These are the most that the server is known to have read whole.
    most_bytes: int = _SHORT
    most_tokens: int = 0
    has_cut_any: bool = False

    def was_cut(self, messages: Messages, n_tokens: int, count_tokens: Callable[[Messages], int]) -> bool:
        """Say whether the server shortened messages of which it read `n_tokens`. `count_tokens` makes another call."""
        if not self._is_doubtful(messages, n_tokens):
            return False
        first, *rest = messages
        longer = [first | {"content": _EXTRA_WORDS + first["content"]}, *rest]
        if count_tokens(longer) == n_tokens:
            self.has_cut_any = True
            return True
        self.most_bytes = max(self.most_bytes, text_bytes(messages))
        self.most_tokens = max(self.most_tokens, n_tokens)
        return False

    def _is_doubtful(self, messages: Messages, n_tokens: int) -> bool:
        n_bytes = text_bytes(messages)
        if n_bytes <= max(_SHORT, n_tokens):
            return False
        if n_tokens * _MOST_BYTES_PER_TOKEN < min(text_bytes(messages[-1:]), _SHORT):
            return False  # The count is a placeholder, such as 0 for every call.
        is_round = (n_tokens + 1) % 512 <= 4  # Ollama keeps its whole context or half, give or take a few tokens.
        is_longest_yet = n_bytes > self.most_bytes or n_tokens > self.most_tokens
        return self.has_cut_any or is_round or is_longest_yet
