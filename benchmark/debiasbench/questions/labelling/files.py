"""The files of a labelling folder. A round's are added all together or not at all, and none is ever replaced."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from debiasbench.core.errors import InputError

RECORD = re.compile(r"round-(\d+)\.record\.parquet")
_READY = ".ready-"  # This starts the name of a subfolder whose files are complete, and only need moving.


def visible_files(folder: Path, data: object) -> list[Path]:
    """Return the files in a folder and its subfolders, but for the records, the data and open workbooks' locks."""
    data_file = Path(data).expanduser().resolve() if isinstance(data, str | Path) else None
    files = []
    for path in sorted(folder.rglob("*")):
        is_hidden = any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        if path.is_file() and not (is_hidden or RECORD.fullmatch(path.name) or path.resolve() == data_file):
            files.append(path)
    return files


def round_of(path: Path) -> int | None:
    """Return the number of the round that a file is named after."""
    match = re.match(r"round-(\d+)", path.name)
    return int(match[1]) if match else None


def add_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write the files in a hidden subfolder. Renaming that is the one step after which they count as added."""
    for name in files:
        if (folder / name).exists():
            raise InputError(
                f"{folder / name} exists, and is never overwritten. Rename it, or name another --labelling."
            )
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
        staged = Path(scratch, "files")
        staged.mkdir()
        for name, content in files.items():
            with (staged / name).open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        staged.rename(folder / f"{_READY}{uuid4().hex[:8]}")
    finish_adding(folder)


def finish_adding(folder: Path) -> None:
    """Move complete files into place, also those of a command that was killed. The record goes last."""
    for staged in folder.glob(f"{_READY}*"):
        paths = sorted(staged.iterdir(), key=lambda path: bool(RECORD.fullmatch(path.name)))
        if any((folder / path.name).exists() for path in paths):
            raise InputError(f"{staged} holds files whose names are taken in {folder}. Move one set out of the folder.")
        for path in paths:
            path.rename(folder / path.name)
        staged.rmdir()
