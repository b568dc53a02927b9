"""One run's calls to an endpoint, which adapt to the request fields that it refuses."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from debiasbench.annotation.answers import FailedCall, Reply, make_origin
from debiasbench.annotation.endpoint.completions import read_choice
from debiasbench.annotation.endpoint.faults import BAD_REQUEST, Rejected
from debiasbench.annotation.endpoint.truncation import TruncationCheck
from debiasbench.annotation.options import AnnotatorOptions
from debiasbench.annotation.prompts import Instructions, Messages
from debiasbench.annotation.provenance import without_secrets

if TYPE_CHECKING:
    from openai import OpenAI

RequestFields = Mapping[str, object]  # All of a request but its model and its messages.

_LOGPROBS = {"logprobs": True, "top_logprobs": 5}
_DEFAULT_FIELDS = {"temperature": 0, **_LOGPROBS}  # There is no limit on tokens, so that a model has room to reason.
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")
_SHORTEST_SECRET = 8  # A shorter key, such as a local server's placeholder, may be a part of a label.
_TRUNCATED = (
    "the server dropped the front of the prompt; raise its context length "
    "(for Ollama, OLLAMA_CONTEXT_LENGTH or the model's num_ctx), or shorten the text"
)


def request_fields(chosen: RequestFields) -> RequestFields:
    """Return the default fields with the user's own. One that the user sets to None is left out."""
    fields = {name: value for name, value in {**_DEFAULT_FIELDS, **chosen}.items() if value is not None}
    return fields if fields.get("logprobs") else _without_fields(fields, *_LOGPROBS)


class Caller:
    """Makes a run's calls, from any thread. `fields` are those that the endpoint was last seen to accept."""

    def __init__(self, instructions: Instructions, options: AnnotatorOptions, client: "OpenAI", key: str) -> None:
        self._instructions = instructions
        self._options = options
        self._client = client
        self._key = key
        self._truncation = TruncationCheck()
        self.fields = request_fields(options.request)
        self._limit_name = next((name for name in _TOKEN_LIMITS if name in self.fields), None)

    def call(self, prompt: str) -> Reply | FailedCall:
        """Ask one prompt. A fault that no other prompt could escape is raised."""
        import openai

        url = self._options.endpoint
        try:
            return self._answer(self._instructions.messages(prompt))
        except openai.APITimeoutError:
            return FailedCall(f"no reply within {self._options.timeout:g} s; raise --timeout", is_outage=True)
        except openai.APIConnectionError:
            return FailedCall(f"cannot connect to {url}; check --endpoint and the server", is_outage=True)
        except (ValueError, LookupError, TypeError, AttributeError):
            return FailedCall("the reply is no chat completion; check --endpoint", is_outage=True)
        except Rejected as error:
            rejected = error
        # This is outside the handler, so that no traceback shows the server's words.
        return rejected.failure(url, bool(self._key), prompt)

    def _answer(self, messages: Messages) -> Reply | FailedCall:
        body, fields = self._negotiate(messages, self.fields)
        if self._truncation.was_cut(messages, _prompt_tokens(body), lambda longer: self._count_tokens(longer, fields)):
            return FailedCall(_TRUNCATED)
        outcome = read_choice(body["choices"][0], self._instructions.labels, self._limit_name)
        if isinstance(outcome, FailedCall):
            return outcome
        origin = make_origin(model=body.get("model"), request=without_secrets(fields))
        return Reply(self._hide_key(outcome.text), outcome.confidence, self._hide_key(origin))

    def _negotiate(self, messages: Messages, fields: RequestFields) -> tuple[Any, RequestFields]:
        """Return the completion and the fields that got it. A change is kept for later calls once it has helped."""
        try:
            return self._post(messages, fields), fields
        except Rejected as error:
            amended = self._amend(fields, error)
            if amended == fields:
                raise
        body, accepted = self._negotiate(messages, amended)
        self.fields = accepted
        return body, accepted

    def _amend(self, fields: RequestFields, error: Rejected) -> RequestFields:
        """Drop or rename the field that an error refuses, if any. A temperature that the user chose always stays."""
        if "logprobs" in fields and error.mentions("log[ _-]?prob"):
            return _without_fields(fields, *_LOGPROBS)
        if error.status not in BAD_REQUEST:
            return fields
        if "max_tokens" in fields and error.mentions("max_completion_tokens"):
            return {"max_completion_tokens": fields["max_tokens"], **_without_fields(fields, "max_tokens")}
        if "temperature" not in self._options.request and error.mentions("temperature"):
            return _without_fields(fields, "temperature")
        return fields

    def _count_tokens(self, messages: Messages, fields: RequestFields) -> int:
        """Make a call only to learn how many tokens the server reads of it."""
        try:
            return _prompt_tokens(self._post(messages, fields))
        except Rejected as error:
            if error.status not in BAD_REQUEST:
                raise
            return 0  # A server that rejects a longer prompt does not shorten it.

    def _post(self, messages: Any, fields: RequestFields) -> Any:
        """Send one request, with the client's retries, and return the JSON of its response."""
        import openai

        completions = self._client.chat.completions.with_raw_response
        try:
            response = completions.create(model=self._options.model, messages=messages, extra_body=fields)
        except openai.APIStatusError as error:
            rejected = Rejected.read(error.status_code, error.body)
            rejected.message = self._hide_key(rejected.message)
            raise rejected from None
        return response.http_response.json()

    def _hide_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text


def _without_fields(fields: RequestFields, *names: str) -> RequestFields:
    return {name: value for name, value in fields.items() if name not in names}


def _prompt_tokens(body: Any) -> int:
    """Return the server's count of a prompt's tokens, or 0 if it gives none."""
    usage = body.get("usage") or {}
    return int(usage.get("prompt_tokens") or 0)
