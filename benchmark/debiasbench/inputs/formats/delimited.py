"""CSV and its relatives. Arrow parses them, once the first rows have shown the separator and the header."""

import csv
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from debiasbench.core.errors import InputError
from debiasbench.inputs.formats.grid import HEAD_ROWS, GridLayout, NumberedRow, without_empty_columns
from debiasbench.inputs.formats.lines import DelimitedRows, StrayQuoteError
from debiasbench.inputs.formats.numerals import TEXT, Notation, numbers_if_lossless, read_columns
from debiasbench.inputs.formats.request import TableRequest
from debiasbench.inputs.formats.text import read_bytes, wrong_encoding
from debiasbench.inputs.formats.values import EXACT_BELOW, assemble, whole_as_integers

_SEPARATORS = "\t;|,"  # A tie goes against the comma, which also occurs in numbers and names.
_HEAD_BYTES = 1 << 20
_NO_NUMBER = ["", ".", "NA", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"]


def read(path: Path, request: TableRequest) -> pd.DataFrame:
    csv.field_size_limit(2**31 - 1)
    usual_separator = "\t" if ".tsv" in path.name.lower() else ","
    content, separator = _in_plain_dialect(read_bytes(path, request.encoding), usual_separator)
    try:
        return _read(content, separator, request, has_quoting=True)
    except StrayQuoteError:
        if separator == "\t":  # Many tab-separated files give quotes no meaning.
            with suppress(InputError):
                return _read(content, separator, request, has_quoting=False)
        raise


def _in_plain_dialect(content: bytes, usual_separator: str) -> tuple[bytes, str]:
    """Return the content without the habits that Arrow cannot read, and its separator."""
    start = content[:_HEAD_BYTES].rstrip()
    if b"\n" not in start and b"\r" in start:  # Old Macs end their lines so.
        content = content.replace(b"\r", b"\n")
    head = [line.decode("latin-1") for line in content[:_HEAD_BYTES].splitlines(keepends=True)[:HEAD_ROWS]]

    declared = re.match(rb'"?sep=([\t -~])[^\n]*', content[:100], re.IGNORECASE)  # Excel knows such a first line.
    if declared:
        separator = declared[1].decode()
        content = content[declared.end() :]
    else:
        separator = _detect_separator(head, usual_separator)

    # If spaces follow the separators, as in a, "b", then a quote after them still opens its cell.
    is_spaced = all(line.count(separator) < 2 or f"{separator} " in line for line in head)
    if is_spaced and f'{separator} "' in "".join(head):
        mark = separator.encode()
        content = re.sub(re.escape(mark) + rb' +"(?!"[^\s,;|])', mark + b'"', content)
    return content, separator


def _detect_separator(head: list[str], usual: str) -> str:
    """Return the separator that splits the largest share of the rows into the same number of cells."""

    def regularity(separator: str) -> float:
        rows = csv.reader(head, delimiter=separator, skipinitialspace=True)
        widths = Counter(len(cells) for cells in rows if cells)
        split_counts = [count for width, count in widths.items() if width > 1]
        if not split_counts or sum(split_counts) < widths.total() / 2:
            return 0
        return max(split_counts) / widths.total()

    best = max(_SEPARATORS, key=regularity)
    return best if regularity(best) else usual


def _read(content: bytes, separator: str, request: TableRequest, has_quoting: bool) -> pd.DataFrame:
    rows = DelimitedRows.split(content, separator, has_quoting)
    layout = _find_layout(list(rows[:HEAD_ROWS]), request)
    header = rows.texts[layout.position].as_py().rstrip(b"\r\n")
    body = rows[layout.position + 1 :]
    layout.check(body[np.flatnonzero(pc.starts_with(body.texts, header))])

    chosen = {place: name for place, name in layout.chosen.items() if place < layout.width}
    codes = request.codes(list(chosen.values())) if request.codes else []
    heads = {place: _first_cells(layout, place) for place in chosen}
    notation = Notation.of(heads.values(), point_is_usual=separator == ",")
    # In a long file, columns that start as plain numbers are parsed as numbers, which is many times quicker.
    numeric = set()
    if len(body) > HEAD_ROWS and not request.verbatim:
        numeric = {place for place in chosen if chosen[place] not in codes and notation.are_plain(heads[place])}

    # Arrow is quicker if it need not look for quotes, and often only the header has any.
    is_quoted = has_quoting and content.find(b'"', content.find(header) + len(header)) >= 0
    beyond_header = range(len(layout.header), layout.width)
    try:
        parsed = _parse(body, is_quoted, layout.width, [*chosen, *beyond_header], numeric, notation)
    except ValueError as error:
        if "UTF8" in str(error):
            raise wrong_encoding(request.encoding) from error
        layout.check(body)  # This names the row, as Arrow does not.
        raise
    if any(parsed[place].notna().any() for place in beyond_header):
        layout.check(body)
    if body:
        [last_row] = body[-1:]
        layout.check_last(*last_row)

    index = pd.Index(body.numbers, name="line")
    columns = without_empty_columns([parsed[place].set_axis(index).rename(name) for place, name in chosen.items()])
    if not numeric:  # Every column is text, so more rows can show the notation.
        notation = Notation.of(columns, notation.point_is_usual)
    if request.verbatim:
        columns = [numbers_if_lossless(notation.portable(column)) for column in columns]
    else:
        columns = read_columns(columns, notation, codes)
    return assemble([str(column.name) for column in columns], columns, index)


def _find_layout(head: list[NumberedRow], request: TableRequest) -> GridLayout:
    """Find the header, and blame the encoding where its text is garbled."""
    is_garbled = not request.encoding and any("\ufffd" in "".join(cells) for _, cells in head[:5])
    try:
        layout = GridLayout.find(head, request, "line")
    except InputError as error:
        if is_garbled and type(error) is InputError:  # A column's name may not have been recognised.
            raise InputError(f"{error} {wrong_encoding(None)}") from error
        raise
    if is_garbled and "\ufffd" in "".join(layout.chosen.values()):
        raise wrong_encoding(None)
    return layout


def _first_cells(layout: GridLayout, place: int) -> pd.Series:
    return pd.Series([cells[place] or None for _, cells in layout.body if place < len(cells)], dtype=TEXT)


def _parse(
    rows: DelimitedRows, is_quoted: bool, width: int, places: list[int], numeric: set[int], notation: Notation
) -> dict[int, pd.Series]:
    """Return the columns at these places, as text unless they are `numeric` and turn out to hold nothing else."""
    from pyarrow import csv as arrow_csv

    if not rows:
        return {place: pd.Series([], dtype=TEXT) for place in places}
    _, offsets, content = rows.texts.buffers()
    ends = np.frombuffer(offsets, np.int64)[rows.texts.offset :][: len(rows) + 1]
    block_size = max(1 << 22, 2 * int(np.diff(ends).max()))  # A block must hold the longest row.
    try:
        arrays = arrow_csv.read_csv(
            pa.BufferReader(content[ends[0] : ends[-1]]),
            arrow_csv.ReadOptions(column_names=list(map(str, range(width))), block_size=block_size),
            arrow_csv.ParseOptions(
                delimiter=rows.separator, quote_char=is_quoted and '"', newlines_in_values=is_quoted
            ),
            arrow_csv.ConvertOptions(
                include_columns=list(map(str, places)),
                column_types={str(place): pa.float64() if place in numeric else pa.large_string() for place in places},
                null_values=_NO_NUMBER,
                decimal_point="," if notation.marks == {","} else ".",
            ),
        ).columns
        if len(arrays[0]) != len(rows):
            raise ValueError("a carriage return stands inside a row, without quotes")
        return {place: _series(arrays.pop(0)) for place in places}  # Each array's memory then serves the next.
    except ValueError:
        if not numeric:
            raise
        return _parse(rows, is_quoted, width, places, set(), notation)


def _series(array: Any) -> pd.Series:
    if array.type != pa.float64():
        return pd.Series(TEXT.__from_arrow__(pc.if_else(pc.equal(array, ""), None, array)))
    numbers = array.to_numpy()
    if np.fmax.reduce(np.abs(numbers)) >= EXACT_BELOW:
        raise ValueError("these may be ids, whose digits must be kept")
    return whole_as_integers(pd.Series(numbers, copy=False))
