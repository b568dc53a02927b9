"""Counting how often one setup's intervals hold the truth, on as few draws as tell that from the target."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError

TARGET = 0.92  # the least share of 95% intervals that must hold the truth, and of tests that must accept it

CoverageHit = tuple[str, str, bool]  # a method, a term, and whether its answer held the truth
Draw = Callable[[int, Collection[str]], Iterable[CoverageHit]]  # from the draw's number and the methods to fit


@dataclass
class CoverageCounts:
    draws: Counter[str] = field(default_factory=Counter)  # by method
    answered: Counter[tuple[str, str]] = field(default_factory=Counter)  # by method and term
    held: Counter[tuple[str, str]] = field(default_factory=Counter)
    refusals: Counter[str] = field(default_factory=Counter)  # by message

    def add(self, draw: Draw, number: int, methods: Collection[str]) -> None:
        self.draws.update(methods)
        try:
            hits = list(draw(number, methods))
        except InputError as refusal:
            self.refusals[str(refusal)] += 1
            return
        for method, term, holds in hits:
            self.answered[method, term] += 1
            self.held[method, term] += holds

    def is_near_target(self, method: str) -> bool:
        """Whether the method's worst figure is within two standard errors of it."""
        distances = [
            (self.held[title, term] / count - TARGET) / np.sqrt(TARGET * (1 - TARGET) / count)
            for (title, term), count in self.answered.items()
            if title == method
        ]
        return bool(distances) and abs(min(distances)) < 2

    def to_frame(self) -> pd.DataFrame:
        """One record for each method and term. A method that never answers has one without a term."""
        refusal = max(self.refusals, key=self.refusals.__getitem__, default="")
        records = []
        for method, draws in self.draws.items():
            for term in [term for title, term in self.answered if title == method] or [""]:
                answered = self.answered[method, term]
                coverage = self.held[method, term] / answered if answered else np.nan
                records.append((method, term, draws, answered, coverage, refusal))
        return pd.DataFrame(records, columns=["method", "term", "draws", "answered", "coverage", "refusal"])


def measure(draw: Draw, methods: Sequence[str], looks: Iterable[int]) -> pd.DataFrame:
    """After each of these numbers of draws, go on with only the methods that are near the target."""
    counts = CoverageCounts()
    done = 0
    for look in looks:
        for number in range(done, look if methods else done):
            counts.add(draw, number, methods)
        methods = [method for method in methods if counts.is_near_target(method)]
        done = look
    return counts.to_frame()
