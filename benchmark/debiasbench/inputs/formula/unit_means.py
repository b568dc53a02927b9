"""With `--unit`, each unit is one observation, and mean(x) is the mean over its documents.

The rows stay documents, each weighted by one over the size of its unit. A covariate's mean becomes a column. A label's
mean is written as the label itself, and `estimation/groups.py` makes a mean of it where that differs.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from debiasbench.concepts.arrays import Ints
from debiasbench.errors import InputError
from debiasbench.inputs.cells import row_name
from debiasbench.inputs.formula.expressions import COLUMN, Expression
from debiasbench.inputs.formula.terms import ParsedFormula, Side
from debiasbench.inputs.formula.values import as_number, column_value

MEANS = "mean", "np.mean", ".mean"


def by_unit(
    formula: ParsedFormula, frame: pd.DataFrame, labels: Collection[str], units: Ints, unit: str
) -> tuple[ParsedFormula, pd.DataFrame]:
    """The formula without mean(), and the covariates with a column for each mean that it took of them."""
    frame, sizes = frame.copy(deep=False), np.bincount(units)

    def averaged(part: Expression) -> Expression | None:
        if part.operation == COLUMN:
            remedy = f"With --unit, write mean({part.text}), as a term of its own or in an interaction."
            if part.value in labels:
                raise InputError(f"The label {part.value!r} belongs to documents. {remedy}")
            check_constant(frame[part.value], units, unit, remedy)
        if part.operation not in MEANS or len(part.arguments) != 1 or set(part.columns) & set(labels):
            return None
        values = as_number(part.arguments[0].compute({name: column_value(frame[name]) for name in part.columns}))
        frame[part.text] = (np.bincount(units, values) / sizes)[units]
        return Expression.column(part.text)

    def without_means(side: Side) -> Side:
        factors = {}
        for name, factor in side.factors.items():
            is_share = factor.operation in MEANS and len(factor.arguments) == 1 and set(factor.columns) & set(labels)
            factors[name] = factor.arguments[0] if is_share else factor.substituted(averaged)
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


def check_constant(column: pd.Series, units: Ints, unit: str, remedy: str) -> None:
    codes, firsts = pd.factorize(column)[0], np.unique(units, return_index=True)[1]
    if (differs := codes != codes[firsts][units]).any():
        raise InputError(f"{column.name!r} differs within one {unit!r}, as in {row_name(column, differs)}. {remedy}")
