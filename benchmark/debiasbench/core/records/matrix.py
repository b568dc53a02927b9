"""A design matrix in which rows that repeat are held once, and the sums over its rows."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from debiasbench.core.records.arrays import Floats, Ints, PerRow, group_sums, row_blocks, take

_NARROW = 12  # Up to so many columns, the products of each pair of them are worth keeping.
_MOST_PRODUCTS = 2_000_000
_FEW_SUMS = 80  # Up to so many, matrix-vector products beat one matrix product.


@dataclass(frozen=True, eq=False)
class Matrix:
    """With dummies, a table of any size has few distinct rows x, and sums over those are quick.

    The weights of the sums are on the distinct rows, as `collapse` gives them, and may have leading axes.
    """

    distinct: Floats  # (columns, distinct rows)
    index: Ints | None = None  # each row's place in `distinct`, or None where rows seldom repeat

    @classmethod
    def find_repeats(cls, values: Floats) -> "Matrix":
        index = np.zeros(values.shape[1], dtype=np.intp)
        for column in values:
            codes, levels = pd.factorize(column)
            index, combinations = pd.factorize(index * len(levels) + codes)
            if len(combinations) > len(index) / 2:
                return cls(values)
        first_rows = np.unique(index, return_index=True)[1]
        return cls(values[:, first_rows], index)

    @cached_property
    def values(self) -> Floats:
        """The whole matrix, as (columns, rows)."""
        return take(self.distinct, self.index)

    @property
    def n_distinct(self) -> int:
        return self.distinct.shape[1]

    @cached_property
    def counts(self) -> Floats:
        """How often each distinct row occurs, as (1, distinct rows)."""
        if self.index is None:
            return np.ones((1, self.n_distinct))
        return np.bincount(self.index, minlength=self.n_distinct)[None].astype(float)

    @cached_property
    def shares(self) -> Floats:
        return self.counts / self.counts.sum()

    def take(self, rows: Ints | None) -> "Matrix":
        if rows is None:
            self.distinct.flags.writeable = False
            return self
        index = self._places(rows)
        if self.n_distinct > len(index) / 2:
            return Matrix(take(self.distinct, index))
        return Matrix(take(self.distinct, None), index)

    def expand(self, values: Floats, rows: Ints | None = None) -> Floats:
        """Repeat values of the distinct rows for every row, or for the given rows."""
        places = self.index if rows is None else self._places(rows)
        return values if places is None else values.take(places, axis=-1)

    def collapse(self, values: PerRow) -> Floats:
        """Add values on every row up to one for each distinct row."""
        if not isinstance(values, np.ndarray):
            return values * self.counts
        return values if self.index is None else group_sums(values, self.index, self.n_distinct)

    def weighted_sum(self, weights: Floats) -> Floats:
        """Σ w x, as (…, columns)."""
        return _dot(weights, self.distinct)

    def gram(self, weights: Floats) -> Floats:
        """Σ w x x′, as (…, columns, columns)."""
        x, size = self.distinct, len(self.distinct)
        if self._products is not None:
            return _dot(weights, self._products).take(pairs(size).places, axis=-1)
        total = np.zeros((*weights.shape[:-1], size, size), x.dtype)
        for place in np.ndindex(weights.shape[:-1]):
            for rows in row_blocks(*x.shape):
                total[place] += _block_gram(x[:, rows], weights[place][rows])
        return total

    @cached_property
    def mean_gram(self) -> Floats:
        """The mean of x x′ over all rows."""
        return self.gram(self.shares[0])

    def quadratic_forms(self, matrices: Floats) -> Floats:
        """x′Ax as (…, distinct rows), for symmetric matrices A of shape (…, columns, columns)."""
        x, leading = self.distinct, matrices.shape[:-2]
        if self._products is not None:
            by_pair = group_sums(matrices.reshape(*leading, -1), pairs(len(x)).places.ravel())
            return by_pair.dot(self._products)
        forms = np.empty((*leading, self.n_distinct))
        for rows in row_blocks(*x.shape):
            np.einsum("...ij,ij->...j", matrices @ x[:, rows], x[:, rows], out=forms[..., rows])
        return forms

    @cached_property
    def in_single_precision(self) -> "Matrix":
        return Matrix(self.distinct.astype(np.float32))

    def _places(self, rows: Ints) -> Ints:
        return take(rows, None) if self.index is None else take(self.index, rows)

    @cached_property
    def _products(self) -> Floats | None:
        """The product of each pair of a narrow matrix's columns, with which Σ w x x′ is one matrix product."""
        x = self.distinct
        if len(x) > _NARROW:
            return None
        first, second, _ = pairs(len(x))
        if len(first) * self.n_distinct > _MOST_PRODUCTS:
            return None
        products = x[first]
        products *= x[second]
        return products


class Pairs(NamedTuple):
    """The entries j ≤ k of a symmetric matrix."""

    first: Ints
    second: Ints
    places: Ints  # (size, size): each entry's place among the pairs


@cache
def pairs(size: int) -> Pairs:
    first, second = np.triu_indices(size)
    places = np.empty((size, size), dtype=np.intp)
    places[first, second] = places[second, first] = np.arange(len(first))
    return Pairs(first, second, places)


def _block_gram(x: Floats, weights: Floats) -> Floats:
    if len(x) <= _NARROW:
        return (x * weights) @ x.T
    # A matrix times itself takes half the work. The rows of the rarer sign are then taken out twice.
    scaled = x * np.sqrt(np.abs(weights))
    negative = np.count_nonzero(weights < 0)
    if not negative:
        return scaled @ scaled.T
    sign = -1 if negative > len(weights) / 2 else 1
    rare = scaled[:, sign * weights < 0]
    return sign * (scaled @ scaled.T - 2 * (rare @ rare.T))


def _dot(weights: Floats, columns: Floats) -> Floats:
    """weights @ columns.T, in whichever way BLAS does it soonest."""
    if weights.ndim <= 2:
        return weights.dot(columns.T)
    flat = weights.reshape(-1, weights.shape[-1])
    if len(flat) * len(columns) <= _FEW_SUMS:
        return (columns @ weights[..., None])[..., 0]
    return flat.dot(columns.T).reshape(*weights.shape[:-1], len(columns))
