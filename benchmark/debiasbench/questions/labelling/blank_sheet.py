"""The Excel sheet that coders fill in."""

import re
from collections.abc import Mapping
from io import BytesIO
from typing import Any

import pandas as pd

from debiasbench.core.errors import InputError
from debiasbench.core.notes import note, spell
from debiasbench.core.records.labels import Label

_MOST_ROWS, _LONGEST_CELL = 2**20 - 1, 32_767  # Excel's limits
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")  # Excel reads _x0041_ as A


def blank_sheet(shown: pd.DataFrame, labels: Mapping[str, Label]) -> bytes:
    """A workbook with these cells as text, and an empty column for each label, with its classes as a drop-down."""
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    if len(shown) > _MOST_ROWS:
        raise InputError(f"An Excel sheet holds {_MOST_ROWS:,} rows, not {len(shown):,}. Select fewer in each round.")
    book = Workbook()
    sheet, lists = book.active, book.create_sheet("classes")
    sheet.title, sheet.freeze_panes, lists.sheet_state = "labels", "B2", "hidden"
    wrapped = Alignment(wrap_text=True, vertical="top")
    columns = {name: [None if pd.isna(c) else spell(c) for c in shown[name].tolist()] for name in shown}
    for place, (name, texts) in enumerate((columns | {name: [None] * len(shown) for name in labels}).items(), 1):
        letter, longest = get_column_letter(place), max(len(text or "") for text in [name, *texts])
        if longest > _LONGEST_CELL:
            note(f"Some cells of {name!r} are cut off in the sheet: Excel shows {_LONGEST_CELL:,} characters.")
        label = labels.get(name)
        takes_numbers = label is not None and not any(isinstance(value, str) for value in label.classes)
        _put(sheet.cell(1, place), name).font = Font(bold=True)
        for row, text in enumerate(texts, 2):
            cell = sheet.cell(row, place) if takes_numbers else _put(sheet.cell(row, place), text)
            cell.alignment = wrapped
        width = max([longest, 12, *map(len, label.class_names if label else ())])
        sheet.column_dimensions[letter].width = min(width, 80) + 2
        if label and label.classes:
            for row, (value, text) in enumerate(zip(label.classes, label.class_names, strict=True), 1):
                if takes_numbers:
                    lists.cell(row, place, value)
                else:
                    _put(lists.cell(row, place), text)
            # It only warns of another value, since experts may know a class that no annotator gave.
            choices = f"classes!${letter}$1:${letter}${len(label.classes)}"
            rule = DataValidation(
                type="list", formula1=choices, allow_blank=True, showErrorMessage=True, errorStyle="warning"
            )
            rule.add(f"{letter}2:{letter}{len(shown) + 1}")
            sheet.add_data_validation(rule)
    book.save(content := BytesIO())
    return content.getvalue()


def _put(cell: Any, text: str | None) -> Any:
    """Text that is never run as a formula or turned into a date, also after a coder has edited it."""
    if text is not None:
        cell.value = _ESCAPE.sub("_x005F_", _NOT_IN_XML.sub(" ", text))
        cell.data_type, cell.quotePrefix = "s", True
    if len(text or "") <= 255:  # Excel shows a longer cell of this format as ###
        cell.number_format = "@"
    return cell
