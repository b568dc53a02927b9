"""Where the experts' labels are, and how their rows were drawn: from the table's own columns or a labelling folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from debiasbench.core.adapters.sampler import stratum_shares
from debiasbench.core.errors import InputError
from debiasbench.core.records.arrays import Bools, Ints
from debiasbench.core.records.ratings import Ratings
from debiasbench.inputs.cells import Cells, row_name
from debiasbench.inputs.ids import ids_of, one_row_each
from debiasbench.inputs.joins import add_columns, matched
from debiasbench.inputs.value_labels import pool_codebooks
from debiasbench.questions.documents import counted, ratings_in
from debiasbench.questions.labelling.folder import ROW, LabellingFolder

PROBABILITY, STRATUM = "probability of being drawn", "stratum of the draw"  # columns that are added to the table


@dataclass(frozen=True)
class Documents:
    """A table as it was read, but with one row for each document, and with a column for every label."""

    table: pd.DataFrame
    ratings: dict[str, Ratings]  # empty if the labels' own columns say all
    ids: pd.Series | None = None
    places: Ints | None = None  # each row's place in the labelling folder's record

    @classmethod
    def gather(
        cls,
        table: pd.DataFrame,
        others: Mapping[str, pd.DataFrame],
        coders: Mapping[str, Sequence[str]],
        id_column: str | None,
        folder: LabellingFolder | None,
    ) -> "Documents":
        """`others` are the files to join, by name, and `coders` has the columns that may hold each label."""
        if not (id_column or folder or any(list(own) != [name] for name, own in coders.items())):
            return cls(table, {})
        ids = ids_of(table[id_column] if id_column else pd.Series(np.arange(len(table)) + 1, table.index, name=ROW))
        merged, rows = one_row_each(table, ids, coded := {column for own in coders.values() for column in own})
        ids, places = ids.drop_duplicates(), None
        ratings = {name: ratings_in(table, name, own, rows) for name, own in coders.items()}
        for file, other in others.items():
            other, rows = matched(other, file, ids)
            if coded & set(other):  # so that a message about a label names its file
                other.index = (other.index.astype(str) + f" of {file}").rename(other.index.name)
            add_columns(merged, other, rows, file, str(id_column), coded)
            ratings = {n: Ratings.joined([ratings[n], ratings_in(other, n, own, rows)]) for n, own in coders.items()}
        if folder and folder.record:
            places = folder.match(merged, ids)
            ratings = folder.ratings(merged, places, ratings, coders)
        for name, own in coders.items():
            if name in table and name not in own and Cells.read(table[name]).filled.any():
                raise InputError(f"--coders makes {name!r}, but the table has that column too. Choose another name.")
            pool_codebooks(merged, name, own)
            merged[name] = counted(ratings[name]).first(merged.index)
        return cls(merged, ratings, ids, places)


def recorded_draw(table: pd.DataFrame, folder: LabellingFolder, places: Ints) -> None:
    """Add the folder's probabilities and strata to the table. A row that could not be drawn has no probability."""
    assert folder.record
    table[PROBABILITY] = folder.record.rows["probability"].to_numpy()[places]
    table[STRATUM] = folder.record.rows["stratum"].to_numpy()[places]


def stratify(table: pd.DataFrame, columns: Sequence[str], is_labelled: Bools) -> None:
    """Add each row's stratum to the table, and its probability: the share of that stratum that was labelled."""
    strata = np.zeros(len(table), dtype=np.intp)
    for name in columns:
        codes = Cells.read(table[name]).codes + 1
        strata = pd.factorize(strata * (codes.max() + 1) + codes)[0]
    shares = stratum_shares(np.flatnonzero(is_labelled), strata)
    if (is_unseen := shares == 0).any():
        first = is_unseen.argmax()
        values = " and ".join(f"{name} = {str(table[name].iloc[first])[:60]!r}" for name in columns)
        raise InputError(
            f"No expert labelled any of the {(strata == strata[first]).sum():,} rows with {values}, such as "
            f"{row_name(table[columns[0]], is_unseen)}, so nothing can correct them. Label some rows of every stratum."
        )
    table[PROBABILITY], table[STRATUM] = shares, strata
