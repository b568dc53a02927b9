"""Calling an adapter's code, which may print, raise or exit."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from threading import Lock

from debiasbench.core.errors import InputError

# A process has one stdout, so nested blocks and threads share one diversion.
_diversion = ExitStack()
_open_blocks = 0
_lock = Lock()


@contextmanager
def contained(subject: str) -> Iterator[None]:
    """Keep the block's printing off stdout, and turn its exit or exception into an error that names its subject."""
    try:
        with printing_to_stderr():
            yield
    except (InputError, OSError, KeyboardInterrupt):
        raise
    except BaseException as error:
        raise InputError(f"{subject} failed: {describe(error)}") from error


def describe(error: BaseException) -> str:
    """Return an exception's type and text, for a message."""
    if isinstance(error, SystemExit):
        code = "" if error.code is None else repr(error.code)
        return f"SystemExit: it called sys.exit({code})"
    return f"{type(error).__name__}: {error}"


@contextmanager
def printing_to_stderr() -> Iterator[None]:
    """Send whatever the block prints to stderr, so that stdout holds results alone."""
    global _open_blocks
    with _lock:
        if not _open_blocks:
            _divert_stdout()
        _open_blocks += 1
    try:
        yield
    finally:
        with _lock:
            _open_blocks -= 1
            if not _open_blocks:
                _diversion.close()


def _divert_stdout() -> None:
    """Divert both Python's stream and the file descriptor, to which compiled code and child processes write."""
    _flush()
    with suppress(OSError):  # There may be no console.
        original = os.dup(1)
        _diversion.callback(os.close, original)
        _diversion.callback(os.dup2, original, 1)
        os.dup2(2, 1)
    _diversion.callback(_flush)
    _diversion.enter_context(redirect_stdout(sys.stderr))


def _flush() -> None:
    """Empty Python's buffer and C's."""
    if sys.__stdout__ and not sys.__stdout__.closed:
        sys.__stdout__.flush()
    if os.name == "posix":
        ctypes.pythonapi.fflush(None)
