"""Finding the table in rows of cells, past titles, empty rows and footers. For CSV and Excel alike."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from statistics import median, mode
from typing import Any

import pandas as pd

from debiasbench.core.errors import InputError, listing
from debiasbench.core.notes import note
from debiasbench.inputs.formats.request import UNNAMED, TableRequest

NumberedRow = tuple[int, list[Any]]  # A row's number, and its cells with "" for an empty one.

HEAD_ROWS = 200  # The layout is judged from this many rows.
_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average|summe|gesamt|totale|totaal):?", re.IGNORECASE)


@dataclass(frozen=True)
class GridLayout:
    """Where a grid's header is, and what its other rows must be like."""

    position: int  # Of the header, among the rows with content.
    header: list[Any]
    chosen: dict[int, str]  # The columns to read, by place.
    body: list[NumberedRow]  # The first rows of data.
    width: int  # The number of cells in a row. Separators may trail on all rows, or on none.
    unit: str  # What the file calls a row.

    @classmethod
    def find(cls, head: list[NumberedRow], request: TableRequest, unit: str) -> "GridLayout":
        position, chosen = _find_header(head, request)
        number, header = head[position]
        if position:
            note(f"The column names are read from {unit} {number}; the text above them is skipped.")
        body = head[position + 1 :]
        usual_width = mode(len(cells) for _, cells in body or head)
        return cls(position, header, chosen, body, max(usual_width, _filled(header)[-1] + 1), unit)

    def check(self, rows: Iterable[NumberedRow]) -> None:
        """Refuse a row that does not fit the header, or repeats it."""
        for number, cells in rows:
            if len(cells) != self.width or _filled(cells[len(self.header) :]):
                raise InputError(
                    f"{self.unit.title()} {number} has {len(cells)} cell(s), but the header names "
                    f"{_filled(self.header)[-1] + 1}: {listing(cells, most=4)}. Give it one cell per column, with "
                    "quotes around any text that holds the separator, or delete it if it is a note."
                )
            if cells == self.header:
                raise InputError(f"{self.unit.title()} {number} repeats the header. Delete it.")

    def check_last(self, number: int, cells: list[Any]) -> None:
        """Refuse a last row that is a footer."""
        others = [other for other_number, other in self.body if other_number != number]
        if _is_footer(cells, others):
            raise InputError(
                f"{self.unit.title()} {number} looks like a total or a note, not data: "
                f"{listing((cells[i] for i in _filled(cells)), most=4)}. Delete it, or move it up if it is data."
            )


def without_empty_columns(columns: list[pd.Series]) -> list[pd.Series]:
    """Keep the columns that have a name or a value."""
    return [column for column in columns if not str(column.name).startswith(UNNAMED) or column.notna().any()]


def has_columns(head: list[NumberedRow], request: TableRequest) -> bool:
    """Whether one of these first rows is a header with all the columns that the request needs."""
    try:
        _find_header(with_content(head), request)
    except InputError:
        return False
    return True


def with_content(rows: Iterable[NumberedRow]) -> list[NumberedRow]:
    return [(number, cells) for number, cells in rows if any(str(cell).strip() for cell in cells)]


def _filled(cells: list[Any]) -> list[int]:
    """Return the places of the cells that are not blank."""
    return [place for place, cell in enumerate(cells) if str(cell).strip()]


def _find_header(head: list[NumberedRow], request: TableRequest) -> tuple[int, dict[int, str]]:
    """Return the header's position and the chosen columns.

    The header is the row that looks like one or, if that lacks a needed column, the first that has them all.
    """
    rows = [cells for _, cells in head]
    if not any(map(_filled, rows)):
        raise InputError("It is empty. Save the table again, with its column names in the first row.")
    likeliest = _likeliest_header(rows)
    try:
        return likeliest, request.columns(rows[likeliest])
    except InputError:
        for position, cells in enumerate(rows):
            with suppress(InputError):
                return position, request.columns(cells)
        raise


def _likeliest_header(rows: list[list[Any]]) -> int:
    """Return the position of the first row that fills most of the table's columns, which a title does not."""
    width = mode(map(len, rows))
    used = set()
    for cells in rows:
        if len(cells) == width:
            used.update(_filled(cells))
    columns = set(sorted(used)[1:])  # The first column is no sign, since row names often have no header.

    fills_most = [len(columns.intersection(_filled(cells))) > len(columns) / 2 for cells in rows]
    first = fills_most.index(True) if any(fills_most) else 0
    if any(re.fullmatch(r"-?[\d.,]+", str(cell).strip()) for cell in rows[first]):  # It may be data already.
        return max(range(first + 1), key=lambda position: _count_words(rows[position]))
    return first


def _count_words(cells: list[Any]) -> int:
    return sum(any(map(str.isalpha, str(cell))) for cell in cells)


def _is_footer(last: list[Any], others: list[list[Any]]) -> bool:
    """Whether the last row is a note, which is one cell under fuller rows, or starts with a word such as Total."""
    filled = _filled(last)
    if not others or not filled:
        return False
    counts = [len(_filled(cells)) for cells in others]
    if len(filled) == 1 and len(last) > 2 and (median(counts) > 2 or min(counts) > 1):
        return True
    place = filled[0]
    if not _TOTAL.fullmatch(str(last[place]).strip()):
        return False
    return median(counts) > 1 and all(cells[place] != last[place] for cells in others)
