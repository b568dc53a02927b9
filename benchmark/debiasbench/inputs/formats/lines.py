"""Where the rows of delimited text start. Arrow counts no lines, and lets a stray quote swallow rows in silence."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from debiasbench.core.errors import InputError
from debiasbench.core.records.arrays import Bools, Ints
from debiasbench.inputs.formats.grid import NumberedRow

_CHUNK = 1 << 22


class StrayQuoteError(InputError):
    def __init__(self, line: int) -> None:
        super().__init__(
            f"Line {line} opens a quote that does not close at the end of its cell. "
            'Put the whole text in quotes, and double each quote inside it ("").'
        )


@dataclass(frozen=True)
class DelimitedRows:
    """The rows of a file that hold anything, not yet split into cells."""

    texts: Any  # An Arrow array of each row's bytes.
    numbers: Ints  # The line on which each row starts.
    separator: str
    has_quoting: bool

    @classmethod
    def split(cls, content: bytes, separator: str, has_quoting: bool) -> "DelimitedRows":
        starts = _line_starts(content)
        starts_row = np.ones(len(starts), dtype=bool)
        if has_quoting and content.find(b'"', starts[1]) > 0:
            for line in _lines_with_open_quotes(content, starts, separator):
                if starts_row[line]:
                    starts_row[line + 1 : line + _height(content, starts, line, separator)] = False
        texts = _pieces(content, starts[starts_row])
        numbers = np.flatnonzero(starts_row)[:-1] + 1

        is_filled = ~_matches(texts, rf'^(?:[\s{re.escape(separator)}]|""|\xc2\xa0)*$')
        n_filled = int(is_filled.sum())
        # Usually only the last rows are blank, and a slice copies nothing.
        texts = texts[:n_filled] if is_filled[:n_filled].all() else texts.filter(is_filled)
        return cls(texts, numbers[is_filled], separator, has_quoting)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, places: slice | Ints) -> "DelimitedRows":
        texts = self.texts[places] if isinstance(places, slice) else self.texts.take(places)
        return replace(self, texts=texts, numbers=self.numbers[places])

    def __iter__(self) -> Iterator[NumberedRow]:
        """Split the rows with Python's slow reader, which serves to find the header and to explain a failure."""
        for number, row in zip(self.numbers, self.texts, strict=True):
            text = row.as_py().decode(errors="replace").rstrip("\r\n")
            if self.has_quoting:
                yield number, next(csv.reader([text.replace("\r", " ")], delimiter=self.separator))
            else:
                yield number, text.split(self.separator)


def _line_starts(content: bytes) -> Ints:
    """Return the offset of each line, and then the file's length. Chunks keep the memory small."""
    codes = np.frombuffer(content, np.uint8)
    starts = [np.array([0])]
    for offset in range(0, len(codes), _CHUNK):
        starts.append(offset + 1 + np.flatnonzero(codes[offset : offset + _CHUNK] == ord("\n")))
    return np.concatenate([*starts, [len(codes)]])


def _pieces(content: bytes, offsets: Ints) -> Any:
    """Return an Arrow array of the bytes between these offsets, without copying them."""
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def _matches(texts: Any, pattern: str) -> Bools:
    return np.asarray(pc.match_substring_regex(texts, pattern))


def _lines_with_open_quotes(content: bytes, starts: Ints, separator: str) -> list[int]:
    mark = re.escape(separator)
    cell = rf'(?:"(?:[^"]|"")*"|[^"{mark}][^{mark}]*|)'  # A cell is quoted, plain or empty.
    is_whole_row = _matches(_pieces(content, starts), rf"^{cell}(?:{mark}{cell})*\r?\n?$")
    return np.flatnonzero(~is_whole_row).tolist()


def _height(content: bytes, starts: Ints, first: int, separator: str) -> int:
    """Count the lines of a row whose first line leaves a quote open."""
    lines = (content[starts[i] : starts[i + 1]].decode("latin-1") for i in range(first, len(starts) - 1))
    reader = csv.reader(lines, delimiter=separator, strict=True)
    try:
        cells = next(reader)
    except csv.Error as error:
        raise StrayQuoteError(first + 1) from error

    # If each further line brings a row's worth of tabs, then whole rows stand between two stray quotes.
    quoted_tabs = "".join(cells).count("\t")
    if separator == "\t" and 0 < quoted_tabs == (reader.line_num - 1) * (len(cells) - 1):
        raise StrayQuoteError(first + 1)
    return reader.line_num
