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

FormulaValue = Any


@dataclass(frozen=True)
class Categories:
    """One level for each row. The first level is the reference."""

    codes: Ints
    levels: tuple[str, ...]
    contrasts: Any = None  # formulaic's coding of the levels; by default, one dummy for each but the first
    is_number: bool = False  # True for a label coded in numbers, which gets dummies only inside C()

    @classmethod
    def of(cls, value: FormulaValue) -> "Categories":
        if isinstance(value, Categories):
            return replace(value, is_number=False)
        if not isinstance(value, np.ndarray | pd.Series):
            raise InputError("it needs a column")
        if value.dtype == bool:
            return cls(np.asarray(value, dtype=np.intp), ("False", "True"))
        found = pd.Categorical(value)
        if (found.codes < 0).any():
            raise InputError("it is not a number on every row")
        return cls(found.codes.astype(np.intp), tuple(map(spell, found.categories)))

    def __getitem__(self, rows: Ints | slice) -> "Categories":
        return replace(self, codes=self.codes[rows])

    def find(self, constant: FormulaValue) -> int:
        """The level that a constant in the formula names, in whichever case a word was typed."""
        if not isinstance(constant, str | float | bool):
            raise InputError("a level is a word in quotes, or a number")
        if isinstance(constant, str) and constant in self.levels:
            return self.levels.index(constant)
        key = category_key if isinstance(constant, str) else meaning
        found = [i for i, level in enumerate(self.levels) if key(level) == key(spell(constant))]
        if len(found) > 1:
            raise InputError(f"{spell(constant)} could be {listing(self.levels[i] for i in found)}. Put one in quotes")
        if not found:
            raise unknown("level", spell(constant), self.levels)
        return found[0]

    def reordered(self, order: list[int]) -> "Categories":
        return replace(self, codes=np.argsort(order)[self.codes], levels=tuple(self.levels[i] for i in order))


@dataclass(frozen=True)
class Basis:
    """The columns of a polynomial or a spline."""

    columns: Mapping[object, Floats]
    metadata: Any  # tells formulaic how to name them, and whether they span the intercept

    def __getitem__(self, rows: Ints | slice) -> "Basis":
        return replace(self, columns={name: column[rows] for name, column in self.columns.items()})


def column_value(column: pd.Series) -> FormulaValue:
    if column.dtype == bool:
        return column.to_numpy()
    return column.to_numpy(float) if pd.api.types.is_numeric_dtype(column) else Categories.of(column)


def has_rows(value: FormulaValue) -> bool:
    return isinstance(value, Categories | Basis) or (isinstance(value, np.ndarray) and value.ndim == 1)


def as_number(value: FormulaValue) -> Any:
    """True counts as 1 and False as 0, so that adding two conditions counts them, as in R."""
    if isinstance(value, Categories):
        numbers = [meaning(level) for level in value.levels]
        if words := [level for level, n in zip(value.levels, numbers, strict=True) if not isinstance(n, float)]:
            raise InputError(f"a category such as {words[0]!r} is no number. Write d:x for I(d*x), or I((d == 'a')*x)")
        return np.array(numbers)[value.codes]
    if not isinstance(value, np.ndarray | np.number | np.bool_ | float | bool):
        raise InputError("it needs a number or a column of numbers")
    return np.asarray(value, dtype=float)[()]


def as_truth(value: FormulaValue) -> Bools:
    numbers = as_number(value)
    if not np.isin(numbers, (0, 1)).all():
        raise InputError("it needs a condition, such as x > 0")
    return numbers == 1
