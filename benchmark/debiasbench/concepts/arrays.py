"""Array types. Throughout the package, a table's rows run along the last axis."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
Number = float | np.floating[Any]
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
        line: Any = np.bincount(groups, values.ravel(), size)
        return line.reshape(*values.shape[:-1], -1)
    sums = np.array([np.bincount(groups, line, size) for line in values.reshape(-1, len(groups))], dtype=float)
    return sums.reshape(*values.shape[:-1], -1) if values.size else np.zeros((*values.shape[:-1], groups.max() + 1))
