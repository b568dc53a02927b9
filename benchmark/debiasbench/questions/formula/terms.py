"""A formula as terms: Wilkinson's operators, and the spellings that R would silently read otherwise than meant."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

from debiasbench.core.errors import InputError
from debiasbench.core.limits import MAX_COEFFICIENTS
from debiasbench.questions.formula.expressions import COLUMN, Expression
from debiasbench.questions.formula.functions import CONDITIONS, FACTORS, TEXT_METHODS
from debiasbench.questions.formula.reader import QUOTED, Reader

Term = tuple[str, ...]  # the names of the factors that it multiplies; none for the intercept

_EQUALITIES = "==", "!=", ".eq", ".ne", "in", "%in%", ".isin", "np.isin", ".map", ".replace"


@dataclass(frozen=True)
class Side:
    """One side of a formula."""

    terms: tuple[Term, ...]
    factors: Mapping[str, Expression]  # by name

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return self.term_columns(tuple(self.factors))

    def term_columns(self, term: Term) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column for name in term for column in self.factors[name].columns))

    @property
    def parts(self) -> list[Expression]:
        return [part for factor in self.factors.values() for part in factor.walk()]

    def arguments_of(self, operations: Collection[str]) -> set[str]:
        """The columns that stand alone as the first argument of one of these functions."""
        firsts = [first for part in self.parts if part.operation in operations for first in part.arguments[:1]]
        return {first.value for first in firsts if first.operation == COLUMN}

    @property
    def bare(self) -> set[str]:
        """The columns that are factors by themselves."""
        return {factor.value for factor in self.factors.values() if factor.operation == COLUMN}

    def substituted(self, substitute: Callable[[Expression], Expression | None]) -> "Side":
        return replace(self, factors={name: factor.substituted(substitute) for name, factor in self.factors.items()})


@dataclass(frozen=True)
class ParsedFormula:
    left: Side
    right: Side
    outcome: str | None  # the outcome column, unless the left side transforms it
    absorbed: tuple[str, ...] = ()  # the columns of the fixed effects after a bar

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.left.columns + self.right.columns + self.absorbed))

    @cached_property
    def categorical(self) -> set[str]:
        """The columns written as C(column)."""
        return self.left.arguments_of(FACTORS) | self.right.arguments_of(FACTORS)

    @cached_property
    def worded(self) -> set[str]:
        """The columns that are compared with words in quotes, or read as text."""
        found = self.left.arguments_of(TEXT_METHODS) | self.right.arguments_of(TEXT_METHODS)
        for part in (*self.left.parts, *self.right.parts):
            is_lookup = part.operation in (*CONDITIONS, ".map", ".replace")
            if is_lookup and any(isinstance(p.value, str) and p.operation != COLUMN for p in part.walk()):
                found |= {argument.value for argument in part.arguments if argument.operation == COLUMN}
        return found

    @cached_property
    def equated(self) -> set[str]:
        """The columns that are tested for being one value or one of some, as class codes are."""
        tests = [part for side in (self.left, self.right) for part in side.parts if part.operation in _EQUALITIES]
        return {argument.value for part in tests for argument in part.arguments if argument.operation == COLUMN}

    @cached_property
    def coded(self) -> set[str]:
        """The columns whose cells are codes, not numbers, so that 1.1 and 1.10 differ."""
        computed = set(self.absorbed) & set(self.right.columns) - self.categorical - self.worded  # as in x:year | year
        return (
            {*self.categorical, *self.worded, *self.absorbed}
            - self.right.bare
            - self.right.arguments_of({"I"})
            - computed
        )


def parse_formula(text: str, columns: Collection[str]) -> ParsedFormula:
    """Parse `text` against a table's column names."""
    _check_backticks(text, columns)
    reader = Reader(text, columns)
    try:
        left = _left_side(reader)
        right = _RightSide(reader).read()
        absorbed = _absorbed(reader)
    except RecursionError:
        raise InputError("The formula has too many brackets within brackets.") from None
    [factor] = left.factors.values()
    if factor.operation in FACTORS and (len(factor.arguments) > 1 or factor.arguments[0].operation in FACTORS):
        raise InputError(f"The outcome cannot be written {factor.text!r}. Name its reference class with --reference.")
    inner = factor.arguments[0] if factor.operation in FACTORS else factor
    if absorbed and () not in right.terms:  # the fixed effects span an intercept anyway
        right = replace(right, terms=((), *right.terms))
    return ParsedFormula(left, right, inner.value if inner.operation == COLUMN else None, absorbed)


def _absorbed(reader: Reader) -> tuple[str, ...]:
    """The fixed effects in `y ~ x | firm + year`."""
    columns: list[str] = []
    while reader.accept("+" if columns else "|"):
        if reader.next.text == "1":
            raise reader.error("Write fixed effects as in y ~ x | firm; for grouped rows, add --cluster.")
        factor = reader.factor()[1]
        column = factor.arguments[0] if factor.operation in FACTORS else factor
        if column.operation != COLUMN:
            raise InputError(f"A fixed effect after | is a column, not {factor.text[:60]!r}. Add it to your table.")
        columns.append(column.value)
    if reader.next.text:
        raise reader.error("After |, name columns and join them with +. Make a crossed effect a column of its own.")
    return tuple(dict.fromkeys(columns))


def _check_backticks(text: str, columns: Collection[str]) -> None:
    bare = re.sub(QUOTED, "``", text).casefold()
    for column in columns:
        is_odd = not re.fullmatch(r"[\w.]*", column) and re.search(r"\w", column)
        if is_odd and re.search(rf"(?<!\w){re.escape(column.casefold())}(?!\w)", bare):
            raise InputError(f"Put the column {column!r} in backticks in the formula: `{column}`.")


