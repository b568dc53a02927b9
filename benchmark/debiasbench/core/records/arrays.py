"""Array types. Throughout the package, a table's rows run along the last axis."""

from math import prod
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
PerRow = float | Floats  # one number for all rows, or one for each

AnyArray = TypeVar("AnyArray", bound=NDArray[Any] | None)


def take(array: AnyArray, rows: Ints | None) -> AnyArray:
    """A read-only selection of rows (all of them for None). A missing array stays missing."""
    if array is None:
        return array
    selected: Any = array.view() if rows is None else array.take(rows, axis=-1)
    selected.flags.writeable = False
    return selected


def group_sums(values: Floats, groups: Ints, size: int = 0) -> Floats:
    """Add values up within groups numbered from zero."""
    if values.size == len(groups) > 0:
        only: Any = np.bincount(groups, values.ravel(), size)
        return only.reshape(*values.shape[:-1], -1)
    size = max(size, groups.max(initial=-1) + 1) if not values.size else size
    sums = [np.bincount(groups, own, size) for own in values.reshape(prod(values.shape[:-1]), len(groups))]
    return np.array(sums, dtype=float).reshape(*values.shape[:-1], len(sums[0]) if sums else size)


def standardised(values: Floats, out: Floats | None = None) -> Floats:
    """Each variable less its mean and over its standard deviation. One that does not vary becomes zeros."""
    mean = values.mean(axis=-1, keepdims=True)
    centred = np.subtract(values, mean, out=out)
    spread = np.sqrt(np.vecdot(centred, centred) / values.shape[-1])[..., None]
    centred /= np.where(spread > 1e-12 * np.abs(mean), spread, np.inf)
    return centred
