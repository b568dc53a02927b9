"""Where the experts' labels are, and how their rows were drawn: from the table's columns or a labelling folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from debiasbench.core.adapters.sampler import stratum_shares
from debiasbench.core.errors import InputError, listing
from debiasbench.core.notes import series
from debiasbench.core.records.arrays import Bools, Ints
from debiasbench.core.records.ratings import FINAL, UNNAMED, Ratings
from debiasbench.inputs.cells import Cells, row_name
from debiasbench.inputs.ids import ids_of, one_row_each
from debiasbench.inputs.joins import add_columns, matched
from debiasbench.inputs.value_labels import pool_codebooks
from debiasbench.questions.documents import counted, has_tie_cells, ratings_in, with_not_codable, with_ties_split
from debiasbench.questions.labelling.coders import coder_of
from debiasbench.questions.labelling.copies import with_joined_file
from debiasbench.questions.labelling.folder import ROW, LabellingFolder
from debiasbench.questions.labelling.record import SAME_ROWS, UNCOVERED, RoundRecord
from debiasbench.questions.options import TableOptions
from debiasbench.questions.scheme import Scheme

# The columns that are added to the table.
PROBABILITY = "probability of being drawn"
STRATUM = "stratum of the draw"


@dataclass(frozen=True)
class Documents:
    """A table as it was read, but with one row for each document, and with a column for every label."""

    table: pd.DataFrame
    ratings: dict[str, Ratings]  # Empty if each label is simply its column.
    ids: pd.Series | None = None
    places: Ints | None = None  # Each row's place in the labelling folder's record.

    @classmethod
    def gather(
        cls,
        table: pd.DataFrame,
        others: Mapping[str, pd.DataFrame],
        coders: Mapping[str, Sequence[str]],
        options: TableOptions,
        folder: LabellingFolder | None,
    ) -> "Documents":
        """`others` are the tables to join, by name, and `coders` has the columns that may hold each label."""
        id_column = options.id
        schemes = {column: Scheme.of(options, name) for name, columns in coders.items() for column in (name, *columns)}
        table = _with_experts_read(table, schemes)
        others = {file: _with_experts_read(other, schemes) for file, other in others.items()}
        has_coders = any(list(columns) != [name] for name, columns in coders.items())
        has_ties = any(has_tie_cells(table[name]) for name in coders if name in table)
        if not (id_column or folder or has_coders or has_ties):
            return cls(table, {})

        ids = ids_of(table[id_column] if id_column else pd.Series(np.arange(len(table)) + 1, table.index, name=ROW))
        coder_columns = {column for name, columns in coders.items() for column in (name, *columns)}
        merged, rows = one_row_each(table, ids, coder_columns)
        ids = ids.drop_duplicates()
        ratings = {name: _ratings_with_final(table, name, columns, rows) for name, columns in coders.items()}

        for file, other in others.items():
            other, rows = matched(other, file, ids)
            if coder_columns & set(other):  # A message about one of these labels is to name its file.
                other.index = (other.index.astype(str) + f" of {file}").rename(other.index.name)
            add_columns(merged, other, rows, file, str(id_column), coder_columns)
            coder = coder_of([Path(file).stem], options.coder_names)
            for name, columns in coders.items():
                in_file = _ratings_with_final(other, name, columns, rows, coder)
                ratings[name] = with_joined_file(ratings[name], in_file, file)

        places = None
        if folder and folder.record:
            places = folder.match(merged, ids)
            ratings = folder.ratings(merged, ids, places, ratings, coders, options)
        elif not folder:
            ratings = with_not_codable(ratings)

        for name, columns in coders.items():
            if name not in columns:
                _check_final(ratings[name])
            pool_codebooks(merged, name, columns)
            merged[name] = counted(ratings[name]).first(merged.index)
        return cls(merged, ratings, ids, places)


def _ratings_with_final(
    table: pd.DataFrame, name: str, columns: Sequence[str], rows: Ints, coder: str = UNNAMED
) -> Ratings:
    """Beside its coders' columns, a label's own column holds final labels."""
    ratings = ratings_in(table, name, columns, rows, coder)
    if name not in columns:
        ratings = Ratings.joined([ratings, ratings_in(table, name, [name], rows, FINAL)])
    return with_ties_split(ratings)


def _check_final(ratings: Ratings) -> None:
    """A column that is filled where no coder has been is no column of final labels."""
    Cells.read(ratings.cells).refuse(
        ~np.isin(ratings.rows, ratings.rows[~ratings.is_final]),
        "With --coders, that column holds final labels for the coders' rows, but no coder labelled this one. If it "
        "is one more coder's column, add it to --coders. Otherwise choose another name for the label.",
    )


def _with_experts_read(table: pd.DataFrame, schemes: Mapping[str, Scheme]) -> pd.DataFrame:
    """`schemes` has the scheme of each column that an expert may fill."""
    return table.assign(**{name: scheme.read(table[name]) for name, scheme in schemes.items() if name in table})


class ExpertDraw(NamedTuple):
    """How the expert rows were drawn: in words, and as the columns of their probabilities and strata, if any."""

    description: str
    probability: str | None = None
    strata: str | None = None


def add_recorded_draw(table: pd.DataFrame, record: RoundRecord, places: Ints) -> None:
    """Add a folder's probabilities and strata to the table. A row that could not be drawn has no probability."""
    rows = record.at(places)
    table[PROBABILITY] = rows["probability"].to_numpy()
    table[STRATUM] = rows["stratum"].to_numpy()


def expert_draw(
    table: pd.DataFrame, options: TableOptions, record: RoundRecord | None, is_labelled: Bools
) -> ExpertDraw:
    """The draw that a folder recorded, or else the declared one. The table gains any column that it names."""
    strata = options.strata
    description = f"at random within each value of {listing(strata)}"
    if record:
        designs = [design for design in record.settings.designs if design != SAME_ROWS]
        rounds = f"{len(designs)} rounds" if len(designs) > 1 else "1 round"
        description = f"in {rounds}, by the design {series(list(dict.fromkeys(designs)))}"
        if record.settings.kind == "unequal" or (table[PROBABILITY] == UNCOVERED).any():
            return ExpertDraw(description, PROBABILITY)
        if record.settings.kind == "equal":
            return ExpertDraw(description)
        strata = (STRATUM,)
    if strata and is_labelled.any():
        _add_strata(table, strata, is_labelled)
        return ExpertDraw(description, PROBABILITY, STRATUM)
    if options.probability:
        return ExpertDraw(f"with the probabilities in {options.probability!r}", options.probability)
    return ExpertDraw("")


def _add_strata(table: pd.DataFrame, columns: Sequence[str], is_labelled: Bools) -> None:
    """Add each row's stratum to the table, and its probability: the share of that stratum that was labelled."""
    strata = np.zeros(len(table), dtype=np.intp)
    for name in columns:
        codes = Cells.read(table[name]).codes + 1
        strata = pd.factorize(strata * (codes.max() + 1) + codes)[0]
    shares = stratum_shares(np.flatnonzero(is_labelled), strata)
    is_unseen = shares == 0
    if is_unseen.any():
        first = is_unseen.argmax()
        values = " and ".join(f"{name} = {str(table[name].iloc[first])[:60]!r}" for name in columns)
        raise InputError(
            f"No expert labelled any of the {(strata == strata[first]).sum():,} rows with {values}, such as "
            f"{row_name(table[columns[0]], is_unseen)}, so nothing can correct them. Label some rows of every stratum."
        )
    table[PROBABILITY] = shares
    table[STRATUM] = strata
