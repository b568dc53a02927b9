"""CSV and its relatives. Arrow parses them, once the first rows have shown the separator and the header."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError
from debiasbench.core.records.arrays import Ints
from debiasbench.inputs.formats.grid import HEAD_ROWS, GridLayout, without_empty_columns
from debiasbench.inputs.formats.numerals import TEXT, Notation, numbers_if_lossless, read_columns
from debiasbench.inputs.formats.request import TableRequest
from debiasbench.inputs.formats.text import read_bytes, wrong_encoding
from debiasbench.inputs.formats.values import EXACT_BELOW, assemble, whole_as_integers

_SEPARATORS = "\t;|,"  # a tie goes against the comma, which also occurs in numbers and names
_HEAD_BYTES = 1 << 20
_NO_NUMBER = ["", ".", "NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"]


def read(path: Path, request: TableRequest) -> pd.DataFrame:
    from debiasbench.inputs.formats.lines import StrayQuoteError

    csv.field_size_limit(2**31 - 1)
    content = read_bytes(path, request.encoding)
    if b"\n" not in content[:_HEAD_BYTES].rstrip() and b"\r" in content[:_HEAD_BYTES].rstrip():  # as old Macs end lines
        content = content.replace(b"\r", b"\n")
    head = [line.decode("latin-1") for line in content[:_HEAD_BYTES].splitlines(keepends=True)[:HEAD_ROWS]]
    if declared := re.match(rb'"?sep=([\t -~])[^\n]*', content[:100], re.IGNORECASE):
        separator, content = declared[1].decode(), content[declared.end() :]
    else:
        separator = _separator(head, "\t" if ".tsv" in path.name.lower() else ",")
    if f'{separator} "' in "".join(head) and all(row.count(separator) < 2 or f"{separator} " in row for row in head):
        content = re.sub(re.escape(separator.encode()) + rb' +"(?!"[^\s,;|])', separator.encode() + b'"', content)
    try:
        return _read(content, separator, request, has_quoting=True)
    except StrayQuoteError:
        if separator == "\t":  # many tab-separated files give quotes no meaning
            with suppress(InputError):
                return _read(content, separator, request, has_quoting=False)
        raise


def _read(content: bytes, separator: str, request: TableRequest, has_quoting: bool) -> pd.DataFrame:
    import pyarrow.compute as pc

    from debiasbench.inputs.formats.lines import cells_of, split_rows

    rows, numbers = split_rows(content, separator, has_quoting)
    head = list(zip(numbers[:HEAD_ROWS].tolist(), cells_of(rows[:HEAD_ROWS], separator, has_quoting), strict=True))
    is_garbled = any("\ufffd" in cell for _, cells in head[:5] for cell in cells) and not request.encoding
    try:
        layout = GridLayout.find(head, request, "line")
    except InputError as error:
        if is_garbled and type(error) is InputError:  # a name may not have been recognised
            raise InputError(f"{error} {wrong_encoding(None)}") from error
        raise
    if is_garbled and "\ufffd" in "".join(layout.chosen.values()):
        raise wrong_encoding(None)
    header = rows[layout.position].as_py().rstrip(b"\r\n")
    rows, numbers = rows[layout.position + 1 :], numbers[layout.position + 1 :]

    def check(places: Collection[int] | Ints) -> None:
        for number, cells in zip(
            numbers[list(places)], cells_of(rows.take(places), separator, has_quoting), strict=True
        ):
            layout.check(number, cells)

    check(np.flatnonzero(pc.starts_with(rows, header)))
    chosen = {place: name for place, name in layout.chosen.items() if place < layout.width}
    codes = request.codes(list(chosen.values())) if request.codes else []
    start = [
        pd.Series([cells[place] or None for _, cells in layout.body if place < len(cells)], dtype=TEXT)
        for place in chosen
    ]
    notation = Notation.of(start, point_is_usual=separator == ",")
    # In a long file, columns that start as plain numbers are parsed as numbers, which is many times quicker.
    numeric = {
        place
        for (place, name), cells in zip(chosen.items(), start, strict=True)
        if len(rows) > HEAD_ROWS and not request.verbatim and name not in codes and notation.are_plain(cells)
    }
    places = [*chosen, *range(len(layout.header), layout.width)]
    try:
        # Arrow is quicker if it need not look for quotes, and often only the header has any.
        is_quoted = has_quoting and content.find(b'"', content.find(header) + len(header)) >= 0
        found = _parse(rows, separator, is_quoted, layout.width, places, numeric, notation.marks == {","})
    except ValueError as error:
        if "UTF8" in str(error):
            raise wrong_encoding(request.encoding) from error
        check(np.arange(len(rows)))
        raise
    if any(found[place].notna().any() for place in places[len(chosen) :]):
        check(np.arange(len(rows)))
    if len(rows):
        layout.check_last(numbers[-1], next(cells_of(rows[-1:], separator, has_quoting)))
    index = pd.Index(numbers, name="line")
    columns = without_empty_columns([found[place].set_axis(index).rename(name) for place, name in chosen.items()])
    if not numeric:
        notation = Notation.of(columns, notation.point_is_usual)
    if request.verbatim:
        columns = [numbers_if_lossless(notation.portable(column)) for column in columns]
    else:
        columns = read_columns(columns, notation, codes)
    return assemble([str(column.name) for column in columns], columns, index)


def _parse(
    rows: Any, separator: str, has_quoting: bool, width: int, places: list[int], numeric: set[int], has_commas: bool
) -> dict[int, pd.Series]:
    """The columns at these places, as text unless they are `numeric` and turn out to hold nothing else."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv as arrow

    if not len(rows):
        return {place: pd.Series([], dtype=TEXT) for place in places}
    _, offsets, content = rows.buffers()
    ends = np.frombuffer(offsets, np.int64)[rows.offset :][: len(rows) + 1]
    body, block = content[ends[0] : ends[-1]], max(1 << 22, 2 * int(np.diff(ends).max()))
    try:
        table = arrow.read_csv(
            pa.BufferReader(body),
            arrow.ReadOptions(column_names=list(map(str, range(width))), block_size=block),
            arrow.ParseOptions(delimiter=separator, quote_char=has_quoting and '"', newlines_in_values=has_quoting),
            arrow.ConvertOptions(
                include_columns=list(map(str, places)),
                column_types={str(place): pa.float64() if place in numeric else pa.large_string() for place in places},
                null_values=_NO_NUMBER,
                decimal_point="," if has_commas else ".",
            ),
        )
        if table.num_rows != len(rows):
            raise ValueError("a carriage return stands inside a row, without quotes")
        found, columns = {}, table.columns
        del table  # each column's memory then serves the next
        for place in places:
            column = columns.pop(0)
            if place not in numeric:
                found[place] = pd.Series(TEXT.__from_arrow__(pc.if_else(pc.equal(column, ""), None, column)))
            elif not np.fmax.reduce(np.abs(numbers := column.to_numpy())) >= EXACT_BELOW:
                found[place] = whole_as_integers(pd.Series(numbers, copy=False))
            else:
                raise ValueError("these may be ids, whose digits must be kept")
    except ValueError:
        if not numeric:
            raise
        return _parse(rows, separator, has_quoting, width, places, set(), has_commas)
    return found


def _separator(head: list[str], default: str) -> str:
    """The one that splits the largest share of rows into the same number of cells."""

    def regularity(separator: str) -> float:
        rows = csv.reader(head, delimiter=separator, skipinitialspace=True)
        widths = Counter(len(cells) for cells in rows if cells)
        split = [count for width, count in widths.items() if width > 1]
        return max(split) / widths.total() if 2 * sum(split) >= widths.total() > 0 else 0

    best = max(_SEPARATORS, key=regularity)
    return best if regularity(best) else default
