"""Reading a chat completion: the answer without the reasoning before it, and its probability."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from debiasbench.annotation.answers import FailedCall, Reply, bare
from debiasbench.annotation.endpoint.faults import FILTERED

_ScoredToken = Mapping[str, Any]  # It holds the "token", its "logprob", and its alternatives' in "top_logprobs".

_REASONING = re.compile(
    r".*(</(think|thinking|thought|reasoning)>|\[/THINK\]|<channel\|>|<\|channel\|>final<\|message\|>)", re.DOTALL
)
_OPEN_REASONING = re.compile(r"\s*(<(think|thinking|thought|reasoning)>|\[THINK\]|<\|channel)")
_CONTROL_TOKEN = re.compile(r"<[^<>]*>")


def final_answer(text: str) -> str:
    """Return what follows any reasoning, or nothing if the reasoning never ends.

    Only the closing tag is looked for, since the model's template may have written the opening one.
    """
    reasoning = _REASONING.match(text)
    if reasoning:
        text = text[reasoning.end() :].lstrip()
    return "" if _OPEN_REASONING.match(text) else text


def spells_a_label(text: str, labels: Sequence[str]) -> bool:
    return bare(text) in map(bare, labels)


def begins_a_label(text: str, labels: Sequence[str]) -> bool:
    """Say whether more words or letters could turn this text into a label."""
    start = bare(text)
    return any(label != start and label.startswith(start) for label in map(bare, labels))


def read_choice(choice: Mapping[str, Any], labels: Sequence[str], limit_name: str | None) -> Reply | FailedCall:
    """Read a completion's choice. `limit_name` is the field by which the user limited the reply's tokens, if any."""
    ending = str(choice.get("finish_reason"))
    if ending.startswith("content_filter"):
        return FailedCall(FILTERED)
    message = choice["message"]
    content = message.get("content") or message.get("refusal") or ""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part["type"] == "text")
    text = final_answer(content)

    # A user may allow just enough tokens for a label, so that every reply ends at the limit.
    just_fits = limit_name and spells_a_label(text, labels) and not begins_a_label(text, labels)
    if ending in ("length", "model_length") and not just_fits:
        remedy = "raise it with --request max_tokens=N"
        if limit_name:
            remedy = f"raise {limit_name} in --request, or leave it out"
        return FailedCall(f"the reply was cut off at the token limit; {remedy}, and check the server's context length")
    if not text.strip():
        return FailedCall("the reply holds reasoning but no answer" if content.strip() else "empty reply")

    tokens = (choice.get("logprobs") or {}).get("content") or ()
    storable = text.encode(errors="replace").decode()  # JSON may hold half of a surrogate pair.
    return Reply(storable, _answer_probability(bare(text), tokens))


def _answer_probability(answer: str, tokens: Sequence[_ScoredToken]) -> float | None:
    """Return the probability of a bare answer, or None if the tokens do not spell it.

        P(answer) = Π_t Σ_a P(a | the tokens before t)

    t runs over the tokens that add to the answer's bare spelling. a runs over t and those of its alternatives that
    spell the same, as "Yes" and " yes" do, or that finish the answer at once.
    """
    written = ""
    probability = 1.0
    for token in _answer_tokens(answer, tokens):
        spelt = bare(written + token["token"])
        if spelt != bare(written):
            alternatives = [*(token.get("top_logprobs") or ()), token]
            logprobs = {alternative["token"]: alternative["logprob"] for alternative in alternatives}
            alike = [logprob for text, logprob in logprobs.items() if bare(written + text) in (spelt, answer)]
            probability *= min(sum(map(math.exp, alike)), 1.0)
        if spelt == answer:
            return probability
        written += token["token"]
    return None


def _answer_tokens(answer: str, tokens: Sequence[_ScoredToken]) -> list[_ScoredToken]:
    """Return the tokens from the answer on. Those of the reasoning come first, and may spell the answer too."""

    def blank(control: re.Match[str]) -> str:
        """Spaces hide a control token such as <|end|>, and keep every other token in its place."""
        return control[0] if control[0] in answer else " " * len(control[0])

    if not answer:
        return []
    texts = [token["token"].casefold() for token in tokens]
    before, found, after = _CONTROL_TOKEN.sub(blank, "".join(texts)).rpartition(answer)
    if not found or bare(after):
        return []
    ends = accumulate(map(len, texts))
    return [token for token, end in zip(tokens, ends, strict=True) if end > len(before)]
