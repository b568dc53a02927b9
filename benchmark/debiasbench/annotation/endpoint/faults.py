"""What an endpoint's errors say, and what each means for the run."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any

from debiasbench.annotation.answers import FailedCall
from debiasbench.core.errors import InputError

BAD_REQUEST = (400, 413, 422)  # These statuses may blame one request alone.
FILTERED = "blocked by the endpoint's content filter"

# Servers disagree on the status of these faults, so their words decide.
_FILTER = r"content[ _-]?(filter|policy|management)|moderation|flagged|prohibited_content"
_KEY = r"api[ _-]?key|authenticat"
_CREDIT = r"credit balance|insufficient[ _](credit|balance|funds)|billing"
_REPLY_TOO_DEAR = r"(?s)fewer max_tokens(?!.*can only afford 0\b)"  # With no token affordable, no limit would help.


@dataclass
class Rejected(Exception):
    """The server answered with an error."""

    status: int
    message: str
    code: str = ""  # The error's own code, and the parameter that it blames.

    @classmethod
    def read(cls, status: int, body: Any) -> "Rejected":
        """Read the body of an error, in the shape that any of the usual servers gives it."""
        if isinstance(body, list) and body:  # Gemini wraps it in a list.
            body = body[0]
        error = error_in(body) or body
        if not isinstance(error, dict):
            return cls(status, str(error or "no reason given"))
        metadata = error.get("metadata")  # OpenRouter keeps its provider's words here.
        providers_words = metadata.get("raw") if isinstance(metadata, dict) else None
        message = f"{error.get('message') or error} {providers_words or ''}"
        return cls(status, message, f"{error.get('code')} {error.get('param')}")

    def mentions(self, pattern: str, prompt: str = "") -> bool:
        """Say whether the error holds a pattern. Words that it may be quoting from the prompt do not count."""
        matches = re.finditer(pattern, f"{self.message} {self.code}".lower())
        return any(match[0] not in prompt.lower() for match in matches)

    def failure(self, url: str, has_key: bool, prompt: str) -> FailedCall:
        """Return this call's failure. A fault that no other prompt could escape is raised instead."""
        status = self.status
        mentions = partial(self.mentions, prompt=prompt)
        words = " ".join(self.message.split())[:200].rstrip(".")
        said = f"HTTP {status}: {words}"
        is_vague = status in (400, 403)

        if status != 401 and mentions(_FILTER):
            return FailedCall(f"{FILTERED} ({said})")
        if status == 401 or (is_vague and mentions(_KEY)):
            # The server's words are left out, because they may quote a part of the key.
            raise InputError(
                f"{url} {'refused the key' if has_key else 'needs a key'} (HTTP {status}). "
                "Put a valid one in an environment variable, and name that with --key-variable."
            )
        if status == 402 and mentions(_REPLY_TOO_DEAR):
            raise InputError(
                f"{url} sets credit aside for the longest reply that a request allows, and the account has too little "
                f"for that ({said}). Allow fewer tokens with --request max_tokens=N, which asks every row anew. "
                "Or add credit and run the same command, which keeps the answers so far."
            )
        if status == 402 or mentions("insufficient_quota") or (is_vague and mentions(_CREDIT)):
            raise InputError(
                f"The account at {url} has no credit ({said}). The answers so far are cached: "
                "add credit and run the same command."
            )
        if status < 400 or status in (404, 405):
            raise InputError(f"{url} answered {said}. Check --endpoint (most end in /v1) and --model.")
        if status == 429:
            return FailedCall(f"rate limit or quota ({said}); wait, or lower --concurrency", is_outage=True)
        return FailedCall(said, is_outage=status not in BAD_REQUEST)


def error_in(body: Any) -> Any:
    """Return the error that a body reports, beside its choices or within the first, whatever the HTTP status."""
    match body:
        case {"error": error} if error:
            return error
        case {"choices": [{"error": error}, *_]} if error:
            return error
        case {"choices": [{"finish_reason": "error" | "abort" | "insufficient_system_resource" as reason}, *_]}:
            return f"the server broke off its reply ({reason})"
    return None
