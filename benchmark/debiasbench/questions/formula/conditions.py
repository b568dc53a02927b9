"""A subset's expression, as the conditions that must all hold."""

import re
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from debiasbench.core.errors import InputError
from debiasbench.core.records.arrays import Bools
from debiasbench.inputs.cells import meaning
from debiasbench.questions.formula.expressions import Expression
from debiasbench.questions.formula.reader import QUOTED, Reader
from debiasbench.questions.formula.terms import ParsedFormula, Side
from debiasbench.questions.formula.values import FormulaValue, as_truth

_OR = "|", "||", "or"
_AND = "&", "&&", "and", "np.logical_and"


def parse_conditions(text: str | None, columns: Collection[str]) -> list[Expression]:
    """Parse an expression against a table's column names, and split it at each `and`."""
    if text is None:
        return []
    try:
        conditions = list(_split_at_and(Reader(text, columns, "the subset").whole_expression()))
    except RecursionError:
        raise InputError("--subset has too many brackets within brackets.") from None
    for condition in conditions:
        if not condition.columns:
            raise InputError(f"In --subset, {condition.text[:60]!r} names no column. Quotes are for values only.")
    return conditions


def _split_at_and(expression: Expression) -> Iterator[Expression]:
    if expression.operation not in _AND:
        yield expression
        return
    for argument in expression.arguments:
        yield from _split_at_and(argument)


def joined_by_and(conditions: list[Expression]) -> str:
    """Return the conditions as one text, from which `parse_conditions` reads them again."""
    if len(conditions) == 1:
        return conditions[0].text
    return " & ".join(f"({each.text})" if each.operation in _OR else each.text for each in conditions)


def as_formula(conditions: list[Expression]) -> ParsedFormula:
    """The conditions as the terms of a formula, which knows how each of their columns is to be read."""
    factors = {condition.text: condition for condition in conditions}
    return ParsedFormula(Side((), {}), Side(tuple((text,) for text in factors), factors), None)


def blank_words(text: str) -> list[str]:
    """Return the words in quotes, such as 'N/A', that would otherwise stand for an empty cell."""
    words = [quoted[1:-1] for quoted in re.findall(QUOTED, text) if quoted[0] in "'\""]
    return [word for word in words if word.strip() and meaning(word) is None]


def holds(condition: Expression, columns: Mapping[str, FormulaValue]) -> Bools:
    try:
        return np.asarray(as_truth(condition.compute(columns)))
    except InputError as error:
        reason = str(error).replace(" in the formula", "").rstrip(".")
        raise InputError(f"In --subset: {reason}.") from error
