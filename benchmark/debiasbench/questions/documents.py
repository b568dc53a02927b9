"""Documents and their coders. Rows that share an id are one document, and its gold comes from all of its labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from debiasbench.core.adapters.dataset import Population
from debiasbench.core.diagnostics.reliability import Reliability, krippendorff_alpha
from debiasbench.core.records.arrays import Bools, Floats, Ints, renumbered
from debiasbench.core.records.labels import NOT_CODABLE
from debiasbench.core.records.ratings import FINAL, UNNAMED, Ratings
from debiasbench.core.records.sample import Sample
from debiasbench.inputs.cells import MAY_BE_ANSWERS, Cells, as_value
from debiasbench.questions.formula.conditions import as_formula, parse_conditions
from debiasbench.questions.population import formula_of

# An archive's cell for a row whose gold is shared between classes reads as in "tie: no | yes".
TIE = "tie: "
BETWEEN = " | "

_NO_NUMBER = NOT_CODABLE, *MAY_BE_ANSWERS


def ratings_in(table: pd.DataFrame, name: str, columns: Sequence[str], rows: Ints, coder: str = UNNAMED) -> Ratings:
    """Return the filled cells of these columns as the label `name`. `rows` has the document of each row.

    The label's own column is by the `coder`, and any other column is a coder's.
    """
    parts = []
    for column in columns:
        if column in table:
            by = coder if column == name or coder == FINAL else f"{coder} {column}".strip()
            parts.append(Ratings(rows, table[column].rename(name), by).where(Cells.read(table[column]).filled))
    if not parts:
        return Ratings(rows[:0], pd.Series(index=table.index[:0], name=name, dtype=object))
    return Ratings.joined(parts)


def ratings_of(gold: Cells) -> Ratings:
    """Return the filled cells of a label that has one for each row."""
    return Ratings(np.flatnonzero(gold.filled), gold.column[gold.filled])


def has_tie_cells(column: pd.Series) -> bool:
    return not pd.api.types.is_numeric_dtype(column) and any(str(cell).startswith(TIE) for cell in column.unique())


def with_ties_split(ratings: Ratings) -> Ratings:
    """Read a cell such as "tie: no | yes", which an archive has, as a final label for each of its classes."""
    if not has_tie_cells(ratings.cells):
        return ratings
    texts = ratings.cells.astype(str)
    is_tie = texts.str.startswith(TIE).to_numpy(bool)
    classes = texts[is_tie].str.removeprefix(TIE).str.split(BETWEEN, regex=False)
    cells = classes.explode().map(as_value)
    others = ratings.where(~is_tie)
    if isinstance(others.cells.dtype, pd.CategoricalDtype):
        levels = others.cells.cat.categories
        others = replace(others, cells=others.cells.cat.remove_categories(levels[levels.isin(texts[is_tie])]))
        cells = cells.astype("category")
    return Ratings.joined([others, Ratings(ratings.rows[is_tie].repeat(classes.str.len()), cells, FINAL)])


def counted(ratings: Ratings, has_classes: bool = False) -> Ratings:
    """Return the ratings that gold is the mean of: all numbers, but of classes the majority's, or those that tie.

    A final label replaces the coders'. A row is not codable, or N/A among numbers, if most of them say so. Any other
    row keeps no such cell.
    """
    ratings = ratings.standing()
    is_on_scale = not has_classes and _is_scale(Cells.read(ratings.cells))
    is_marked = _is_set_aside(ratings, is_on_scale)
    if is_marked.any():
        ratings = ratings.where(is_marked == (_share_by_row(ratings, is_marked) > 0.5))
    return ratings if is_on_scale else ratings.winners(Cells.read(ratings.cells).codes)


def _is_scale(cells: Cells) -> bool:
    """Whether the cells are numbers, but for those that say that a row has none."""
    return all(isinstance(value, float) or value in _NO_NUMBER for value in cells.meanings)


def _is_set_aside(ratings: Ratings, is_on_scale: bool) -> Bools:
    """Mark the ratings by which a row is not codable or, among numbers, does not apply."""
    return Cells.read(ratings.cells).positions_in(_NO_NUMBER if is_on_scale else [NOT_CODABLE]) >= 0


def _is_not_codable(ratings: Ratings) -> Bools:
    return _is_set_aside(ratings, is_on_scale=False)


def _share_by_row(ratings: Ratings, is_marked: Bools) -> Floats:
    """For each rating, the share of its row's ratings that are marked."""
    return np.bincount(ratings.rows, is_marked)[ratings.rows] / np.bincount(ratings.rows)[ratings.rows]


def with_not_codable(labels: Mapping[str, Ratings], others: Sequence[Ratings] = ()) -> dict[str, Ratings]:
    """A row that is not codable in one label, or in one of the `others`, is so in each label that it lacks."""
    found = dict(labels)
    for source in (*labels.values(), *others):
        if len(labels) + len(others) < 2 or not _is_not_codable(source).any():
            continue
        gold = counted(source)
        marks = gold.where(_is_not_codable(gold) & ~pd.Series(gold.rows).duplicated().to_numpy())
        for name, ratings in found.items():
            added = marks.where(~np.isin(marks.rows, ratings.rows))
            is_factor = isinstance(ratings.cells.dtype, pd.CategoricalDtype)
            cells = pd.Series(NOT_CODABLE, added.cells.index, "category" if is_factor else object, name)
            found[name] = Ratings.joined([ratings, Ratings(added.rows, cells)])
    return found


