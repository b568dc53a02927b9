"""CSV and its relatives."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Final

import pandas as pd

from debiasbench.errors import InputError
from debiasbench.inputs.formats.grid import HEAD_ROWS, Row, read_grid
from debiasbench.inputs.formats.numerals import TEXT, Notation, numbers_if_lossless, refuse_rounded, to_numbers
from debiasbench.inputs.formats.request import Request
from debiasbench.inputs.formats.text import open_lines

_SEPARATORS = "\t;|,"  # a tie goes against the comma, which also occurs in numbers and names
_ROUNDED_BY_EXCEL = r"\d\.\d+E\+(1[5-9]|2\d)"


class _StrayQuoteError(InputError):
    def __init__(self, line: int, separator: str) -> None:
        self.separator = separator
        super().__init__(
            f"Line {line} opens a quote that does not close at the end of its cell. "
            'Put the whole text in quotes, and double each quote inside it ("").'
        )


def read(path: Path, request: Request) -> pd.DataFrame:
    try:
        return _read(path, request, has_quoting=True)
    except _StrayQuoteError as error:
        if error.separator == "\t":  # many tab-separated files give quotes no meaning
            with suppress(InputError):
                return _read(path, request, has_quoting=False)
        raise


def _read(path: Path, request: Request, has_quoting: bool) -> pd.DataFrame:
    csv.field_size_limit(2**31 - 1)
    with open_lines(path, request.encoding) as lines:
        head = list(islice(lines, HEAD_ROWS))
        if declared := re.match(r'"?sep=(.)', head[0], re.IGNORECASE):
            head[0] = "\n"
        separator = declared[1] if declared else _separator(head, "\t" if ".tsv" in path.name.lower() else ",")
        rows = _rows(chain(head, lines), separator, _is_padded(head, separator), has_quoting)
        columns = read_grid(rows, request, "line", _store)
    notation = Notation.of(columns, point_is_usual=separator == ",")
    if request.verbatim:
        return pd.concat([numbers_if_lossless(notation.portable(column)) for column in columns], axis="columns")
    codes = request.codes([column.name for column in columns]) if request.codes else []
    for i, column in enumerate(columns):  # in place, to free each column's text as soon as it is read
        columns[i] = notation.plain(column) if column.name in codes else to_numbers(notation.plain(column))
        if columns[i].dtype == TEXT:
            refuse_rounded(column, column.str.fullmatch(_ROUNDED_BY_EXCEL, na=False))
    return pd.concat(columns, axis="columns")


def _separator(head: list[str], default: str) -> str:
    """The one that splits the largest share of rows into the same number of cells."""

    def regularity(separator: str) -> float:
        rows = csv.reader(head, delimiter=separator, skipinitialspace=True)
        widths = Counter(len(cells) for cells in rows if cells)
        split = [count for width, count in widths.items() if width > 1]
        return max(split) / widths.total() if 2 * sum(split) >= widths.total() > 0 else 0

    best = max(_SEPARATORS, key=regularity)
    return best if regularity(best) else default


def _is_padded(head: list[str], separator: str) -> bool:
    """Whether a space follows the separators, so that it is no part of the values."""
    text = "".join(head)
    return f'{separator} "' in text and all(line.count(separator) < 2 or f"{separator} " in line for line in head)


def _rows(lines: Iterator[str], separator: str, is_padded: bool, has_quoting: bool) -> Iterator[Row]:
    """The csv module is slower than Arrow's parser, but counts lines and notices a quote that would swallow rows."""
    quoting: Final = csv.QUOTE_MINIMAL if has_quoting else csv.QUOTE_NONE
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=is_padded, quoting=quoting, strict=True)
    start = 1
    try:
        for cells in reader:
            breaks = reader.line_num - start
            if breaks and separator == "\t" and "".join(cells).count("\t") == breaks * (len(cells) - 1) > 0:
                raise csv.Error("whole rows stand between two quotes")
            yield start, cells
            start += breaks + 1
    except csv.Error as error:
        raise _StrayQuoteError(start, separator) from error


def _store(cells: Sequence[str]) -> pd.Series:
    import pyarrow as pa
    import pyarrow.compute as pc

    text = pa.array(cells, pa.large_string())
    return pd.Series(TEXT.__from_arrow__(pc.if_else(pc.equal(text, ""), None, text) if "" in cells else text))
