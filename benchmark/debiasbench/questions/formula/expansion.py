"""Expanding the right side of a formula, such as a*b - a, into its terms.

formulaic parses Wilkinson's operators, their signs and their brackets. Two steps are not left to it. Its tokenizer
takes each factor for Python, so the `Reader` makes the tokens. Its expansion has no limit, and accepts a - b, x*x and
x^2 in silence, so the tree is expanded here.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import product

from formulaic.parser import DefaultOperatorResolver
from formulaic.parser.algos import tokens_to_ast
from formulaic.parser.types import ASTNode, Token
from formulaic.parser.utils import merge_operator_tokens

from debiasbench.core.errors import InputError
from debiasbench.core.limits import MAX_COEFFICIENTS
from debiasbench.questions.formula.expressions import Expression
from debiasbench.questions.formula.functions import CONDITIONS
from debiasbench.questions.formula.reader import Reader

Term = tuple[str, ...]  # The names of the factors that it multiplies. The intercept has none.

NO_RANDOM_EFFECTS = "Write fixed effects as in y ~ x | firm; for grouped rows, add --cluster."

_SIGNS = ("+", "-")
_PRODUCTS = ("*", "/", ":", "%in%", "in")

# The whole side is a sum that starts with the intercept, and a sum in brackets starts with no term.
_IMPLIED_INTERCEPT = Token("1", kind="value")
_NO_TERM = Token("0", kind="value")


def read_terms(reader: Reader) -> tuple[list[Term], dict[str, Expression]]:
    """Read up to a bar or the end. Return the terms, and by name every factor that was read."""
    factors: dict[str, Expression] = {}
    tokens = [_IMPLIED_INTERCEPT, *_sum_tokens(reader, factors)]
    if reader.next.text not in ("|", ""):
        raise _missing_operator(reader)
    tree = tokens_to_ast(merge_operator_tokens(tokens, symbols=set(_SIGNS)), DefaultOperatorResolver())
    return _expand(tree), factors


def _sum_tokens(reader: Reader, factors: dict[str, Expression]) -> Iterator[Token]:
    """Yield operators and operands in turn, from a leading plus until no operator follows."""
    symbol: str | None = "+"
    while symbol:
        yield Token(symbol.strip("%"), kind="operator")
        if symbol in _SIGNS and _accept_alone(reader, "0"):  # Adding 0 removes the intercept.
            yield Token("-", kind="operator")
            yield Token("1", kind="value")
        elif symbol in _PRODUCTS or reader.next.text not in _SIGNS:  # Only a sign may be followed by a sign.
            yield from _operand_tokens(reader, factors)
        symbol = reader.accept(*_SIGNS, *_PRODUCTS)


def _operand_tokens(reader: Reader, factors: dict[str, Expression]) -> Iterator[Token]:
    """Yield a sum in brackets, the intercept or a factor, and then any power of it."""
    start = reader.place
    if reader.accept("("):
        yield Token("(", kind="context")
        yield _NO_TERM
        yield from _sum_tokens(reader, factors)
        if not reader.accept(")"):
            raise _missing_operator(reader)
        yield Token(")", kind="context")
    elif _accept_alone(reader, "1"):
        yield Token("1", kind="value")
    elif reader.next.kind == "number":
        raise reader.error("Put arithmetic inside I(), as in I(2 * x), and a column's name in backticks.")
    elif reader.next.text == ".":
        raise reader.error("Name each term: '.' would also take in the annotators' columns, ids and texts.")
    else:
        name, factor = reader.factor()
        factors.setdefault(name, factor)
        yield Token(name, kind="name")

    if reader.accept("**", "^"):
        order = reader.next.text
        typed = reader.since(start) + order
        if not re.fullmatch("[1-9][0-9]{0,3}", order):
            raise _no_power(typed)
        reader.accept(order)
        yield Token("^", kind="operator")
        yield Token(order, kind="value", source=typed)


def _accept_alone(reader: Reader, number: str) -> bool:
    """Step past this number, unless it multiplies something."""
    if reader.next.text != number or reader.after_next.text in _PRODUCTS:
        return False
    reader.accept(number)
    return True


def _expand(tree: ASTNode | Token) -> list[Term]:
    """Return a tree's distinct terms. A long sum nests to the left, so that branch is walked without recursion."""
    operations = []
    while isinstance(tree, ASTNode):
        operations.append(tree)
        tree = tree.args[0]

    terms: list[Term] = []
    if tree is not _NO_TERM:
        terms.append((tree.token,) if tree.kind is Token.Kind.NAME else ())
    for operation in reversed(operations):
        operand = operation.args[1]
        match operation.operator.symbol:
            case "+":
                terms = _distinct(terms + _expand(operand))
            case "-":
                terms = _without(terms, _expand(operand), is_whole_side=tree is _IMPLIED_INTERCEPT)
            case ":":
                terms = _interactions(terms, _expand(operand))
            case "*":
                others = _expand(operand)
                terms = _distinct(terms + others + _interactions(terms, others))
            case "/":
                terms = _nested(terms, _expand(operand))
            case "in":
                terms = _nested(_expand(operand), terms)
            case "^":
                terms = _power(terms, operand)
    return terms


