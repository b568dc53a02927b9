"""Experts' values that may be no labels at all, and that would move the answer: fillers, codes and spellings."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from shlex import quote
from typing import NamedTuple

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError
from debiasbench.core.records.arrays import Bools, Floats, best_stretch
from debiasbench.core.records.labels import NOT_CODABLE, Meaning
from debiasbench.inputs.cells import MAY_BE_ANSWERS, Cells
from debiasbench.questions.scheme import NEGLIGIBLE, whereabouts

_FULL = 0.9  # A column with a cell in this share of its rows is nearly full.
_MOST_IN_A_ROW = 500  # Experts may well label this many rows on end, as of a shuffled table.
_FEWEST_LABELS = 3  # beside a filler
_FILLER_CONFIRMED = 0.3  # Where some answer of an annotator's is confirmed this often, every row was labelled.
_MOST_CODES = 3  # at one end of a scale, as 97, 98 and 99 are
_REMOTE = 10  # ranges of a short scale, beyond which a number is none of its points, whatever the annotators say
_MARK = re.compile(
    r"[-–—?_. ]+|x+|dk|do(n.?t| not) know|tb[acd]|to ?do|pending|skip(ped)?|(un|not[ _-]?)(label+|cod|annotat)ed"
)


def full_stretch(gold: Cells) -> slice | None:
    """Return the rows over which a column is nearly full, if they are the whole table or more than experts would label.

    Whatever was filled into the unlabelled rows lies there. Rows that were added later may be blank.
    """
    n_rows = len(gold.codes)
    if gold.filled.mean() >= _FULL:
        return slice(0, n_rows)
    stretch = best_stretch(gold.filled - _FULL)
    return stretch if stretch.stop - stretch.start > max(_MOST_IN_A_ROW, n_rows / 5) else None


def check_filler(gold: Cells, annotators: Sequence[Cells]) -> None:
    """Refuse a nearly full column in which a filler stands on most rows, whatever the annotators answer.

    If only a share f of the rows was labelled, then no answer is confirmed on more than that share of its rows. An
    annotator that seldom gives another answer may just be wrong about a rare class, so less is asked of it.
    """
    stretch = full_stretch(gold)
    if not (stretch and annotators):
        return
    gold, *annotators = (replace(cells, codes=cells.codes[stretch]) for cells in (gold, *annotators))
    fillers = _likely_fillers(gold, _given(annotators))
    is_filler = np.isin(gold.codes, fillers)
    is_other = gold.filled & ~is_filler
    is_foreign_word = gold.words[is_filler].any() and gold.meanings[fillers[0]] not in _given(annotators)
    enough = 2 * _FILLER_CONFIRMED if is_foreign_word else _FILLER_CONFIRMED
    if is_other.sum() < _FEWEST_LABELS or is_other.mean() > min(enough, 0.5):
        return
    for answers in annotators:
        by_answer = pd.Series(is_other).groupby(_answer_groups(answers)).agg(["mean", "size"])
        confirmed = by_answer["mean"][by_answer["size"] >= 20].max()
        if not confirmed < min(enough, 1.5 * _share_against(gold, fillers[0], answers)):
            return
    names = [gold.names[code] for code in fillers]
    shown = " or ".join(map(repr, names))
    flags = " ".join(f"--missing {quote(name)}" for name in names)
    raise InputError(
        f"Column {gold.column.name!r} has {shown} in {is_filler.sum():,} of {len(is_other):,} rows on end, whatever "
        f"the annotators answer. The unlabelled rows seem to hold {shown}. If no label is {shown}, add {flags}. If "
        "some are, give the rows that experts saw in a file of their own, with --join. If experts did label all of "
        "those rows, add --assume-clean."
    )


def _likely_fillers(gold: Cells, given: set[Meaning]) -> list[int]:
    """Return the positions of the commonest value or, if no annotator gives that, of the few common ones like it."""
    commonest = np.argsort(-gold.counts, kind="stable")[:_MOST_CODES].tolist()
    is_common = gold.counts > len(gold.codes) / 5
    foreign = [code for code in commonest if gold.meanings[code] not in given and is_common[code]]
    shares_values = not given.isdisjoint(gold.meanings)  # An annotator on another scale gives none of them.
    return foreign if commonest[0] in foreign and shares_values else commonest[:1]


def _answer_groups(answers: Cells) -> Floats:
    """Each row's answer, or among many numbers its twentieth."""
    if len(answers.meanings) <= 20 or answers.words.mean() > 0.5:
        return answers.codes.astype(float)
    return np.ceil(20 * _ranks(answers.numbers))


