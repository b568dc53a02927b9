"""A run's stored fits. They are written task by task and found again by their keys, so a run can resume."""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from time import time_ns

import pyarrow as pa
import pyarrow.parquet as pq

from debiasbench.bench.runner.cases import Case
from debiasbench.bench.runner.fits import VALUES, Fits
from debiasbench.bench.store.folder import EARLIER_FOLDER, ESTIMATES_FILE, METRICS_FILE, TASKS_FOLDER, OutputFolder
from debiasbench.bench.store.reading import has_results, read_results, why_unsound
from debiasbench.bench.store.results import GRID_POINT, Results
from debiasbench.bench.store.sealing import DamageError, is_intact, write_sealed
from debiasbench.core.files import atomic
from debiasbench.core.notes import note

_STORED = ["key", *GRID_POINT, "repetition", "term", *VALUES, "failure", "seconds"]
_TASK_FILE = re.compile(r"[0-9a-f]{20}-(?P<start>\d+)-(?P<stop>\d+)-(?P<time>\d{19})\.parquet")


class FitStore:
    def __init__(self, path: Path, run_key: str) -> None:
        self.path = path
        self._folder = OutputFolder(path)
        self._tasks = path / TASKS_FOLDER / run_key
        self._is_sound = cache(_is_sound)  # Each file is checked, and named if it is damaged, only once.
        self._previous = None
        with suppress(DamageError):  # Reading now refuses a newer format before any work.
            self._previous = read_results(path) if has_results(path) else None

    def save(self, case: Case, fits: Fits) -> None:
        name = f"{case.about.key}-{fits.repetitions.start}-{fits.repetitions.stop}-{time_ns():019}.parquet"
        with atomic(self._tasks / name) as partial:
            write_sealed(partial, fits.to_table(case).select(_STORED))

    def load(self, case: Case, repetitions: range) -> Fits:
        """Return every stored fit of these repetitions that can be trusted, whichever run in this folder made it."""
        wanted = [
            ("key", "in", [contender.key for contender in case.contenders]),
            ("repetition", ">=", repetitions.start),
            ("repetition", "<", repetitions.stop),
        ]
        finished = [*self.path.glob(f"{EARLIER_FOLDER}/*/{ESTIMATES_FILE}"), *self.path.glob(ESTIMATES_FILE)]
        tables = [pq.read_table(path, columns=_STORED, filters=wanted) for path in finished if self._is_sound(path)]
        for path, parts in _task_files(self.path, f"{TASKS_FOLDER}/*/{case.about.key}-*"):
            overlaps = int(parts["start"]) < repetitions.stop and repetitions.start < int(parts["stop"])
            if overlaps and self._is_sound(path):
                with pq.ParquetFile(path) as file:
                    tables.append(file.read(use_threads=False))
        fits = Fits.empty(case, repetitions)
        if tables:
            fits.fill(case, pa.concat_tables(tables))
        return fits

    def finish(self, results: Results, new_estimates: Path) -> None:
        """Put a finished run in place, after moving aside any other run that it is not known to contain."""
        estimates = self.path / ESTIMATES_FILE
        self._folder.refuse_foreign([ESTIMATES_FILE, METRICS_FILE])
        if estimates.exists() or has_results(self.path):
            if not self._previous or (estimates.exists() and not self._is_sound(estimates)):
                earlier = self._folder.set_aside()
                note(f"{self.path} held results that cannot be verified, which are now in {earlier}.")
            elif not results.contains(self._previous):
                earlier = self._folder.set_aside()
                note(f"{self.path} held a different run, which is now in {earlier}.")
        self._folder.register(ESTIMATES_FILE, METRICS_FILE)
        new_estimates.replace(estimates)
        results.write(self.path)
        for path, _ in _task_files(self._tasks, "*"):
            path.unlink()
        with suppress(OSError):  # They may hold something else.
            self._tasks.rmdir()
            self._tasks.parent.rmdir()


def _task_files(folder: Path, pattern: str) -> list[tuple[Path, re.Match[str]]]:
    """Return the tasks' files, oldest first, each with the parts of its name."""
    found = []
    for path in folder.glob(pattern):
        parts = _TASK_FILE.fullmatch(path.name)
        if parts:
            found.append((path, parts))
    return sorted(found, key=lambda item: item[1]["time"])


def _is_sound(path: Path) -> bool:
    if is_intact(path):
        return True
    if path.parent.parent.name != EARLIER_FOLDER:  # Such a file was named when it was moved there.
        note(f"{path} {why_unsound(path)}, so its fits are not used.")
    return False
