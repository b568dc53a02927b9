"""Documents and their coders. Rows that share an id are one document, and its gold comes from all of its labels."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from debiasbench.analysis.reliability import Reliability, krippendorff_alpha
from debiasbench.concepts.arrays import Bools, Ints
from debiasbench.concepts.dataset import Population
from debiasbench.concepts.ratings import Ratings
from debiasbench.concepts.sample import Sample
from debiasbench.errors import InputError, listing
from debiasbench.inputs.cells import Cells, row_name
from debiasbench.inputs.formats.numerals import TEXT, refuse_rounded
from debiasbench.inputs.formats.values import EXACT_BELOW
from debiasbench.inputs.formula.terms import parse_formula

_ID_NAME = re.compile(r"(?i:(.*[\W_])?(u?u?id|item|doc|document|url|post|tweet)([\W_]?(id|no|number))?)|.*[a-z]I[dD]")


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


def ratings_in(table: pd.DataFrame, name: str, columns: Sequence[str], rows: Ints) -> Ratings:
    """The filled cells of these columns, as the label `name`. `rows` are the documents that the table's rows are of."""
    parts = [Ratings(rows, table[c].rename(name)).where(Cells.read(table[c]).filled) for c in columns if c in table]
    return Ratings.joined(parts or [Ratings(rows[:0], pd.Series(index=table.index[:0], name=name, dtype=object))])


def counted(ratings: Ratings, has_classes: bool = False) -> Ratings:
    """The ratings that gold is the mean of: all numbers, but of classes only the majority's, or those that tie."""
    cells = Cells.read(ratings.cells)
    return ratings.winners(cells.codes) if has_classes or cells.words.any() else ratings


def reliabilities(population: Population, sample: Sample) -> list[Reliability]:
    """For each label that some document has from several coders. Documents are weighted by 1/π."""
    found = []
    for name, ratings in population.ratings.items():
        if not (several := int((np.bincount(ratings.rows) > 1).sum())):
            continue
        cells, label = Cells.read(ratings.cells), sample.labels.get(name)
        is_coded = cells.words.any() or len(cells.meanings) == 2
        is_coded |= name in parse_formula(population.question.formula, list(population.table)).equated
        level = "nominal" if (label.classes if label else is_coded) else "interval"
        if sample.design.model.outcome == "ordered" and name in sample.design.outcome.labels:
            level = "ordinal"
        is_by_row = sample.n_total == len(population.table)
        weights = 1 / sample.probabilities[ratings.rows] if is_by_row else np.ones(len(ratings.rows))
        values = cells.numbers if level == "interval" else cells.codes * 1.0
        winners = ratings.winners(cells.codes)
        classes = pd.Series(Cells.read(winners.cells).codes).groupby(winners.rows).nunique()
        ties = int((classes > 1).sum()) * (level != "interval")
        found.append(Reliability(name, level, krippendorff_alpha(ratings.rows, values, level, weights), several, ties))
    return found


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


def likely_ids(columns: Sequence[str]) -> list[str]:
    return [name for name in columns if _ID_NAME.fullmatch(name) and columns.count(name) == 1]


def check_copies(table: pd.DataFrame, is_labelled: Bools, ids: Sequence[str], known: Sequence[str]) -> None:
    """Refuse expert rows that repeat where the other rows do not: they are one document for each of its coders."""
    labelled, others = np.flatnonzero(is_labelled), np.flatnonzero(~is_labelled)
    if min(len(labelled), len(others)) < 20:
        return
    # As many other rows repeat all of their values as often by chance. An id never repeats by chance.
    some = np.random.default_rng(0).choice(others, min(len(labelled), len(others)), replace=False, shuffle=False)
    for columns, rest in [*(([name], others) for name in ids), *[(list(known), some)] * bool(known)]:
        if not (repeated := table[columns].iloc[labelled].astype(str).duplicated().mean()) > 0.1:
            continue
        by_chance = table[columns].iloc[rest].astype(str).duplicated().mean()
        if by_chance < 0.02 and repeated > 0.1 + 5 * by_chance and repeated * len(labelled) >= 10:
            same = f"their {columns[0]!r}" if len(columns) == 1 else "all of their values"
            raise InputError(
                f"{repeated:.0%} of the expert rows share {same} with an earlier one, which the other rows hardly do. "
                f"If each is one coder's label for the same document, name the documents' ids with --id. If they are "
                "different documents, add --cluster for their groups, or --assume-random."
            )