def _share_against(gold: Cells, position: int, answers: Cells) -> float:
    """The share of the rows on which an annotator gives another answer than this one of the experts'."""
    numbers = answers.numbers[np.isfinite(answers.numbers)]
    if len(gold.meanings) == 2 and len(numbers) and numbers.min() >= 0 and numbers.max() <= 1:
        return float(np.abs(numbers - position).mean())  # They are probabilities of the second class.
    return float((answers.positions_in([gold.meanings[position]]) < 0)[answers.filled].sum() / len(answers.codes))


class End(NamedTuple):
    """The few highest or lowest values of a column of numbers."""

    rows: Bools
    is_apart: bool  # Whether two steps of the others' scale would fit between them and the others.
    is_far: bool  # Whether the others' whole range would too, and they are a minority.
    z: float  # by how many standard errors their rows fall short of their neighbours, in another measure

    @property
    def threshold(self) -> float:
        """The z from which they are taken for codes. The further out they lie, the less doubt it takes."""
        if self.is_far:
            return 0
        return 2.5 if self.is_apart else 3.3


def ends_of(values: Floats, others: Sequence[Floats], most: int) -> list[End]:
    """Set up to `most` values at each end beside `others`, which are further measures of the same rows.

    On a true scale, the rows with the highest value rank at least as high in those as the fifth of the rows next to
    them. The rows with a code for "no answer" rank as any row does.
    """
    found = []
    ranks = np.array([_ranks(other) for other in others]).reshape(len(others), len(values)) - 0.5
    ranks = np.nan_to_num(ranks)
    for signed in values, -values:
        distinct = np.unique(signed)
        rising = np.sign(ranks @ _ranks(signed)) @ ranks
        for size in range(1, min(most, len(distinct) - 2) + 1):
            is_end = signed >= distinct[-size]
            rest = signed[~is_end]
            neighbours = rising[~is_end][rest >= np.quantile(rest, 0.85, method="higher")]
            spread = np.sqrt((rising[is_end].var() + rising.var()) / 2 / is_end.sum() + rising.var() / len(neighbours))
            z = (neighbours.mean() - rising[is_end].mean()) / (spread or 1)
            gap = distinct[-size] - rest.max()
            is_apart = gap > 2.5 * np.median(np.diff(distinct[:-size])) and gap > np.ptp(distinct[-size:])
            if is_apart or size == 1:
                found.append(End(is_end, is_apart, is_apart and gap >= np.ptp(rest) and is_end.mean() < 0.25, z))
    return found


def _ranks(values: Floats) -> Floats:
    """From 0 to 1, and NaN where a value is."""
    ranks = pd.Series(values).rank().to_numpy()
    return (ranks - 0.5) / max(np.isfinite(values).sum(), 1)


def check_codes(gold: Cells, annotators: Sequence[Cells]) -> None:
    """Refuse numbers at an end of the experts' range that the annotators' answers contradict, as a 9 among 1 to 5."""
    rows = np.flatnonzero(np.isfinite(gold.numbers))[:20_000]  # So many rows show it.
    values = gold.numbers[rows]
    given = np.array([answers.numbers[rows] for answers in annotators])
    suspects = []
    for end in ends_of(values, list(given), _MOST_CODES):
        rest = values[~end.rows]
        moves_mean = abs(values.mean() - rest.mean()) > rest.std() / np.sqrt(len(rest))
        beyond_rest = np.abs(given[:, end.rows] - (rest.min() + rest.max()) / 2) > np.ptp(rest) / 2
        is_remote = np.abs(values[end.rows] - rest.mean()).min() > _REMOTE * np.ptp(rest)
        is_off_short_scale = end.is_far and len(np.unique(rest)) <= 11 and (is_remote or not beyond_rest.any())
        if moves_mean and (end.z > end.threshold or is_off_short_scale):
            suspects.append(end)
    if not suspects:
        return
    worst = max(suspects, key=lambda end: (end.is_far, end.is_apart, end.z))
    rest = values[~worst.rows]
    problem = f"The other labels run from {rest.min():g} to {rest.max():g}."
    _refuse(gold, np.isin(gold.numbers, values[worst.rows]), problem, "give the ends of the scale with --scale")