def labels_by_row(ratings: Ratings) -> pd.Series:
    """Return each labelled row's distinct labels as one text, such as "no | yes", by the row's position."""
    cells = Cells.read(ratings.cells)
    distinct = pd.DataFrame({"row": ratings.rows, "code": cells.codes}).drop_duplicates().sort_values("code")
    names = pd.Series(np.array(cells.names, dtype=object)[distinct["code"]], distinct["row"].to_numpy())
    is_shared = names.index.duplicated(keep=False)
    return pd.concat([names[~is_shared], names[is_shared].groupby(level=0).agg(BETWEEN.join)]).sort_index()


def disagreements(ratings: Ratings) -> pd.Series:
    """Return the labels of each row on which they differ, and which no final label has settled."""
    standing = ratings.standing()
    return labels_by_row(standing.where(np.isin(standing.rows, differing_rows(standing))))


def differing_rows(ratings: Ratings) -> Ints:
    n_values = pd.Series(Cells.read(ratings.cells).codes).groupby(ratings.rows).nunique()
    return n_values.index[n_values > 1].to_numpy()


def reliabilities(population: Population, sample: Sample) -> list[Reliability]:
    """Return Krippendorff's α of the first codings, for each label that some document has from several coders."""
    found = []
    for name, ratings in population.ratings.items():
        first = ratings.where(~ratings.is_final)
        n_multiply_coded = int((np.bincount(first.rows) > 1).sum())
        if not n_multiply_coded:
            continue
        level = level_of_measurement(name, population, sample)
        standing = ratings.standing()
        n_settled = len(np.setdiff1d(differing_rows(first), differing_rows(standing)))
        ties = standing.rows[_share_by_row(standing, _is_set_aside(standing, level == "interval")) == 0.5]
        if level != "interval":
            ties = np.append(ties, differing_rows(counted(ratings, has_classes=True)))
        n_ties = len(np.unique(ties))

        coders = [coder for coder in dict.fromkeys(first.coders) if coder != UNNAMED]
        remedy = "No tie is unsettled."
        if n_ties:
            remedy = f"To settle the {n_ties:,} unsettled ties, {_how_to_settle(first)}."
        is_by_row = sample.n_total == len(population.table)
        alpha = _alpha(first, level, sample.probabilities[first.rows] if is_by_row else np.ones(len(first.rows)))
        found.append(Reliability(name, level, alpha, n_multiply_coded, n_ties, n_settled, coders, remedy))
    return found


def _alpha(ratings: Ratings, level: str, probabilities: Floats) -> float | None:
    """A document weighs one over its chance of several labels: π times the share of its round that has several."""
    n_labels = np.bincount(ratings.rows)[ratings.rows]
    rounds = renumbered(ratings.rounds)
    overlaps = np.bincount(rounds, (n_labels > 1) / n_labels) / np.bincount(rounds, 1 / n_labels)
    is_used = n_labels > 1
    if level != "nominal":  # A row that is not codable, or N/A, has no place on a scale.
        is_used &= ~_is_set_aside(ratings, is_on_scale=True)
    used = ratings.where(is_used)
    if np.bincount(used.rows).max(initial=0) < 2:
        return None
    cells = Cells.read(used.cells)
    values = cells.numbers if level == "interval" else cells.codes.astype(float)
    return krippendorff_alpha(used.rows, values, level, 1 / (probabilities * overlaps[rounds])[is_used])


def _how_to_settle(ratings: Ratings) -> str:
    if (ratings.rounds >= 0).any():
        return "run plan with --resolve, which writes a sheet of the disagreements"
    is_multiple = np.bincount(ratings.rows)[ratings.rows] > 1
    if (ratings.coders[is_multiple] != UNNAMED).all():
        return f"write their final labels in a column {ratings.cells.name!r} beside the coders' columns"
    return "have a further coder label those documents"


def level_of_measurement(name: str, population: Population, sample: Sample) -> str:
    if sample.design.model.outcome == "ordered" and name in sample.design.outcome.labels:
        return "ordinal"
    if name in sample.labels:
        return "nominal" if sample.labels[name].classes else "interval"

    # The sample has only a condition on this label, such as topic == 3.
    ratings = population.ratings[name]
    cells = Cells.read(ratings.cells[~_is_set_aside(ratings, _is_scale(Cells.read(ratings.cells)))])
    has_classes = cells.words.any() or len(cells.meanings) == 2 or name in class_codes(population)
    return "nominal" if has_classes else "interval"


def class_codes(population: Population) -> set[str]:
    """Return the columns whose numbers the formula or the subset tests with ==, and so takes for classes."""
    subset = as_formula(parse_conditions(population.question.subset, list(map(str, population.table.columns))))
    return formula_of(population).equated | (subset.equated - subset.worded)
