"""Writing files so that a crash leaves the old version or the new one, never a part."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """A temporary path in this folder."""
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f".{uuid4().hex[:8]}.partial"
    try:
        yield partial
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A temporary path that replaces `path` once the block has finished."""
    with scratch(path.parent) as partial:
        yield partial
        partial.replace(path)


def write_file(path: Path, content: str | bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
