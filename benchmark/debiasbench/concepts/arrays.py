"""Array types. Throughout the package, a table's rows run along the last axis."""

from functools import reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
Number = float | np.floating[Any]
PerRow = float | Floats  # one number for all rows, or one for each

_BLOCK = 60_000  # values that fit the processor's cache

AnyArray = TypeVar("AnyArray", bound=NDArray[Any] | None)


def take(array: AnyArray, rows: Ints | None) -> AnyArray:
    """A read-only selection of rows (all of them for None). A missing array stays missing."""
    if array is None:
        return array
    selected: Any = array.view() if rows is None else array.take(rows, axis=-1)
    selected.flags.writeable = False
    return selected


def row_blocks(lines: int, rows: int) -> list[slice]:
    """The rows in pieces that keep temporary arrays small."""
    step = max(_BLOCK // max(1, lines), 2_000)
    return [slice(start, start + step) for start in range(0, max(1, rows), step)]


def added(arrays: list[Floats]) -> Floats:
    """Their sum, without the copy that starting from zero would make."""
    return reduce(np.add, arrays)


def put(array: Floats, rows: Ints, values: Floats) -> Floats:
    """Set some of the rows, in place unless only the values have splits."""
    if values.ndim > array.ndim:
        array = np.repeat(array[None], len(values), axis=0)
    if array.size == array.shape[-1]:  # several times quicker without the other axes
        array.ravel()[rows] = values.ravel()
    else:
        array[..., rows] = values
    return array


def add_at(totals: Floats, rows: Ints, values: PerRow) -> Floats:
    return put(totals, rows, totals.take(rows, axis=-1) + values)


def group_sums(values: Floats, groups: Ints, size: int = 0) -> Floats:
    """Add values up within groups numbered from zero."""
    if values.size == len(groups) > 0:
        line: Any = np.bincount(groups, values.ravel(), size)
        return line.reshape(*values.shape[:-1], -1)
    sums = np.array([np.bincount(groups, line, size) for line in values.reshape(-1, len(groups))], dtype=float)
    return sums.reshape(*values.shape[:-1], -1) if values.size else np.zeros((*values.shape[:-1], groups.max() + 1))
