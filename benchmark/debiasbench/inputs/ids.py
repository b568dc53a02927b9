"""Documents' ids, and the rows that share one."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, listing
from debiasbench.core.records.arrays import Ints
from debiasbench.inputs.cells import Cells, row_name
from debiasbench.inputs.formats.numerals import TEXT, refuse_rounded
from debiasbench.inputs.formats.values import EXACT_BELOW


def ids_of(column: pd.Series) -> pd.Series:
    """Return ids as text. They are compared as typed, but for a trailing .0, so 007 is not 7."""
    if pd.api.types.is_float_dtype(column):
        refuse_rounded(column, column.abs().fillna(0) >= EXACT_BELOW)
    ids = column.astype(TEXT)
    if not pd.api.types.is_integer_dtype(column):
        ids = ids.str.strip().str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    is_empty = (ids.fillna("") == "").to_numpy(bool)
    if is_empty.any():
        raise InputError(f"Column {column.name!r} has no id in {row_name(column, is_empty)}. Every row needs one.")
    return ids


def ids_in_file(column: pd.Series, file: object) -> pd.Series:
    """Return the ids of a further file, which any error names."""
    try:
        return ids_of(column)
    except InputError as error:
        raise InputError(f"{file}: {error}") from error


def one_row_each(table: pd.DataFrame, ids: pd.Series, coded: Collection[str]) -> tuple[pd.DataFrame, Ints]:
    """Return the table with one row for each id, and the place in it of each row.

    Only the `coded` columns may differ between a document's rows. Any other takes the value that one of them has.
    """
    documents, distinct = pd.factorize(ids)
    if len(distinct) == len(table):
        return table, documents

    _, first_rows = np.unique(documents, return_index=True)
    repeats = np.flatnonzero(ids.duplicated(keep=False))
    merged = table.iloc[first_rows].copy()
    for name in table.columns.difference(list(coded)):
        codes = Cells.read(table[name].iloc[repeats]).codes
        values = pd.DataFrame({"row": repeats, "document": documents[repeats], "code": codes})
        values = values[codes >= 0].drop_duplicates(["document", "code"])
        conflicts = values[values["document"].duplicated(keep=False)]
        if len(conflicts):
            rows = conflicts.sort_values("document")["row"].to_numpy()
            raise InputError(
                f"Rows with the same {ids.name!r} are one document, but {ids.iloc[rows[0]]!r} has "
                f"{listing(table[name].iloc[rows[:2]])} in {name!r}. Only the experts' labels may differ. If the "
                "column names groups of documents, give it to --cluster instead of --id."
            )
        sources = first_rows.copy()
        sources[values["document"]] = values["row"]
        merged[name] = table[name].iloc[sources].array
    return merged, documents
