"""Finding the table in rows of cells, past titles, empty rows and footers. For CSV and Excel alike."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from statistics import median, mode
from typing import Any

import pandas as pd

from debiasbench.core.errors import InputError, listing
from debiasbench.core.notes import note
from debiasbench.inputs.formats.request import UNNAMED, TableRequest

NumberedRow = tuple[int, list[Any]]  # its number, and its cells with "" for an empty one

HEAD_ROWS = 200  # the layout is judged from these
_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average|summe|gesamt|totale|totaal):?", re.IGNORECASE)


@dataclass(frozen=True)
class GridLayout:
    """Where a grid's header is, and what its other rows must be like."""

    position: int  # of the header, among the rows with content
    header: list[Any]
    chosen: dict[int, str]  # the columns to read, by place
    body: list[NumberedRow]  # the first rows of data
    width: int  # of a row. Separators may trail on all of them, or on none.
    unit: str  # what the file calls a row

    @classmethod
    def find(cls, head: list[NumberedRow], request: TableRequest, unit: str) -> "GridLayout":
        position, chosen = _find_header([cells for _, cells in head], request)
        (number, header), body = head[position], head[position + 1 :]
        if position:
            note(f"The column names are read from {unit} {number}; the text above them is skipped.")
        width = max(mode(len(cells) for _, cells in body or head), _filled(header)[-1] + 1)
        return cls(position, header, chosen, body, width, unit)

    def check(self, number: int, cells: list[Any]) -> None:
        if len(cells) != self.width or _filled(cells[len(self.header) :]):
            raise InputError(
                f"{self.unit.title()} {number} has {len(cells)} cell(s), but the header names "
                f"{_filled(self.header)[-1] + 1}: {listing(cells, most=4)}. Give it one cell per column, with quotes "
                "around any text that holds the separator, or delete it if it is a note."
            )
        if cells == self.header:
            raise InputError(f"{self.unit.title()} {number} repeats the header. Delete it.")

    def check_last(self, number: int, cells: list[Any]) -> None:
        if _is_footer(cells, [other for at, other in self.body if at != number]):
            raise InputError(
                f"{self.unit.title()} {number} looks like a total or a note, not data: "
                f"{listing((cells[i] for i in _filled(cells)), most=4)}. Delete it, or move it up if it is data."
            )


def without_empty_columns(columns: list[pd.Series]) -> list[pd.Series]:
    """Those that have a name or a value."""
    return [column for column in columns if not str(column.name).startswith(UNNAMED) or column.notna().any()]


def has_columns(rows: Iterable[NumberedRow], request: TableRequest) -> bool:
    try:
        _find_header([cells for _, cells in islice(with_content(rows), HEAD_ROWS)], request)
    except InputError:
        return False
    return True


def with_content(rows: Iterable[NumberedRow]) -> Iterator[NumberedRow]:
    return (row for row in rows if row[1] and (str(row[1][0]).strip() or _filled(row[1])))


def _filled(cells: list[Any]) -> list[int]:
    return [i for i, cell in enumerate(cells) if str(cell).strip()]


def _find_header(head: list[list[Any]], request: TableRequest) -> tuple[int, dict[int, str]]:
    """The row that looks like a header or, if that lacks a needed column, the first that has them all."""
    if not any(map(_filled, head)):
        raise InputError("It is empty. Save the table again, with its column names in the first row.")
    width = mode(map(len, head))
    spanned = sorted({i for cells in head if len(cells) == width for i in _filled(cells)})[1:]
    # A title stops short of most columns. The first column is no sign: row names often have no header.
    likeliest = next(
        (at for at, cells in enumerate(head) if 2 * len(set(_filled(cells)) & set(spanned)) > len(spanned)), 0
    )
    if any(re.fullmatch(r"-?[\d.,]+", str(cell).strip()) for cell in head[likeliest]):
        likeliest = max(range(likeliest + 1), key=lambda at: _count_words(head[at]))
    try:
        return likeliest, request.columns(head[likeliest])
    except InputError:
        for position, cells in enumerate(head):
            with suppress(InputError):
                return position, request.columns(cells)
        raise


def _count_words(cells: list[Any]) -> int:
    return sum(any(map(str.isalpha, str(cell))) for cell in cells)


def _is_footer(last: list[Any], others: list[list[Any]]) -> bool:
    if not others or not _filled(last):
        return False
    filled, counts = _filled(last), [len(_filled(cells)) for cells in others]
    first = last[filled[0]]
    is_total = bool(_TOTAL.fullmatch(str(first).strip())) and all(cells[filled[0]] != first for cells in others)
    is_note = len(filled) == 1 and len(last) > 2 and (median(counts) > 2 or min(counts) > 1)
    return is_note or (is_total and median(counts) > 1)
