"""How often fits failed, and why."""

import json
from collections import Counter

import pandas as pd

from debiasbench.bench.store.records import FAULTS
from debiasbench.bench.store.results import Results
from debiasbench.render.blocks import Section, Text


def failed_fits(metrics: pd.DataFrame) -> list[Text]:
    """Describe every kind of failure in these rows of the metrics, by method."""
    failures = []
    for method, rows in metrics.groupby("method", sort=False):
        kinds = _summed_counts(rows["failures"])
        if kinds:
            counts = ", ".join(f"{kind} {n:,}" for kind, n in kinds.most_common())
            reason = _commonest(_summed_counts(rows["reasons"]))
            failures.append(f"{method} on {kinds.total():,} of {rows['repetitions'].sum():,} draws ({counts}{reason})")
    return [Text(f"Failed fits over the whole grid: {'; '.join(failures)}.", is_aside=True)] if failures else []


def fault_sections(results: Results) -> list[Section]:
    """Name the methods that failed through their code or their machine, which says nothing about their merit."""
    texts = []
    for method, rows in results.shown.groupby("method", sort=False):
        n_faults = _only_faults(_summed_counts(rows["failures"])).total()
        if n_faults:
            reason = _commonest(_only_faults(_summed_counts(rows["reasons"])))
            text = f"broke on {n_faults:,} of {rows['repetitions'].sum():,} draws{reason}."
            texts.append(Text(text, lead=str(method)))
    if not texts:
        return []
    return [Section("Errors", [*texts, Text("Repeating the run tries these again.", is_aside=True)])]


def _summed_counts(column: pd.Series) -> Counter[str]:
    """Add up a column whose cells are counts in JSON."""
    counts = Counter[str]()
    for cell in column:
        counts.update(json.loads(cell))
    return counts


def _only_faults(counts: Counter[str]) -> Counter[str]:
    """Keep the faults among counts of kinds of failure, or of whole reasons, which start with their kind."""
    return Counter({text: n for text, n in counts.items() if f"{text}:".startswith(FAULTS)})


def _commonest(reasons: Counter[str]) -> str:
    return f"; most often “{reasons.most_common(1)[0][0]}”" if reasons else ""
