"""Documents and their coders. Rows that share an id are one document, and its gold comes from all of its labels."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from debiasbench.core.adapters.dataset import Population
from debiasbench.core.diagnostics.reliability import Reliability, krippendorff_alpha
from debiasbench.core.errors import InputError
from debiasbench.core.records.arrays import Bools, Ints
from debiasbench.core.records.ratings import Ratings
from debiasbench.core.records.sample import Sample
from debiasbench.inputs.cells import Cells
from debiasbench.questions.population import formula_of

_ID_NAME = re.compile(r"(?i:(.*[\W_])?(u?u?id|item|doc|document|url|post|tweet)([\W_]?(id|no|number))?)|.*[a-z]I[dD]")


def ratings_in(table: pd.DataFrame, name: str, columns: Sequence[str], rows: Ints) -> Ratings:
    """Return the filled cells of these columns as the label `name`. `rows` has the document of each row."""
    parts = [
        Ratings(rows, table[column].rename(name)).where(Cells.read(table[column]).filled)
        for column in columns
        if column in table
    ]
    if not parts:
        return Ratings(rows[:0], pd.Series(index=table.index[:0], name=name, dtype=object))
    return Ratings.joined(parts)


def counted(ratings: Ratings, has_classes: bool = False) -> Ratings:
    """Return the ratings that gold is the mean of: all numbers, but of classes the majority's, or those that tie."""
    cells = Cells.read(ratings.cells)
    return ratings.winners(cells.codes) if has_classes or cells.words.any() else ratings


def reliabilities(population: Population, sample: Sample) -> list[Reliability]:
    """Return Krippendorff's α for each label that some document has from several coders, with weights 1/π."""
    found = []
    for name, ratings in population.ratings.items():
        n_multiply_coded = int((np.bincount(ratings.rows) > 1).sum())
        if not n_multiply_coded:
            continue
        cells = Cells.read(ratings.cells)
        level = _level_of_measurement(name, cells, population, sample)
        is_by_row = sample.n_total == len(population.table)
        weights = 1 / sample.probabilities[ratings.rows] if is_by_row else np.ones(len(ratings.rows))
        if level == "interval":
            values = cells.numbers
            n_ties = 0
        else:
            values = cells.codes.astype(float)
            n_ties = _count_ties(ratings.winners(cells.codes))
        alpha = krippendorff_alpha(ratings.rows, values, level, weights)
        found.append(Reliability(name, level, alpha, n_multiply_coded, n_ties))
    return found


def _level_of_measurement(name: str, cells: Cells, population: Population, sample: Sample) -> str:
    if sample.design.model.outcome == "ordered" and name in sample.design.outcome.labels:
        return "ordinal"
    if name in sample.labels:
        return "nominal" if sample.labels[name].classes else "interval"

    # The sample has only a condition on this label, such as topic == 3.
    has_classes = cells.words.any() or len(cells.meanings) == 2 or name in formula_of(population).equated
    return "nominal" if has_classes else "interval"


def _count_ties(winners: Ratings) -> int:
    """Count the documents on which several classes have the most votes."""
    n_classes = pd.Series(Cells.read(winners.cells).codes).groupby(winners.rows).nunique()
    return int((n_classes > 1).sum())


def likely_ids(columns: Sequence[str]) -> list[str]:
    """Return the columns whose names suggest ids."""
    return [name for name in columns if _ID_NAME.fullmatch(name) and columns.count(name) == 1]


def check_copies(table: pd.DataFrame, is_labelled: Bools, ids: Sequence[str], known: Sequence[str]) -> None:
    """Refuse expert rows that repeat where the other rows do not: they are one document for each of its coders.

    A row repeats another if it has the same value in one of the `ids`, or in all of the `known` columns.
    """
    labelled = np.flatnonzero(is_labelled)
    others = np.flatnonzero(~is_labelled)
    size = min(len(labelled), len(others))
    if size < 20:
        return

    # An id never repeats by chance. Other values do so more often among more rows, so equally many are compared.
    comparisons = [([name], others) for name in ids]
    if known:
        comparisons.append((list(known), np.random.default_rng(0).choice(others, size, replace=False, shuffle=False)))
    for columns, unlabelled in comparisons:
        repeated = _repeated_share(table[columns].iloc[labelled])
        if repeated <= 0.1 or repeated * len(labelled) < 10:
            continue
        by_chance = _repeated_share(table[columns].iloc[unlabelled])
        if by_chance < 0.02 and repeated > 0.1 + 5 * by_chance:
            same = f"their {columns[0]!r}" if len(columns) == 1 else "all of their values"
            raise InputError(
                f"{repeated:.0%} of the expert rows share {same} with an earlier one, which the other rows hardly do. "
                "If each is one coder's label for the same document, name the documents' ids with --id. If they are "
                "different documents, add --cluster for their groups, or --assume-random."
            )


def _repeated_share(rows: pd.DataFrame) -> float:
    return rows.astype(str).duplicated().mean()
