"""A design matrix, with what makes repeated passes over it cheap."""

from dataclasses import dataclass
from functools import cache, cached_property
from math import prod

import numpy as np
import pandas as pd

from debiasbench.concepts.arrays import Floats, Ints, PerRow, add_at, group_sums, row_blocks, take

_MOST_PRODUCTS = 2_000_000  # values worth keeping, of the products of each pair of columns
_NARROW = 12  # columns
_FEW_SUMS = 80  # up to here, matrix-vector products beat one matrix product
_LITTLE = 7_500  # values


@dataclass(frozen=True, eq=False)
class Matrix:
    distinct: Floats  # (terms, distinct rows)
    index: Ints | None = None  # each row's place in `distinct`; None where rows seldom repeat

    @classmethod
    def find_repeats(cls, values: Floats) -> "Matrix":
        index = np.zeros(values.shape[1], dtype=np.intp)
        for line in values:
            codes, seen = pd.factorize(line)
            index, combinations = pd.factorize(index * len(seen) + codes)
            if len(combinations) > len(index) / 2:
                return cls(values)
        return cls(values[:, np.unique(index, return_index=True)[1]], index)

    @cached_property
    def values(self) -> Floats:
        return take(self.distinct, self.index)

    @cached_property
    def counts(self) -> Floats:
        """How often each distinct row occurs, as one line."""
        size = self.distinct.shape[1]
        return np.ones((1, size)) if self.index is None else np.bincount(self.index, minlength=size)[None] * 1.0

    @cached_property
    def shares(self) -> Floats:
        return self.counts / self.counts.sum()

    @cached_property
    def mean_gram(self) -> Floats:
        return self.gram(self.shares[0])

    @cached_property
    def rough(self) -> "Matrix":
        """The distinct rows in single precision."""
        return Matrix(self.distinct.astype(np.float32))

    def take(self, rows: Ints | None) -> "Matrix":
        if rows is None:
            self.distinct.flags.writeable = False
            return self
        index = take(rows, None) if self.index is None else take(self.index, rows)
        if self.distinct.shape[1] > len(index) / 2:
            return Matrix(take(self.distinct, index))
        return Matrix(take(self.distinct, None), index)

    def collapse(self, values: PerRow) -> Floats:
        """Add per-row values up to one per distinct row."""
        if not isinstance(values, np.ndarray):
            return values * self.counts
        return values if self.index is None else group_sums(values, self.index, self.distinct.shape[1])

    def added_to(self, totals: Floats, values: PerRow, rows: Ints, taken: "Matrix") -> Floats:
        """Collapsed totals, which may be overwritten, with the values of the rows in `taken` added."""
        if self.index is None:
            return add_at(totals, rows, values)
        return totals + (Matrix(self.distinct, self.index[rows]) if taken.index is None else taken).collapse(values)

    def expand(self, values: Floats, rows: Ints | None = None) -> Floats:
        """Repeat values of the distinct rows for every row, or for the given rows."""
        places = self.index if rows is None else rows if self.index is None else self.index.take(rows)
        return values if places is None else values.take(places, axis=-1)

    def sums(self, weights: Floats) -> Floats:
        """Σ w x over all rows, for each line of weights."""
        if self.index is not None and len(self.distinct) <= 8:  # a short product is quicker than collapsing
            return _dot(weights, self.values)
        return self.distinct_sums(self.collapse(weights))

    def distinct_sums(self, weights: Floats) -> Floats:
        return _dot(weights, self.distinct)

    def gram(self, weights: Floats) -> Floats:
        """Σ w x x′ over the distinct rows, for each line of weights."""
        x, size = self.distinct, len(self.distinct)
        if (products := self._products) is not None:
            return _dot(weights, products).take(pairs(size)[2], axis=-1)
        total = np.zeros((*weights.shape[:-1], size, size), x.dtype)
        for line in np.ndindex(weights.shape[:-1]):
            for rows in row_blocks(*x.shape):
                total[line] += _gram(x[:, rows], weights[line][rows])
        return total

    def quadratic(self, squares: Floats) -> Floats:
        """x′Ax for each distinct row, for each symmetric matrix A."""
        x = self.distinct
        if squares.ndim == 2 and x.size <= _LITTLE:  # too little work to be worth the products
            return np.einsum("ij,ij->j", squares.dot(x), x)
        if self._products is not None:
            return group_sums(squares.reshape(*squares.shape[:-2], -1), pairs(len(x))[2].ravel()).dot(self._products)
        forms = np.empty((*squares.shape[:-2], x.shape[1]))
        for rows in row_blocks(*x.shape):
            np.einsum("...ij,ij->...j", squares @ x[:, rows], x[:, rows], out=forms[..., rows])
        return forms

    @cached_property
    def _products(self) -> Floats | None:
        first, second, _ = pairs(len(self.distinct))
        if len(self.distinct) > _NARROW or len(first) * self.distinct.shape[1] > _MOST_PRODUCTS:
            return None
        products = self.distinct[first]
        products *= self.distinct[second]
        return products


def _gram(x: Floats, weights: Floats) -> Floats:
    if len(x) <= _NARROW:
        return _dot(x * weights, x)
    # A matrix times itself takes half the work. Rows of the rarer sign are counted wrongly at first.
    sign = -1 if np.count_nonzero(weights < 0) > len(weights) / 2 else 1
    scaled = x * np.sqrt(np.abs(weights))
    rare = scaled[:, sign * weights < 0]
    return sign * (scaled @ scaled.T - 2 * (rare @ rare.T) if rare.size else scaled @ scaled.T)


def _dot(weights: Floats, lines: Floats) -> Floats:
    """weights · lines′, in the form that BLAS does soonest."""
    if weights.ndim == 1 or weights.shape[:-1] == (1,):
        return weights.dot(lines.T)
    count = prod(weights.shape[:-1])
    if count * len(lines) <= _FEW_SUMS:
        return (lines @ weights[..., None])[..., 0]
    return weights.reshape(count, -1).dot(lines.T).reshape(*weights.shape[:-1], -1)


@cache
def pairs(size: int) -> tuple[Ints, Ints, Ints]:
    """The pairs j ≤ k as two lists, and each (j, k)'s place in them."""
    first, second = np.triu_indices(size)
    places = np.empty((size, size), dtype=np.intp)
    places[first, second] = places[second, first] = np.arange(len(first))
    return first, second, places
