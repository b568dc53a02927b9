"""Reading the text of a formula's factors. Operators bind as in R, and Python's spellings are understood too."""

import ast
import re
import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from uuid import uuid4

from debiasbench.core.errors import InputError, find_name
from debiasbench.questions.formula.expressions import CONSTANT, Expression
from debiasbench.questions.formula.functions import CONSTANTS, CONTRASTS, FUNCTIONS, unlisted

QUOTED = r"""`[^`]*`|r?'(?:[^'\\]|\\.)*'|r?"(?:[^"\\]|\\.)*\""""
_TOKEN = re.compile(
    rf"(?P<quoted>{QUOTED})"
    r"|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.]))"
    r"|(?P<word>[\w.]+)"
    r"|(?P<symbol>%in%|%/%|%%|\*\*|//|[=!<>]=|&&|\|\||\S)"
)
_BINDING = {
    symbol: strength
    for strength, symbols in enumerate(
        ["| || or", "& && and", "", "== != < <= > >= in", "+ -", "* / // % %% %/%", "%in%", "", "** ^"], start=1
    )
    for symbol in symbols.split()
}
_NOT, _COMPARISON, _SIGN, _POWER = 3, 4, 8, 9
_MAX_DEPTH = 120


@dataclass
class Token:
    kind: str  # a group of _TOKEN, or "end"
    text: str
    start: int
    column: str | None = None  # the column that it turned out to name
    methods: str = ""  # what follows that column's name in the same word, as in x.abs


