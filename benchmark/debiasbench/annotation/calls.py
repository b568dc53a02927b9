"""One run's calls to an endpoint, which adapt to the request fields that it refuses."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from debiasbench.annotation.answers import FailedCall, Reply, origin
from debiasbench.annotation.completions import read_choice
from debiasbench.annotation.faults import BAD_REQUEST, Rejected
from debiasbench.annotation.prompts import Messages, Task
from debiasbench.annotation.provenance import without_secrets
from debiasbench.annotation.truncation import Truncation

if TYPE_CHECKING:
    from openai import OpenAI

Fields = Mapping[str, object]
LOGPROBS = {"logprobs": True, "top_logprobs": 5}
_LIMITS = ("max_tokens", "max_completion_tokens")
_TRUNCATED = (
    "the server dropped the front of the prompt; raise its context length "
    "(for Ollama, OLLAMA_CONTEXT_LENGTH or the model's num_ctx), or shorten the text"
)


@dataclass(frozen=True)
class Target:
    """What is asked of which server."""

    task: Task
    url: str
    model: str
    timeout: float
    request: Fields  # the user's own fields
    fields: Fields  # those and the default ones


class Calls:
    def __init__(self, endpoint: Target, client: "OpenAI", key: str) -> None:
        self._endpoint, self._client, self._key = endpoint, client, key
        self._truncation = Truncation()
        self.fields = endpoint.fields

    def make(self, prompt: str) -> Reply | FailedCall:
        import openai

        endpoint = self._endpoint
        try:
            return self._answer(endpoint.task.messages(prompt))
        except openai.APITimeoutError:
            return FailedCall(f"no reply within {endpoint.timeout:g} s; raise --timeout", is_outage=True)
        except openai.APIConnectionError:
            return FailedCall(f"cannot connect to {endpoint.url}; check --endpoint and the server", is_outage=True)
        except (ValueError, LookupError, TypeError, AttributeError):
            return FailedCall("the reply is no chat completion; check --endpoint", is_outage=True)
        except Rejected as error:
            rejected = error
        # This is outside the handler, so that no traceback shows the server's words.
        return rejected.failure(endpoint.url, bool(self._key), prompt)

    def _answer(self, messages: Messages) -> Reply | FailedCall:
        body, fields = self._negotiate(messages, self.fields)
        if self._truncation.befell(messages, _prompt_tokens(body), lambda longer: self._count(longer, fields)):
            return FailedCall(_TRUNCATED)
        limit = next((name for name in _LIMITS if name in self._endpoint.fields), None)
        outcome = read_choice(body["choices"][0], self._endpoint.task.labels, limit)
        if isinstance(outcome, FailedCall):
            return outcome
        source = origin(model=body.get("model"), request=without_secrets(fields))
        return Reply(self._hide_key(outcome.text), outcome.confidence, self._hide_key(source))

    def _negotiate(self, messages: Messages, fields: Fields) -> tuple[Any, Fields]:
        """The completion, and the fields that got it. A change is kept for later calls only once it has helped."""
        try:
            return self._post(messages, fields), fields
        except Rejected as error:
            if (amended := self._amend(fields, error)) == fields:
                raise
        body, amended = self._negotiate(messages, amended)
        self.fields = amended
        return body, amended

    def _amend(self, fields: Fields, error: Rejected) -> Fields:
        """The fields without one that the error refuses. A temperature that the user chose is never given up."""
        if "logprobs" in fields and error.mentions("log[ _-]?prob"):
            return without(fields, *LOGPROBS)
        if error.status not in BAD_REQUEST:
            return fields
        if "max_tokens" in fields and error.mentions("max_completion_tokens"):
            return {"max_completion_tokens": fields["max_tokens"], **without(fields, "max_tokens")}
        if "temperature" not in self._endpoint.request and error.mentions("temperature"):
            return without(fields, "temperature")
        return fields

    def _count(self, messages: Messages, fields: Fields) -> int:
        try:
            return _prompt_tokens(self._post(messages, fields))
        except Rejected as error:
            if error.status not in BAD_REQUEST:
                raise
            return 0  # a server that rejects a longer prompt does not shorten it

    def _post(self, messages: Any, fields: Fields) -> Any:
        import openai

        completions = self._client.chat.completions.with_raw_response
        try:
            response = completions.create(model=self._endpoint.model, messages=messages, extra_body=fields)
        except openai.APIStatusError as error:
            rejected = Rejected.read(error.status_code, error.body)
            rejected.message = self._hide_key(rejected.message)
            raise rejected from None
        return response.http_response.json()

    def _hide_key(self, text: str) -> str:
        """Short keys, such as the placeholders that local servers accept, may be part of a label."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def without(fields: Fields, *names: str) -> Fields:
    return {name: value for name, value in fields.items() if name not in names}


def _prompt_tokens(body: Any) -> int:
    return int((body.get("usage") or {}).get("prompt_tokens") or 0)
