"""How often fits failed, and why."""

import json
from collections import Counter

import pandas as pd

from debiasbench.bench.store.records import FAULTS
from debiasbench.bench.store.results import Results
from debiasbench.render.blocks import Section, Text


def failed_fits(rows: pd.DataFrame) -> list[Text]:
    """Every kind of failure in these rows of the metrics, by method."""
    failures = []
    for method, own in rows.groupby("method", sort=False):
        if kinds := _total(own["failures"]):
            counts = ", ".join(f"{kind} {n:,}" for kind, n in kinds.most_common())
            counts += _commonest(_total(own["reasons"]))
            failures.append(f"{method} on {kinds.total():,} of {own['repetitions'].sum():,} draws ({counts})")
    return [Text(f"Failed fits over the whole grid: {'; '.join(failures)}.", is_aside=True)] if failures else []


def fault_sections(results: Results) -> list[Section]:
    """The methods that failed through their code or their machine, which says nothing about their merit."""
    blocks = []
    for method, own in results.shown.groupby("method", sort=False):
        if n := _faults(_total(own["failures"])).total():
            text = f"broke on {n:,} of {own['repetitions'].sum():,} draws{_commonest(_faults(_total(own['reasons'])))}."
            blocks.append(Text(text, lead=str(method)))
    return [Section("Errors", [*blocks, Text("Repeating the run tries these again.", is_aside=True)])] if blocks else []


def _total(column: pd.Series) -> Counter[str]:
    total = Counter[str]()
    for text in column:
        total.update(json.loads(text))
    return total


def _faults(counts: Counter[str]) -> Counter[str]:
    """Of kinds or of whole reasons."""
    return Counter({text: n for text, n in counts.items() if f"{text}:".startswith(FAULTS)})


def _commonest(reasons: Counter[str]) -> str:
    return f"; most often “{reasons.most_common(1)[0][0]}”" if reasons else ""
