"""Saying what a command is busy with, once it has kept its user waiting."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event, Thread
from time import monotonic

from debiasbench.core.notes import note

_PATIENCE, _REMINDER = 2.5, 15  # seconds before a new step is named, and before the same one is named again

_steps: ContextVar[list[str] | None] = ContextVar("steps", default=None)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Within this block, the current `step` is named on stderr every few seconds."""
    steps = ["Working"]
    is_done = Event()
    start = monotonic()

    def watch() -> None:
        said, when = "", start
        while not is_done.wait(_PATIENCE):
            if steps[-1] != said or monotonic() - when > _REMINDER:
                said, when = steps[-1], monotonic()
                note(f"{said}… ({when - start:.0f} s)")

    token = _steps.set(steps)
    watcher = Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        is_done.set()
        watcher.join()
        _steps.reset(token)


def step(text: str) -> None:
    steps = _steps.get()
    if steps is not None:
        steps[:] = [text]
