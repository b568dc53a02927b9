"""Which of an endpoint's answers in a cache from version 0.1 are still sound.

That version stored a reply without asking how it ended or how much of the prompt was read, so only the text can tell.
"""

from collections.abc import Sequence
from urllib.parse import urlsplit

from debiasbench.annotation.answers import Reply
from debiasbench.annotation.endpoint.completions import begins_a_label, final_answer, spells_a_label
from debiasbench.annotation.prompts import Instructions, text_bytes

FORMER_LIMIT = {"max_tokens": 32}  # That version added this to the default request.
_LEAST_BYTES_PER_TOKEN = 2
_SMALLEST_CONTEXT = 2_048  # In tokens, among Ollama's defaults.


def salvage(prompt: str, reply: Reply, instructions: Instructions, url: str, limit: object) -> Reply | None:
    """Return the answer in a reply, unless it may have been cut off at `limit` tokens or its prompt shortened."""
    # Ollama shortens prompts, and speaks plain HTTP. The services that charge for a call do neither.
    is_long = text_bytes(instructions.messages(prompt)) > _SMALLEST_CONTEXT * _LEAST_BYTES_PER_TOKEN
    if is_long and urlsplit(url).scheme == "http":
        return None

    text = final_answer(reply.text)
    if not spells_a_label(text, instructions.labels):
        may_be_cut = isinstance(limit, int) and len(reply.text.encode()) >= limit * _LEAST_BYTES_PER_TOKEN
        if may_be_cut or not _looks_finished(text.strip(), instructions.labels):
            return None
    # A confidence that covers the reasoning is not the label's.
    return reply if text == reply.text else Reply(text)


def _looks_finished(text: str, labels: Sequence[str]) -> bool:
    """Say whether this is a sentence with its full stop, or one word such as "neutral"."""
    is_word = text.isascii() and text.isalnum()
    is_sentence = text.endswith((".", "!", "?"))
    return (is_word or is_sentence) and not begins_a_label(text, labels)
