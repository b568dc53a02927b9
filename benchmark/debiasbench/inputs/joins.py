"""Further files, matched to the table's documents by their ids."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, listing
from debiasbench.core.notes import note
from debiasbench.core.records.arrays import Ints
from debiasbench.inputs.cells import Cells
from debiasbench.inputs.ids import ids_of, one_row_each
from debiasbench.inputs.value_labels import add_codebooks


def matched(other: pd.DataFrame, name: str, ids: pd.Series) -> tuple[pd.DataFrame, Ints]:
    """A file's rows whose ids the table has, and each one's document. The rest are counted and named."""
    try:
        own = ids_of(other[ids.name])
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    places = pd.Index(ids).get_indexer(own)
    unmatched, is_met = own[places < 0].drop_duplicates(), np.isin(np.arange(len(ids)), places)
    if len(unmatched):
        _refuse_near_misses(unmatched, ids[~is_met], name)
    if not is_met.any():
        raise InputError(
            f"No id of {name} is in the table: it has {listing(own, most=3) or 'none'}, and the table has "
            f"{listing(ids.head(3))}. Check --id."
        )
    repeated = own[(places >= 0) & own.duplicated()].drop_duplicates()
    counts = {"of its ids are not in the table, and are left out": unmatched, "stand in several of its rows": repeated}
    said = [f" {len(found):,} {what}: {listing(found, most=5)}." for what, found in counts.items() if len(found)]
    missing = f" It lacks {listing(ids[~is_met].head(3))} and so on." * bool(0.5 < is_met.mean() < 1)
    note(f"{name} matches {is_met.sum():,} of the table's {len(ids):,} documents.{missing}{''.join(said)}")
    return other[places >= 0].assign(**{str(ids.name): own[places >= 0].array}), places[places >= 0]


def _refuse_near_misses(unmatched: pd.Series, others: pd.Series, name: str) -> None:
    def loosely(own: pd.Series) -> pd.Series:
        return own.str.lower().str.lstrip("0")

    twins = others[loosely(others).isin(loosely(unmatched))]
    if len(twins):
        theirs = unmatched[loosely(unmatched) == loosely(twins).iloc[0]].iloc[0]
        raise InputError(
            f"{name} has the id {theirs!r} where the table has {twins.iloc[0]!r}, and {len(twins):,} in all differ "
            "only in leading zeros or in case. They are not matched, since they may be different documents. If they "
            "are the same, write them alike in both files, as text."
        )


def add_columns(
    table: pd.DataFrame, other: pd.DataFrame, places: Ints, name: str, id_column: str, labels: Collection[str]
) -> None:
    """Give the table a matched file's columns. One that both have must agree wherever both have a value."""
    add_codebooks(table, other)
    columns = [column for column in other if column not in (id_column, *labels)]
    other, documents = one_row_each(other[columns], other[id_column], ())
    rows = places[np.unique(documents, return_index=True)[1]]
    for column in columns:
        added = other[column].set_axis(rows).reindex(range(len(table))).set_axis(table.index)
        if column in table and (own := Cells.read(table[column])).filled.any():
            first, second = Cells.read(pd.concat([table[column].astype(object), added.astype(object)])).codes.reshape(
                2, -1
            )
            own.refuse(
                (first != second) & (np.minimum(first, second) >= 0), f"{name} has another value there. Keep one."
            )
            added = table[column].astype(object).where(own.filled, added.astype(object)).infer_objects()
        table[column] = added
