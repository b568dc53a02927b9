"""Stata and SPSS files. User-defined missing values (.a, or a declared 99) are missing."""

from pathlib import Path

import pandas as pd

from debiasbench.inputs.formats.request import TableRequest
from debiasbench.inputs.formats.values import assemble, numbered, typed, whole_as_integers
from debiasbench.inputs.value_labels import apply_value_labels


def read(path: Path, request: TableRequest) -> pd.DataFrame:
    import pyreadstat

    load = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    keys = load(path, metadataonly=True, encoding=request.encoding)[1].column_names
    chosen = {keys[position]: name for position, name in request.columns(keys).items()}
    stored, metadata = load(path, usecols=list(chosen), encoding=request.encoding)
    columns = [typed(stored[key].tolist()) if stored[key].dtype == object else stored[key] for key in chosen]
    table = assemble(list(chosen.values()), list(map(whole_as_integers, columns)), numbered(len(stored)))
    for key, labels in metadata.variable_value_labels.items():
        if key in chosen and pd.api.types.is_numeric_dtype(table[chosen[key]]):
            of_numbers = {code: label for code, label in labels.items() if not isinstance(code, str)}
            apply_value_labels(table, chosen[key], of_numbers, quiet=request.verbatim)
    return table