def _left_side(reader: Reader) -> Side:
    tilde = next((place for place, token in enumerate(reader.tokens) if token.text == "~"), None)
    if not tilde:
        raise InputError(f"The formula {reader.text[:300]!r} must have the form 'outcome ~ terms'.")
    brackets = 0
    while reader.accept("("):
        brackets += 1
    if reader.next.kind != "number" and reader.next.text not in ("-", "+", "!"):
        name, factor = reader.factor()
        if factor.columns and all(reader.accept(")") for _ in range(brackets)) and reader.accept("~"):
            return Side(((name,),), {name: factor})
    typed = reader.text[: reader.tokens[tilde].start].strip()[:200]
    raise InputError(
        f"The left side of a formula is one outcome, not {typed!r}. For arithmetic or a comparison, write "
        f"I({typed}). An LLM's column is named with --label, not in the formula."
    )


class _RightSide:
    """Reads sums of products of interactions of powers, each as a list of distinct terms."""

    def __init__(self, reader: Reader) -> None:
        self.reader, self.factors = reader, dict[str, Expression]()

    def read(self) -> Side:
        terms = sorted(self._sum([()]), key=len)
        self._end("")
        if not terms:
            raise InputError(f"The formula {self.reader.text!r} has no terms. For a mean, write 'outcome ~ 1'.")
        return Side(tuple(terms), {name: self.factors[name] for term in terms for name in term})

    def _end(self, closing: str) -> None:
        found = self.reader.next
        if found.text == "|" and closing:
            raise self.reader.error("Write fixed effects as in y ~ x | firm; for grouped rows, add --cluster.")
        if found.text not in (closing, "|"):
            is_operator = found.text in (*CONDITIONS, "&", "%", "//")
            raise self.reader.error("Put it inside I(), as in I(x > 3)." if is_operator else "Join terms with +.")

    def _sum(self, terms: list[Term]) -> list[Term]:
        reader, is_whole = self.reader, bool(terms)
        sign = reader.accept("+", "-") or "+"
        while True:
            while more := reader.accept("+", "-"):
                sign = "+" if sign == more else "-"
            start = reader.place
            if reader.accept("0"):  # the opposite of 1
                sign, others = "+" if sign == "-" else "-", [tuple[str, ...]()]
            else:
                others = self._product()
            if sign == "+":
                terms = _distinct([*terms, *others])
            else:
                removed = set(map(frozenset, others))
                kept = [term for term in terms if frozenset(term) not in removed]
                if len(kept) == len(terms) and not (is_whole and others == [()]):
                    typed = reader.since(start)[:60]
                    raise InputError(
                        f"In a formula, '-' removes a term, but there is no {typed!r} before it to remove. For a "
                        "difference, write I(a - b); to drop the intercept, write 0 + outside any brackets."
                    )
                terms = kept
            if not (following := reader.accept("+", "-")):
                return terms
            sign = following

    def _product(self) -> list[Term]:
        left = self._interaction()
        while symbol := self.reader.accept("*", "/", "%in%", "in"):
            right = self._interaction()
            if symbol == "*":
                left = _distinct([*left, *right, *_crossed(left, right)])
            else:
                outer, inner = (left, right) if symbol == "/" else (right, left)
                left = _distinct([*outer, *_crossed([sum(outer, ())], inner)])
        return left

    def _interaction(self) -> list[Term]:
        left = self._power()
        while self.reader.accept(":"):
            left = _crossed(left, self._power())
        return left

    def _power(self) -> list[Term]:
        reader, start = self.reader, self.reader.place
        terms = base = self._atom()
        if reader.accept("**", "^"):
            order = reader.next.text
            if len(base) < 2 or not re.fullmatch("[1-9][0-9]{0,3}", order):
                raise InputError(
                    f"In a formula, {(reader.since(start) + order)[:60]!r} is not a power. Write a square as "
                    "I(x**2), and all interactions of two terms as (a + b + c)^2."
                )
            reader.accept(order)
            for _ in range(min(int(order), len(base)) - 1):
                terms = _crossed(terms, base)
        return terms

    def _atom(self) -> list[Term]:
        reader = self.reader
        if reader.accept("("):
            terms = self._sum([])
            self._end(")")
            reader.accept(")")
            return terms
        if reader.next.text == "1" and reader.tokens[reader.place + 1].text not in ("*", "/", ":"):
            reader.accept("1")
            return [()]
        if reader.next.kind == "number":
            raise reader.error("Put arithmetic inside I(), as in I(2 * x), and a column's name in backticks.")
        if reader.next.text == ".":
            raise reader.error("Name each term: '.' would also take in the annotators' columns, ids and texts.")
        name, factor = reader.factor()
        self.factors.setdefault(name, factor)
        return [(name,)]


def _crossed(left: list[Term], right: list[Term]) -> list[Term]:
    if left == right and len(left) == 1 and left[0]:
        raise InputError(f"In a formula, {':'.join(left[0])!r} times itself is no square. Write one as I(x**2).")
    return _distinct(tuple(dict.fromkeys(first + second)) for first, second in product(left, right))


def _distinct(terms: Iterable[Term]) -> list[Term]:
    """Each term once, since a:b is b:a. Stops as soon as there are too many."""
    found: dict[frozenset[str], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), term)
        if len(found) > MAX_COEFFICIENTS:
            raise InputError(
                f"The model has over {MAX_COEFFICIENTS:,} coefficients; the limit is {MAX_COEFFICIENTS:,}."
            )
    return list(found.values())
