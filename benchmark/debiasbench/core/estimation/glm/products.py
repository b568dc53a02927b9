"""Sums over a design matrix's rows. Weights are on its distinct rows, and may have leading axes."""

from functools import cache

import numpy as np

from debiasbench.core.records.arrays import Floats, Ints, PerRow, group_sums
from debiasbench.core.records.matrix import Matrix

_NARROW = 12  # columns, up to which the products of each pair of them are worth keeping
_MOST_PRODUCTS = 2_000_000
_FEW_SUMS = 80  # up to here, matrix-vector products beat one matrix product
_BLOCK = 60_000  # values that fit the processor's cache

# Once it has freed a large block, glibc keeps smaller ones for reuse. Otherwise each temporary array costs page faults.
np.empty(3_000_000)


def collapse(matrix: Matrix, values: PerRow) -> Floats:
    """Add values on every row up to one for each distinct row."""
    if not isinstance(values, np.ndarray):
        return values * matrix.counts
    return values if matrix.index is None else group_sums(values, matrix.index, matrix.distinct.shape[1])


def sums(matrix: Matrix, weights: Floats) -> Floats:
    """Σ w x, as (…, columns)."""
    return _dot(weights, matrix.distinct)


def gram(matrix: Matrix, weights: Floats) -> Floats:
    """Σ w x x′, as (…, columns, columns)."""
    x, size = matrix.distinct, len(matrix.distinct)
    if (products := _products(matrix)) is not None:
        return _dot(weights, products).take(pairs(size)[2], axis=-1)
    total = np.zeros((*weights.shape[:-1], size, size), x.dtype)
    for place in np.ndindex(weights.shape[:-1]):
        for rows in row_blocks(*x.shape):
            total[place] += _gram(x[:, rows], weights[place][rows])
    return total


def mean_gram(matrix: Matrix) -> Floats:
    """The mean of x x′ over all rows."""
    if "mean_gram" not in matrix.kept:
        matrix.kept["mean_gram"] = gram(matrix, matrix.shares[0])
    return matrix.kept["mean_gram"]


def rough(matrix: Matrix) -> Matrix:
    """The distinct rows in single precision."""
    if "rough" not in matrix.kept:
        matrix.kept["rough"] = Matrix(matrix.distinct.astype(np.float32))
    return matrix.kept["rough"]


def quadratic(matrix: Matrix, squares: Floats) -> Floats:
    """x′Ax on each distinct row, for each symmetric matrix A."""
    x = matrix.distinct
    if (products := _products(matrix)) is not None:
        return group_sums(squares.reshape(*squares.shape[:-2], -1), pairs(len(x))[2].ravel()).dot(products)
    forms = np.empty((*squares.shape[:-2], x.shape[1]))
    for rows in row_blocks(*x.shape):
        np.einsum("...ij,ij->...j", squares @ x[:, rows], x[:, rows], out=forms[..., rows])
    return forms


def row_blocks(columns: int, rows: int) -> list[slice]:
    """The rows in pieces that keep temporary arrays small."""
    step = max(_BLOCK // max(1, columns), 2_000)
    return [slice(start, start + step) for start in range(0, max(1, rows), step)]


@cache
def pairs(size: int) -> tuple[Ints, Ints, Ints]:
    """The pairs j ≤ k as two lists, and each (j, k)'s place in them."""
    first, second = np.triu_indices(size)
    places = np.empty((size, size), dtype=np.intp)
    places[first, second] = places[second, first] = np.arange(len(first))
    return first, second, places


def _products(matrix: Matrix) -> Floats | None:
    """The product of each pair of a narrow matrix's columns, with which Σ w x x′ is one matrix product."""
    if "products" not in matrix.kept:
        x, products = matrix.distinct, None
        if len(x) <= _NARROW and len(x) * (len(x) + 1) // 2 * x.shape[1] <= _MOST_PRODUCTS:
            first, second, _ = pairs(len(x))
            products = x[first]
            products *= x[second]
        matrix.kept["products"] = products
    return matrix.kept["products"]


def _gram(x: Floats, weights: Floats) -> Floats:
    if len(x) <= _NARROW:
        return (x * weights) @ x.T
    # A matrix times itself takes half the work. Rows of the rarer sign are counted wrongly at first.
    scaled = x * np.sqrt(np.abs(weights))
    if not (negative := np.count_nonzero(weights < 0)):
        return scaled @ scaled.T
    sign = -1 if negative > len(weights) / 2 else 1
    rare = scaled[:, sign * weights < 0]
    return sign * (scaled @ scaled.T - 2 * (rare @ rare.T))


def _dot(weights: Floats, columns: Floats) -> Floats:
    if weights.ndim <= 2:
        return weights.dot(columns.T)
    if weights.size // weights.shape[-1] * len(columns) <= _FEW_SUMS:
        return (columns @ weights[..., None])[..., 0]
    return weights.reshape(-1, weights.shape[-1]).dot(columns.T).reshape(*weights.shape[:-1], len(columns))
