"""Whether a row is inside a subset, where coders may tie and an annotator may give a probability.

Each source, the experts or an annotator, votes with one or several cells on a row. The row's chance of being inside is
the share of the votes under which every condition holds.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, listing
from debiasbench.core.records.arrays import Bools, Floats
from debiasbench.core.records.labels import NOT_CODABLE, UNCLASSIFIED
from debiasbench.core.records.ratings import Ratings
from debiasbench.inputs.cells import Cells, value_of
from debiasbench.questions.formula.conditions import as_formula, blank_words, holds
from debiasbench.questions.formula.expressions import Expression
from debiasbench.questions.formula.functions import STATISTICS
from debiasbench.questions.formula.reader import quote
from debiasbench.questions.formula.values import Categories, FormulaValue, column_value


def expert_votes(ratings: Ratings, has_classes: bool) -> pd.DataFrame:
    """One vote for each cell that counts. Numbers count by their row's mean, as they do in a formula."""
    cells = Cells.read(ratings.cells)
    values = ratings.cells.to_numpy(object)
    if not has_classes:
        means = pd.Series(cells.numbers).groupby(ratings.rows).transform("mean")
        values = np.where(cells.words, values, means)
    return pd.DataFrame({"row": ratings.rows, "place": np.arange(len(values)), "weight": 1.0, "cell": values})


def annotator_votes(answers: Cells, gold: Cells) -> pd.DataFrame:
    """A probability is a vote for each of two classes. A stray word among the experts' numbers is no vote."""
    classes = [text for value, text in zip(gold.meanings, gold.texts, strict=True) if value != NOT_CODABLE]
    is_number = np.isfinite(answers.numbers)
    numbers = answers.numbers[is_number]
    if len(classes) == 2 and (numbers % 1).any() and ((numbers >= 0) & (numbers <= 1)).all():
        rows = np.tile(np.flatnonzero(is_number), 2)
        weights = np.concatenate([1 - numbers, numbers])
        return pd.DataFrame({"row": rows, "place": rows, "weight": weights, "cell": np.repeat(classes, len(numbers))})

    is_same_kind = is_number if np.isfinite(gold.numbers).any() else answers.words
    is_vote = is_same_kind | (answers.positions_in([*gold.meanings, NOT_CODABLE]) >= 0)
    rows = np.flatnonzero(is_vote & (answers.positions_in([UNCLASSIFIED]) < 0))
    return pd.DataFrame({"row": rows, "place": rows, "weight": 1.0, "cell": answers.column.to_numpy(object)[rows]})


class Ballot:
    """Every combination of a source's votes on a row, over the labels that decide the subset.

    A condition is tried only on the combinations that have not failed yet, so `rating != 'N/A' & rating > 3` compares
    numbers alone. Where a label is missing and nothing fails, the outcome is unknown.
    """

    def __init__(self, votes: Mapping[str, Sequence[pd.DataFrame]], table: pd.DataFrame, n_sources: int) -> None:
        """`votes` has, for each label, those of every source."""
        self.table = table
        self.shape = n_sources, len(table)
        combinations = pd.DataFrame({"key": np.arange(n_sources * len(table)), "weight": 1.0})
        for position, by_source in enumerate(votes.values()):
            cast = pd.concat([part.assign(key=i * len(table) + part["row"]) for i, part in enumerate(by_source)])
            combinations = combinations.merge(cast.drop(columns="row"), "left", "key", suffixes=("", "_label"))
            combinations["weight"] *= combinations.pop("weight_label").fillna(1)
            combinations = combinations.rename(columns={"place": f"place {position}", "cell": f"cell {position}"})

        self.keys = combinations["key"].to_numpy()
        self.sources, self.rows = np.divmod(self.keys, len(table))
        self.weights = combinations["weight"].to_numpy()
        self.cells = {name: Cells.read(combinations[f"cell {i}"]) for i, name in enumerate(votes)}
        self.places = {name: combinations[f"place {i}"].to_numpy() for i, name in enumerate(votes)}
        self.has_failed = np.zeros(len(combinations), dtype=bool)
        self.is_unknown = np.zeros(len(combinations), dtype=bool)

    def require_codable(self, label: str) -> None:
        self.has_failed |= self.cells[label].positions_in([NOT_CODABLE]) == 0

    def require(self, condition: Expression) -> None:
        labels = [name for name in condition.columns if name in self.cells]
        if labels and any(part.operation in STATISTICS for part in condition.walk()):
            raise InputError(f"In --subset, {condition.text[:60]!r} has a label and a statistic. Use a fixed number.")
        is_tried = ~self.has_failed
        for name in labels:
            self.is_unknown |= ~self.cells[name].filled
            is_tried &= self.cells[name].filled
        columns = {name: label_value(self.cells[name], is_tried, name, condition) for name in labels}
        for name in set(condition.columns) - set(labels):
            columns[name] = column_value(self.table[name])[self.rows[is_tried]]
        self.has_failed[is_tried] = ~holds(condition, columns)

    def shares(self) -> Floats:
        """(sources, rows): the share of the votes that are inside, or NaN."""
        has_voted = np.logical_or.reduce([cells.filled for cells in self.cells.values()])
        is_inside = np.where(self.is_unknown, np.nan, 1.0)
        is_inside[self.has_failed] = 0
        is_inside[~has_voted] = np.nan
        shares = np.bincount(self.keys, self.weights * is_inside) / np.bincount(self.keys, self.weights)
        return shares.reshape(self.shape)

    def passed(self, label: str, source: int, n_places: int) -> Bools:
        """Which of a source's cells for this label are in a combination that has not failed."""
        return np.isin(np.arange(n_places), self.places[label][(self.sources == source) & ~self.has_failed])


def label_value(cells: Cells, rows: Bools, name: str, condition: Expression) -> FormulaValue:
    """These rows of a label as a condition reads them. It knows every class in the cells, and any N/A that it names."""
    numbers = cells.numbers[rows]
    formula = as_formula([condition])
    is_worded = name in formula.worded
    if not (is_worded or np.isnan(numbers).any()):
        return numbers
    words = [cells.names[code] for code in np.unique(cells.codes[rows & cells.words])]
    if not (is_worded or name in formula.equated) and np.isfinite(numbers).any():
        raise InputError(
            f"In --subset, {condition.text[:60]!r} needs numbers, but {name!r} holds {listing(words)} too. Leave "
            f'that out first, as in "{quote(name)} != {words[0]!r} & {condition.text[:60]}".'
        )
    unused = [word for word in blank_words(condition.text) if value_of(word) not in cells.meanings]
    return Categories(cells.codes[rows], (*cells.names, *unused))
