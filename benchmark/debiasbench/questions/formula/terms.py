"""A parsed formula: its outcome, its terms and its absorbed fixed effects."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from debiasbench.core.errors import InputError
from debiasbench.questions.formula.expansion import NO_RANDOM_EFFECTS, Term, read_terms
from debiasbench.questions.formula.expressions import COLUMN, CONSTANT, Expression, Substitution
from debiasbench.questions.formula.functions import CONDITIONS, FACTORS, TEXT_METHODS
from debiasbench.questions.formula.reader import QUOTED, Reader

_LOOKUPS = (".map", ".replace")
_EQUALITIES = ("==", "!=", ".eq", ".ne", "in", "%in%", ".isin", "np.isin", *_LOOKUPS)


@dataclass(frozen=True)
class Side:
    """One side of a formula: its terms, and by name the factors that they multiply."""

    terms: tuple[Term, ...]
    factors: Mapping[str, Expression]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return self.term_columns(tuple(self.factors))

    def term_columns(self, term: Term) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column for name in term for column in self.factors[name].columns))

    @property
    def parts(self) -> list[Expression]:
        """Every factor, and every expression within one."""
        return [part for factor in self.factors.values() for part in factor.walk()]

    @property
    def bare(self) -> set[str]:
        """The columns that are factors by themselves."""
        return _columns_among(self.factors.values())

    def arguments_of(self, operations: Collection[str]) -> set[str]:
        """Return the columns that stand alone as the first argument of one of these functions."""
        calls = [part for part in self.parts if part.operation in operations and part.arguments]
        return _columns_among(call.arguments[0] for call in calls)

    def substituted(self, substitute: Substitution) -> "Side":
        return replace(self, factors={name: factor.substituted(substitute) for name, factor in self.factors.items()})


@dataclass(frozen=True)
class ParsedFormula:
    left: Side
    right: Side
    outcome: str | None  # The outcome's column, unless the left side transforms it.
    absorbed: tuple[str, ...] = ()  # The columns of the fixed effects after a bar.

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.left.columns + self.right.columns + self.absorbed))

    @property
    def parts(self) -> list[Expression]:
        return self.left.parts + self.right.parts

    @cached_property
    def categorical(self) -> set[str]:
        """The columns written as C(column)."""
        return self.left.arguments_of(FACTORS) | self.right.arguments_of(FACTORS)

    @cached_property
    def worded(self) -> set[str]:
        """The columns that are compared with words in quotes, or read as text."""
        columns = self.left.arguments_of(TEXT_METHODS) | self.right.arguments_of(TEXT_METHODS)
        for part in self.parts:
            if part.operation in (*CONDITIONS, *_LOOKUPS) and any(map(_is_word, part.walk())):
                columns |= _columns_among(part.arguments)
        return columns

    @cached_property
    def equated(self) -> set[str]:
        """The columns that are tested for being one value or one of some, as class codes are."""
        tests = [part for part in self.parts if part.operation in _EQUALITIES]
        return _columns_among(argument for test in tests for argument in test.arguments)

    @cached_property
    def coded(self) -> set[str]:
        """The columns whose cells are codes, not numbers, so that 1.1 and 1.10 differ."""
        only_absorbed = set(self.absorbed) - set(self.right.columns)  # The year in x:year | year is a number.
        numbers = self.right.bare | self.right.arguments_of({"I"})
        return (self.categorical | self.worded | only_absorbed) - numbers


def parse_formula(text: str, columns: Collection[str]) -> ParsedFormula:
    """Parse `outcome ~ terms | fixed effects` against a table's column names."""
    _check_backticks(text, columns)
    reader = Reader(text, columns)
    try:
        name, outcome = _read_outcome(reader)
        terms, factors = read_terms(reader)
        absorbed = _read_fixed_effects(reader)
    except RecursionError:
        raise InputError("The formula has too many brackets within brackets.") from None

    if not terms:
        raise InputError(f"The formula {text!r} has no terms. For a mean, write 'outcome ~ 1'.")
    if outcome.operation in FACTORS and (len(outcome.arguments) > 1 or outcome.arguments[0].operation in FACTORS):
        raise InputError(f"The outcome cannot be written {outcome.text!r}. Name its reference class with --reference.")
    if absorbed and () not in terms:  # The fixed effects span an intercept anyway.
        terms.append(())
    terms.sort(key=len)

    left = Side(((name,),), {name: outcome})
    right = Side(tuple(terms), {factor: factors[factor] for term in terms for factor in term})
    return ParsedFormula(left, right, _plain_column(outcome), absorbed)


def _check_backticks(text: str, columns: Collection[str]) -> None:
    """Refuse a name such as score-x outside backticks, where it would be read as two."""
    unquoted = re.sub(QUOTED, "``", text).casefold()
    for column in columns:
        needs_backticks = not re.fullmatch(r"[\w.]*", column) and re.search(r"\w", column)
        if needs_backticks and re.search(rf"(?<!\w){re.escape(column.casefold())}(?!\w)", unquoted):
            raise InputError(f"Put the column {column!r} in backticks in the formula: `{column}`.")


def _read_outcome(reader: Reader) -> tuple[str, Expression]:
    """Read one factor, in any brackets, and the tilde after it."""
    tildes = [token.start for token in reader.tokens if token.text == "~"]
    if not tildes or reader.next.text == "~":
        raise InputError(f"The formula {reader.text[:300]!r} must have the form 'outcome ~ terms'.")

    brackets = 0
    while reader.accept("("):
        brackets += 1
    if reader.next.kind != "number" and reader.next.text not in ("-", "+", "!"):
        name, factor = reader.factor()
        is_closed = all(reader.accept(")") for _ in range(brackets))
        if factor.columns and is_closed and reader.accept("~"):
            return name, factor

    typed = reader.text[: tildes[0]].strip()[:200]
    raise InputError(
        f"The left side of a formula is one outcome, not {typed!r}. For arithmetic or a comparison, write "
        f"I({typed}). An LLM's column is named with --label, not in the formula."
    )


def _read_fixed_effects(reader: Reader) -> tuple[str, ...]:
    """Read the columns after the bar in `y ~ x | firm + year`."""
    columns: list[str] = []
    while reader.accept("+" if columns else "|"):
        if reader.next.text == "1":
            raise reader.error(NO_RANDOM_EFFECTS)
        _, factor = reader.factor()
        column = _plain_column(factor)
        if column is None:
            raise InputError(f"A fixed effect after | is a column, not {factor.text[:60]!r}. Add it to your table.")
        columns.append(column)
    if reader.next.text:
        raise reader.error("After |, name columns and join them with +. Make a crossed effect a column of its own.")
    return tuple(dict.fromkeys(columns))


def _plain_column(factor: Expression) -> str | None:
    """Return x for the factors x and C(x), and None for any other."""
    if factor.operation in FACTORS and factor.arguments:
        factor = factor.arguments[0]
    return factor.value if factor.operation == COLUMN else None


def _columns_among(expressions: Iterable[Expression]) -> set[str]:
    return {expression.value for expression in expressions if expression.operation == COLUMN}


def _is_word(expression: Expression) -> bool:
    return expression.operation == CONSTANT and isinstance(expression.value, str)
