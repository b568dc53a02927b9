"""Further files, matched to the table's documents by their ids."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, listing
from debiasbench.core.notes import note
from debiasbench.core.records.arrays import Ints
from debiasbench.inputs.cells import Cells, joint_codes
from debiasbench.inputs.ids import ids_in_file, one_row_each
from debiasbench.inputs.value_labels import add_codebooks


def matched(other: pd.DataFrame, name: str, ids: pd.Series) -> tuple[pd.DataFrame, Ints]:
    """Return a file's rows whose ids the table has, and each one's document. The rest are counted and named."""
    file_ids = ids_in_file(other[ids.name], name)
    places = pd.Index(ids).get_indexer(file_ids)
    is_matched = places >= 0
    unknown = file_ids[~is_matched].drop_duplicates()
    lacking = ids[~np.isin(np.arange(len(ids)), places)]
    if len(unknown):
        _refuse_near_misses(unknown, lacking, name)
    if not is_matched.any():
        raise InputError(
            f"No id of {name} is in the table: it has {listing(file_ids, most=3) or 'none'}, and the table has "
            f"{listing(ids.head(3))}. Check --id."
        )

    message = f"{name} matches {len(ids) - len(lacking):,} of the table's {len(ids):,} documents."
    if 0 < len(lacking) < len(ids) / 2:
        message += f" It lacks {listing(lacking.head(3))} and so on."
    if len(unknown):
        message += f" {len(unknown):,} of its ids are not in the table, and are left out: {listing(unknown, most=5)}."
    repeated = file_ids[is_matched & file_ids.duplicated()].drop_duplicates()
    if len(repeated):
        message += f" {len(repeated):,} stand in several of its rows: {listing(repeated, most=5)}."
    note(message)
    return other.assign(**{str(ids.name): file_ids.array})[is_matched], places[is_matched]


def _refuse_near_misses(unknown: pd.Series, lacking: pd.Series, name: str) -> None:
    """Refuse ids that would match but for their case or their leading zeros."""
    unknown_keys = unknown.str.lower().str.lstrip("0")
    lacking_keys = lacking.str.lower().str.lstrip("0")
    is_near = lacking_keys.isin(unknown_keys)
    if is_near.any():
        first = is_near.argmax()
        in_file = unknown[unknown_keys == lacking_keys.iloc[first]].iloc[0]
        raise InputError(
            f"{name} has the id {in_file!r} where the table has {lacking.iloc[first]!r}, and {is_near.sum():,} in all "
            "differ only in leading zeros or in case. They are not matched, since they may be different documents. If "
            "they are the same, write them alike in both files, as text."
        )


def add_columns(
    table: pd.DataFrame, other: pd.DataFrame, places: Ints, name: str, id_column: str, labels: Collection[str]
) -> None:
    """Give the table a matched file's columns. One that both have must agree wherever both have a value."""
    add_codebooks(table, other)
    columns = [column for column in other if column not in (id_column, *labels)]
    other, _ = one_row_each(other[columns], other[id_column], ())
    rows = pd.unique(places)
    for column in columns:
        added = other[column].set_axis(rows).reindex(range(len(table))).set_axis(table.index)
        table[column] = _merged(Cells.read(table[column]), added, name) if column in table else added


def _merged(present: Cells, added: pd.Series, name: str) -> pd.Series:
    """Fill a column's gaps from the file `name`."""
    if not present.filled.any():
        return added
    old, new = joint_codes(present.column, added)
    present.refuse((old != new) & present.filled & (new >= 0), f"{name} has another value there. Keep one.")
    return present.column.astype(object).where(present.filled, added.astype(object)).infer_objects()
