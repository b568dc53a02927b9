"""Which files of an output folder are ours. Only those are replaced or deleted, and only as we wrote them."""

import hashlib
import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from debiasbench.bench.store.sealing import read_stamp
from debiasbench.core.errors import InputError, listing
from debiasbench.core.files import write_file
from debiasbench.core.notes import note

ESTIMATES_FILE = "estimates.parquet"
METRICS_FILE = "metrics.parquet"
RANKING_FILE = "ranking.csv"
VALIDITY_FILE = "validity.csv"
TASKS_FOLDER = "tasks"  # the work of an unfinished run
EARLIER_FOLDER = "earlier"  # what was moved aside

_COMPUTED = ESTIMATES_FILE, METRICS_FILE, VALIDITY_FILE  # These took long, so a new report leaves them alone.
_OUTPUTS = *_COMPUTED, RANKING_FILE, "run.json", "summary.csv", "coefficients.csv", "leaderboard.html", "leaderboard.md"
_FIGURE = r"figures/[a-z0-9-]+\.png"
_RECORD = ".debiasbench"


@contextmanager
def claim(path: Path) -> Iterator[None]:
    """Hold a folder for one process, unless it has files of our names that are not ours."""
    lock_file = path / ".debiasbench.lock"
    if not lock_file.exists():  # A refusal leaves nothing behind.
        OutputFolder(path).refuse_foreign(_OUTPUTS)
    path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_file)
    try:
        held = lock.acquire(timeout=0)
    except Timeout:
        note(f"Another run is using {path}; waiting for it to finish.")
        held = lock.acquire()
    with held:
        OutputFolder(path).refuse_foreign(_OUTPUTS)
        yield


class OutputFolder:
    """A folder with its record: the SHA-256 of each file of ours, or "" where it is unknown or in the file itself."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.record = self._read_record() or self._infer_record()

    def refuse_foreign(self, names: Iterable[str]) -> None:
        """Refuse to go on if a file with one of these names is not ours."""
        foreign = [name for name in names if name not in self.record and (self.path / name).exists()]
        if foreign:
            raise InputError(
                f"{self.path} already holds {listing(foreign)}, not from debiasbench. "
                "Move what is yours, or choose another --out."
            )

    def register(self, *names: str) -> None:
        """Record files that are about to be written, and that hold their own checksum."""
        self.refuse_foreign(names)
        self._save(self.record | dict.fromkeys(names, ""))

    def write_report(self, files: Mapping[str, bytes]) -> None:
        """Put these files in place of the last report. One that may have been edited since is kept."""
        self.refuse_foreign(files)
        new = {name: _sha256(content) for name, content in files.items()}
        edited = []
        for name in self._present():
            if name in _COMPUTED:
                continue
            digest = _sha256(self._content(name))
            is_as_written = digest == self.record[name]
            if name not in new and is_as_written:
                (self.path / name).unlink()
            elif name in new and not is_as_written and digest != new[name]:
                edited.append(name)
        if edited:
            earlier = self.set_aside(edited)
            note(f"In case you edited them, the last {listing(edited)} are now in {earlier}.")
        self._save({name: "" for name in _COMPUTED if name in self.record} | new)
        for name, content in files.items():
            write_file(self.path / name, content)

    def set_aside(self, names: Iterable[str] | None = None) -> Path:
        """Move some files of ours, or all, to the next free folder under earlier/, and return that."""
        for number in count(1):
            earlier = self.path / EARLIER_FOLDER / str(number)
            if not earlier.exists():
                break
        moved = {name: self.record[name] for name in names or self._present()}
        OutputFolder(earlier)._save(moved)
        for name in moved:
            (earlier / name).parent.mkdir(exist_ok=True)
            (self.path / name).rename(earlier / name)
            del self.record[name]
        self._save(self.record)
        return earlier

    def _present(self) -> list[str]:
        return [name for name in self.record if (self.path / name).is_file()]

    def _content(self, name: str) -> bytes:
        path = self.path / name
        return path.read_bytes() if path.is_file() else b""

    def _save(self, record: dict[str, str]) -> None:
        self.record = record
        write_file(self.path / _RECORD, json.dumps({"files": record}, indent=1, sort_keys=True) + "\n")

    def _read_record(self) -> dict[str, str]:
        """Return the stored record. It may name only our own outputs, and so nothing outside the folder."""
        try:
            files = json.loads(self._content(_RECORD))["files"]
            return {name: digest for name, digest in files.items() if name in _OUTPUTS or re.fullmatch(_FIGURE, name)}
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return {}

    def _infer_record(self) -> dict[str, str]:
        """Return the files that show themselves to be ours, for a folder that has no record."""
        holds_a_run = read_stamp(self.path / METRICS_FILE) or b'"solver_checksum": ' in self._content("run.json")
        if not holds_a_run:
            return {ESTIMATES_FILE: ""} if read_stamp(self.path / ESTIMATES_FILE) else {}
        record = {name: "" for name in _OUTPUTS if (self.path / name).is_file()}
        # A figure is as we wrote it if one page names it and the other holds its very bytes.
        page = self._content("leaderboard.html")
        for name in re.findall(_FIGURE, self._content("leaderboard.md").decode(errors="replace")):
            image = self._content(name)
            if image:
                record[name] = _sha256(image) if b64encode(image) in page else ""
        return record


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
