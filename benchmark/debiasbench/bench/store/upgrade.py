"""Opening results of format 1, which version 0.1.0 wrote. No other module knows how they differ.

They had published intervals alone and no interval scores, their reports answered fixed questions, and their files
held no checksums.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from debiasbench.bench.store.folder import METRICS_FILE
from debiasbench.bench.store.records import INTERVALS, Manifest, Skipped
from debiasbench.bench.store.results import CONTENDER, INTERVAL_METRICS, Results
from debiasbench.bench.store.sealing import UNREADABLE, DamageError, read_stamp
from debiasbench.core.adapters.registry import split_entry
from debiasbench.core.defaults import QUESTIONS, UNIFORM
from debiasbench.core.notes import note

RETIRED_TRACKS = {"outcome": "Label as outcome"}  # Old results keep their track, which has since been split.
_NEW_CSV_COLUMNS = ["intervals", *INTERVAL_METRICS, "interval_score"]


def upgraded(manifest: dict[str, Any], metrics: pd.DataFrame) -> Results:
    """Return a stored manifest and its metrics, of any format, as results of the current one."""
    if manifest["format"] == 1:
        manifest = _manifest_in_format_2(manifest)
        metrics = _metrics_in_format_2(metrics)
    return Results(Manifest.read(manifest), metrics)


def _manifest_in_format_2(manifest: dict[str, Any]) -> dict[str, Any]:
    questions = [{"name": name, **options} for name, options in map(split_entry, QUESTIONS)]
    cases = [
        {
            **case,
            "intervals": ["published"],
            "takes_path": case["data"] == "own" or "path" in case,
            "not_applicable": [_skipped(subject, reason) for subject, reason in case["not_applicable"].items()],
        }
        for case in manifest["datasets"]
    ]
    return manifest | {"format": 2, "questions": questions, "datasets": cases}


def _skipped(subject: str, reason: str) -> Skipped:
    """The only sampler besides `uniform` was `active`, and it was written into the name of what was skipped."""
    if subject == "active labelling":
        return Skipped(None, "active", reason)
    method, active, _ = subject.partition(" with active labelling")
    return Skipped(method, "active" if active else UNIFORM, reason)


def _metrics_in_format_2(metrics: pd.DataFrame) -> pd.DataFrame:
    return metrics.assign(
        reasons=metrics.get("reasons", "{}"),
        intervals="published",
        interval_efficiency=np.nan,
        worst_coverage=np.nan,
        score=[np.full(len(blocks), np.nan) for blocks in metrics["loss"]],
        term_interval_score=[np.full(len(terms), np.nan) for terms in metrics["term_coverage"]],
    )


def has_no_checksum(path: Path) -> bool:
    """Return whether a Parquet file is ours, but was written before files were sealed."""
    stamp = read_stamp(path)
    return stamp is not None and "sealed" not in stamp


def check_without_checksum(results: Results, folder: Path) -> None:
    """Hold results that have no checksum to themselves, and to the tables that were rendered from them."""
    _check_consistency(results)
    tables = {"summary.csv": results.summary(), "coefficients.csv": results.coefficients()}
    page = folder / "leaderboard.md"
    if page.is_file() and results.checksum[:8].encode() in page.read_bytes():
        del tables["summary.csv"]  # The checksum on the page covers its numbers.
    path = folder / METRICS_FILE
    for name, table in tables.items():
        if not (folder / name).is_file():
            note(f"{path} has no checksum, and there is no {name} to check it against.")
        elif not _has_numbers_of(folder / name, table):
            raise DamageError(
                f"{path} has no checksum and does not match {name}, so one of them is damaged or edited. "
                f"If you edited {name}, move it out of the folder; otherwise repeat the command that made them."
            )


def _check_consistency(results: Results) -> None:
    """Raise a `ValueError` if a column is lost, a text is garbled or an efficiency does not follow from its losses."""
    metrics = results.metrics
    for failures in metrics["failures"]:
        json.loads(failures)
    names = {*results.methods, *INTERVALS, UNIFORM, "all", "none"}
    for about in results.cases:
        names.update(about.annotators, about.designs)
    if "key" not in metrics or len(results.inconsistent()) or not metrics[CONTENDER].isin(names).all(axis=None):
        raise ValueError("the results contradict themselves")


def _has_numbers_of(path: Path, table: pd.DataFrame) -> bool:
    """Return whether a CSV file has a table's numbers, as rounded there. A merge may have reordered the rows."""
    numbers = table.drop(columns=_NEW_CSV_COLUMNS, errors="ignore").select_dtypes("number")
    try:
        written = np.sort(pd.read_csv(path)[numbers.columns].to_numpy(float), axis=0)
    except UNREADABLE:
        return False
    expected = np.sort(numbers.to_numpy(float), axis=0)
    return expected.shape == written.shape and np.allclose(expected, written, rtol=1e-4, atol=0, equal_nan=True)
