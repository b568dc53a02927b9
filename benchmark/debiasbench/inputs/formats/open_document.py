"""The merged cells of an .ods workbook, which calamine does not give."""

from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

CellRange = tuple[tuple[int, int], tuple[int, int]]  # The row and column of its first cell, and of its last.

_CONTENT = "content.xml"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def is_open_document(path: Path) -> bool:
    if not is_zipfile(path):
        return False
    with ZipFile(path) as archive:
        return _CONTENT in archive.namelist()


def merged_ranges(path: Path, sheet: str) -> list[CellRange]:
    with ZipFile(path) as archive:
        content = archive.read(_CONTENT)
    if b"number-rows-spanned" not in content:
        return []
    tables = ElementTree.fromstring(content).iter(f"{_TABLE}table")
    table = next(table for table in tables if table.get(f"{_TABLE}name") == sheet)
    ranges = []
    top = 0
    for row in table.iter(f"{_TABLE}table-row"):
        left = 0
        for cell in row:
            height = _count(cell, "rows-spanned")
            if height > 1:
                ranges.append(((top, left), (top + height - 1, left + _count(cell, "columns-spanned") - 1)))
            left += _count(cell, "columns-repeated")
        top += _count(row, "rows-repeated")
    return ranges


def _count(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))
