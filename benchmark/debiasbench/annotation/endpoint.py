"""Any OpenAI-compatible chat endpoint, through the official client."""

import math
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from threading import Event
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from debiasbench.annotation.answers import Reply, bare
from debiasbench.annotation.asking import Keep, Model
from debiasbench.annotation.prompts import Task
from debiasbench.errors import InputError
from debiasbench.extras import require
from debiasbench.notes import note

if TYPE_CHECKING:
    from openai import APIStatusError, OpenAI

_LOGPROBS = {"logprobs": True, "top_logprobs": 5}
_DEFAULT_REQUEST = {"temperature": 0, "max_tokens": 32, **_LOGPROBS}
_LOOPBACK = {"localhost", "127.0.0.1", "::1"}
_MOST_FAILURES_IN_A_ROW = 8


class _NoAnswer(Exception):
    """This call failed, though the next may not."""


class _Unavailable(_NoAnswer):
    """The failure lies with the server, not with this prompt."""


@dataclass(frozen=True)
class Endpoint(Model):
    task: Task
    url: str
    model: str
    concurrency: int
    timeout: float
    retries: int
    skip_failed: bool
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
    def fields(self) -> dict[str, object]:
        fields = {name: value for name, value in {**_DEFAULT_REQUEST, **self.request}.items() if value is not None}
        return fields if fields.get("logprobs") else _without_logprobs(fields)

    @property
    def settings(self) -> Mapping[str, object]:
        return {"endpoint": self.url.rstrip("/"), "model": self.model, "request": self.fields, **asdict(self.task)}

    def ask(self, prompts: Sequence[str], keep: Keep) -> list[str]:
        key = self._key()
        with self._client(key) as client:
            return _Calls(self, client, key, keep).make(prompts)

    def _key(self) -> str:
        """OPENAI_API_KEY goes to another host than OpenAI's only when the user says so."""
        variable = self.key_variable or ("OPENAI_API_KEY" if urlsplit(self.url).hostname == "api.openai.com" else None)
        if variable is None:
            return ""
        key = os.environ.get(variable, "").strip()
        if not (key and key.isascii() and key.isprintable()):
            # The name is not shown: it may be a key, given by mistake.
            shown = "the environment variable that --key-variable names" if self.key_variable else variable
            raise InputError(f"There is no key in {shown}. Set that variable to your key.")
        return key

    def _client(self, key: str) -> "OpenAI":
        require("openai")
        import openai

        # Neither a redirect nor a proxy may take texts to a host that the user did not name.
        is_local = urlsplit(self.url).hostname in _LOOPBACK
        http = openai.DefaultHttpxClient(follow_redirects=False, trust_env=not is_local)
        return openai.OpenAI(
            base_url=self.url, api_key=key or "none", timeout=self.timeout, max_retries=self.retries, http_client=http
        )


