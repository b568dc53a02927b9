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
_FEW_ROWS = 2  # A class of so few expert rows, which no annotator gives either, is likelier a slip than a class.
_PLACEHOLDER = re.compile(
    r"[\W_]+|x+|nd|tb[acd]|to ?do|pending|skip(ped)?|missing|blank|empty|(un|not[ _-]?)(label+|cod|rat|annotat|check)ed"
)
# No real annotator agrees exactly with the experts on this many classes, or on this many numbers.
_EXACT_CLASSES = 300
_EXACT_NUMBERS = 20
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
    if not isinstance(gold.column.dtype, pd.CategoricalDtype) or not gold.meanings:
        return
    absent = _given(annotators) - {UNCLASSIFIED, *gold.meanings}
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


def check_strays(gold: Cells, annotators: Sequence[Cells], is_count: bool) -> None:
    """Refuse a value that experts seldom meant as a label, since it would become a class or be averaged."""
    if not 2 < len(gold.meanings) <= MAX_CLASSES or (is_count and is_numeric(gold)):
        return
    find_strays = _stray_numbers if is_numeric(gold) else _stray_words
    strays = find_strays(gold, _given(annotators))
    usual = [name for i, name in enumerate(gold.names) if i not in strays]
    gold.refuse(
        np.isin(gold.codes, strays),
        f"The other expert labels are {listing(usual)}, so this looks like a typo, a mark for an unlabelled row or "
        f"an extra header row. Correct the cell, or empty it if no expert labelled the row. {_IF_MEANT}",
    )


def _stray_words(gold: Cells, given: set[Meaning]) -> list[int]:
    """Return the positions among the experts' meanings of the words that look like slips or placeholders."""
    counts = {value: count for value, count in zip(gold.meanings, gold.counts, strict=True) if isinstance(value, str)}
    has_plain_words = sum(not _PLACEHOLDER.fullmatch(word) for word in counts) >= 2
    is_same_coding = len(given.intersection(gold.meanings)) >= 2  # Another coding is refused as that.

    def is_stray(word: str, count: int) -> bool:
        if word in given:  # An annotator gives it too, so it is stray only if it is a mere mark, such as a dash.
            return has_plain_words and not word.strip("-–—?_. ")
        commoner = [other for other in counts if counts[other] > 4 * count]
        is_typo = get_close_matches(word, commoner, cutoff=0.8)
        fills_the_rest = gold.filled.all() and count > len(gold.codes) / 2
        return is_same_coding and bool(count <= _FEW_ROWS or fills_the_rest or is_typo or _PLACEHOLDER.fullmatch(word))

    return [gold.meanings.index(word) for word, count in counts.items() if is_stray(word, count)]


def _stray_numbers(gold: Cells, given: set[Meaning]) -> list[int]:
    """Return the positions of whole numbers that no annotator comes near: 99 among ratings, or a lone 2 among 0/1."""
    answers = [value for value in given if isinstance(value, float)]
    if not _is_short_scale(gold) or len(answers) < 2:
        return []
    values = np.array(gold.meanings)
    low, high = min(answers), max(answers)
    distance = np.maximum(low - values, values - high)
    is_outside = distance > 0
    inside = set(values[~is_outside])
    if len(inside) < 2:
        return []

    is_only_outsider = is_outside & (is_outside.sum() == 1)
    has_two_classes = len(inside) == 2 and inside == {low, high, *filter(float.is_integer, answers)}
    if has_two_classes:  # The next number up may be a real third class.
        is_stray = (is_outside & (gold.counts <= _FEW_ROWS)) | (is_only_outsider & (values != high + 1))
    else:  # A negative number beside a scale that has none is a code for "missing".
        is_stray = (distance > high - low) | (is_only_outsider & (values < 0) & (low >= 0))
    return np.flatnonzero(is_stray).tolist()


def check_scale(gold: Cells, answers: Cells) -> None:
    """Refuse an annotator whose numbers are not on the experts' scale of whole numbers, such as 0/1 against 1 to 5."""
    if not is_numeric(gold) or not _is_short_scale(gold):
        return
    experts = gold.numbers[gold.filled]
    given = answers.numbers[np.isfinite(answers.numbers)]
    if len(np.unique(given)) < 2:
        return
    is_zero_to_one = given.min() >= 0 and given.max() <= 1
    if (given % 1 > 0).any() and not is_zero_to_one:
        return  # A numeric score may run past the scale's ends.

    # Both counts are of the expert rows, so a small sample's narrow range does no harm.
    is_foreign = (answers.numbers < experts.min()) | (answers.numbers > experts.max())
    beyond_experts = is_foreign[gold.filled].sum()
    beyond_annotator = ((experts < given.min()) | (experts > given.max())).sum()
    some = max(5, 0.02 * len(experts))
    many = max(5, 0.2 * len(experts))
    if beyond_experts >= many or (beyond_annotator >= some and (is_zero_to_one or beyond_experts >= some)):
        error = coding_error(str(gold.column.name), gold.names, answers, set(answers.numbers[is_foreign]))
        raise InputError(f"{error} Or merge the experts' codes in the table. {_IF_MEANT}")


def check_independent(gold: Cells, answers: Cells) -> None:
    """Where an annotator's cells were corrected in place, its errors are hidden and no method can undo them."""
    n_distinct = len(gold.meanings)
    is_mostly_distinct = n_distinct > gold.filled.sum() / 2
    has_many_fractions = n_distinct > _MOST_SCALE_POINTS and not gold.is_whole
    is_continuous = is_numeric(gold) and (is_mostly_distinct or has_many_fractions)
    enough = _EXACT_NUMBERS if is_continuous else _EXACT_CLASSES

    both = gold.filled & answers.filled
    agrees = answers.positions_in(gold.meanings) == gold.codes
    if n_distinct > 1 and both.sum() >= enough and agrees[both].all():
        raise InputError(
            f"{answers.column.name!r} agrees exactly with {gold.column.name!r} on all {both.sum():,} expert rows. That "
            "usually means that its cells were overwritten with the experts' answers, which hides its errors, so "
            "that no method can correct them. Restore its original answers. If it really made no error, add "
            "--assume-perfect."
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


def _given(annotators: Sequence[Cells]) -> set[Meaning]:
    """Return every answer that some annotator gives."""
    return {value for answers in annotators for value in answers.meanings}
