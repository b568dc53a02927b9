"""Annotators' numbers that are not on the experts' scale. They cannot bias a correction, so they are put to use."""

import numpy as np
import pandas as pd

from debiasbench.core.errors import listing
from debiasbench.core.notes import note, spell
from debiasbench.core.records.arrays import Floats
from debiasbench.inputs.cells import Cells
from debiasbench.questions.ambiguous_cells import ends_of

_RESCALED = "rescaled"  # The key in DataFrame.attrs of the columns that were on another scale.


def is_rescaled(column: pd.Series) -> bool:
    return column.name in column.attrs.get(_RESCALED, ())


def put_on_scale(table: pd.DataFrame, answers: Cells, gold: Cells, declared: Floats, has_classes: bool) -> Cells:
    """Take a code for a failed call as no answer, and stretch another scale over the experts'.

    Return the column's cells as they then are. `declared` has any numbers that the experts' scheme names.
    """
    column = answers.column.name
    numbers = answers.numbers
    is_binary = len(gold.meanings) == 2 and set(declared) <= set(gold.meanings)
    points = np.union1d([value for value in gold.meanings if isinstance(value, float)], declared)
    points = points[np.isfinite(points)]
    has_labels = gold.filled.any()  # Before a first round, the declared scale alone is known.
    has_scale = (np.isfinite(gold.numbers).any() or not has_labels) and len(points) > 1
    if np.isfinite(numbers).mean() < 0.5 or not (is_binary or has_scale):
        return answers
    labels = np.where(gold.filled, gold.codes, np.nan) if is_binary else gold.numbers

    if has_labels and (is_binary or not has_classes):
        ends = (0, 1) if len(points) < 2 else (points[0], points[-1])
        failures = _failure_codes(numbers, labels, *ends)
        if is_binary and ((numbers > 0) & (numbers < 1)).mean() > 0.5:  # They are probabilities.
            failures = np.unique(numbers[(numbers < 0) | (numbers > 1)]).tolist()
        has_failed = np.isin(numbers, failures)
        if has_failed.any():
            table[column] = table[column].mask(has_failed)
            answers = Cells.read(table[column])
            numbers = answers.numbers
            shown = listing(map(spell, failures), most=3)
            note(f"{column!r} answers {shown} in {has_failed.sum():,} rows. That is off the scale, so it is no answer.")

    given = numbers[np.isfinite(numbers)]
    if (
        not len(given)
        or not np.ptp(given)
        or not _is_other_scale(given, labels if has_labels else points, points, is_binary)
    ):
        return answers
    places = np.where(np.isfinite(numbers), (numbers - given.min()) / np.ptp(given), np.nan)
    if has_labels and np.nansum((places - np.nanmean(places)) * (labels - np.nanmean(labels))) < 0:
        places = 1 - places
    table[column] = _stretched(places, gold, points, is_binary, has_classes)
    table.attrs[_RESCALED] = [*table.attrs.get(_RESCALED, ()), column]
    note(
        f"{column!r} answers from {given.min():g} to {given.max():g}, which is not the experts' scale, so its answers "
        "are stretched over theirs. To map them yourself, use --recode. If it is their scale, say so with --scale."
    )
    return Cells.read(table[column])


def _failure_codes(numbers: Floats, labels: Floats, low: float, high: float) -> list[float]:
    """Return an annotator's lowest or highest number, if it is beyond the experts' and its rows' labels are not."""
    rows = np.flatnonzero(np.isfinite(numbers) & np.isfinite(labels))[:20_000]
    codes = []
    for end in ends_of(numbers[rows], [labels[rows]], most=1):
        value = numbers[rows][end.rows][0]
        is_out_of_line = end.z > min(end.threshold, 2)
        if is_out_of_line and not low <= value <= high and (numbers == value).sum() >= 5:
            codes.append(float(value))
    return codes


def _is_other_scale(given: Floats, labels: Floats, points: Floats, is_binary: bool) -> bool:
    """A lenient or a noisy annotator is on the experts' scale, although it may pass one of its ends."""
    has_fractions = (given % 1 > 0).any()
    if is_binary and has_fractions and given.min() >= 0 and given.max() <= 1:
        return False  # They are probabilities.
    is_outside = ~np.isin(given, points) if is_binary else (given < points[0]) | (given > points[-1])
    is_lower = not is_binary and given.max() < np.nanmedian(labels)  # as 0/1 is than 1–5
    if is_lower or is_outside.mean() > 0.5:
        return True
    is_moved = np.ptp(given) == np.ptp(points) and is_outside.mean() > 0.02  # as 0–4 is from 1–5
    is_wider = is_outside.mean() > 0.2 and len(np.unique(given[is_outside])) > 1  # as 1–10 is than 1–5
    return bool(is_moved or (is_wider and (is_binary or not has_fractions)))


def _stretched(places: Floats, gold: Cells, points: Floats, is_binary: bool, has_classes: bool) -> Floats:
    """Turn places from 0 to 1 into the experts' numbers, into their classes, or into the second class's probability."""
    if is_binary:
        if (places % 1 > 0).any():
            return places
        return np.array([*gold.texts, None], dtype=object)[np.nan_to_num(places, nan=2).astype(int)]
    numbers = points[0] + places * np.ptp(points)
    if not has_classes:
        return numbers
    nearest = np.searchsorted((points[1:] + points[:-1]) / 2, numbers)
    return np.where(np.isnan(numbers), np.nan, points[nearest])