class _Calls:
    """One run's calls. Each worker stores its own reply, so an interrupt loses none that was paid for."""

    def __init__(self, endpoint: Endpoint, client: "OpenAI", key: str, keep: Keep) -> None:
        self._endpoint, self._client, self._key, self._keep = endpoint, client, key, keep
        self._fields = endpoint.fields
        self._stop = Event()
        self._failures_in_a_row = 0

    def make(self, prompts: Sequence[str]) -> list[str]:
        with ThreadPoolExecutor(self._endpoint.concurrency) as pool:
            try:
                failures = [reason for reason in pool.map(self._attempt, prompts) if reason]
            finally:
                self._stop.set()
        if self._fields != self._endpoint.fields:
            note("The endpoint refuses to give log-probabilities, so these answers have no confidence.")
        return failures

    def _attempt(self, prompt: str) -> str | None:
        """Store the prompt's reply, or say why there is none."""
        if self._stop.is_set():
            return None
        try:
            self._keep(prompt, self._call(prompt))
        except _NoAnswer as failure:
            is_skippable = not isinstance(failure, _Unavailable)
            self._failures_in_a_row += not (is_skippable and self._endpoint.skip_failed)
            if self._failures_in_a_row < _MOST_FAILURES_IN_A_ROW:
                return str(failure)
            self._stop.set()
            raise InputError(
                f"Stopped after {_MOST_FAILURES_IN_A_ROW} failed calls in a row: {failure}. "
                "The answers so far are cached, and the same command asks only for the rest"
                + ("; --skip-failed goes on past prompts that fail." if is_skippable else ".")
            ) from None
        except BaseException:
            self._stop.set()
            raise
        self._failures_in_a_row = 0
        return None

    def _call(self, prompt: str) -> Reply:
        import openai

        fields, endpoint = self._fields, self._endpoint
        messages: Any = endpoint.task.messages(prompt)
        try:
            completions = self._client.chat.completions.with_raw_response
            response = completions.create(model=endpoint.model, messages=messages, extra_body=fields)
        except openai.APITimeoutError:
            raise _Unavailable(f"no reply within {endpoint.timeout:g} s; raise --timeout") from None
        except openai.APIConnectionError:
            raise _Unavailable(f"cannot connect to {endpoint.url}; check --endpoint and the server") from None
        except openai.APIStatusError as error:
            if "logprobs" not in fields or "logprobs" not in error.message:
                raise self._explain(error) from None  # the original may quote the key
            self._fields = _without_logprobs(fields)
            return self._call(prompt)
        try:
            reply = _read(response.http_response.json()["choices"][0])
        except (ValueError, LookupError, TypeError, AttributeError):
            raise _Unavailable("the reply is no chat completion; check --endpoint") from None
        return reply._replace(text=self._hide_key(reply.text))

    def _explain(self, error: "APIStatusError") -> Exception:
        status, endpoint = error.status_code, self._endpoint
        if status == 401:
            problem = "refused the key" if self._key else "needs a key"
            return InputError(
                f"{endpoint.url} {problem} (HTTP 401). Put a valid one in an environment variable, "
                "and name that with --key-variable."
            )
        detail = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
        said = f"HTTP {status}: {' '.join(self._hide_key(str(detail or 'no reason given')).split())[:200]}"
        if status < 400 or status in (404, 405):
            return InputError(f"{endpoint.url} answered {said}. Check --endpoint (most end in /v1) and --model.")
        if status == 429:
            return _Unavailable(f"rate limit or quota ({said}); wait, or lower --concurrency")
        return _Unavailable(said) if status >= 500 else _NoAnswer(said)

    def _hide_key(self, text: str) -> str:
        """Short keys, such as the placeholders that local servers accept, may be part of a label."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _without_logprobs(fields: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if name not in _LOGPROBS}


def _read(choice: Mapping[str, Any]) -> Reply:
    text = choice["message"].get("content") or choice["message"].get("refusal") or ""
    if not text.strip():
        was_cut = choice.get("finish_reason") == "length"
        raise _NoAnswer("empty reply" + ("; allow more tokens, as in --request max_tokens=2000" if was_cut else ""))
    tokens = (choice.get("logprobs") or {}).get("content")
    return Reply(text.encode(errors="replace").decode(), _confidence(text, tokens) if tokens else None)


def _confidence(text: str, tokens: Sequence[Mapping[str, Any]]) -> float | None:
    """The probability of the reply, pooling at each token the alternatives that spell the same ("Yes", " yes")."""
    target, written, probability = bare(text), "", 1.0
    for token in tokens:
        spelt = bare(written + token["token"])
        if spelt != bare(written):
            options = {option["token"]: option["logprob"] for option in [*(token.get("top_logprobs") or ()), token]}
            alike = [logprob for option, logprob in options.items() if bare(written + option) in (spelt, target)]
            probability *= min(sum(map(math.exp, alike)), 1.0)
        written += token["token"]
        if spelt == target:
            return probability
    return None
