"""JSON: one object on each line, or one array of objects."""

import json
import re
from collections.abc import Iterator
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from debiasbench.core.errors import InputError
from debiasbench.inputs.formats import nested
from debiasbench.inputs.formats.request import TableRequest
from debiasbench.inputs.formats.text import read_bytes, wrong_encoding
from debiasbench.inputs.formats.values import typed

_BATCH = 10_000
_UNDECODED = re.compile("[\udc80-\udcff]")  # what bytes become that are not UTF-8
_REMEDY = 'Write one JSON object on each line, as in {"label": 1}, or one array of such objects.'


def read(path: Path, request: TableRequest) -> pd.DataFrame:
    content = read_bytes(path, request.encoding)
    is_array = content[:1000].lstrip().startswith(b"[")
    unit, numbers, values = "record" if is_array else "line", list[int](), dict[str, list[object]]()
    records = _records(content, is_array, unit)
    while batch := dict(islice(records, _BATCH)):  # a key may first appear in any record
        for key in {key: None for record in batch.values() for key in record} | dict.fromkeys(values):
            values.setdefault(key, [None] * len(numbers)).extend(record.get(key) for record in batch.values())
        numbers += batch
    if not values:
        raise InputError(f"It is empty. {_REMEDY}")
    lists = list(values.values())
    fields = {i: nested.fields_in(own) for i, own in enumerate(lists) if {dict, list} & set(map(type, own))}
    chosen = nested.choose(request, list(values), fields)
    columns = {position: typed(lists[position]) for position in {position for _, position, _ in chosen}}
    table = nested.table_of(chosen, columns, pd.Index(numbers, name=unit), request)
    texts = (cell for _, own in table.items() if own.dtype == object for cell in own if isinstance(cell, str))
    if not content.isascii() and any(map(_UNDECODED.search, texts)):
        raise wrong_encoding(request.encoding)
    return table


def _records(content: bytes, is_array: bool, unit: str) -> Iterator[tuple[int, dict[str, Any]]]:
    def parsed(text: bytes, line: int) -> Any:
        try:
            return json.loads(text.decode(errors="surrogateescape"))
        except json.JSONDecodeError as error:
            line += (error.lineno - 1) * is_array
            raise InputError(f"Line {line} is not JSON ({error.msg}). {_REMEDY}") from error

    lines = ((number, parsed(line, number)) for number, line in enumerate(BytesIO(content), 1) if line.strip())
    for number, record in enumerate(parsed(content, 1), 1) if is_array else lines:
        if not isinstance(record, dict):
            raise InputError(f"{unit.title()} {number} holds a list or a single value, not an object. {_REMEDY}")
        yield number, record
