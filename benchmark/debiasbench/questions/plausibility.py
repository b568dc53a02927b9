"""Expert labels that cannot be what they seem: typos, placeholders, other scales, class codes and copies."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, listing
from debiasbench.core.limits import MAX_CLASSES
from debiasbench.core.records.labels import UNCLASSIFIED, Meaning
from debiasbench.inputs.cells import Cells, category_key, meaning, row_name
from debiasbench.questions.answers import is_numeric
from debiasbench.questions.labels import coding_error

_MOST_SCALE_POINTS = 20
_FEW_ROWS = 2  # a class of so few expert rows, which no annotator gives either, is likelier a slip than a class
_PLACEHOLDER = re.compile(
    r"[\W_]+|x+|nd|tb[acd]|to ?do|pending|skip(ped)?|missing|blank|empty|(un|not[ _-]?)(label+|cod|rat|annotat|check)ed"
)
_EXACT_CLASSES, _EXACT_NUMBERS = 300, 20  # expert rows on which no real annotator agrees exactly
_IF_MEANT = "If the cells are as you mean them, add --assume-clean."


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


def check_declared_classes(gold: Cells, annotators: Sequence[Cells]) -> None:
    """A factor declares its classes, so one that annotators give and experts never do is known to be missing."""
    if isinstance(gold.column.dtype, pd.CategoricalDtype) and gold.meanings:
        absent = _given(annotators) - {UNCLASSIFIED, *gold.meanings}
        if missing := [name for name in gold.column.cat.categories if meaning(name) in absent]:
            raise InputError(
                f"Missing class: no expert row has {gold.column.name} = {listing(missing)}. Label more rows, merge "
                f"the class with another, or --recode it to {UNCLASSIFIED}."
            )


def check_class_codes(gold: Cells) -> None:
    """Labels are compared by meaning, so the classes 1.1 and 1.10 would be one."""
    codes: dict[Meaning | None, str] = {}
    for cell in gold.column.dropna().unique():
        code = category_key(cell)
        if re.fullmatch(r"\d+\.\d+", code) and codes.setdefault(meaning(cell), code) != code:
            raise InputError(
                f"Column {gold.column.name!r} holds the classes {codes[meaning(cell)]!r} and {code!r}, which are one "
                f"number. Give them a letter, as in c{code}, in the experts' column and the annotators'."
            )


def check_strays(gold: Cells, annotators: Sequence[Cells], is_count: bool) -> None:
    """Refuse a value that experts seldom meant as a label, since it would become a class or be averaged."""
    if not 2 < len(gold.meanings) <= MAX_CLASSES:
        return
    given, counts = _given(annotators), gold.counts
    if is_numeric(gold):
        strays = [] if is_count else _stray_numbers(gold, given)
    else:
        words = [value for value in gold.meanings if isinstance(value, str)]
        has_plain_words = sum(not _PLACEHOLDER.fullmatch(word) for word in words) >= 2
        is_recognised = len(given & set(gold.meanings)) >= 2  # if not, the codings differ, which is refused as that

        def is_stray(value: Meaning, count: int) -> bool:
            if not isinstance(value, str):
                return False
            if value in given:
                return has_plain_words and not any(map(str.isalnum, value)) and len(value.strip("-–—?_. ")) == 0
            commoner = [w for w, n in zip(gold.meanings, counts, strict=True) if isinstance(w, str) and n > 4 * count]
            fills_the_rest = gold.filled.all() and 2 * count > len(gold.codes)
            is_odd = _PLACEHOLDER.fullmatch(value) or get_close_matches(value, commoner, cutoff=0.8)
            return is_recognised and bool(count <= _FEW_ROWS or fills_the_rest or is_odd)

        strays = [i for i, value in enumerate(gold.meanings) if is_stray(value, counts[i])]
    usual = [name for i, name in enumerate(gold.names) if i not in strays]
    gold.refuse(
        np.isin(gold.codes, strays),
        f"The other expert labels are {listing(usual)}, so this looks like a typo, a mark for an unlabelled row or "
        f"an extra header row. Correct the cell, or empty it if no expert labelled the row. {_IF_MEANT}",
    )


def _stray_numbers(gold: Cells, given: set[Meaning]) -> list[int]:
    """Whole numbers that no annotator comes near, such as 99 among ratings or a lone 2 among zeros and ones."""
    values, answers = np.array(gold.meanings), np.array([value for value in given if isinstance(value, float)])
    if not gold.is_whole or len(values) > _MOST_SCALE_POINTS or len(answers) < 2:
        return []
    low, high = answers.min(), answers.max()
    is_outside = (values < low) | (values > high)
    inside = values[~is_outside]
    if len(inside) < 2:
        return []
    distance = np.maximum(low - values, values - high)
    is_rare = gold.counts <= _FEW_ROWS
    if len(inside) == 2 and set(inside) == {low, high} | {v for v in answers if v.is_integer()}:  # two classes
        return np.flatnonzero(is_outside & (is_rare | (is_outside.sum() == 1) & (values != high + 1))).tolist()
    return np.flatnonzero((distance > high - low) | ((values < 0) & (low >= 0) & (is_outside.sum() == 1))).tolist()


def check_scale(gold: Cells, answers: Cells) -> None:
    """Refuse an annotator whose numbers are not on the experts' scale of whole numbers, such as 0/1 against 1 to 5."""
    if not is_numeric(gold) or len(gold.meanings) > _MOST_SCALE_POINTS or not gold.is_whole:
        return
    experts, given = (cells.numbers[np.isfinite(cells.numbers)] for cells in (gold, answers))
    if len(np.unique(given)) < 2 or not len(experts):
        return
    is_unit = given.min() >= 0 and given.max() <= 1
    if (given % 1 > 0).any() and not is_unit:
        return  # a numeric score may run past the scale's ends
    foreign = (answers.numbers < experts.min()) | (answers.numbers > experts.max())
    beyond_experts = foreign[gold.filled].sum()  # on the same rows, so a small sample's narrow range does no harm
    beyond_annotator = ((experts < given.min()) | (experts > given.max())).sum()
    some, many = max(5, 0.02 * len(experts)), max(5, 0.2 * len(experts))
    if beyond_experts >= many or (beyond_annotator >= some and (is_unit or beyond_experts >= some)):
        differs = np.isin(np.arange(len(answers.meanings)), answers.codes[foreign]).tolist()
        error = coding_error(str(gold.column.name), gold.names, answers, differs)
        raise InputError(f"{error} Or merge the experts' codes in the table. {_IF_MEANT}")


