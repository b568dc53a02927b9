"""Records within records. A field is a column such as `reply.tone`, and a list of one value is that value."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError
from debiasbench.inputs.formats.request import TableRequest
from debiasbench.inputs.formats.values import assemble, typed

KeyPath = tuple[str, ...]  # The keys that lead to a field within a cell.

_LISTS = (list, np.ndarray)
_EMPTY_LIST = "[]"  # It counts as missing, unless it is declared to be an answer.
_MOST_FIELDS = 10_000  # Beyond this, a record's keys are data rather than names.


class ChosenField(NamedTuple):
    name: str
    position: int  # Of the source's column that holds it.
    path: KeyPath  # It is empty for that column itself.


def fields_in(cells: Iterable[object]) -> list[KeyPath]:
    """Return the fields that any of a column's cells have."""
    found: dict[KeyPath, None] = {}
    for cell in cells:
        if isinstance(cell, (dict, *_LISTS)) and len(found) < _MOST_FIELDS:
            found.update(dict.fromkeys(_paths(cell, ())))
    return list(found)


def _paths(value: object, above: KeyPath) -> Iterator[KeyPath]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _paths(inner, (*above, str(key)))
    elif isinstance(value, _LISTS):
        for inner in islice(value, 10):
            yield from _paths(inner, above)
    elif above:
        yield above


def choose_fields(
    request: TableRequest, keys: Sequence[object], fields: Mapping[int, list[KeyPath]]
) -> list[ChosenField]:
    """Let the request choose among a source's columns and their `fields`, which are given by position."""
    offered: list[tuple[int, KeyPath]] = [(position, ()) for position in range(len(keys))]
    for position, paths in fields.items():
        offered += [(position, path) for path in paths]
    names = [".".join([str(keys[position]), *path]) for position, path in offered]
    return [ChosenField(name, *offered[i]) for i, name in request.columns(names).items()]


def table_of(
    chosen: Sequence[ChosenField], columns: Mapping[int, pd.Series], index: pd.Index, request: TableRequest
) -> pd.DataFrame:
    """Take the chosen fields out of a source's columns, which are given by position."""
    extracted = [_extracted(field, columns[field.position], index, request.verbatim) for field in chosen]
    return assemble([field.name for field in chosen], extracted, index)


def _extracted(field: ChosenField, column: pd.Series, index: pd.Index, keeps_lists: bool) -> pd.Series:
    is_nested = column.dtype == object and (field.path or any(isinstance(cell, _LISTS) for cell in column))
    if not is_nested:
        return column
    values = [_value_at(cell, field.path) for cell in column]
    list_rows = [row for row, value in enumerate(values) if isinstance(value, _LISTS)]
    if list_rows and not keeps_lists:
        raise InputError(
            f"Column {field.name!r} holds a list in {index.name or 'row'} {index[list_rows[0]]}, not one value. If "
            "its items are several coders' labels, give each a row of its own, and use --id."
        )
    return column if list_rows and not field.path else typed(values)


def _value_at(cell: object, path: KeyPath) -> object:
    """Follow the keys, and through any list of one value. A longer list is returned as it is."""
    while isinstance(cell, _LISTS) and len(cell) < 2:
        cell = cell[0] if len(cell) else _EMPTY_LIST
    if not path or isinstance(cell, _LISTS):
        return cell
    return _value_at(cell.get(path[0]), path[1:]) if isinstance(cell, dict) else None
