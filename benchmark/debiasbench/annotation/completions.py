"""Reading a chat completion: the answer without the reasoning before it, and its probability."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from debiasbench.annotation.answers import FailedCall, Reply, bare
from debiasbench.annotation.faults import FILTERED

_REASONING = re.compile(
    r".*(</(think|thinking|thought|reasoning)>|\[/THINK\]|<channel\|>|<\|channel\|>final<\|message\|>)", re.DOTALL
)
_OPEN_REASONING = re.compile(r"\s*(<(think|thinking|thought|reasoning)>|\[THINK\]|<\|channel)")
_CONTROL_TOKEN = re.compile(r"<[^<>]*>")


def final_answer(text: str) -> str:
    """What follows any reasoning; nothing if the reasoning never ends. A template may have written its opening tag."""
    if reasoning := _REASONING.match(text):
        text = text[reasoning.end() :].lstrip()
    return "" if _OPEN_REASONING.match(text) else text


def begins_a_label(text: str, labels: Sequence[str]) -> bool:
    """Whether more words or letters could turn this text into a label."""
    return any(label != bare(text) and label.startswith(bare(text)) for label in map(bare, labels))


def read_choice(choice: Mapping[str, Any], labels: Sequence[str], limit: str | None) -> Reply | FailedCall:
    """`limit` is the request's field that limits the reply's tokens, if the user set one."""
    ending = str(choice.get("finish_reason"))
    if ending.startswith("content_filter"):
        return FailedCall(FILTERED)
    content = choice["message"].get("content") or choice["message"].get("refusal") or ""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part["type"] == "text")
    text = final_answer(content)
    # A user may allow just enough tokens for a label, so that every reply ends at the limit.
    is_label = bare(text) in map(bare, labels) and not begins_a_label(text, labels)
    if ending in ("length", "model_length") and not (limit and is_label):
        remedy = f"raise {limit} in --request, or leave it out" if limit else "raise it with --request max_tokens=N"
        return FailedCall(f"the reply was cut off at the token limit; {remedy}, and check the server's context length")
    if not text.strip():
        return FailedCall("the reply holds reasoning but no answer" if content.strip() else "empty reply")
    tokens = (choice.get("logprobs") or {}).get("content") or ()
    return Reply(text.encode(errors="replace").decode(), _confidence(bare(text), tokens))


def _confidence(target: str, tokens: Sequence[Mapping[str, Any]]) -> float | None:
    """The probability of the answer, pooling at each token the alternatives that spell the same ("Yes", " yes")."""
    written, probability = "", 1.0
    for token in _from_answer(target, tokens):
        spelt = bare(written + token["token"])
        if spelt != bare(written):
            options = {option["token"]: option["logprob"] for option in [*(token.get("top_logprobs") or ()), token]}
            alike = [logprob for option, logprob in options.items() if bare(written + option) in (spelt, target)]
            probability *= min(sum(map(math.exp, alike)), 1.0)
        written += token["token"]
        if spelt == target:
            return probability
    return None


def _from_answer(target: str, tokens: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """The tokens from the answer on. Those of the reasoning come first, and may spell the answer too."""
    texts = [token["token"].casefold() for token in tokens]
    whole = "".join(texts)
    masked = _CONTROL_TOKEN.sub(lambda match: match[0] if match[0] in target else " " * len(match[0]), whole)
    before, found, after = masked.rpartition(target) if target else ("", "", "")
    if not found or bare(after):
        return []
    return [token for token, end in zip(tokens, accumulate(map(len, texts)), strict=True) if end > len(before)]
