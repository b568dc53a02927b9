"""Calling an adapter's code, which may print, exit or hang."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from threading import Lock, Thread, get_ident
from time import monotonic, sleep

from debiasbench.core.errors import InputError
from debiasbench.core.notes import note

PATIENCE = 20.0  # seconds after which a call is first named


@dataclass
class _Call:
    subject: str
    tell: Callable[[str], None]
    start: float
    due: float


_calls: dict[int, list[_Call]] = {}  # by thread, with the innermost last
_diversion, _lock = ExitStack(), Lock()
_watcher: Thread | None = None


@contextmanager
def watched(subject: str, tell: Callable[[str], None] | None = None) -> Iterator[None]:
    """Send what the block prints to stderr, and name its subject if it takes long. Inner blocks inherit `tell`."""
    global _watcher
    with _lock:
        if not _calls:
            _diversion.enter_context(_stdout_to_stderr())
            if not (_watcher and _watcher.is_alive()):
                _watcher = Thread(target=_watch, daemon=True)
                _watcher.start()
        stack = _calls.setdefault(get_ident(), [])
        stack.append(_Call(subject, tell or (stack[-1].tell if stack else note), monotonic(), PATIENCE))
    try:
        yield
    finally:
        with _lock:
            stack.pop()
            if stack:
                stack[-1].start = monotonic()  # the outer block has made progress
            else:
                del _calls[get_ident()]
            if not _calls:
                _diversion.close()


@contextmanager
def contained(subject: str) -> Iterator[None]:
    """Watch the block, and turn its exit or crash into an error that names its subject."""
    try:
        with watched(subject):
            yield
    except (InputError, OSError, KeyboardInterrupt):
        raise
    except BaseException as error:
        raise InputError(f"{subject} failed: {describe(error)}") from error


def describe(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"SystemExit: it called sys.exit({'' if error.code is None else repr(error.code)})"
    return f"{type(error).__name__}: {error}"


def _watch() -> None:
    """Name each slow call, at ever longer intervals. The thread ends when there is nothing to watch."""
    global _watcher
    while True:
        sleep(min(1, PATIENCE))
        with _lock:
            if not (innermost := [stack[-1] for stack in _calls.values()]):
                _watcher = None
                return
        for call in innermost:
            if (seconds := monotonic() - call.start) >= call.due:
                call.due = 4 * seconds
                call.tell(f"{call.subject} has taken {seconds:,.0f} s so far. If it hangs, stop it with Ctrl-C.")


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Also the file descriptor is diverted, since compiled code and child processes write to that."""
    with ExitStack() as undo:
        _flush()
        with suppress(OSError):  # there may be no console
            undo.callback(os.close, saved := os.dup(1))
            undo.callback(os.dup2, saved, 1)
            os.dup2(2, 1)
        undo.callback(_flush)
        with redirect_stdout(sys.stderr):
            yield


def _flush() -> None:
    if sys.__stdout__ and not sys.__stdout__.closed:
        sys.__stdout__.flush()
    if os.name == "posix":
        ctypes.pythonapi.fflush(None)
