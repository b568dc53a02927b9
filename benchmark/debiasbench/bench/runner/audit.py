"""Checking stored results by computing some of them again."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from debiasbench.bench.runner.config import Config
from debiasbench.bench.runner.runner import execute, prepare
from debiasbench.bench.store.records import CaseFacts, CaseName
from debiasbench.bench.store.results import ARM, CASE, INTERVAL_METRICS, Results, is_yardstick
from debiasbench.core.adapters.method import Method
from debiasbench.core.adapters.registry import Registry
from debiasbench.core.errors import InputError, listing
from debiasbench.core.notes import note
from debiasbench.core.seeds import generator
from debiasbench.inputs.reader import Source

_RECOMPUTED = ["srmse", "bias", "efficiency", "coverage", "width", "failure_rate", "loss", "term_estimate"]
_INTERVAL_SCORES = [*INTERVAL_METRICS, "score", "term_interval_score"]  # which format 1 lacks
_TOLERANCE = 1e-3  # other processors round differently


def audit(results: Results, cells_per_method: int, plugins: Sequence[str | Path], data: Source | None) -> list[str]:
    """What does not match. The results' own checksum picks the cells, so any edit changes the choice."""
    metrics, rng = results.metrics, generator(results.checksum)
    problems = [
        f"The efficiency of {_describe(row)} does not follow from its losses."
        for _, row in results.inconsistent()[:5].iterrows()
    ]
    entries = _entries(results.cases, data) if cells_per_method else {}
    is_at_hand = metrics.set_index(CASE).index.isin(list(entries))
    candidates = metrics[is_at_hand & (metrics["n_expert"] < metrics["n_total"])].sample(frac=1, random_state=rng)
    chosen = candidates.groupby("method", sort=False).head(cells_per_method)
    needed = {results.methods[title].name for title in chosen["method"]}
    if absent := sorted(needed - set(Registry(plugins).all(Method))):
        raise InputError(f"To compute {listing(absent)} again, give its file with --plugin. Or use --cells 0.")
    for _, row in chosen.iterrows():
        again = _recompute(row, entries[row["dataset"], row["variant"]], results, plugins)
        names = _RECOMPUTED if np.isnan(row["worst_coverage"]) else _RECOMPUTED + _INTERVAL_SCORES
        if again is None:
            problems.append(f"{_describe(row)} no longer applies.")
        elif wrong := [name for name in names if not _is_close(row[name], again[name])]:
            problems.append(f"{_describe(row)} has other values for {', '.join(wrong)} when computed again.")
    note(f"Computed {len(chosen):,} cell(s) again.")
    return problems


def _entries(cases: Sequence[CaseFacts], data: Source | None) -> dict[tuple[str, str], Any]:
    """A config's entry for each data set that can be loaded again. `data` stands for a user's table."""
    tables = [about for about in cases if about.takes_path]
    titles = {about.dataset for about in tables}
    if data is not None and len(titles) != 1:
        if not (isinstance(data, str | Path) and Path(data).stem in titles):
            raise InputError(
                f"--data must be named as one of the run's own tables: {listing(titles) or 'it has none'}."
            )
        titles = {Path(data).stem}
    entries = {}
    for about in cases:
        options = about.options
        if about in tables:
            if data is not None and about.dataset in titles:
                options = options | {"path": data}
            elif about.path and Path(about.path).exists():
                options = options | {"path": about.path}
            else:
                note(f"No cell of {about.title} is computed again, for lack of its table. Give it with --data.")
                continue
        entries[about.dataset, about.variant] = {about.name: options}
    return entries


def _recompute(row: pd.Series, dataset: Any, results: Results, plugins: Sequence[str | Path]) -> Any:
    method = results.methods[row["method"]]
    config = Config(
        seed=results.manifest.seed,
        repetitions=row["repetitions"],
        datasets=[dataset],
        methods=[{method.name: method.options}],
        experiments=[{"llm-size": {"experts": [row["n_expert"]], "totals": [row["n_total"]]}}],
        designs=(row["design"],),
        intervals=(row["intervals"],),
        plugins=list(map(Path, plugins)),
    )
    run = prepare(config)
    [case] = run.cases
    own = [
        arm for arm in case.arms[1:] if [arm.design, arm.annotator, arm.method.title, arm.intervals] == list(row[ARM])
    ]
    case.arms[1:] = own
    if not own and not is_yardstick(row):
        return None
    with TemporaryDirectory() as folder:
        return execute(run, Path(folder), jobs=1, quiet=True).metrics.iloc[-1]


def _is_close(stored: Any, again: Any) -> bool:
    return np.allclose(stored, again, rtol=_TOLERANCE, atol=1e-9, equal_nan=True)


def _describe(row: pd.Series) -> str:
    arm = f"{row['annotator']}, {row['design']}, {row['intervals']} intervals"
    return f"{row['method']} on {CaseName(*row[CASE])} ({arm}, n = {row['n_expert']}, N = {row['n_total']})"
