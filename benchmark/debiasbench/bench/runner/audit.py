"""Checking stored results by computing some rows of their metrics again. `verify` calls such a row a cell."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from debiasbench.bench.runner.config import Config
from debiasbench.bench.runner.runner import execute, prepare
from debiasbench.bench.store.records import CaseFacts, CaseName
from debiasbench.bench.store.results import CASE, CONTENDER, INTERVAL_METRICS, ROUNDING, Results, is_yardstick
from debiasbench.core.adapters.method import Method
from debiasbench.core.adapters.registry import Registry
from debiasbench.core.errors import InputError, listing
from debiasbench.core.notes import note
from debiasbench.core.seeds import generator
from debiasbench.inputs.reader import Source

_COMPARED = ["srmse", "bias", "efficiency", "coverage", "width", "failure_rate", "loss", "term_estimate"]
_COMPARED_IF_STORED = [*INTERVAL_METRICS, "score", "term_interval_score"]


def audit(results: Results, rows_per_method: int, plugins: Sequence[str | Path], data: Source | None) -> list[str]:
    """Return what does not match. The results' checksum picks the rows, so any edit changes the choice."""
    problems = [
        f"The efficiency of {_describe(row)} does not follow from its losses."
        for _, row in results.inconsistent().head(5).iterrows()
    ]
    entries = _dataset_entries(results.cases, data) if rows_per_method else {}
    metrics = results.metrics
    is_at_hand = metrics.set_index(CASE).index.isin(list(entries))
    candidates = metrics[is_at_hand & (metrics["n_expert"] < metrics["n_total"])]
    shuffled = candidates.sample(frac=1, random_state=generator(results.checksum))
    chosen = shuffled.groupby("method", sort=False).head(rows_per_method)

    needed = {results.methods[title].name for title in chosen["method"]}
    absent = sorted(needed - set(Registry(plugins).all(Method)))
    if absent:
        raise InputError(f"To compute {listing(absent)} again, give its file with --plugin. Or use --cells 0.")
    for _, row in chosen.iterrows():
        again = _recompute(row, entries[CaseName(*row[CASE])], results, plugins)
        if again is None:
            problems.append(f"{_describe(row)} no longer applies.")
            continue
        names = _COMPARED if np.isnan(row["worst_coverage"]) else _COMPARED + _COMPARED_IF_STORED
        wrong = [name for name in names if not np.allclose(row[name], again[name], ROUNDING, 1e-9, equal_nan=True)]
        if wrong:
            problems.append(f"{_describe(row)} has other values for {', '.join(wrong)} when computed again.")
    note(f"Computed {len(chosen):,} cell(s) again.")
    return problems


def _dataset_entries(cases: Sequence[CaseFacts], data: Source | None) -> dict[CaseName, Any]:
    """Return a config's entry for each case that can be loaded again. `data` stands for one of the user's tables."""
    given_for = None if data is None else _table_meant(data, cases)
    entries = {}
    for about in cases:
        if not about.takes_path:
            entries[about.case] = {about.name: about.options}
        elif about.dataset == given_for:
            entries[about.case] = {about.name: about.options | {"path": data}}
        elif about.path and Path(about.path).exists():
            entries[about.case] = {about.name: about.options | {"path": about.path}}
        else:
            note(f"No cell of {about.title} is computed again, for lack of its table. Give it with --data.")
    return entries


def _table_meant(data: Source, cases: Sequence[CaseFacts]) -> str:
    """Return the title of the run's only table, or of the one that has this file's name."""
    titles = {about.dataset for about in cases if about.takes_path}
    if len(titles) == 1:
        return titles.pop()
    if isinstance(data, str | Path) and Path(data).stem in titles:
        return Path(data).stem
    raise InputError(f"--data must be named as one of the run's own tables: {listing(titles) or 'it has none'}.")


def _recompute(row: pd.Series, dataset: Any, results: Results, plugins: Sequence[str | Path]) -> pd.Series | None:
    """Run the row's contender and the yardstick at its grid point. Return None if it no longer applies."""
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
    case.contenders[1:] = [
        contender
        for contender in case.contenders[1:]
        if all(contender.columns[name] == row[name] for name in CONTENDER)
    ]
    if len(case.contenders) == 1 and not is_yardstick(row):
        return None
    with TemporaryDirectory() as folder:
        return execute(run, Path(folder), jobs=1, quiet=True).metrics.iloc[-1]


def _describe(row: pd.Series) -> str:
    contender = f"{row['annotator']}, {row['design']}, {row['intervals']} intervals"
    return f"{row['method']} on {CaseName(*row[CASE])} ({contender}, n = {row['n_expert']}, N = {row['n_total']})"
