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
    """Ids as text. They are compared as typed, but for a trailing .0, so 007 is not 7."""
    if pd.api.types.is_float_dtype(column):
        refuse_rounded(column, column.abs().fillna(0) >= EXACT_BELOW)
    ids = column.astype(TEXT)
    if not pd.api.types.is_integer_dtype(column):
        ids = ids.str.strip().str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    if (is_empty := (ids.fillna("") == "").to_numpy(bool)).any():
        raise InputError(f"Column {column.name!r} has no id in {row_name(column, is_empty)}. Every row needs one.")
    return ids


def one_row_each(table: pd.DataFrame, ids: pd.Series, coded: Collection[str]) -> tuple[pd.DataFrame, Ints]:
    """The table with one row for each id, and the place in it of each row. Only the `coded` columns may differ."""
    documents = pd.factorize(ids)[0]
    if documents.max() + 1 == len(table):
        return table, documents
    firsts, repeats = np.unique(documents, return_index=True)[1], np.flatnonzero(ids.duplicated(keep=False))
    merged = table.iloc[firsts].copy()
    for name in table.columns.difference(list(coded)):
        codes = Cells.read(table[name].iloc[repeats]).codes
        filled = pd.DataFrame({"row": repeats, "document": documents[repeats], "code": codes}).query("code >= 0")
        filled = filled.drop_duplicates(["document", "code"])
        if len(twice := filled[filled["document"].duplicated(keep=False)].sort_values("document")["row"][:2]):
            raise InputError(
                f"Rows with the same {ids.name!r} are one document, but {ids.iloc[twice.iloc[0]]!r} has "
                f"{listing(table[name].iloc[twice])} in {name!r}. Only the experts' labels may differ. If the column "
                "names groups of documents, give it to --cluster instead of --id."
            )
        sources = firsts.copy()
        sources[filled["document"]] = filled["row"]
        merged[name] = table[name].iloc[sources].array
    return merged, documents
