"""What one MLflow run holds, in the names that MLflow allows."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from debiasbench.bench.store.checksums import checksum

MetricValue = tuple[str, float, int]  # a metric's name, its value and its step


@dataclass
class Contents:
    name: str
    params: dict[str, Any]
    metrics: list[MetricValue]
    milliseconds: int  # A run lasts as long as its fits took.


def milliseconds(rows: pd.DataFrame) -> pd.Series:
    """Return the time that each row's fits took."""
    return 1000 * rows["seconds"] * rows["repetitions"]


def legal_names(names: Iterable[str]) -> dict[str, str]:
    """Spell names as parts of a metric's name, as in `ppi_plus_plus`. Names that would look alike get a mark."""
    spelt = {name: re.sub(r"[^\w.-]+", "_", name.replace("+", "_plus"))[:80].strip("_.") for name in names}
    counts = Counter(spelt.values())
    for name, legal in spelt.items():
        if not legal or (counts[legal] > 1 and legal != name):
            spelt[name] = f"{legal}_{checksum(name)[:6]}"
    return spelt
