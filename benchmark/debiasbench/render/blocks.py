"""The pieces that every report is made of, whatever it is rendered as. All their text is plain text."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Value:
    """A table cell that holds a number."""

    text: str
    number: float = math.nan
    bar: float | None = None  # the length of a bar beside it, from 0 to 1
    is_bad: bool = False

    def __str__(self) -> str:
        return self.text


class Link(str):
    """Text that a page makes a link."""

    address: str

    @classmethod
    def to(cls, text: str, address: str) -> "Link":
        link = cls(text)
        link.address = address
        return link


@dataclass(frozen=True)
class Row:
    cells: Sequence[str | Value]
    hint: str = ""  # a line under the row's name
    group: str = ""  # a heading above the first of the rows that share it
    starts_block: bool = False
    continues: bool = False  # it belongs with the row above, as an interval does with its estimate


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Row]
    caption: str = ""
    sortable: bool = False
    is_folded: bool = False  # a page shows only its title at first

    @property
    def is_numeric(self) -> list[bool]:
        return [any(isinstance(row.cells[i], Value) for row in self.rows) for i in range(len(self.columns))]

    def with_columns(self, places: Sequence[int]) -> "Table":
        rows = [replace(row, cells=[row.cells[i] for i in places]) for row in self.rows]
        return replace(self, columns=[self.columns[i] for i in places], rows=rows)

    def without_blank_columns(self) -> "Table":
        return self.with_columns([i for i in range(len(self.columns)) if any(str(row.cells[i]) for row in self.rows)])


@dataclass(frozen=True)
class Text:
    text: str
    lead: str = ""  # a question or key words, set in bold before the text
    is_aside: bool = False


@dataclass(frozen=True)
class Picture:
    name: str  # of its file
    description: str
    draw: Callable[[], bytes]  # makes the PNG


@dataclass(frozen=True)
class Parts:
    """Sections within a section."""

    title: str
    sections: Sequence["Section"]


Block = Table | Text | Picture | Parts


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block] = field(default_factory=list)
    is_folded: bool = False


def pictures(sections: Sequence[Section]) -> list[Picture]:
    found = []
    for block in (block for section in sections for block in section.blocks):
        if isinstance(block, Picture):
            found.append(block)
        elif isinstance(block, Parts):
            found += pictures(block.sections)
    return found


def number(value: float | None, digits: int = 3) -> Value:
    """To significant digits, without an exponent unless it is tiny."""
    if value is None or not math.isfinite(value):
        return Value("–")
    if value and abs(value) < 1e-5:
        return Value(f"{value:.{digits - 1}e}", value)
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value)))) if value else 0
    return Value(f"{value:,.{decimals}f}", value)


def unbounded(value: float, digits: int) -> Value:
    """A number that may be infinite, such as the end of an open interval."""
    return Value("-∞" if value < 0 else "∞") if math.isinf(value) else number(value, digits)


def percent(value: float | None, is_bad: bool = False) -> Value:
    return Value("–") if value is None or math.isnan(value) else Value(f"{value:.1%}", value, is_bad=bool(is_bad))


def times(value: float) -> Value:
    return Value(f"{value:,.2f}×" if value >= 0.005 else "<0.01×", value) if math.isfinite(value) else Value("–")


def p_value(value: float) -> Value:
    return Value("–") if math.isnan(value) else Value("<0.001" if value < 0.001 else f"{value:.3f}", value)


def p_in_words(value: float) -> str:
    """As in "p = 0.012" or "p < 0.001"."""
    return f"p = {p_value(value)}".replace("= <", "< ")


def interval(low: float, high: float) -> Value:
    return Value("–" if math.isnan(low) else f"[{unbounded(low, 4)}, {unbounded(high, 4)}]")


def count(value: float) -> Value:
    return Value(f"{value:,.0f}", value)