def _without(terms: list[Term], removed: list[Term], is_whole_side: bool) -> list[Term]:
    """Remove terms. If none of them is there, a difference was probably meant."""
    unwanted = set(map(frozenset, removed))
    kept = [term for term in terms if frozenset(term) not in unwanted]
    drops_intercept = is_whole_side and removed == [()]  # It may be dropped twice, as in 0 + x - 1.
    if kept == terms and not drops_intercept:
        names = " + ".join(":".join(term) or "1" for term in removed)
        raise InputError(
            f"In a formula, '-' removes a term, but there is no {names[:60]!r} before it to remove. For a "
            "difference, write I(a - b); to drop the intercept, write 0 + outside any brackets."
        )
    return kept


def _interactions(left: list[Term], right: list[Term]) -> list[Term]:
    if left == right and len(left) == 1 and left[0]:
        raise InputError(f"In a formula, {':'.join(left[0])!r} times itself is no square. Write one as I(x**2).")
    return _distinct(tuple(dict.fromkeys(first + second)) for first, second in product(left, right))


def _nested(outer: list[Term], inner: list[Term]) -> list[Term]:
    """(a + b)/c is a + b + a:b:c."""
    return _distinct(outer + _interactions([sum(outer, ())], inner))


def _power(base: list[Term], order: Token) -> list[Term]:
    """(a + b + c)^2 is the terms and their interactions of two."""
    if len(base) < 2:
        raise _no_power(order.source)
    terms = base
    for _ in range(1, min(int(order.token), len(base))):
        terms = _interactions(terms, base)
    return terms


def _distinct(terms: Iterable[Term]) -> list[Term]:
    """Keep each term once, since a:b is b:a. Stop as soon as there are too many."""
    found: dict[frozenset[str], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), term)
        if len(found) > MAX_COEFFICIENTS:
            raise InputError(
                f"The model has over {MAX_COEFFICIENTS:,} coefficients; the limit is {MAX_COEFFICIENTS:,}."
            )
    return list(found.values())


def _missing_operator(reader: Reader) -> InputError:
    if reader.next.text == "|":
        return reader.error(NO_RANDOM_EFFECTS)
    if reader.next.text in (*CONDITIONS, "&", "%", "//"):
        return reader.error("Put it inside I(), as in I(x > 3).")
    return reader.error("Join terms with +.")


def _no_power(typed: str) -> InputError:
    return InputError(
        f"In a formula, {typed[:60]!r} is not a power. Write a square as I(x**2), and all interactions of two terms "
        "as (a + b + c)^2."
    )