class Reader:
    """A formula's tokens, and the place reached in them."""

    def __init__(self, text: str, columns: Collection[str]) -> None:
        self.text, self.columns, self.place = text, columns, 0
        self.tokens = [Token(str(found.lastgroup), found[0], found.start()) for found in _TOKEN.finditer(text)]
        self.tokens.append(Token("end", "", len(text)))

    @property
    def next(self) -> Token:
        return self.tokens[self.place]

    def accept(self, *texts: str) -> str | None:
        """Step past the next token if it is one of these."""
        if self.next.text not in texts:
            return None
        self.place += 1
        return self.tokens[self.place - 1].text

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.error(f"Expected {text!r}.")

    def error(self, remedy: str = "") -> InputError:
        found = self.next.text
        if found and found in "‘’“”":
            remedy = "Use straight quotes."
        elif found == "=":
            remedy = "To compare, write ==."
        elif found == "if":
            remedy = "Write np.where(condition, yes, no)."
        where = f"at {found[:30]!r} (character {self.next.start + 1})" if found else "at its end"
        return InputError(f"Cannot read the formula {self.text[:300]!r} {where}. {remedy}".strip())

    def since(self, place: int) -> str:
        """The text from an earlier place up to this one."""
        return self.text[self.tokens[place].start : self.next.start].strip()

    def factor(self) -> tuple[str, Expression]:
        """Read a column, a call or {an expression}. Returns the name that results give it, and its tree."""
        start = self.place
        if self.accept("{"):
            expression = self._expression()
            self.expect("}")
            return self._name(self.tokens[start + 1 : self.place - 1]), expression
        if self.next.kind != "word" and not self.next.text.startswith("`"):
            raise self.error("Expected a column.")
        expression = self._operand()
        if not expression.columns:
            raise InputError(f"The term {expression.text[:60]!r} names no column.")
        if self.place > start + 1:
            return self._name(self.tokens[start : self.place]), expression
        name = expression.value
        return f"`{name}`" if name in ("1", "Intercept") else name, expression  # formulaic's names for the constant

    def _name(self, tokens: list[Token]) -> str:
        """One spelling for all the ways of spacing and quoting a factor: Python's, unless it is written as in R."""
        # Not every column's name is legal in Python, so each is replaced by a numbered word that the text lacks.
        pieces, names, stem = [], [], f"_{uuid4().hex}_"
        for token, following in zip(tokens, [*tokens[1:], None], strict=True):
            gap = " " if following and following.start > token.start + len(token.text) else ""
            if token.column is not None:
                names.append(quote(token.column) if token.text.startswith("`") else token.column)
            pieces.append((token.text if token.column is None else f"{stem}{len(names) - 1}_{token.methods}") + gap)
        text = "".join(pieces)
        if all(token.text not in ("^", "%in%") for token in tokens):
            with suppress(SyntaxError, ValueError, MemoryError), warnings.catch_warnings(action="ignore"):
                text = ast.unparse(ast.parse(text, mode="eval"))
        return re.sub(rf"{stem}(\d+)_", lambda found: names[int(found[1])], text)

    def _call(self, start: int, operation: str, *arguments: Expression, keywords: tuple[str, ...] = ()) -> Expression:
        expression = Expression(operation, arguments, keywords, text=self.since(start))
        if expression.depth > _MAX_DEPTH:
            raise InputError(f"A term has over {_MAX_DEPTH} steps, the limit. Add it to your table as a column.")
        return expression

    def _expression(self, weakest: int = 0) -> Expression:
        """Read on while the operators bind more strongly than `weakest`."""
        start, compared = self.place, None
        if self.next.text not in self.columns and self.accept("!", "not"):
            left = self._call(start, "!", self._expression(_NOT))
        elif sign := self.accept("-", "+", "~"):
            left = self._call(start, {"-": "negative", "+": "as.numeric", "~": "!"}[sign], self._expression(_SIGN))
        else:
            left = self._operand()
        while (strength := _BINDING.get(symbol := self.next.text, 0)) > weakest:
            self.place += 1
            right = self._expression(strength - (strength == _POWER))
            if compared and strength == _COMPARISON:  # 1 < x < 5 holds where both comparisons do
                left = self._call(start, "&", left, self._call(start, symbol, compared, right))
            else:
                left = self._call(start, symbol, left, right)
            compared = right if strength == _COMPARISON else None
        return left

    def _operand(self) -> Expression:
        start = self.place
        expression, methods = self._atom()
        while methods or (self.next.kind == "word" and self.next.text.startswith(".")):
            if not methods:
                methods, self.place = self.next.text, self.place + 1
            if methods not in FUNCTIONS:
                raise unlisted(methods)
            self.expect("(")
            expression, methods = self._arguments(start, methods, ")", expression), ""
        return expression

    def _atom(self) -> tuple[Expression, str]:
        """A constant, column, list or call, and any method whose name is joined to it."""
        start, token = self.place, self.next
        if token.kind == "end" or (token.kind == "symbol" and token.text not in ("(", "[", "{")):
            raise self.error("Expected a column, a number or a word in quotes.")
        self.place += 1
        if token.text == "(":
            items = self._arguments(start, "c", ")")
            is_grouping = len(items.arguments) == 1 and self.tokens[self.place - 2].text != ","
            return items.arguments[0] if is_grouping and not items.keywords else items, ""
        if token.kind == "symbol":
            return self._arguments(start, *(("c", "]") if token.text == "[" else ("{}", "}"))), ""
        if token.text.startswith("`"):
            return self._column(token, token.text[1:-1]), ""
        if token.kind != "word":
            return Expression(CONSTANT, value=self._constant(token), text=token.text), ""
        return self._word(token, start)

    def _word(self, token: Token, start: int) -> tuple[Expression, str]:
        word = token.text
        if self.next.text != "(":
            if word in CONSTANTS and word not in self.columns:
                return Expression(CONSTANT, value=CONSTANTS[word], text=word), ""
            if word in CONTRASTS and word not in self.columns and self.tokens[start - 1].text in (",", "="):
                return self._call(start, word), ""
            return self._column(token, word), ""
        if word in FUNCTIONS and not word.startswith("."):
            self.place += 1
            return self._arguments(start, word, ")"), ""
        if word == "Q":  # statsmodels' quotes around a column's name
            self.place += 1
            given = self._arguments(start, word, ")").arguments
            if len(given) != 1 or given[0].operation != CONSTANT or not isinstance(given[0].value, str):
                raise InputError("Q() takes a column's name in quotes, as in Q('my age').")
            return Expression.column(find_name("column", given[0].value, self.columns)), ""
        name, dot, method = word.rpartition(".str." if ".str." in word else ".")
        if not name or (name in ("np", "pd", "is", "as") and name not in self.columns):
            raise unlisted(word)
        if dot + method not in FUNCTIONS:
            raise unlisted(dot + method)
        token.methods = dot + method
        return self._column(token, name), token.methods

    def _column(self, token: Token, name: str) -> Expression:
        token.column = find_name("column", name, self.columns)
        return Expression.column(token.column)

    def _constant(self, token: Token) -> float | str:
        try:
            with warnings.catch_warnings(action="ignore"):
                return float(token.text) if token.kind == "number" else str(ast.literal_eval(token.text))
        except (SyntaxError, ValueError):
            raise InputError(f"Cannot read {token.text[:60]!r} in the formula. Write a backslash twice.") from None

    def _arguments(self, start: int, operation: str, closing: str, *first: Expression) -> Expression:
        arguments, keywords = list(first), list[str]()
        while not self.accept(closing):
            if self.next.kind == "word" and self.tokens[self.place + 1].text == "=" and operation != "c":
                if self.next.text in keywords or self.next.text.startswith("_") or operation == "I":
                    self.place += 1
                    raise self.error()
                keywords.append(self.next.text)
                self.place += 2
            elif keywords:
                raise self.error("Arguments with names come last.")
            arguments.append(self._expression())
            if operation == "{}":
                self.expect(":")
                arguments.append(self._expression())
            if not self.accept(",") and self.next.text != closing:
                raise self.error(f"Expected {closing!r}.")
        return self._call(start, operation, *arguments, keywords=tuple(keywords))


def quote(column: str) -> str:
    """Spell a column's name for use in a formula."""
    return column if column.isidentifier() else f"`{column}`"
