"""A chat endpoint as a language model: what is asked of it, with which key, and under which settings it is cached."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from threading import Event
from urllib.parse import urlsplit

from debiasbench.annotation.answers import Reply
from debiasbench.annotation.asking import LanguageModel, Receiver
from debiasbench.annotation.cache import ReplyCache
from debiasbench.annotation.endpoint.calls import Caller, RequestFields, request_fields
from debiasbench.annotation.endpoint.client import OPENAI_HOST, open_client
from debiasbench.annotation.endpoint.salvage import FORMER_LIMIT, salvage
from debiasbench.annotation.endpoint.workers import call_all
from debiasbench.annotation.options import AnnotatorOptions
from debiasbench.core.errors import InputError
from debiasbench.core.notes import note

_RESERVED_FIELDS = {"model", "messages", "stream"}
_REFUSALS = {
    "logprobs": "The endpoint refuses to give log-probabilities, so these answers have no confidence.",
    "temperature": "The endpoint refuses a temperature of 0, so these answers are sampled at its own.",
}


@dataclass(frozen=True)
class Endpoint(LanguageModel):
    """The model that the options name, at their endpoint."""

    options: AnnotatorOptions

    def __post_init__(self) -> None:
        if not _is_base_url(self.options.endpoint):
            raise InputError(
                "--endpoint takes a base URL with no password or query, such as http://localhost:11434/v1. "
                "A key goes in an environment variable, named with --key-variable."
            )
        reserved = _RESERVED_FIELDS.intersection(self.options.request)
        if reserved:
            raise InputError(f"--request cannot set {min(reserved)!r}.")

    @property
    def settings(self) -> Mapping[str, object]:
        # The last entry sets these replies apart from those of version 0.1, which may have been cut off.
        return self._settings_for(request_fields(self.options.request)) | {"replies": "whole"}

    def _settings_for(self, fields: RequestFields) -> dict[str, object]:
        url = self.options.endpoint.rstrip("/")
        return {"endpoint": url, "model": self.options.model, "request": fields, **asdict(self.instructions)}

    def look_up(self, prompts: Sequence[str], cache: ReplyCache) -> dict[str, Reply]:
        """Return the cached replies, and for the other prompts those of version 0.1 that are sound."""
        found = cache.find(prompts)
        request = self.options.request
        former_fields = request_fields(FORMER_LIMIT | request)
        former_cache = cache.with_settings(self._settings_for(former_fields))
        limit = request.get("max_completion_tokens") or former_fields.get("max_tokens")
        for prompt, reply in former_cache.find(set(prompts).difference(found)).items():
            sound = salvage(prompt, reply, self.instructions, self.options.endpoint, limit)
            if sound:
                found[prompt] = sound
        return found

    def ask(self, prompts: Sequence[str], receive: Receiver) -> None:
        options = self.options
        key = self._read_key()
        stop = Event()
        with open_client(options.endpoint, key, options.timeout, options.retries, stop) as client:
            caller = Caller(self.instructions, options, client, key)
            first_fields = caller.fields
            call_all(caller.call, prompts, receive, options.concurrency, stop)
        for name, consequence in _REFUSALS.items():
            if name in first_fields and name not in caller.fields:
                note(consequence)

    def _read_key(self) -> str:
        """Return the key, if there is to be one. OPENAI_API_KEY goes to another host only when the user says so."""
        if self.options.key_variable:
            variable = self.options.key_variable
            # Messages do not show the name, since it may be a key that was given by mistake.
            shown = "the environment variable that --key-variable names"
        elif urlsplit(self.options.endpoint).hostname == OPENAI_HOST:
            variable = shown = "OPENAI_API_KEY"
        else:
            return ""
        key = os.environ.get(variable, "").strip()
        if not (key and key.isascii() and key.isprintable()):
            raise InputError(f"There is no key in {shown}. Set that variable to your key.")
        return key


def _is_base_url(url: str) -> bool:
    """Say whether this is an HTTP address with a host, and with no password or query that could hold a secret."""
    try:
        address = urlsplit(url)
        is_http = address.scheme in ("http", "https") and bool(address.hostname) and address.port != 0
    except ValueError:
        return False
    return is_http and "@" not in address.netloc and not address.query