def check_independent(gold: Cells, answers: Cells) -> None:
    """Where an annotator's cells were corrected in place, its errors are hidden and no method can undo them."""
    places = {value: i for i, value in enumerate(gold.meanings)}
    as_gold = np.array([*(places.get(value, -2) for value in answers.meanings), -1])[answers.codes]
    both = gold.filled & answers.filled
    is_continuous = is_numeric(gold) and len(gold.meanings) > min(_MOST_SCALE_POINTS, gold.filled.sum() / 2)
    is_continuous &= not gold.is_whole or 2 * len(gold.meanings) > gold.filled.sum()
    enough = _EXACT_NUMBERS if is_continuous else _EXACT_CLASSES
    if len(gold.meanings) > 1 and both.sum() >= enough and (as_gold == gold.codes)[both].all():
        raise InputError(
            f"{answers.column.name!r} agrees exactly with {gold.column.name!r} on all {both.sum():,} expert rows. That "
            "usually means that its cells were overwritten with the experts' answers, which hides its errors, so "
            "that no method can correct them. Restore its original answers. If it really made no error, add "
            "--assume-perfect."
        )


def are_class_codes(gold: Cells, annotators: Sequence[Cells]) -> bool:
    """Whether many distinct whole numbers name classes: they are often matched exactly, and order means little."""
    if not is_numeric(gold) or len(gold.meanings) <= _MOST_SCALE_POINTS or not gold.is_whole:
        return False
    values = gold.numbers
    low, high = np.quantile(values[gold.filled], [0.2, 0.8])
    gaps = np.diff([value for value in gold.meanings if isinstance(value, float) and low <= value <= high])
    comes_in_runs = len(gaps) > 3 and np.median(gaps) <= 2 and gaps.max() >= 20  # as 101, 102, 201 and 202 do
    for answers in annotators:
        pairs = pd.DataFrame({"gold": values, "answer": answers.numbers}).dropna()
        errors = pairs[pairs["gold"] != pairs["answer"]]
        if len(pairs) and len(errors) <= 0.75 * len(pairs):
            return bool(comes_in_runs or len(errors) < 5 or not errors.corr("spearman").iat[0, 1] > 0.6)
    return False


def infer_model(outcome: Cells, annotators: Sequence[Cells], is_categorical: bool) -> str:
    """Two values mean logit, words multinomial, and other numbers linear unless they may be class codes."""
    if len(outcome.meanings) <= 2:
        return "logit"
    if is_categorical or outcome.words.any():
        return "multinomial"
    is_short_scale = len(outcome.meanings) <= _MOST_SCALE_POINTS and outcome.is_whole
    if is_short_scale or are_class_codes(outcome, annotators):
        raise InputError(
            f"The outcome {outcome.column.name!r} holds {listing(outcome.names)}, which could be class "
            "codes, counts or a scale. Say which with --model multinomial, poisson or linear, or ordinal for a rating."
        )
    return "linear"


def _given(annotators: Sequence[Cells]) -> set[Meaning]:
    return {value for answers in annotators for value in answers.meanings}
