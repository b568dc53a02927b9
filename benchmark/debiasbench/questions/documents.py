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
from debiasbench.questions.formula.terms import parse_formula

_ID_NAME = re.compile(r"(?i:(.*[\W_])?(u?u?id|item|doc|document|url|post|tweet)([\W_]?(id|no|number))?)|.*[a-z]I[dD]")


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
