"""A run's fits. They are written task by task and found again by their keys, so a run can resume."""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from time import time_ns

import pyarrow as pa
import pyarrow.parquet as pq

from debiasbench.bench.runner.cases import Case
from debiasbench.bench.runner.fits import VALUES, Fits
from debiasbench.bench.store.folder import ESTIMATES_FILE, METRICS_FILE, OutputFolder
from debiasbench.bench.store.reading import has_results, read_results
from debiasbench.bench.store.results import GRID_POINT, Results
from debiasbench.bench.store.sealing import DamageError, is_intact, write_sealed
from debiasbench.bench.store.upgrade import has_no_checksum
from debiasbench.core.files import atomic
from debiasbench.core.notes import note

RESULTS = ESTIMATES_FILE, METRICS_FILE
_STORED = ["key", *GRID_POINT, "repetition", "term", *VALUES, "failure", "seconds"]
_TASK = re.compile(r"[0-9a-f]{20}-(?P<start>\d+)-(?P<stop>\d+)-(?P<time>\d{19})\.parquet")


class Store:
    def __init__(self, path: Path, run_key: str) -> None:
        self.folder, self.tasks = OutputFolder(path), path / "tasks" / run_key
        self._is_sound = cache(_is_sound)
        self.previous = None
        with suppress(DamageError):  # reading now refuses a newer format before any work
            self.previous = read_results(path) if has_results(path) else None

    def save(self, case: Case, fits: Fits) -> None:
        name = f"{case.about.key}-{fits.repetitions.start}-{fits.repetitions.stop}-{time_ns():019}.parquet"
        with atomic(self.tasks / name) as partial:
            write_sealed(partial, fits.to_table(case).select(_STORED))

    def load(self, case: Case, repetitions: range) -> Fits:
        """Every stored fit of these repetitions that can be trusted, whichever run in this folder made it."""
        fits, tables, folder = Fits.empty(case, repetitions), [], self.folder.path
        wanted = [
            ("key", "in", [arm.key for arm in case.arms]),
            ("repetition", ">=", repetitions.start),
            ("repetition", "<", repetitions.stop),
        ]
        for path in (*folder.glob(f"earlier/*/{ESTIMATES_FILE}"), *folder.glob(ESTIMATES_FILE)):
            if self._is_sound(path):
                tables.append(pq.read_table(path, columns=_STORED, filters=wanted))
        for path, task in _task_files(folder, f"tasks/*/{case.about.key}-*"):
            if int(task["start"]) < repetitions.stop and repetitions.start < int(task["stop"]) and self._is_sound(path):
                with pq.ParquetFile(path) as file:
                    tables.append(file.read(use_threads=False))
        if tables:
            fits.fill(case, pa.concat_tables(tables))
        return fits

    def finish(self, results: Results, estimates: Path) -> None:
        """Put a finished run in place, after moving aside any other run that it is not known to contain."""
        folder, stored = self.folder, self.folder.path / ESTIMATES_FILE
        folder.refuse_foreign(RESULTS)
        if any((folder.path / name).exists() for name in RESULTS):
            if not self.previous or (stored.exists() and not self._is_sound(stored)):
                note(f"{folder.path} held results that cannot be verified, which are now in {folder.set_aside()}.")
            elif not results.contains(self.previous):
                note(f"{folder.path} held a different run, which is now in {folder.set_aside()}.")
        folder.register(*RESULTS)
        estimates.replace(stored)
        results.write(folder.path)
        for path, _ in _task_files(self.tasks, "*"):
            path.unlink()
        with suppress(OSError):  # they hold something else
            self.tasks.rmdir()
            self.tasks.parent.rmdir()


def _task_files(folder: Path, pattern: str) -> list[tuple[Path, re.Match[str]]]:
    """Oldest first, each with the parts of its name."""
    found = [(path, task) for path in folder.glob(pattern) if (task := _TASK.fullmatch(path.name))]
    return sorted(found, key=lambda item: item[1]["time"])


def _is_sound(path: Path) -> bool:
    # A file under earlier/ was named when it was moved there.
    if not (intact := is_intact(path)) and path.parent.parent.name != "earlier":
        note(f"{path} {'has no checksum' if has_no_checksum(path) else 'is damaged'}, so its fits are not used.")
    return intact
