"""With `--unit`, each unit is one observation, and mean(x) is the mean over its documents.

The rows stay documents, each weighted by one over the size of its unit. A covariate's mean becomes a column. A label's
mean is written as the label itself, and `estimation/groups.py` makes a mean of it where that differs.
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

MEANS = "mean", "np.mean", ".mean"


def needed_by_units(formula: ParsedFormula, labels: Collection[str]) -> list[tuple[str, ...]]:
    """The sets of covariates that one of a unit's documents must have: each by itself, and those of each mean()."""
    means = [part.columns for side in (formula.left, formula.right) for part in side.parts if _is_mean(part)]
    needs = [*((name,) for name in formula.columns), *means]
    covariates = [tuple(name for name in names if name not in labels) for names in needs]
    return list(dict.fromkeys(filter(None, covariates)))


def resolve_unit_means(
    formula: ParsedFormula, frame: pd.DataFrame, labels: Collection[str], units: Ints, unit: str
) -> tuple[ParsedFormula, pd.DataFrame]:
    """The formula without mean(), and the covariates with a column for each mean that it took of them.

    A mean is over the documents that have its covariates. Any other gap takes the value of the unit's first document
    that has one.
    """
    is_filled = pd.DataFrame({name: Cells.read(frame[name]).filled for name in frame}, frame.index)
    frame = frame.where(is_filled)
    if not is_filled.all(axis=None):
        frame = frame.where(is_filled, frame.groupby(units).transform("first"))
    check_covariates(frame)
    sizes = np.bincount(units)

    def documents_of(mean: Expression) -> Bools:
        covariates = [name for name in mean.columns if name not in labels]
        has_all = is_filled[covariates].to_numpy(bool).all(axis=1)
        if not np.bincount(units, has_all).all():
            raise InputError(f"One {unit!r} has no document with all of {listing(covariates)}. Drop its rows.")
        return has_all

    def averaged(part: Expression) -> Expression | None:
        if part.operation == COLUMN:
            remedy = f"With --unit, write mean({part.text}), as a term of its own or in an interaction."
            if part.value in labels:
                raise InputError(f"The label {part.value!r} belongs to documents. {remedy}")
            check_constant(frame[part.value], units, unit, remedy)
        if not _is_mean(part) or set(part.columns) & set(labels):
            return None
        rows = documents_of(part)
        values = as_number(part.arguments[0].compute({name: column_value(frame[name])[rows] for name in part.columns}))
        frame[part.text] = (np.bincount(units[rows], values) / np.bincount(units[rows]))[units]
        return Expression.column(part.text)

    def share(mean: Expression) -> Expression:
        """What is averaged over all of a unit's documents. Those with its covariates stand in for the others."""
        rows = documents_of(mean)
        if rows.all():
            return mean.arguments[0]
        weight = f"weight in {mean.text}"
        frame[weight] = rows * (sizes / np.bincount(units, rows))[units]
        return Expression("*", (mean.arguments[0], Expression.column(weight)), text=mean.text)

    def without_means(side: Side) -> Side:
        factors = {}
        for name, factor in side.factors.items():
            is_share = _is_mean(factor) and set(factor.columns) & set(labels)
            factors[name] = share(factor) if is_share else factor.substituted(averaged)
        for term in side.terms:
            if sum(not set(labels).isdisjoint(factors[name].columns) for name in term) > 1:
                raise InputError(f"{':'.join(term)!r} multiplies two labels' means, which cannot be corrected.")
        return replace(side, factors=factors)

    left, right = without_means(formula.left), without_means(formula.right)
    if not set(labels).isdisjoint(left.columns) and not set(labels).isdisjoint(right.columns):
        raise InputError("With --unit, labels can stand on one side of the formula only.")
    [outcome] = left.factors.values()
    is_label = outcome.operation == COLUMN and outcome.value in labels
    return replace(formula, left=left, right=right, outcome=outcome.value if is_label else formula.outcome), frame


def _is_mean(part: Expression) -> bool:
    return part.operation in MEANS and len(part.arguments) == 1


def check_constant(column: pd.Series, units: Ints, unit: str, remedy: str) -> None:
    codes, firsts = pd.factorize(column)[0], np.unique(units, return_index=True)[1]
    if (differs := codes != codes[firsts][units]).any():
        raise InputError(f"{column.name!r} differs within one {unit!r}, as in {row_name(column, differs)}. {remedy}")
