"""What an endpoint's errors say, and what each means for the run."""

import re
from dataclasses import dataclass
from typing import Any

from debiasbench.annotation.answers import FailedCall
from debiasbench.core.errors import InputError

BAD_REQUEST = (400, 413, 422)  # the statuses that may blame one request alone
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
    code: str = ""

    @classmethod
    def read(cls, status: int, body: Any) -> "Rejected":
        """Gemini wraps its error in a list, and OpenRouter keeps its provider's words in the metadata."""
        error = body[0] if isinstance(body, list) and body else body
        error = (error_in(error) or error) if isinstance(error, dict) else error
        if not isinstance(error, dict):
            return cls(status, str(error or "no reason given"))
        metadata = error.get("metadata")
        raw = metadata.get("raw") if isinstance(metadata, dict) else None
        message = f"{error.get('message') or error} {raw or ''}"
        return cls(status, message, f"{error.get('code')} {error.get('param')}")

    def mentions(self, pattern: str, prompt: str = "") -> bool:
        """Words that the server may be quoting from the prompt do not count."""
        return any(
            match[0] not in prompt.lower() for match in re.finditer(pattern, f"{self.message} {self.code}".lower())
        )

    def failure(self, url: str, has_key: bool, prompt: str) -> FailedCall:
        """This call's failure. A fault that no other prompt could escape is raised instead."""
        status = self.status
        said = f"HTTP {status}: {' '.join(self.message.split())[:200].rstrip('.')}"
        is_vague = status in (400, 403)
        if status != 401 and self.mentions(_FILTER, prompt):
            return FailedCall(f"{FILTERED} ({said})")
        if status == 401 or (is_vague and self.mentions(_KEY, prompt)):
            # The server's words are left out, because they may quote a part of the key.
            raise InputError(
                f"{url} {'refused the key' if has_key else 'needs a key'} (HTTP {status}). "
                "Put a valid one in an environment variable, and name that with --key-variable."
            )
        if status == 402 and self.mentions(_REPLY_TOO_DEAR, prompt):
            raise InputError(
                f"{url} sets credit aside for the longest reply that a request allows, and the account has too little "
                f"for that ({said}). Allow fewer tokens with --request max_tokens=N, which asks every row anew. "
                "Or add credit and run the same command, which keeps the answers so far."
            )
        if (
            status == 402
            or self.mentions("insufficient_quota", prompt)
            or (is_vague and self.mentions(_CREDIT, prompt))
        ):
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
    """The error that a body reports, beside its choices or within the first, whatever the HTTP status."""
    if not isinstance(body, dict):
        return None
    choices = body.get("choices")
    choice = choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else {}
    if error := body.get("error") or choice.get("error"):
        return error
    if (reason := choice.get("finish_reason")) in ("error", "abort", "insufficient_system_resource"):
        return f"the server broke off its reply ({reason})"
    return None
