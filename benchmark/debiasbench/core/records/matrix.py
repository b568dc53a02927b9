"""A design matrix in which rows that repeat are held once."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from debiasbench.core.records.arrays import Floats, Ints, take


@dataclass(frozen=True, eq=False)
class Matrix:
    distinct: Floats  # (columns, distinct rows)
    index: Ints | None = None  # each row's place in `distinct`; None where rows seldom repeat
    kept: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)  # what kernels have derived from it

    @classmethod
    def find_repeats(cls, values: Floats) -> "Matrix":
        index = np.zeros(values.shape[1], dtype=np.intp)
        for column in values:
            codes, seen = pd.factorize(column)
            index, combinations = pd.factorize(index * len(seen) + codes)
            if len(combinations) > len(index) / 2:
                return cls(values)
        return cls(values[:, np.unique(index, return_index=True)[1]], index)

    @cached_property
    def values(self) -> Floats:
        """The whole matrix, as (columns, rows)."""
        return take(self.distinct, self.index)

    @cached_property
    def counts(self) -> Floats:
        """How often each distinct row occurs, as (1, distinct rows)."""
        size = self.distinct.shape[1]
        return np.ones((1, size)) if self.index is None else np.bincount(self.index, minlength=size)[None] * 1.0

    @cached_property
    def shares(self) -> Floats:
        return self.counts / self.counts.sum()

    def take(self, rows: Ints | None) -> "Matrix":
        if rows is None:
            self.distinct.flags.writeable = False
            return self
        index = take(rows, None) if self.index is None else take(self.index, rows)
        if self.distinct.shape[1] > len(index) / 2:
            return Matrix(take(self.distinct, index))
        return Matrix(take(self.distinct, None), index)

    def expand(self, values: Floats, rows: Ints | None = None) -> Floats:
        """Repeat values of the distinct rows for every row, or for the given rows."""
        places = self.index if rows is None else rows if self.index is None else self.index.take(rows)
        return values if places is None else values.take(places, axis=-1)
