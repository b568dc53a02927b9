"""Where the rows of delimited text start. Arrow counts no lines, and lets a stray quote swallow rows in silence."""

import csv
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from debiasbench.core.errors import InputError
from debiasbench.core.records.arrays import Ints

_CHUNK = 1 << 22


class StrayQuoteError(InputError):
    def __init__(self, line: int) -> None:
        super().__init__(
            f"Line {line} opens a quote that does not close at the end of its cell. "
            'Put the whole text in quotes, and double each quote inside it ("").'
        )


def split_rows(content: bytes, separator: str, has_quoting: bool) -> tuple[Any, Ints]:
    """Each row that holds anything, as an Arrow array of its bytes, and the number of the line on which it starts."""
    codes = np.frombuffer(content, np.uint8)
    breaks = [start + 1 + np.flatnonzero(codes[start : start + _CHUNK] == 10) for start in range(0, len(codes), _CHUNK)]
    starts = np.concatenate([[0], *breaks, [len(codes)]])

    def between(ends: Ints) -> Any:
        return pa.Array.from_buffers(
            pa.large_binary(), len(ends) - 1, [None, pa.py_buffer(ends), pa.py_buffer(content)]
        )

    is_first, mark = np.ones(len(starts), dtype=bool), re.escape(separator)
    if has_quoting and content.find(b'"', starts[1]) > 0:
        cell = rf'(?:"(?:[^"]|"")*"|[^"{mark}][^{mark}]*|)'
        is_closed = pc.match_substring_regex(between(starts), rf"^{cell}(?:{mark}{cell})*\r?\n?$")
        for line in np.flatnonzero(~np.asarray(is_closed)).tolist():
            if is_first[line]:
                is_first[line + 1 : line + _height(content, starts, line, separator)] = False
    rows, numbers = between(starts[is_first]), np.flatnonzero(is_first)[:-1] + 1
    is_filled = ~np.asarray(pc.match_substring_regex(rows, rf'^(?:[\s{mark}]|""|\xc2\xa0)*$'))
    last = len(is_filled) - int(is_filled[::-1].argmax()) if is_filled.any() else 0
    return (rows[:last] if is_filled[:last].all() else rows.filter(is_filled)), numbers[is_filled]


def _height(content: bytes, starts: Ints, first: int, separator: str) -> int:
    """The number of lines of a row whose first line leaves a quote open."""
    lines = (content[starts[i] : starts[i + 1]].decode("latin-1") for i in range(first, len(starts) - 1))
    reader = csv.reader(lines, delimiter=separator, strict=True)
    try:
        cells = next(reader)
    except csv.Error as error:
        raise StrayQuoteError(first + 1) from error
    if separator == "\t" and "".join(cells).count("\t") == (reader.line_num - 1) * (len(cells) - 1) > 0:
        raise StrayQuoteError(first + 1)  # whole rows stand between two quotes
    return reader.line_num


def cells_of(rows: Any, separator: str, has_quoting: bool) -> Iterator[list[str]]:
    """By Python's slow reader, for finding the header and explaining a failure."""
    for row in rows:
        text = row.as_py().decode(errors="replace").rstrip("\r\n")
        yield next(csv.reader([text.replace("\r", " ")], delimiter=separator)) if has_quoting else text.split(separator)
