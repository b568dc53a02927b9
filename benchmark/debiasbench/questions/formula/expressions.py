"""One factor of a formula, such as x, C(party) or I(rating >= 4), as a tree that can be computed."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from debiasbench.core.errors import InputError
from debiasbench.questions.formula.functions import FUNCTIONS
from debiasbench.questions.formula.values import FormulaValue

COLUMN, CONSTANT = "column", "constant"


@dataclass(frozen=True)
class Expression:
    operation: str  # COLUMN, CONSTANT, or a key of FUNCTIONS
    arguments: tuple["Expression", ...] = ()
    keywords: tuple[str, ...] = ()  # the names of the last arguments
    value: FormulaValue = None  # a column's name, or a constant
    text: str = field(default="", compare=False)  # as it was typed

    @classmethod
    def column(cls, name: str) -> "Expression":
        return cls(COLUMN, value=name, text=name)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        if self.operation == COLUMN:
            return (self.value,)
        return tuple(dict.fromkeys(name for argument in self.arguments for name in argument.columns))

    @cached_property
    def depth(self) -> int:
        return 1 + max((argument.depth for argument in self.arguments), default=0)

    def walk(self) -> Iterator["Expression"]:
        """This expression, and then every part of it."""
        yield self
        for argument in self.arguments:
            yield from argument.walk()

    def substituted(self, substitute: Callable[["Expression"], "Expression | None"]) -> "Expression":
        """The same with each largest part for which `substitute` gives an expression replaced by that."""
        return substitute(self) or replace(self, arguments=tuple(a.substituted(substitute) for a in self.arguments))

    def compute(self, columns: Mapping[str, FormulaValue]) -> FormulaValue:
        if self.operation in (COLUMN, CONSTANT):
            return columns[self.value] if self.operation == COLUMN else self.value
        values = [argument.compute(columns) for argument in self.arguments]
        unnamed = len(values) - len(self.keywords)
        try:
            with np.errstate(all="ignore"):
                named = dict(zip(self.keywords, values[unnamed:], strict=True))
                return FUNCTIONS[self.operation](*values[:unnamed], **named)
        except Exception as error:  # NumPy, pandas and formulaic each refuse a wrong argument in their own way
            reason = str(error).partition("\n")[0].rpartition("() ")[2].rstrip(".")
            end = "" if reason.endswith("?") else "."
            raise InputError(f"Cannot compute {self.text[:200]} in the formula: {reason}{end}") from error
