"""Which of an endpoint's answers in a cache from version 0.1 are still sound.

That version stored a reply without asking how it ended or how much of the prompt was read, so only the text can tell.
"""

from collections.abc import Sequence
from urllib.parse import urlsplit

from debiasbench.annotation.answers import Reply, bare
from debiasbench.annotation.completions import begins_a_label, final_answer
from debiasbench.annotation.prompts import Task, size

FORMER_LIMIT = {"max_tokens": 32}
_LEAST_BYTES_PER_TOKEN = 2
_SMALLEST_CONTEXT = 2_048  # tokens, among Ollama's defaults


def salvage(prompt: str, reply: Reply, task: Task, url: str, limit: object) -> Reply | None:
    """The answer in this reply, unless the reply may have been cut off at `limit` tokens or its prompt shortened."""
    # Ollama speaks plain HTTP, and the services that charge for a call do not.
    if urlsplit(url).scheme == "http" and size(task.messages(prompt)) > _SMALLEST_CONTEXT * _LEAST_BYTES_PER_TOKEN:
        return None
    text = final_answer(reply.text)
    may_be_cut = isinstance(limit, int) and len(reply.text.encode()) >= limit * _LEAST_BYTES_PER_TOKEN
    if bare(text) not in map(bare, task.labels) and (may_be_cut or not _looks_finished(text.strip(), task.labels)):
        return None
    # A confidence that covers the reasoning is not the label's.
    return reply if text == reply.text else Reply(text)


def _looks_finished(text: str, labels: Sequence[str]) -> bool:
    """A sentence with its full stop, or one word such as "neutral"."""
    ends = (text.isascii() and text.isalnum()) or text.endswith((".", "!", "?"))
    return ends and not begins_a_label(text, labels)
