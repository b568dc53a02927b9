"""Stata and SPSS files. User-defined missing values (.a, or a declared 99) are missing."""

from pathlib import Path

import pandas as pd

from debiasbench.inputs.formats.request import TableRequest
from debiasbench.inputs.formats.values import assemble, numbered, typed, whole_as_integers
from debiasbench.inputs.value_labels import apply_value_labels


def read(path: Path, request: TableRequest) -> pd.DataFrame:
    import pyreadstat

    load = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    _, metadata = load(path, metadataonly=True, encoding=request.encoding)
    keys = metadata.column_names
    names = {keys[position]: name for position, name in request.columns(keys).items()}
    stored, metadata = load(path, usecols=list(names), encoding=request.encoding)

    columns = []
    for key in names:
        column = stored[key]
        columns.append(whole_as_integers(typed(column.tolist()) if column.dtype == object else column))
    table = assemble(list(names.values()), columns, numbered(len(stored)))

    for key, labels in metadata.variable_value_labels.items():
        if key in names and pd.api.types.is_numeric_dtype(table[names[key]]):
            numbers_labels = {code: label for code, label in labels.items() if not isinstance(code, str)}
            apply_value_labels(table, names[key], numbers_labels, quiet=not request.needs_meaning(names[key]))
    return table
