"""Rows that are no data, and whether a label's values are classes or a quantity."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, listing
from debiasbench.core.records.labels import UNCLASSIFIED, Meaning
from debiasbench.inputs.cells import Cells, category_key, meaning, row_name

_MOST_SCALE_POINTS = 20


def check_header_rows(table: pd.DataFrame) -> None:
    """A survey export has each question's wording and an import id under its header."""
    head = table.head(3)
    is_id = head.map(lambda cell: isinstance(cell, str) and cell.startswith('{"ImportId"')).to_numpy(bool)
    if is_id.any():
        row, column = np.argwhere(is_id)[-1]
        raise InputError(
            f"Column {head.columns[column]!r} has {head.iat[row, column][:60]!r} in "
            f"{row_name(head, is_id.any(axis=1))}. These are a survey export's extra header rows, not data. "
            f"Delete {head.index.name or 'row'}s {head.index[0]} to {head.index[row]}."
        )


def check_sums(table: pd.DataFrame) -> None:
    """Refuse one of the last rows if it holds the sum of a column above it, far beyond that column's other cells."""
    for _, column in table.select_dtypes("number").items():
        numbers = column.to_numpy(float, na_value=0)
        for row in range(max(len(numbers) - 3, 10), len(numbers)):
            above = numbers[:row]
            is_sum = abs(above.sum() - numbers[row]) < 1e-4 * abs(numbers[row])
            if is_sum and abs(numbers[row]) > np.abs(above).max() and np.count_nonzero(above) >= 10:
                raise InputError(
                    f"Column {column.name!r} has {numbers[row]:g} in {table.index.name or 'row'} {table.index[row]}, "
                    "which is the sum of the cells above. That row is a footer. Delete it, or move it up if it is data."
                )


def check_declared_classes(gold: Cells, annotators: Sequence[Cells]) -> None:
    """A factor declares its classes, so one that annotators give and experts never do is known to be missing."""
    if not isinstance(gold.column.dtype, pd.CategoricalDtype) or not gold.meanings:
        return
    absent = {value for answers in annotators for value in answers.meanings} - {UNCLASSIFIED, *gold.meanings}
    missing = [name for name in gold.column.cat.categories if meaning(name) in absent]
    if missing:
        raise InputError(
            f"Missing class: no expert row has {gold.column.name} = {listing(missing)}. Label more rows, merge "
            f"the class with another, or --recode it to {UNCLASSIFIED}."
        )


def check_class_codes(gold: Cells) -> None:
    """Labels are compared by meaning, so the classes 1.1 and 1.10 would be one."""
    first_codes: dict[Meaning | None, str] = {}
    for cell in gold.column.dropna().unique():
        code = category_key(cell)
        if not re.fullmatch(r"\d+\.\d+", code):
            continue
        first = first_codes.setdefault(meaning(cell), code)
        if first != code:
            raise InputError(
                f"Column {gold.column.name!r} holds the classes {first!r} and {code!r}, which are one "
                f"number. Give them a letter, as in c{code}, in the experts' column and the annotators'."
            )


def are_class_codes(gold: Cells, annotators: Sequence[Cells]) -> bool:
    """Whether many distinct whole numbers name classes: they are often matched exactly, and order means little."""
    if not gold.is_whole or len(gold.meanings) <= _MOST_SCALE_POINTS:
        return False
    values = gold.numbers
    low, high = np.quantile(values[gold.filled], [0.2, 0.8])
    gaps = np.diff(np.unique(values[(low <= values) & (values <= high)]))
    comes_in_runs = len(gaps) > 3 and np.median(gaps) <= 2 and gaps.max() >= 20  # As 101, 102, 201 and 202 do.
    for answers in annotators:
        pairs = pd.DataFrame({"gold": values, "answer": answers.numbers}).dropna()
        errors = pairs[pairs["gold"] != pairs["answer"]]
        if len(pairs) and len(errors) <= 0.75 * len(pairs):
            errors_keep_order = len(errors) >= 5 and errors.corr("spearman").iat[0, 1] > 0.6
            return bool(comes_in_runs or not errors_keep_order)
    return False


def infer_model(outcome: Cells, annotators: Sequence[Cells], is_categorical: bool) -> str:
    """Two values mean logit, words multinomial, and other numbers linear unless they may be class codes."""
    if len(outcome.meanings) <= 2:
        return "logit"
    if is_categorical or outcome.words.any():
        return "multinomial"
    if _is_short_scale(outcome) or are_class_codes(outcome, annotators):
        raise InputError(
            f"The outcome {outcome.column.name!r} holds {listing(outcome.names)}, which could be class "
            "codes, counts or a scale. Say which with --model multinomial, poisson or linear, or ordinal for a rating."
        )
    return "linear"


def _is_short_scale(gold: Cells) -> bool:
    return len(gold.meanings) <= _MOST_SCALE_POINTS and gold.is_whole
