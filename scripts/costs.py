"""The figures of docs/labelling.md for --cost: the reading that it saves on real texts, with length as the cost.

Usage: python scripts/costs.py [DRAWS]. Both designs are `optimal`, and read as much as 200 texts of average length.
"""

import sys
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from debiasbench import Dataset, Estimate, Floats, Method, Sample, Sampler, encode
from debiasbench.bench.runner.draws import label
from debiasbench.bench.runner.reference import fit_reference
from debiasbench.core.adapters.registry import builtin_registry
from debiasbench.core.fitting import attempt
from debiasbench.core.seeds import generator

TEXTS = 200
LENGTHS: dict[str, Callable[[pd.DataFrame], pd.Series]] = {
    "sentiment": lambda table: table["words"],
    "amazon": lambda table: table["x3"],
    "misinfo": lambda table: table["x2"],
    "partisanship": lambda table: table["words"],
    "moral-foundations": lambda table: table["text"].str.len(),
    "mqm-zh-en": lambda table: table["source"].str.len(),
    "fomc": lambda table: table["text"].str.len(),
    "screening": lambda table: table["text"].str.len(),
}


def measure(whole: Sample, lengths: Floats, draws: int) -> dict[str, float]:
    """The mean squared standardised error against the fit on all gold, with the reading that it took."""
    registry = builtin_registry()
    sampler = registry.resolve(Sampler, "optimal")
    method = registry.resolve(Method, "stacked")
    reference = fit_reference(whole)
    first = label(whole, TEXTS, sampler, generator(0))
    size = round(TEXTS * TEXTS * lengths.mean() / (first.probabilities @ lengths))

    squares, reading, covered = [], [], []
    for number in range(draws):
        rng = generator(1, number)
        sample = label(whole, size, sampler, rng)
        estimate = attempt(method, sample, rng, "guarded")
        if isinstance(estimate, Estimate):
            low, high = estimate.interval()
            squares.append(np.mean(((estimate.coefficients - reference.coefficients) / reference.std_errors) ** 2))
            reading.append(lengths[sample.expert_rows].sum())
            covered.append((low <= reference.coefficients) & (reference.coefficients <= high))
    worst = np.mean(covered, axis=0).min()
    return {"rows": size, "error": np.mean(squares), "reading": np.mean(reading), "worst": worst}


def compare(name: str, draws: int) -> dict[str, object]:
    """The error falls as one over the reading, so the ratio of their products is the reading that is needed."""
    population = builtin_registry().resolve(Dataset, name).load()
    lengths = LENGTHS[name](population.table).to_numpy(float)
    whole = encode(population)
    plain = measure(whole, lengths, draws)
    by_cost = measure(replace(whole, costs=lengths), lengths, draws)
    needed = by_cost["error"] * by_cost["reading"] / (plain["error"] * plain["reading"])
    return {
        "data": name,
        "spread of length": lengths.std() / lengths.mean(),
        "rows": plain["rows"],
        "rows by cost": by_cost["rows"],
        "saved": 1 - needed,
        "worst coverage": plain["worst"],
        "worst coverage by cost": by_cost["worst"],
    }


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1_000
    found = pd.DataFrame([compare(name, count) for name in LENGTHS])
    print(found.round(3).to_string(index=False))
    print(f"Saved, by the geometric mean: {1 - np.exp(np.log(1 - found['saved']).mean()):.1%}")
