"""The official client, held to sending only what the user named and to retrying every passing fault."""

from contextlib import suppress
from threading import Event
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from debiasbench.annotation.endpoint.faults import error_in
from debiasbench.core.extras import require

if TYPE_CHECKING:
    from openai import OpenAI

OPENAI_HOST = "api.openai.com"
_LOOPBACK = {"localhost", "127.0.0.1", "::1"}


def open_client(url: str, key: str, timeout: float, retries: int, stop: Event) -> "OpenAI":
    """Return a client that sends nothing more, not even a retry, once `stop` is set."""
    require("openai")
    import openai

    host = urlsplit(url).hostname

    class Client(openai.OpenAI):
        @property
        def default_headers(self) -> dict[str, Any]:
            """The inherited headers come partly from the environment, where they may hold another service's key."""
            headers = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": self.user_agent}
            if host == OPENAI_HOST:
                account = {"OpenAI-Organization": self.organization, "OpenAI-Project": self.project}
                headers |= {name: value for name, value in account.items() if value}
            return headers | self.auth_headers

    def abort_if_stopped(request: Any) -> None:
        if stop.is_set():
            raise ConnectionAbortedError

    # Neither a redirect nor a proxy may take texts to a host that the user did not name.
    http = openai.DefaultHttpxClient(
        follow_redirects=False,
        trust_env=host not in _LOOPBACK,
        event_hooks={"request": [abort_if_stopped], "response": [_correct_status]},
    )
    return Client(base_url=url, api_key=key or "none", timeout=timeout, max_retries=retries, http_client=http)


def _correct_status(response: Any) -> None:
    """Give an error that came with HTTP 200 its own status, so that the client raises or retries it as any other."""
    if response.status_code == 200:
        response.read()
        with suppress(ValueError):
            error = error_in(response.json())
            if error:
                response.status_code = _status_of(error)
    if response.status_code == 402 and "retry-after" in response.headers:
        response.status_code = 429  # OpenRouter has set the credit aside for calls under way, so waiting helps.


def _status_of(error: object) -> int:
    """Return the HTTP status that an error gives as its code, or else that of a bad gateway."""
    code = str(error.get("code")) if isinstance(error, dict) else ""
    return int(code) if code.isdecimal() and 400 <= int(code) < 600 else 502
