"""The Excel sheet that coders fill in."""

import re
from collections.abc import Mapping
from io import BytesIO
from typing import Any

import pandas as pd

from debiasbench.core.errors import InputError
from debiasbench.core.notes import note, spell
from debiasbench.core.records.labels import NOT_CODABLE, Label

CLASSES_TAB = "classes"  # The hidden tab that the drop-downs read.

# These are Excel's limits.
_MOST_ROWS = 2**20 - 1
_LONGEST_CELL = 32_767  # In UTF-16 units, of which an emoji takes two.

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")  # Excel reads _x0041_ as A.


def blank_sheet(shown: pd.DataFrame, labels: Mapping[str, Label]) -> bytes:
    """Return a workbook with these cells as text, and for each label an empty column with a drop-down of classes."""
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font

    if len(shown) > _MOST_ROWS:
        raise InputError(f"An Excel sheet holds {_MOST_ROWS:,} rows, not {len(shown):,}. Select fewer in each round.")
    book = Workbook()
    sheet = book.active
    sheet.title = "labels"
    sheet.freeze_panes = "B2"
    book.create_sheet(CLASSES_TAB).sheet_state = "hidden"
    wrapped = Alignment(wrap_text=True, vertical="top")

    columns = {name: [None if pd.isna(cell) else spell(cell) for cell in shown[name].tolist()] for name in shown}
    columns |= {name: [None] * len(shown) for name in labels}
    for place, (name, texts) in enumerate(columns.items(), start=1):
        header = sheet.cell(1, place)
        _put_text(header, name)
        header.font = Font(bold=True)

        label = labels.get(name)
        for row, text in enumerate(texts, start=2):
            cell = sheet.cell(row, place)
            cell.alignment = wrapped
            if not label or _has_words(label):
                _put_text(cell, text)

        longest = max(len(text or "") for text in [name, *texts])
        if any(text and _cut(text) != text for text in texts):
            note(f"Some cells of {name!r} are cut off in the sheet: Excel shows {_LONGEST_CELL:,} characters.")
        if label:
            _add_drop_down(book, header.column_letter, label, len(shown))
            longest = max([longest, *map(len, label.class_names)])
        sheet.column_dimensions[header.column_letter].width = min(max(longest, 12), 80) + 2

    file = BytesIO()
    book.save(file)
    return file.getvalue()


def _add_drop_down(book: Any, letter: str, label: Label, n_rows: int) -> None:
    """List a label's classes in the hidden sheet, and offer them in the column with this letter."""
    from openpyxl.worksheet.datavalidation import DataValidation

    classes = dict(zip(label.classes, label.class_names, strict=True)) | {NOT_CODABLE: NOT_CODABLE}
    for row, (value, name) in enumerate(classes.items(), start=1):
        cell = book[CLASSES_TAB][f"{letter}{row}"]
        if _has_words(label):
            _put_text(cell, name)
        else:
            cell.value = value

    # It only warns of another value, since experts may know a class that no annotator gave. A quantity takes any.
    choices = f"{CLASSES_TAB}!${letter}$1:${letter}${len(classes)}"
    warns = bool(label.classes)
    rule = DataValidation(type="list", formula1=choices, allow_blank=True, showErrorMessage=warns, errorStyle="warning")
    rule.add(f"{letter}2:{letter}{n_rows + 1}")
    book["labels"].add_data_validation(rule)


def _has_words(label: Label) -> bool:
    return any(isinstance(value, str) for value in label.classes)


def _cut(text: str) -> str:
    """Return as much of a text as a cell holds, without splitting a character."""
    units = text.encode("utf-16-le", "surrogatepass")
    return text if len(units) <= 2 * _LONGEST_CELL else units[: 2 * _LONGEST_CELL].decode("utf-16-le", "ignore")


def _put_text(cell: Any, text: str | None) -> None:
    """Write text that is never run as a formula or turned into a date, also after a coder has edited it."""
    if text is not None:
        cell.value = _ESCAPE.sub("_x005F_", _cut(_NOT_IN_XML.sub(" ", text)))
        cell.data_type = "s"
        cell.quotePrefix = True
    if len(text or "") <= 255:  # Excel shows a longer cell of this format as ###.
        cell.number_format = "@"
