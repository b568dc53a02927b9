"""Records within records. A field is a column such as `reply.tone`, and a list of one value is that value."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError
from debiasbench.inputs.formats.request import TableRequest
from debiasbench.inputs.formats.values import assemble, typed

Field = tuple[str, ...]  # the keys that lead to it

_LISTS = list, np.ndarray
_MOST_FIELDS = 10_000  # beyond this, a record's keys are data rather than names


def fields_in(values: Iterable[object]) -> list[Field]:
    """Those that any of a column's values have."""
    found: dict[Field, None] = {}
    for value in values:
        if isinstance(value, (dict, *_LISTS)) and len(found) < _MOST_FIELDS:
            found.update(dict.fromkeys(_fields(value, ())))
    return list(found)


def _fields(value: object, above: Field) -> Iterator[Field]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _fields(inner, (*above, str(key)))
    elif isinstance(value, _LISTS):
        for inner in islice(value, 10):
            yield from _fields(inner, above)
    elif above:
        yield above


def choose(
    request: TableRequest, keys: Sequence[object], fields: Mapping[int, list[Field]]
) -> list[tuple[str, int, Field]]:
    """Each chosen column's name, the position of its key, and its field within that key's values."""
    places: list[tuple[int, Field]] = [(position, ()) for position in range(len(keys))]
    places += [(position, field) for position, own in fields.items() for field in own]
    names = [".".join([str(keys[position]), *field]) for position, field in places]
    return [(name, *places[i]) for i, name in request.columns(names).items()]


def table_of(
    chosen: Sequence[tuple[str, int, Field]], columns: Mapping[int, pd.Series], index: pd.Index, request: TableRequest
) -> pd.DataFrame:
    found = []
    for name, position, field in chosen:
        column = columns[position]
        if column.dtype == object and (field or any(isinstance(cell, _LISTS) for cell in column)):
            values = [_value(cell, field) for cell in column]
            several = next((i for i, value in enumerate(values) if isinstance(value, _LISTS)), None)
            if several is not None and not request.verbatim:
                raise InputError(
                    f"Column {name!r} holds a list in {index.name or 'row'} {index[several]}, not one value. If its "
                    "items are several coders' labels, give each a row of its own, and use --id."
                )
            column = typed(values) if several is None or field else column
        found.append(column)
    return assemble([name for name, _, _ in chosen], found, index)


def _value(cell: object, field: Field) -> object:
    """A longer list is returned as it is."""
    while isinstance(cell, _LISTS) and len(cell) < 2:
        cell = cell[0] if len(cell) else None
    if not field or isinstance(cell, _LISTS):
        return cell
    return _value(cell.get(field[0]), field[1:]) if isinstance(cell, dict) else None
