"""One factor of a formula, such as x, C(party) or I(rating >= 4), as a tree that can be computed."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from debiasbench.core.errors import InputError
from debiasbench.questions.formula.functions import FUNCTIONS
from debiasbench.questions.formula.values import FormulaValue

COLUMN = "column"
CONSTANT = "constant"

Substitution = Callable[["Expression"], "Expression | None"]  # It gives a part's replacement, or None to look inside.


@dataclass(frozen=True)
class Expression:
    operation: str  # COLUMN, CONSTANT, or a key of FUNCTIONS.
    arguments: tuple["Expression", ...] = ()
    keywords: tuple[str, ...] = ()  # The names of the last arguments.
    value: FormulaValue = None  # A column's name, or a constant.
    text: str = field(default="", compare=False)  # As it was typed.

    @classmethod
    def column(cls, name: str) -> "Expression":
        return cls(COLUMN, value=name, text=name)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns that it reads."""
        if self.operation == COLUMN:
            return (self.value,)
        return tuple(dict.fromkeys(name for argument in self.arguments for name in argument.columns))

    @cached_property
    def depth(self) -> int:
        return 1 + max((argument.depth for argument in self.arguments), default=0)

    def walk(self) -> Iterator["Expression"]:
        """Yield this expression, and then every part of it."""
        yield self
        for argument in self.arguments:
            yield from argument.walk()

    def substituted(self, substitute: Substitution) -> "Expression":
        """Replace each largest part for which `substitute` gives an expression."""
        replacement = substitute(self)
        if replacement:
            return replacement
        return replace(self, arguments=tuple(argument.substituted(substitute) for argument in self.arguments))

    def compute(self, columns: Mapping[str, FormulaValue]) -> FormulaValue:
        if self.operation == COLUMN:
            return columns[self.value]
        if self.operation == CONSTANT:
            return self.value

        values = [argument.compute(columns) for argument in self.arguments]
        n_unnamed = len(values) - len(self.keywords)
        try:
            named = dict(zip(self.keywords, values[n_unnamed:], strict=True))
            with np.errstate(all="ignore"):
                return FUNCTIONS[self.operation](*values[:n_unnamed], **named)
        except Exception as error:  # NumPy, pandas and formulaic each refuse a wrong argument in their own way.
            raise InputError(f"Cannot compute {self.text[:200]} in the formula: {_reason(error)}") from error


def _reason(error: Exception) -> str:
    """Return an error's first line as a sentence, without the name of the Python function that raised it."""
    first_line = str(error).partition("\n")[0]
    reason = first_line.rpartition("() ")[2].rstrip(".")
    return reason if reason.endswith("?") else f"{reason}."
