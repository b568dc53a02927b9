"""Reading the text of a formula's factors, such as I(x > 0 & !d), into expressions.

formulaic would hand this text to Python, which runs any code and knows neither R's operators nor how they bind. Here
operators bind as in R, Python's spellings are understood too, and a call must be one of `FUNCTIONS`.
"""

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
_LEXEME = re.compile(
    rf"(?P<quoted>{QUOTED})"
    r"|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.]))"
    r"|(?P<word>[\w.]+)"
    r"|(?P<symbol>%in%|%/%|%%|\*\*|//|[=!<>]=|&&|\|\||\S)"
)

# An operator of higher precedence binds more tightly.
_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _MEMBERSHIP, _SIGN, _POWER = range(1, 10)
_PRECEDENCE = {
    **dict.fromkeys(["|", "||", "or"], _OR),
    **dict.fromkeys(["&", "&&", "and"], _AND),
    **dict.fromkeys(["==", "!=", "<", "<=", ">", ">=", "in"], _COMPARISON),
    **dict.fromkeys(["+", "-"], _SUM),
    **dict.fromkeys(["*", "/", "//", "%", "%%", "%/%"], _PRODUCT),
    "%in%": _MEMBERSHIP,
    **dict.fromkeys(["**", "^"], _POWER),
}
_SIGNS = {"-": "negative", "+": "as.numeric", "~": "!"}  # The function that each stands for before an operand.
_MAX_DEPTH = 120

_REMEDIES = {
    **dict.fromkeys("‘’“”", "Use straight quotes."),
    "=": "To compare, write ==.",
    "if": "Write np.where(condition, yes, no).",
}


@dataclass
class Lexeme:
    """A word, a number, a symbol or a quotation in a formula."""

    kind: str  # A group of _LEXEME, or "end".
    text: str
    start: int
    column: str | None = None  # The column that it turned out to name.
    method: str = ""  # What follows that column's name in the same word, as in x.abs.


