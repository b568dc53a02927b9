"""Whether each label stands beside the answers for its own row, and those answers are the annotator's own."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError
from debiasbench.core.records.arrays import Floats, Ints, best_stretch
from debiasbench.core.records.ratings import Ratings
from debiasbench.inputs.cells import Cells
from debiasbench.questions.ambiguous_cells import full_stretch
from debiasbench.questions.answers import is_numeric

_SHIFTS = (1, -1, 2, -2)
# The standard errors by which shifted labels must agree: all of a sheet's, and those of its best stretch.
_WHOLE = 4.0
_STRETCH = 4.8
_FEWEST_BY_CHANCE = 10  # agreements, for it to be no accident that there is none
_MOST_LABELS = 20_000  # So many of a sheet's labels are looked at.
# No real annotator is right on all of so many rows on which a guess would be wrong, or on so many measurements.
_EXACT_CLASSES = 100
_EXACT_NUMBERS = 20


def check_shifts(ratings: Ratings, answers: Cells) -> None:
    """Refuse labels that fit the answers for a neighbouring row, and not those for their own.

    A neighbour is the next row in the table, or the next that was labelled in the same sheet.
    """
    labels, given, are_numbers = _comparable(Cells.read(ratings.cells), answers)
    for sheet in _sheets(ratings.cells.index):
        rows = ratings.rows[sheet]
        for shift in _SHIFTS:
            for neighbours in np.roll(rows, -shift), (rows + shift) % len(given):
                stretch = _shifted_stretch(np.array([labels[sheet], given[rows], given[neighbours]]), are_numbers)
                if stretch:
                    raise _shift_error(ratings.cells.iloc[sheet[stretch]], answers, shift)


def _sheets(index: pd.Index) -> Iterator[Ints]:
    """Yield the positions of each sheet's cells, in its order. A cell's place is as in "2 of round-1.xlsx"."""
    if not len(index):
        return
    if pd.api.types.is_numeric_dtype(index):
        yield np.arange(min(len(index), _MOST_LABELS))
        return
    places = pd.Series(list(map(str, index))).str.extract(r"^(?P<row>\d+) of (?P<sheet>.*)").fillna({"sheet": ""})
    places["row"] = places["row"].astype(float)
    places["coder"] = places.groupby(["sheet", "row"], dropna=False).cumcount()  # A sheet may have a column for each.
    for _, cells in places.sort_values(["coder", "row"], kind="stable").groupby("sheet"):
        yield cells.index.to_numpy()[:_MOST_LABELS]


def _comparable(gold: Cells, answers: Cells) -> tuple[Floats, Floats, bool]:
    """Return both as ranks if they have an order, and otherwise as positions among the experts' classes."""
    classes = set(gold.meanings)
    is_score = any(isinstance(value, float) and value not in classes for value in answers.meanings)
    is_scale = is_numeric(gold) and len(gold.meanings) > 3
    if is_scale or (is_score and (is_numeric(gold) or len(gold.meanings) == 2)):
        return _ranks(gold), np.where(np.isfinite(answers.numbers), _ranks(answers), 0.5), True
    return gold.codes.astype(float), answers.positions_in(gold.meanings).astype(float), False


def _ranks(cells: Cells) -> Floats:
    counts = cells.counts
    return np.append((counts.cumsum() - counts / 2) / max(counts.sum(), 1), 0.5)[cells.codes]


def _agreement(labels: Floats, answers: Floats, are_numbers: bool) -> Floats:
    """Each row's product of its centred label and answer, as ranks or as dummies. By chance, its mean is zero."""
    if are_numbers:
        return (labels - labels.mean()) * (answers - answers.mean())
    first, second = np.array([labels, answers], dtype=np.intp) + 1
    size = max(first.max(), second.max()) + 1
    p, q = (np.bincount(codes, minlength=size) / len(codes) for codes in (first, second))
    return (first == second) - p[second] - q[first] + p @ q


