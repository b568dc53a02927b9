"""Excel's and LibreOffice's workbooks."""

from pathlib import Path
from typing import Any

import pandas as pd

from debiasbench.core.errors import listing
from debiasbench.core.notes import note
from debiasbench.inputs.formats.grid import (
    HEAD_ROWS,
    GridLayout,
    NumberedRow,
    has_columns,
    with_content,
    without_empty_columns,
)
from debiasbench.inputs.formats.numerals import TEXT, Notation, refuse_rounded
from debiasbench.inputs.formats.open_document import CellRange, is_open_document, merged_ranges
from debiasbench.inputs.formats.request import TableRequest, pick
from debiasbench.inputs.formats.values import EXACT_BELOW, assemble, typed


def read(path: Path, request: TableRequest) -> pd.DataFrame:
    with _workbook(path) as book:
        sheet = _sheet_name(book, request)
        merged = merged_ranges(path, sheet) if is_open_document(path) else None
        rows = with_content(_rows(book, sheet, merged=merged))
    layout = GridLayout.find(rows[:HEAD_ROWS], request, "row")
    body = rows[layout.position + 1 :]
    layout.check(body)
    if body:
        layout.check_last(*body[-1])

    index = pd.Index([number for number, _ in body], dtype=int, name="row")
    columns = []
    for place, name in layout.chosen.items():
        values = [None if cells[place] == "" else cells[place] for _, cells in body]
        columns.append(pd.Series(values, index, object, name))
    columns = without_empty_columns(columns)
    if not request.verbatim:
        columns = _with_plain_numbers(columns)
    return assemble([column.name for column in columns], [typed(column.tolist()) for column in columns], index)


def visible_sheets(path: Path) -> list[str | None]:
    """Return the visible sheets that hold anything. For a damaged file, [None] leaves it to `read` to say why."""
    from python_calamine import CalamineError

    try:
        with _workbook(path) as book:
            return [name for name in _sheet_names(book, with_hidden=False) if _rows(book, name, HEAD_ROWS)]
    except (OSError, CalamineError):
        return [None]


def _workbook(path: Path) -> Any:
    from python_calamine import CalamineWorkbook

    with path.open("rb") as file:  # The format is then told from the content, whatever the file is called.
        return CalamineWorkbook.from_filelike(file)


def _with_plain_numbers(columns: list[pd.Series]) -> list[pd.Series]:
    """Refuse the long ids that Excel has rounded, and rewrite the numbers that were typed as text."""
    texts = []
    for column in columns:
        refuse_rounded(column, column.map(lambda cell: isinstance(cell, float) and abs(cell) >= EXACT_BELOW))
        texts.append(column.where([isinstance(cell, str) for cell in column]).astype(TEXT))
    notation = Notation.of(texts, point_is_usual=False)
    return [column.where(text.isna(), notation.plain(text)) for column, text in zip(columns, texts, strict=True)]


def _sheet_names(book: Any, with_hidden: bool) -> list[str]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    return [sheet.name for sheet in sheets if with_hidden or sheet.visible == SheetVisibleEnum.Visible]


def _sheet_name(book: Any, request: TableRequest) -> str:
    """Return the sheet that was asked for, or the only visible one that has the needed columns."""
    names = _sheet_names(book, with_hidden=bool(request.sheet))
    if request.sheet is None:
        hidden = [
            name for name in _sheet_names(book, with_hidden=True) if name not in names and _rows(book, name, HEAD_ROWS)
        ]
        if hidden:
            note(f"The workbook's hidden sheet {listing(hidden)} is not read. To read it, name it with --sheet.")
    if request.sheet is None and len(names) > 1:
        heads = {name: _rows(book, name, HEAD_ROWS) for name in names}
        filled = [name for name in names if heads[name]]
        names = [name for name in filled if has_columns(heads[name], request)] or filled
        if len(names) == 1 and len(filled) > 1:
            note(f"Reading the sheet {names[0]!r}, the only one that has the columns.")
    return pick("sheet", names, request.sheet, "--sheet")


def _rows(book: Any, name: str, most: int | None = None, merged: list[CellRange] | None = None) -> list[NumberedRow]:
    """Return a sheet's rows, with whole numbers as integers and errors such as #N/A as text.

    Where all rows are read, the workbook is asked for the `merged` cells, unless they are given.
    """
    from python_calamine import CellError

    def value(cell: object) -> object:
        if isinstance(cell, float) and cell.is_integer() and abs(cell) < EXACT_BELOW:
            return int(cell)
        return cell.value if isinstance(cell, CellError) else cell

    asks_for_merged = merged is None and most is None
    sheet = book.get_sheet_by_name(name, load_merged_cells=asks_for_merged)
    stored = sheet.to_python(skip_empty_area=False, nrows=most, preserve_errors=True)
    rows = [list(map(value, cells)) for cells in stored]
    if asks_for_merged:
        merged = sheet.merged_cell_ranges
    for (top, left), (bottom, right) in merged or ():
        if left == right:  # A cell that is merged downwards belongs to each of its rows.
            for cells in rows[top + 1 : bottom + 1]:
                cells[left : left + 1] = rows[top][left : left + 1]
    return list(enumerate(rows, start=1))
