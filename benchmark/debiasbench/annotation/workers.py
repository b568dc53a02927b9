"""Making calls side by side, so that a stop is prompt and loses as few paid replies as it can."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from threading import Event, Lock, Thread

from debiasbench.annotation.answers import FailedCall, Reply
from debiasbench.annotation.asking import Record
from debiasbench.core.notes import note

_GRACE = 5  # seconds


def call_all(
    call: Callable[[str], Reply | FailedCall], prompts: Sequence[str], record: Record, concurrency: int, stop: Event
) -> None:
    """An error or Ctrl-C sets `stop`. Replies that arrive within a few seconds of that are still recorded."""
    waiting, lock, abandoned = deque(prompts), Lock(), Event()

    def take() -> str | None:
        with lock:
            return waiting.popleft() if waiting and not stop.is_set() else None

    def work(done: Future[None]) -> None:
        try:
            for prompt in iter(take, None):
                outcome = call(prompt)
                with lock:
                    if not abandoned.is_set() and (isinstance(outcome, Reply) or not stop.is_set()):
                        record(prompt, outcome)
        except BaseException as error:
            stop.set()
            done.set_exception(error)
        else:
            done.set_result(None)

    workers: list[Future[None]] = [Future() for _ in prompts[:concurrency]]
    try:
        for done in workers:
            # Python would wait at exit for an executor's threads, however long the server stalls.
            Thread(target=work, args=[done], daemon=True).start()
        for done in wait(workers, return_when=FIRST_EXCEPTION).done:
            done.result()
    except KeyboardInterrupt:
        stop.set()
        note(f"Stopping: waiting up to {_GRACE} s for the calls under way. The answers so far are cached.")
        raise
    finally:
        try:
            wait(workers, _GRACE)
        finally:
            with lock:
                abandoned.set()
