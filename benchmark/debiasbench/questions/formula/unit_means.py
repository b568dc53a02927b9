"""With `--unit`, each unit is one observation, and mean(x) is the mean over its documents.

The rows stay documents, each weighted by one over the size of its unit. A covariate's mean becomes a column. A label's
mean is written as the label itself, and `core/estimation/within_between.py` makes a mean of it where that differs.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, listing
from debiasbench.core.records.arrays import Bools, Ints
from debiasbench.inputs.cells import Cells, row_name
from debiasbench.questions.formula.expressions import COLUMN, Expression
from debiasbench.questions.formula.terms import ParsedFormula, Side
from debiasbench.questions.formula.values import as_number, column_value
from debiasbench.questions.refusals import check_covariates

MEANS = ("mean", "np.mean", ".mean")


def needed_by_units(formula: ParsedFormula, labels: Collection[str]) -> list[tuple[str, ...]]:
    """Return the sets of covariates that one of a unit's documents must have: each alone, and those of each mean()."""
    needs: list[tuple[str, ...]] = [(name,) for name in formula.columns if name not in labels]
    for mean in filter(_is_mean, formula.parts):
        needs.append(tuple(name for name in mean.columns if name not in labels))
    return [names for names in dict.fromkeys(needs) if names]


def resolve_unit_means(
    formula: ParsedFormula, frame: pd.DataFrame, labels: Collection[str], units: Ints, unit: str
) -> tuple[ParsedFormula, pd.DataFrame]:
    """Return the formula without mean(), and the covariates with a column for each mean that it took of them.

    A mean is over the documents that have its covariates. Any other gap takes the value of the unit's first document
    that has one. `units` numbers each row's unit, and `unit` is the name of their column.
    """
    is_filled = pd.DataFrame({name: Cells.read(frame[name]).filled for name in frame}, frame.index)
    frame = frame.where(is_filled)
    if not is_filled.all(axis=None):
        frame = frame.where(is_filled, frame.groupby(units).transform("first"))
    check_covariates(frame)

    def has_label(columns: Collection[str]) -> bool:
        return any(name in labels for name in columns)

    def documents_of(mean: Expression) -> Bools:
        covariates = [name for name in mean.columns if name not in labels]
        has_all = is_filled[covariates].to_numpy(bool).all(axis=1)
        if not np.bincount(units, has_all).all():
            raise InputError(f"One {unit!r} has no document with all of {listing(covariates)}. Drop its rows.")
        return has_all

    def covariate_mean(part: Expression) -> Expression | None:
        """Turn a mean of covariates into a column. A column outside any mean must be the same within each unit."""
        if part.operation == COLUMN:
            remedy = f"With --unit, write mean({part.text}), as a term of its own or in an interaction."
            if part.value in labels:
                raise InputError(f"The label {part.value!r} belongs to documents. {remedy}")
            check_constant(frame[part.value], units, unit, remedy)
        if not _is_mean(part) or has_label(part.columns):
            return None
        rows = documents_of(part)
        columns = {name: column_value(frame[name])[rows] for name in part.columns}
        values = as_number(part.arguments[0].compute(columns))
        means = np.bincount(units[rows], values) / np.bincount(units[rows])
        frame[part.text] = means[units]
        return Expression.column(part.text)

    def label_summand(mean: Expression) -> Expression:
        """Return what is averaged over all of a unit's documents. Those with its covariates stand in for the others."""
        rows = documents_of(mean)
        if rows.all():
            return mean.arguments[0]
        weights = np.bincount(units) / np.bincount(units, rows)
        weight_column = f"weight in {mean.text}"
        frame[weight_column] = rows * weights[units]
        return Expression("*", (mean.arguments[0], Expression.column(weight_column)), text=mean.text)

    def without_means(side: Side) -> Side:
        factors = {}
        for name, factor in side.factors.items():
            if _is_mean(factor) and has_label(factor.columns):
                factors[name] = label_summand(factor)
            else:
                factors[name] = factor.substituted(covariate_mean)
        for term in side.terms:
            if sum(has_label(factors[name].columns) for name in term) > 1:
                raise InputError(f"{':'.join(term)!r} multiplies two labels' means, which cannot be corrected.")
        return replace(side, factors=factors)

    left = without_means(formula.left)
    right = without_means(formula.right)
    if has_label(left.columns) and has_label(right.columns):
        raise InputError("With --unit, labels can stand on one side of the formula only.")
    [outcome] = left.factors.values()
    if outcome.operation == COLUMN and outcome.value in labels:
        formula = replace(formula, outcome=outcome.value)
    return replace(formula, left=left, right=right), frame


def check_constant(column: pd.Series, units: Ints, unit: str, remedy: str) -> None:
    """Refuse a column that differs within a unit."""
    codes, _ = pd.factorize(column)
    _, first_rows = np.unique(units, return_index=True)
    differs = codes != codes[first_rows][units]
    if differs.any():
        raise InputError(f"{column.name!r} differs within one {unit!r}, as in {row_name(column, differs)}. {remedy}")


def _is_mean(part: Expression) -> bool:
    return part.operation in MEANS and len(part.arguments) == 1
