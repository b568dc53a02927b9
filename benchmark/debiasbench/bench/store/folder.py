"""Which files of an output folder are ours. Only those are replaced or deleted, and only as we wrote them."""

import hashlib
import json
import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from contextlib import suppress, contextmanager
from collections.abc import Iterator
from filelock import FileLock, Timeout
from itertools import count
from pathlib import Path

from debiasbench.bench.store.sealing import read_stamp
from debiasbench.core.errors import InputError, listing
from debiasbench.core.files import write_file
from debiasbench.core.notes import note

ESTIMATES_FILE, METRICS_FILE = "estimates.parquet", "metrics.parquet"
RESULTS = ESTIMATES_FILE, METRICS_FILE
VALIDITY_FILE = "validity.csv"
_KEPT = *RESULTS, VALIDITY_FILE  # These took long to compute, so a new report leaves them alone.
OUTPUTS = *_KEPT, "run.json", "summary.csv", "coefficients.csv", "leaderboard.html", "leaderboard.md"
_RECORD = ".debiasbench"
_FIGURE = r"figures/[a-z0-9-]+\.png"


class Folder:
    """A folder with its record: the SHA-256 of each file of ours, or "" where it is unknown or in the file itself."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.record = self._read_record() or self._infer_record()

    def refuse_foreign(self, names: Iterable[str]) -> None:
        if foreign := [name for name in names if name not in self.record and (self.path / name).exists()]:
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
        old = {name: _sha256((self.path / name).read_bytes()) for name in self._present() if name not in _KEPT}
        if edited := [name for name in old if name in new and old[name] not in (self.record[name], new[name])]:
            note(f"In case you edited them, the last {listing(edited)} are now in {self.set_aside(edited)}.")
        for name in old.keys() - new.keys():
            if old[name] == self.record[name]:
                (self.path / name).unlink()
        self._save({name: "" for name in _KEPT if name in self.record} | new)
        for name, content in files.items():
            write_file(self.path / name, content)

    def set_aside(self, names: Iterable[str] | None = None) -> Path:
        """Move some files of ours, or all, to the next free folder under earlier/."""
        earlier = next(path for n in count(1) if not (path := self.path / "earlier" / str(n)).exists())
        moved = {name: self.record[name] for name in names or self._present()}
        Folder(earlier)._save(moved)
        for name in moved:
            (earlier / name).parent.mkdir(exist_ok=True)
            (self.path / name).rename(earlier / name)
        self._save({name: digest for name, digest in self.record.items() if name not in moved})
        return earlier

    def _present(self) -> list[str]:
        return [name for name in self.record if (self.path / name).is_file()]

    def _save(self, record: dict[str, str]) -> None:
        self.record = record
        write_file(self.path / _RECORD, json.dumps({"files": record}, indent=1, sort_keys=True) + "\n")

    def _read_record(self) -> dict[str, str]:
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            files = json.loads(self._bytes(_RECORD))["files"]
            return {name: digest for name, digest in files.items() if name in OUTPUTS or re.fullmatch(_FIGURE, name)}
        return {}

    def _infer_record(self) -> dict[str, str]:
        """For a run whose record is lost or was never written, as by version 0.1.0."""
        if not (read_stamp(self.path / METRICS_FILE) or b'"solver_checksum": ' in self._bytes("run.json")):
            return {ESTIMATES_FILE: ""} if read_stamp(self.path / ESTIMATES_FILE) else {}
        record = {name: "" for name in OUTPUTS if (self.path / name).is_file()}
        # A figure is ours if one page names it and the other holds its very bytes.
        page = self._bytes("leaderboard.html")
        for name in re.findall(_FIGURE, self._bytes("leaderboard.md").decode(errors="replace")):
            if image := self._bytes(name):
                record[name] = _sha256(image) if b64encode(image) in page else ""
        return record

    def _bytes(self, name: str) -> bytes:
        return (self.path / name).read_bytes() if (self.path / name).is_file() else b""


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@contextmanager
def claim(path: Path) -> Iterator[None]:
    """Hold a folder for one process, unless it has files of our names that are not ours."""
    lock = FileLock(path / ".debiasbench.lock")
    if not Path(lock.lock_file).exists():  # so that a refusal leaves nothing behind
        Folder(path).refuse_foreign(OUTPUTS)
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        note(f"Another run is using {path}; waiting for it to finish.")
        lock.acquire()
    try:
        Folder(path).refuse_foreign(OUTPUTS)
        yield
    finally:
        lock.release()
