"""Array types and a few operations on them. Throughout the package, a table's rows run along the last axis."""

from math import prod
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
PerRow = float | Floats  # one number for all rows, or one for each

AnyArray = TypeVar("AnyArray", bound=NDArray[Any] | None)

_BLOCK_VALUES = 60_000  # So many numbers fit the processor's cache.


def take(array: AnyArray, rows: Ints | None) -> AnyArray:
    """A read-only selection of rows, or of all of them for None. A missing array stays missing."""
    if array is None:
        return array
    selected: Any = array.view() if rows is None else array.take(rows, axis=-1)
    selected.flags.writeable = False
    return selected


def group_sums(values: Floats, groups: Ints, size: int = 0) -> Floats:
    """Add (…, rows) values up within groups that are numbered from zero. The result has at least `size` groups."""
    leading = values.shape[:-1]
    if not values.size:
        return np.zeros((*leading, max(size, groups.max(initial=-1) + 1)))
    variables = values.reshape(prod(leading), -1)
    sums = [np.bincount(groups, variable, size) for variable in variables]
    return np.array(sums, dtype=float).reshape(*leading, -1)


def group_means(values: Floats, groups: Ints) -> Floats:
    """The mean of (…, rows) values in each group. An empty group has zero."""
    return group_sums(values, groups) / np.maximum(np.bincount(groups), 1)


def renumbered(codes: NDArray[Any]) -> Ints:
    """The same groups, numbered from zero without gaps and in their order."""
    return np.unique(codes, return_inverse=True)[1]


def members_of(groups: Ints) -> list[Ints]:
    """The positions of each group's rows."""
    return np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum()[:-1])


def standardised(values: Floats, out: Floats | None = None) -> Floats:
    """Each variable less its mean and over its standard deviation. One that does not vary becomes zeros."""
    mean = values.mean(axis=-1, keepdims=True)
    centred = np.subtract(values, mean, out=out)
    spread = np.sqrt(np.vecdot(centred, centred) / values.shape[-1])[..., None]
    centred /= np.where(spread > 1e-12 * np.abs(mean), spread, np.inf)
    return centred


def logistic(eta: Floats) -> Floats:
    """1 / (1 + exp(−η)), written over η. On a large array it is several times quicker than SciPy's `expit`."""
    np.negative(eta, out=eta)
    np.exp(eta, out=eta)
    eta += 1
    return np.reciprocal(eta, out=eta)


def row_blocks(columns: int, rows: int) -> list[slice]:
    """The rows in pieces that keep temporary arrays of this many columns small."""
    step = max(_BLOCK_VALUES // max(1, columns), 2_000)
    return [slice(start, start + step) for start in range(0, max(1, rows), step)]


def best_stretch(gains: Floats) -> slice:
    """The consecutive positions whose gains have the largest sum."""
    totals = np.append(0, np.cumsum(gains))
    end = int((totals - np.minimum.accumulate(totals)).argmax())
    return slice(int(totals[: end + 1].argmin()), end)
