"""Reading a folder's results, so that damage never reaches a number."""

from pathlib import Path

import pyarrow.parquet as pq

from debiasbench.bench.store.folder import ESTIMATES_FILE, METRICS_FILE, TASKS_FOLDER
from debiasbench.bench.store.results import Results
from debiasbench.bench.store.sealing import FORMAT_VERSION, UNREADABLE, DamageError, is_intact, read_stamp
from debiasbench.bench.store.upgrade import check_without_checksum, has_no_checksum, upgraded
from debiasbench.core.errors import InputError
from debiasbench.core.notes import note


def has_results(folder: Path) -> bool:
    return (folder / METRICS_FILE).exists()


def read_results(folder: Path) -> Results:
    """Return a folder's results in the current format. Raise a `DamageError` if they cannot be trusted."""
    path = folder / METRICS_FILE
    if not path.is_file():
        remedy = "Repeat its command to finish it" if (folder / TASKS_FOLDER).is_dir() else "Give a run's folder"
        raise InputError(f"{folder} holds no finished run ({METRICS_FILE} is missing). {remedy}.")
    stamp = read_stamp(path)
    if stamp and stamp["format"] > FORMAT_VERSION:
        raise InputError(f"{folder} has format {stamp['format']}, from a newer debiasbench. Upgrade to read it.")

    damage = DamageError(
        f"{path} is damaged, or not from debiasbench. "
        "Repeat the command that made it; after a merge, move the file away first."
    )
    is_sound = is_intact(path)
    if not stamp or not (is_sound or has_no_checksum(path)):
        raise damage
    try:
        results = upgraded(stamp["manifest"], pq.read_table(path).to_pandas())
        if not is_sound:
            check_without_checksum(results, folder)
    except DamageError:
        raise
    except UNREADABLE as error:
        raise damage from error
    return results


def damaged_estimates(folder: Path) -> list[str]:
    """Return what is wrong with a folder's file of fits, which it need not have."""
    path = folder / ESTIMATES_FILE
    if has_no_checksum(path):
        note(f"{path} has no checksum, so it is not checked.")
    elif path.exists() and not is_intact(path):
        return [f"{ESTIMATES_FILE} is damaged. Repeat the run's command."]
    return []


def why_unsound(path: Path) -> str:
    """Say what is wrong with a file that is not intact."""
    return "has no checksum" if has_no_checksum(path) else "is damaged"