def check_unanswered(gold: Cells, known: Sequence[Meaning]) -> None:
    """Refuse N/A and empty lists that are not how the column writes "unlabelled", nor `known` to be answers."""
    rows = gold.positions_in([value for value in MAY_BE_ANSWERS if value not in known]) >= 0
    if rows.any():
        problem = "That may be an answer or mean 'unlabelled', and the results would differ."
        _refuse(gold, rows, problem, f"name it with --classes {quote(','.join(gold.names[:20]))}")


def check_marks(gold: Cells, annotators: Sequence[Cells], is_model_at_stake: bool) -> None:
    """Refuse a word that no annotator gives, if it is a mark such as ? or tbd.

    If the model is at stake, so is a word in one or two rows, which alone makes a third class.
    """
    given = _given(annotators)
    shared = given.intersection(gold.meanings)
    if len(shared) < 2:
        return
    counts = dict(zip(gold.meanings, gold.counts, strict=True))
    words = [value for value in gold.meanings if isinstance(value, str) and value not in given]
    is_third_class = is_model_at_stake and len(shared) == 2 and all(counts[word] <= 2 for word in words)
    rows = gold.positions_in([word for word in words if is_third_class or _MARK.fullmatch(word)]) >= 0
    if rows.any() and (is_model_at_stake or rows.sum() > NEGLIGIBLE * gold.filled.sum()):
        problem = "No annotator gives that, so it may be a mark, a slip or an extra header row."
        _refuse(gold, rows, problem, f"name it with --classes {quote(','.join(gold.names[:20]))}")


def check_spellings(gold: Cells, annotators: Sequence[Cells]) -> None:
    """Refuse a word that no annotator gives, if it is spelt as the class that they mostly give on its rows."""
    given = _given(annotators)
    names = dict(zip(gold.meanings, gold.names, strict=True))
    words: dict[Meaning, str] = {value: value for value in gold.meanings if isinstance(value, str)}
    words |= {value: word for value, word in ((0.0, "no"), (1.0, "yes")) if value in names}
    twins = {}
    for value, other in product(words.keys() - given, words.keys() & given):
        if _are_spelt_alike(words[value], words[other]):
            rows = gold.positions_in([value]) >= 0
            if np.mean([answers.positions_in([other])[rows] >= 0 for answers in annotators]) >= 0.5:
                twins[value] = other
    if twins:
        recoding = ",".join(sorted(f"{names[value]}={names[other]}" for value, other in twins.items()))
        places = whereabouts(gold, gold.positions_in(list(twins)) >= 0, most=20)
        raise InputError(
            f"Column {gold.column.name!r} has {places}. If experts spelt one class in two ways, add --recode "
            f"{quote(recoding)}. If the classes differ, name them all with --classes."
        )


def _are_spelt_alike(first: str, second: str) -> bool:
    """Whether one word starts the other or has its initials, or they differ by one letter or in their order."""
    short, long = (re.findall(r"[^\s_.-]+", word) for word in sorted((first, second), key=len))
    letters = "".join(short)
    more_letters = "".join(long)
    if not letters or not more_letters.isalpha() or letters[0] != more_letters[0]:
        return False
    is_short_for = (len(long) == 1 and more_letters.startswith(letters)) or letters == "".join(word[0] for word in long)
    is_slip = len(more_letters) - len(letters) <= 1 and Counter(letters) <= Counter(more_letters)
    return is_short_for or is_slip


def _given(annotators: Sequence[Cells]) -> set[Meaning]:
    """Return every answer that some annotator gives."""
    return {value for answers in annotators for value in answers.meanings}


def _refuse(gold: Cells, rows: Bools, problem: str, declaring: str) -> None:
    flags = " ".join(f"--missing {quote(gold.names[code])}" for code in np.unique(gold.codes[rows])[:8])
    raise InputError(
        f"Column {gold.column.name!r} has {whereabouts(gold, rows, most=10)}. {problem} If it means 'unlabelled', "
        f"add {flags}. If it is a label, {declaring}. If it is a slip, correct it. If it puts its row outside the "
        f"question, --recode it to {NOT_CODABLE!r}."
    )
