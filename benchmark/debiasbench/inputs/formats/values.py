"""Columns from Python values, in types that keep every digit."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

EXACT_BELOW = 1e15  # A float holds every whole number up to here.

_DTYPES = {"integer": "Int64", "floating": float, "boolean": "boolean", "datetime": "M8[us]", "date": "M8[us]"}


def typed(values: Sequence[object]) -> pd.Series:
    """Return a column of the values' common type, or of objects where they have none."""
    column = pd.Series(values, dtype=object)
    filled = column.dropna()
    kind = pd.api.types.infer_dtype(filled)
    with suppress(OverflowError, TypeError, ValueError):
        if kind == "mixed-integer-float" and filled.abs().max() < EXACT_BELOW:
            return column.astype(float)
        return column.where(column.notna(), None).astype(_DTYPES.get(kind, object))
    return column


def whole_as_integers(column: pd.Series) -> pd.Series:
    """Turn a column of whole floats into integers, for formats that store every number as a float."""
    if column.dtype != float or (column.head(100) % 1 > 0).any():  # The first rows often settle it.
        return column
    numbers = column.dropna().to_numpy()
    is_integer = (numbers == np.trunc(numbers)) & (abs(numbers) < 2.0**63)
    return column.astype("Int64") if is_integer.all() else column


def assemble(names: Sequence[str], columns: Sequence[pd.Series], index: pd.Index) -> pd.DataFrame:
    """Build a table from its columns by position, so that names may repeat."""
    table = pd.DataFrame({i: column.set_axis(index) for i, column in enumerate(columns)}, index, copy=False)
    table.columns = list(names)
    return table


def numbered(rows: int, start: int = 1) -> pd.Index:
    return pd.RangeIndex(start, start + rows, name="row")
