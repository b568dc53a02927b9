"""A subset's expression, as the conditions that must all hold."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from debiasbench.core.errors import InputError
from debiasbench.core.records.arrays import Bools
from debiasbench.questions.formula.expressions import Expression
from debiasbench.questions.formula.reader import Reader
from debiasbench.questions.formula.terms import ParsedFormula, Side
from debiasbench.questions.formula.values import FormulaValue, as_truth

_AND = "&", "&&", "and", "np.logical_and"


def parse_conditions(text: str | None, columns: Collection[str]) -> list[Expression]:
    """Parse an expression against a table's column names, and split it at each `and`."""
    if text is None:
        return []
    try:
        conditions = list(_joined_by_and(Reader(text, columns, "the subset").whole_expression()))
    except RecursionError:
        raise InputError("--subset has too many brackets within brackets.") from None
    for condition in conditions:
        if not condition.columns:
            raise InputError(f"In --subset, {condition.text[:60]!r} names no column. Quotes are for values only.")
    return conditions


def _joined_by_and(expression: Expression) -> Iterator[Expression]:
    if expression.operation not in _AND:
        yield expression
        return
    for argument in expression.arguments:
        yield from _joined_by_and(argument)


def as_formula(conditions: list[Expression]) -> ParsedFormula:
    """The conditions as the terms of a formula, which knows how each of their columns is to be read."""
    factors = {condition.text: condition for condition in conditions}
    return ParsedFormula(Side((), {}), Side(tuple((text,) for text in factors), factors), None)


def holds(condition: Expression, columns: Mapping[str, FormulaValue]) -> Bools:
    try:
        return np.asarray(as_truth(condition.compute(columns)))
    except InputError as error:
        reason = str(error).replace(" in the formula", "").rstrip(".")
        raise InputError(f"In --subset: {reason}.") from error