def _shifted_stretch(values: Floats, are_numbers: bool) -> slice | None:
    """Return the rows on which the labels agree far beyond chance with their neighbours' answers, and hardly otherwise.

    `values` is (3, rows): the labels, the answers for their own rows, and those for their neighbours.
    """

    def agreements(rows: slice) -> list[Floats]:
        return [_agreement(values[0, rows], answers[rows], are_numbers) for answers in values[1:]]

    whole = slice(0, values.shape[1])
    unshifted, shifted = agreements(whole)
    for rows, threshold in (whole, _WHOLE), (best_stretch(shifted - unshifted), _STRETCH):
        if rows.stop - rows.start > threshold**2:
            unshifted, shifted = agreements(rows)
            if shifted.sum() > threshold * np.linalg.norm(shifted) + 1e-9 and unshifted.sum() < shifted.sum() / 3:
                return rows
    return None


def _shift_error(cells: pd.Series, answers: Cells, shift: int) -> InputError:
    unit = cells.index.name or "row"
    distance = "one row" if abs(shift) == 1 else "two rows"
    return InputError(
        f"From about {unit} {cells.index[0]} to {unit} {cells.index[-1]}, the labels in {cells.name!r} agree with "
        f"{answers.column.name!r} hardly better than chance, but they fit its answers {distance} further "
        f"{'down' if shift > 0 else 'up'}. The labels or the answers seem to have been pasted {distance} off. Move "
        "them to their rows. If they are where they belong, add --assume-clean."
    )


def check_filled_down(gold: Cells, answers: Cells) -> None:
    """Refuse a full column whose labels fit the answers only where they change: they were copied downward."""
    stretch = full_stretch(gold)
    if not stretch:
        return
    labels, given, are_numbers = _comparable(gold, answers)
    is_copy = np.diff(gold.codes[stretch], prepend=-1) == 0
    agreement = _agreement(labels[stretch], given[stretch], are_numbers)
    at_changes = agreement[~is_copy]
    # Without any order, a label repeats the one above it with the chance Σ p².
    shares = gold.counts / gold.counts.sum()
    has_long_runs = (~is_copy).mean() < (1 - shares @ shares) / 2
    is_fitting = at_changes.sum() > _WHOLE * np.linalg.norm(at_changes)
    if has_long_runs and is_fitting and agreement[is_copy].mean() < at_changes.mean() / 3:
        raise InputError(
            f"In {is_copy.sum():,} rows, {gold.column.name!r} repeats the label above it, and those rows agree with "
            f"{answers.column.name!r} hardly better than chance. The labels seem to have been filled down. Give the "
            "rows that experts saw in a file of their own, with --join. If they saw all, add --assume-clean."
        )


def check_some_agree(gold: Cells, answers: Cells) -> None:
    """Refuse labels that never agree with the annotator, where chance alone would have many do so."""
    given = answers.positions_in(gold.meanings)[gold.filled]
    labels = gold.codes[gold.filled][given >= 0]
    given = given[given >= 0]
    if not len(given) or (labels == given).any():
        return
    n_by_chance = np.bincount(labels, minlength=len(gold.meanings))[given].sum() / len(given)
    if n_by_chance > _FEWEST_BY_CHANCE:
        raise InputError(
            f"{gold.column.name!r} differs from {answers.column.name!r} on all {len(given):,} expert rows. If experts "
            "wrote only where they disagreed, fill in their label on every row that they saw. If the annotator's "
            "classes are swapped, map them with --recode. If it really is always wrong, add --assume-clean."
        )


def check_independent(gold: Cells, answers: Cells) -> None:
    """Where an annotator's cells were corrected in place, its errors are hidden and no method can undo them.

    Agreement on a common class says little, so the n expert rows count as n (1 − Σ p²), with p the classes' shares.
    """
    both = gold.filled & answers.filled
    n = both.sum()
    if not n or (Cells.read(answers.column[both]).positions_in(gold.meanings) != gold.codes[both]).any():
        return
    shares = np.bincount(gold.codes[both]) / n
    n_distinct = len(gold.meanings)
    is_continuous = is_numeric(gold) and (n_distinct > n / 2 or (n_distinct > 20 and not gold.is_whole))
    if n >= _EXACT_NUMBERS if is_continuous else n * (1 - shares @ shares) >= _EXACT_CLASSES:
        raise InputError(
            f"{answers.column.name!r} agrees exactly with {gold.column.name!r} on all {n:,} expert rows. That "
            "usually means that its cells were overwritten with the experts' answers, which hides its errors, so "
            "that no method can correct them. Restore its original answers. If it really made no error, add "
            "--assume-perfect."
        )
