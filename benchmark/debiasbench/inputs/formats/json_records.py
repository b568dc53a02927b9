"""JSON: one object on each line, or one array of objects."""

import json
import re
from collections.abc import Iterator
from io import BytesIO
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from debiasbench.core.errors import InputError
from debiasbench.inputs.formats import nested
from debiasbench.inputs.formats.request import TableRequest
from debiasbench.inputs.formats.text import read_bytes, wrong_encoding
from debiasbench.inputs.formats.values import typed

_BATCH = 10_000
_UNDECODED = re.compile("[\udc80-\udcff]")  # Bytes that are not UTF-8 become these.
_REMEDY = 'Write one JSON object on each line, as in {"label": 1}, or one array of such objects.'


def read(path: Path, request: TableRequest) -> pd.DataFrame:
    content = read_bytes(path, request.encoding)
    is_array = content[:1000].lstrip().startswith(b"[")
    unit = "record" if is_array else "line"
    numbers, cells_by_key = _transposed(_records(content, is_array, unit))
    if not cells_by_key:
        raise InputError(f"It is empty. {_REMEDY}")

    stored = list(cells_by_key.values())
    fields = {i: nested.fields_in(cells) for i, cells in enumerate(stored) if {dict, list} & set(map(type, cells))}
    chosen = nested.choose_fields(request, list(cells_by_key), fields)
    columns = {position: typed(stored[position]) for position in {field.position for field in chosen}}
    table = nested.table_of(chosen, columns, pd.Index(numbers, name=unit), request)

    if not content.isascii():
        for _, column in table.items():
            if column.dtype == object and any(isinstance(cell, str) and _UNDECODED.search(cell) for cell in column):
                raise wrong_encoding(request.encoding)
    return table


def _transposed(records: Iterator[tuple[int, dict[str, Any]]]) -> tuple[list[int], dict[str, list[object]]]:
    """Return the records' numbers and each key's cells. Only a batch of records is held at a time."""
    numbers: list[int] = []
    cells_by_key: dict[str, list[object]] = {}
    while batch := dict(islice(records, _BATCH)):
        for key in dict.fromkeys(chain.from_iterable(batch.values())):  # A key may first appear in any record.
            if key not in cells_by_key:
                cells_by_key[key] = [None] * len(numbers)
        for key, cells in cells_by_key.items():
            cells.extend(record.get(key) for record in batch.values())
        numbers += batch
    return numbers, cells_by_key


def _records(content: bytes, is_array: bool, unit: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each object with its number, which is its place in the array or else its line."""
    records: Iterator[tuple[int, Any]]
    if is_array:
        records = enumerate(_parsed(content), start=1)
    else:
        lines = enumerate(BytesIO(content), start=1)
        records = ((number, _parsed(line, number)) for number, line in lines if line.strip())
    for number, record in records:
        if not isinstance(record, dict):
            raise InputError(f"{unit.title()} {number} holds a list or a single value, not an object. {_REMEDY}")
        yield number, record


def _parsed(text: bytes, line: int | None = None) -> Any:
    """Parse the whole file, or the line with this number."""
    try:
        return json.loads(text.decode(errors="surrogateescape"))
    except json.JSONDecodeError as error:
        raise InputError(f"Line {line or error.lineno} is not JSON ({error.msg}). {_REMEDY}") from error
