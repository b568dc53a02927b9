"""What a part of a formula can stand for: numbers, categories, several columns, or a constant."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, listing, unknown
from debiasbench.core.notes import spell
from debiasbench.core.records.arrays import Bools, Floats, Ints
from debiasbench.inputs.cells import category_key, meaning

FormulaValue = Any  # An array, Categories, a Basis, a constant, a list or mapping of constants, or contrasts.


@dataclass(frozen=True)
class Categories:
    """One level for each row. The first level is the reference."""

    codes: Ints
    levels: tuple[str, ...]
    contrasts: Any = None  # formulaic's coding of the levels. By default each but the first has a dummy.
    is_number: bool = False  # True for a label coded in numbers, which gets dummies only inside C().

    @classmethod
    def of(cls, value: FormulaValue) -> "Categories":
        """Take a column's distinct values as levels, in sorted order or a categorical's own."""
        if isinstance(value, Categories):
            return replace(value, is_number=False)
        if not isinstance(value, np.ndarray | pd.Series):
            raise InputError("it needs a column")
        if value.dtype == bool:
            return cls(np.asarray(value, dtype=np.intp), ("False", "True"))
        factor = pd.Categorical(value)
        if factor.isna().any():
            raise InputError("it is not a number on every row")
        return cls(factor.codes.astype(np.intp), tuple(map(spell, factor.categories)))

    def __getitem__(self, rows: Ints | slice) -> "Categories":
        return replace(self, codes=self.codes[rows])

    def find(self, constant: FormulaValue) -> int:
        """Return the position of the level that a constant in the formula names, in whichever case it was typed."""
        if not isinstance(constant, str | float | bool):
            raise InputError("a level is a word in quotes, or a number")
        if constant in self.levels:
            return self.levels.index(constant)

        name = spell(constant)
        key = category_key if isinstance(constant, str) else meaning
        matches = [level for level in self.levels if key(level) == key(name)]
        if len(matches) > 1:
            raise InputError(f"{name} could be {listing(matches)}. Put one in quotes")
        if not matches:
            raise unknown("level", name, self.levels)
        return self.levels.index(matches[0])

    def reordered(self, order: list[int]) -> "Categories":
        return replace(self, codes=np.argsort(order)[self.codes], levels=tuple(self.levels[i] for i in order))


@dataclass(frozen=True)
class Basis:
    """The columns of a polynomial or a spline."""

    columns: Mapping[object, Floats]
    metadata: Any  # It tells formulaic how to name them, and whether they span the intercept.

    def __getitem__(self, rows: Ints | slice) -> "Basis":
        return replace(self, columns={name: column[rows] for name, column in self.columns.items()})


def column_value(column: pd.Series) -> FormulaValue:
    """Return a table's column as a formula reads it."""
    if column.dtype == bool:
        return column.to_numpy()
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float)
    return Categories.of(column)


def has_rows(value: FormulaValue) -> bool:
    """Whether it has a value on each row, as a constant has not."""
    return isinstance(value, Categories | Basis) or (isinstance(value, np.ndarray) and value.ndim == 1)


def as_number(value: FormulaValue) -> Any:
    """True counts as 1 and False as 0, so that adding two conditions counts them, as in R."""
    if isinstance(value, Categories):
        for level in value.levels:
            if not isinstance(meaning(level), float):
                raise InputError(f"a category such as {level!r} is no number. Write d:x for I(d*x), or I((d == 'a')*x)")
        return np.array([meaning(level) for level in value.levels])[value.codes]
    if not isinstance(value, np.ndarray | np.number | np.bool_ | float | bool):
        raise InputError("it needs a number or a column of numbers")
    return np.asarray(value, dtype=float)[()]  # The empty index turns a constant back into a scalar.


def as_truth(value: FormulaValue) -> Bools:
    numbers = as_number(value)
    if not np.isin(numbers, (0, 1)).all():
        raise InputError("it needs a condition, such as x > 0")
    return numbers == 1
