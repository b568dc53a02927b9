"""Making calls side by side, so that a stop is prompt and loses as few paid replies as it can."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from threading import Event, Lock, Thread

from debiasbench.annotation.answers import FailedCall, Reply
from debiasbench.annotation.asking import Receiver
from debiasbench.core.notes import note

_GRACE = 5  # After a stop, the calls under way get so many seconds to end.


def call_all(
    call: Callable[[str], Reply | FailedCall], prompts: Sequence[str], receive: Receiver, concurrency: int, stop: Event
) -> None:
    """Call with each prompt, and pass the outcomes to `receive` one at a time.

    An error or Ctrl-C sets `stop`. No call begins after that, but replies within the grace period are still received.
    """
    waiting = iter(prompts)
    lock = Lock()
    has_returned = Event()  # From then on the cache may be closed, so nothing more is received.

    def next_prompt() -> str | None:
        with lock:
            return None if stop.is_set() else next(waiting, None)

    def work(worker: Future[None]) -> None:
        try:
            for prompt in iter(next_prompt, None):
                outcome = call(prompt)
                with lock:
                    is_aborted = stop.is_set() and isinstance(outcome, FailedCall)
                    if not (is_aborted or has_returned.is_set()):
                        receive(prompt, outcome)
        except BaseException as error:
            stop.set()
            worker.set_exception(error)
        else:
            worker.set_result(None)

    workers: list[Future[None]] = [Future() for _ in prompts[:concurrency]]
    try:
        for worker in workers:
            # Python would wait at exit for an executor's threads, however long the server stalls.
            Thread(target=work, args=[worker], daemon=True).start()
        for worker in wait(workers, return_when=FIRST_EXCEPTION).done:
            worker.result()  # This raises the worker's error, if it had one.
    except KeyboardInterrupt:
        stop.set()
        note(f"Stopping: waiting up to {_GRACE} s for the calls under way. The answers so far are cached.")
        raise
    finally:
        try:
            wait(workers, _GRACE)
        finally:  # A second Ctrl-C may cut the wait short.
            with lock:
                has_returned.set()
