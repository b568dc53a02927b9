"""The pieces that every report is made of, whatever it is rendered as. All their text is plain text.

A report is a list of sections, and a section holds blocks: tables, paragraphs, pictures and further sections. The
functions at the end of this module turn a number into a table's cell.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Value:
    """A table's cell that holds a number, or text that is aligned like one."""

    text: str
    number: float = math.nan  # A page sorts the column by it.
    bar: float | None = None  # The length of a bar beside the text, from 0 to 1.
    is_bad: bool = False  # It is shown in red.

    def __str__(self) -> str:
        return self.text


BLANK = Value("")
DASH = Value("–")  # There is no such number.


class Link(str):
    """Text that a page makes a link, and that all other formats show as it is."""

    address: str

    @classmethod
    def to(cls, text: str, address: str) -> "Link":
        link = cls(text)
        link.address = address
        return link


@dataclass(frozen=True)
class Row:
    """One line of a table."""

    cells: Sequence[str | Value]
    hint: str = ""  # A page shows this under the row's name.
    group: str = ""  # A heading above the first of the rows that share it.
    starts_block: bool = False  # A rule is drawn above the row.
    continues: bool = False  # It belongs with the row above, as an interval does with its estimate.


@dataclass(frozen=True)
class Table:
    """Rows under the titles of their columns."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Row]
    caption: str = ""
    sortable: bool = False
    is_folded: bool = False  # A page shows only its title at first.

    def column(self, place: int) -> list[str | Value]:
        return [row.cells[place] for row in self.rows]

    @property
    def is_numeric(self) -> list[bool]:
        """For each column, whether it holds numbers and so is aligned to the right."""
        return [any(isinstance(cell, Value) for cell in self.column(place)) for place in range(len(self.columns))]

    def with_columns(self, places: Sequence[int]) -> "Table":
        rows = [replace(row, cells=[row.cells[place] for place in places]) for row in self.rows]
        return replace(self, columns=[self.columns[place] for place in places], rows=rows)

    def without_blank_columns(self) -> "Table":
        filled = [place for place in range(len(self.columns)) if any(map(str, self.column(place)))]
        return self.with_columns(filled)


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str
    lead: str = ""  # A question or key words, set in bold before the text.
    is_aside: bool = False  # It is set in small or dim type.


@dataclass(frozen=True)
class Picture:
    """A figure, which is drawn only when a page needs it."""

    name: str  # The name of its file.
    description: str
    draw: Callable[[], bytes]  # This makes the PNG.


@dataclass(frozen=True)
class Section:
    """Blocks under a heading, which may be empty."""

    title: str
    blocks: Sequence["Block"] = ()
    is_folded: bool = False  # A page shows only its title at first.


Block = Table | Text | Picture | Section


def number(value: float | None, digits: int = 3) -> Value:
    """Show a number to some significant digits, without an exponent unless it is tiny."""
    if value is None or not math.isfinite(value):
        return DASH
    if value == 0:
        return Value(f"{value:.0f}", value)
    if abs(value) < 1e-5:
        return Value(f"{value:.{digits - 1}e}", value)
    magnitude = math.floor(math.log10(abs(value)))
    decimals = max(0, digits - 1 - magnitude)
    return Value(f"{value:,.{decimals}f}", value)


def count(value: float) -> Value:
    return Value(f"{value:,.0f}", value)


def percent(value: float | None, is_bad: bool = False) -> Value:
    if value is None or math.isnan(value):
        return DASH
    return Value(f"{value:.1%}", value, is_bad=bool(is_bad))


def times(ratio: float) -> Value:
    """Show a ratio as in "1.25×"."""
    if not math.isfinite(ratio):
        return DASH
    return Value(f"{ratio:,.2f}×" if ratio >= 0.005 else "<0.01×", ratio)


def p_value(p: float) -> Value:
    if math.isnan(p):
        return DASH
    return Value("<0.001" if p < 0.001 else f"{p:.3f}", p)


def p_in_words(p: float) -> str:
    """Show a p-value as in "p = 0.012" or "p < 0.001"."""
    return f"p = {p_value(p)}".replace("= <", "< ")


def describe_level(alpha: float) -> str:
    """Name the intervals' level, as in "95% intervals"."""
    return f"{100 - 100 * alpha:g}% intervals"