class Reader:
    """A formula's tokens, and the place reached in them. It parses by recursive descent."""

    def __init__(self, text: str, columns: Collection[str], what: str = "the formula") -> None:
        self.text = text
        self.what = what
        self.columns = columns
        self.tokens = [Lexeme(str(found.lastgroup), found[0], found.start()) for found in _LEXEME.finditer(text)]
        self.tokens.append(Lexeme("end", "", len(text)))
        self.place = 0

    @property
    def next(self) -> Lexeme:
        return self.tokens[self.place]

    @property
    def after_next(self) -> Lexeme:
        return self.tokens[self.place + 1]

    def accept(self, *texts: str) -> str | None:
        """Step past the next token if it is one of these, and return its text."""
        return self._take().text if self.next.text in texts else None

    def since(self, place: int) -> str:
        """Return the text from an earlier place up to this one."""
        return self.text[self.tokens[place].start : self.next.start].strip()

    def error(self, remedy: str = "") -> InputError:
        """Return the error for the next token. A common slip has its own remedy."""
        found = self.next.text
        remedy = _REMEDIES.get(found, remedy)
        where = f"at {found[:30]!r} (character {self.next.start + 1})" if found else "at its end"
        return InputError(f"Cannot read {self.what} {self.text[:300]!r} {where}. {remedy}".strip())

    def factor(self) -> tuple[str, Expression]:
        """Read a column, a call or {an expression}. Return the name that results give it, and its tree."""
        start = self.place
        if self.accept("{"):
            expression = self._expression()
            self._expect("}")
            return _canonical_name(self.tokens[start + 1 : self.place - 1]), expression

        if self.next.kind != "word" and not self.next.text.startswith("`"):
            raise self.error("Expected a column.")
        expression = self._operand()
        if not expression.columns:
            raise InputError(f"The term {expression.text[:60]!r} names no column.")
        if self.place > start + 1:
            return _canonical_name(self.tokens[start : self.place]), expression
        if expression.value in ("1", "Intercept"):  # These are formulaic's names for the constant.
            return f"`{expression.value}`", expression
        return expression.value, expression

    def whole_expression(self) -> Expression:
        """Read all of the text as one expression, as it would stand inside I()."""
        expression = self._expression()
        if self.next.text:
            raise self.error("Join conditions with & or |, and put a word in quotes.")
        return expression

    def _take(self) -> Lexeme:
        self.place += 1
        return self.tokens[self.place - 1]

    def _expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.error(f"Expected {text!r}.")

    def _expression(self, weakest: int = 0) -> Expression:
        """Read on while the operators' precedence is above `weakest`."""
        start = self.place
        if self.next.text not in self.columns and self.accept("!", "not"):
            left = self._call(start, "!", self._expression(_NOT))
        elif self.next.text in _SIGNS:
            function = _SIGNS[self._take().text]
            left = self._call(start, function, self._expression(_SIGN))
        else:
            left = self._operand()

        last_compared = None
        while _PRECEDENCE.get(self.next.text, 0) > weakest:
            symbol = self._take().text
            precedence = _PRECEDENCE[symbol]
            right = self._expression(min(precedence, _SIGN))  # Powers alone group to the right.
            if last_compared and precedence == _COMPARISON:  # 1 < x < 5 holds where both comparisons do.
                left = self._call(start, "&", left, self._call(start, symbol, last_compared, right))
            else:
                left = self._call(start, symbol, left, right)
            last_compared = right if precedence == _COMPARISON else None
        return left

    def _operand(self) -> Expression:
        """Read an atom and the methods that are called on it."""
        start = self.place
        expression = self._atom()
        while self.next.kind == "word" and self.next.text.startswith("."):
            expression = self._method(start, _listed(self._take().text), expression)
        return expression

    def _atom(self) -> Expression:
        """Read a constant, a column, a call, a list, a mapping or an expression in brackets."""
        start = self.place
        if self.accept("("):
            items = self._arguments(start, "c", ")")
            is_list = len(items.arguments) != 1 or self.tokens[self.place - 2].text == ","
            return items if is_list else items.arguments[0]
        if self.accept("["):
            return self._arguments(start, "c", "]")
        if self.accept("{"):
            return self._arguments(start, "{}", "}")
        if self.next.kind in ("symbol", "end"):
            raise self.error("Expected a column, a number or a word in quotes.")

        token = self._take()
        if token.text.startswith("`"):
            return self._column(token, token.text[1:-1])
        if token.kind != "word":
            return Expression(CONSTANT, value=_literal(token), text=token.text)
        if self.next.text == "(":
            return self._function(start, token)
        if token.text not in self.columns:
            if token.text in CONSTANTS:
                return Expression(CONSTANT, value=CONSTANTS[token.text], text=token.text)
            if token.text in CONTRASTS and self.tokens[start - 1].text in (",", "="):  # C(x, Sum) means C(x, Sum()).
                return self._call(start, token.text)
        return self._column(token, token.text)

    def _function(self, start: int, token: Lexeme) -> Expression:
        """Read the call of a word: a function, as in np.log(x), or a column with its method, as in gdp.pc.abs()."""
        word = token.text
        if word in FUNCTIONS and not word.startswith("."):
            self._expect("(")
            return self._arguments(start, word, ")")

        if word == "Q":  # This is how statsmodels quotes a column's name.
            self._expect("(")
            match self._arguments(start, word, ")").arguments:
                case [Expression(value=str(name)) as argument] if argument.operation == CONSTANT:
                    return Expression.column(find_name("column", name, self.columns))
            raise InputError("Q() takes a column's name in quotes, as in Q('my age').")

        name, dot, method = word.rpartition(".str." if ".str." in word else ".")
        is_prefix = name in ("np", "pd", "is", "as") and name not in self.columns
        if not name or is_prefix:
            raise unlisted(word)
        token.method = _listed(dot + method)
        return self._method(start, token.method, self._column(token, name))

    def _method(self, start: int, method: str, subject: Expression) -> Expression:
        self._expect("(")
        return self._arguments(start, method, ")", subject)

    def _column(self, token: Lexeme, name: str) -> Expression:
        token.column = find_name("column", name, self.columns)
        return Expression.column(token.column)

    def _arguments(self, start: int, operation: str, closing: str, *first: Expression) -> Expression:
        """Read the rest of a call, up to its closing bracket. A mapping's keys and values are arguments in turn."""
        arguments = list(first)
        keywords: list[str] = []
        while not self.accept(closing):
            if self.next.kind == "word" and self.after_next.text == "=" and operation != "c":
                keyword = self._take().text
                if keyword in keywords or keyword.startswith("_") or operation == "I":
                    raise self.error()
                self._expect("=")
                keywords.append(keyword)
            elif keywords:
                raise self.error("Arguments with names come last.")
            arguments.append(self._expression())
            if operation == "{}":
                self._expect(":")
                arguments.append(self._expression())
            if not self.accept(",") and self.next.text != closing:
                raise self.error(f"Expected {closing!r}.")
        return self._call(start, operation, *arguments, keywords=tuple(keywords))

    def _call(self, start: int, operation: str, *arguments: Expression, keywords: tuple[str, ...] = ()) -> Expression:
        expression = Expression(operation, arguments, keywords, text=self.since(start))
        if expression.depth > _MAX_DEPTH:
            raise InputError(f"A term has over {_MAX_DEPTH} steps, the limit. Add it to your table as a column.")
        return expression


def quote(column: str) -> str:
    """Spell a column's name for use in a formula."""
    return column if column.isidentifier() else f"`{column}`"


def _listed(method: str) -> str:
    if method not in FUNCTIONS:
        raise unlisted(method)
    return method


def _literal(token: Lexeme) -> float | str:
    if token.kind == "number":
        return float(token.text)
    try:
        with warnings.catch_warnings(action="ignore"):
            return str(ast.literal_eval(token.text))
    except (SyntaxError, ValueError):
        raise InputError(f"Cannot read {token.text[:60]!r} in the formula. Write a backslash twice.") from None


def _canonical_name(tokens: list[Lexeme]) -> str:
    """Return one spelling for all the ways of spacing and quoting a factor: Python's, unless it is written as in R.

    Python only reformats the text. Not every column's name is legal there, so a placeholder stands in for each.
    """
    stem = f"_{uuid4().hex}_"
    columns: list[str] = []
    text = ""
    end = tokens[0].start
    for token in tokens:
        if token.start > end:
            text += " "
        end = token.start + len(token.text)
        if token.column is None:
            text += token.text
        else:
            text += f"{stem}{len(columns)}_{token.method}"
            columns.append(quote(token.column) if token.text.startswith("`") else token.column)

    if all(token.text not in ("^", "%in%") for token in tokens):  # Python would misread these.
        with suppress(SyntaxError, ValueError, MemoryError), warnings.catch_warnings(action="ignore"):
            text = ast.unparse(ast.parse(text, mode="eval"))
    return re.sub(rf"{stem}(\d+)_", lambda placeholder: columns[int(placeholder[1])], text)
