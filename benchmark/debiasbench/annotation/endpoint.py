"""Any OpenAI-compatible chat endpoint, through the official client."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from threading import Event
from urllib.parse import urlsplit

from debiasbench.annotation.answers import Reply
from debiasbench.annotation.asking import LanguageModel, Record
from debiasbench.annotation.calls import LOGPROBS, Calls, Fields, Target, without
from debiasbench.annotation.client import OPENAI_HOST, connect
from debiasbench.annotation.prompts import Task
from debiasbench.annotation.salvage import FORMER_LIMIT, salvage
from debiasbench.annotation.workers import call_all
from debiasbench.core.errors import InputError
from debiasbench.core.notes import note

_DEFAULT_REQUEST = {"temperature": 0, **LOGPROBS}  # there is no limit on tokens, so that a model has room to reason
_REFUSALS = {
    "logprobs": "The endpoint refuses to give log-probabilities, so these answers have no confidence.",
    "temperature": "The endpoint refuses a temperature of 0, so these answers are sampled at its own.",
}


@dataclass(frozen=True)
class Endpoint(LanguageModel):
    task: Task
    url: str
    model: str
    concurrency: int
    timeout: float
    retries: int
    key_variable: str | None = None
    request: Mapping[str, object] = field(default_factory=dict)  # None leaves a default field out

    def __post_init__(self) -> None:
        try:
            address = urlsplit(self.url)
            is_valid = address.scheme in ("http", "https") and address.hostname and address.port != 0
        except ValueError:
            is_valid = False
        if not is_valid or "@" in address.netloc or address.query:
            raise InputError(
                "--endpoint takes a base URL with no password or query, such as http://localhost:11434/v1. "
                "A key goes in an environment variable, named with --key-variable."
            )
        if reserved := self.request.keys() & {"model", "messages", "stream"}:
            raise InputError(f"--request cannot set {min(reserved)!r}.")

    @property
    def fields(self) -> Fields:
        return self._fields(_DEFAULT_REQUEST)

    @property
    def settings(self) -> Mapping[str, object]:
        return {**self._settings(self.fields), "replies": "whole"}

    @property
    def former_settings(self) -> Mapping[str, object]:
        return self._settings(self._former_fields)

    def salvage(self, prompt: str, reply: Reply) -> Reply | None:
        limit = self.request.get("max_completion_tokens") or self._former_fields.get("max_tokens")
        return salvage(prompt, reply, self.task, self.url, limit)

    def ask(self, prompts: Sequence[str], record: Record) -> None:
        key, stop = self._key(), Event()
        with connect(self.url, key, self.timeout, self.retries, stop) as client:
            calls = Calls(Target(self.task, self.url, self.model, self.timeout, self.request, self.fields), client, key)
            call_all(calls.make, prompts, record, self.concurrency, stop)
        for name, consequence in _REFUSALS.items():
            if name in self.fields and name not in calls.fields:
                note(consequence)

    @property
    def _former_fields(self) -> Fields:
        return self._fields({**_DEFAULT_REQUEST, **FORMER_LIMIT})

    def _fields(self, defaults: Fields) -> Fields:
        fields = {name: value for name, value in {**defaults, **self.request}.items() if value is not None}
        return fields if fields.get("logprobs") else without(fields, *LOGPROBS)

    def _settings(self, fields: Fields) -> Mapping[str, object]:
        return {"endpoint": self.url.rstrip("/"), "model": self.model, "request": fields, **asdict(self.task)}

    def _key(self) -> str:
        """OPENAI_API_KEY goes to another host than OpenAI's only when the user says so."""
        variable = self.key_variable or ("OPENAI_API_KEY" if urlsplit(self.url).hostname == OPENAI_HOST else None)
        if variable is None:
            return ""
        key = os.environ.get(variable, "").strip()
        if not (key and key.isascii() and key.isprintable()):
            # The name is not shown: it may be a key, given by mistake.
            shown = "the environment variable that --key-variable names" if self.key_variable else variable
            raise InputError(f"There is no key in {shown}. Set that variable to your key.")
        return key
