"""Bringing an annotator's answers into the experts' coding."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from debiasbench.core.errors import once_each, unknown
from debiasbench.core.notes import note, spell
from debiasbench.core.records.labels import UNCLASSIFIED, Label, Meaning
from debiasbench.inputs.cells import Cells, meaning

_DECORATION = " \t\r\n\"'`“”‘’*_#[]"
_END_OF_LABEL = re.compile(r"""[.,:;!]+["'`”’*_\]]*(?:\s+|$)|:(?=\D)|\s+[-–—]+\s+|—|\s*\(|\s*\n\s*""")
_LONGEST_LABEL = 120
_SHORT_NAME = 3  # words
_RARE = 0.002  # of the answers


def tidy_answers(table: pd.DataFrame, labels: Mapping[str, Sequence[str]], recode: Mapping[str, str]) -> None:
    """Replace the answers in each label's annotator columns by the labels that they stand for."""
    check_recode(recode, [table[gold] for gold in labels])
    for name, columns in labels.items():
        gold = Cells.read(table[name])
        known = {*gold.meanings, *map(meaning, recode)}
        for column in dict.fromkeys(columns):
            table[column] = leading_labels(table[column], known, is_numeric(gold))
            if not recode:
                continue
            if (recoded := recode_answers(table[column], table[name], recode)) is None:
                note(f"--recode leaves {column!r} alone: it is not in the coding that --recode maps from.")
            else:
                table[column] = recoded


def likely_classes(answers: Sequence[pd.Series], recode: Mapping[str, str]) -> list[str]:
    """The classes that annotators' answers suggest, while no expert has given any. Rare and wordy answers are none."""
    targets, counts = {meaning(answer): target for answer, target in recode.items()}, Counter[Meaning]()
    names: dict[Meaning, str] = {}
    for cells in map(Cells.read, answers):
        least = max(2, _RARE * len(cells.codes))
        for value, name, count in zip(cells.meanings, cells.names, cells.counts.tolist(), strict=True):
            start = _END_OF_LABEL.split(name[:_LONGEST_LABEL], maxsplit=1)[0].strip(_DECORATION)
            is_wordy = count < least or meaning(start) in cells.spellings or name.endswith(".")
            name = start if isinstance(value, str) and value not in targets and is_wordy else name
            name = targets.get(meaning(name), name)
            if (own := meaning(name)) is not None and own != UNCLASSIFIED:
                counts[own] += count
                names.setdefault(own, name)
    are_words = 2 * sum(count for own, count in counts.items() if isinstance(own, str)) > counts.total()
    least = max(2, _RARE * counts.total()) * are_words
    return [
        names[own]
        for own in sorted(own for own, n in counts.items() if isinstance(own, str) == are_words and n >= least)
    ]


def named_classes(answers: Cells, experts: Label) -> list[str]:
    """The answers that name a class which the experts did not give: those that recur, and are written as theirs are.

    That is as a whole number, or as a short name. An answer that starts with another class, as "crime, health" does,
    is no name.
    """
    counts, names = Counter[Meaning](), dict[Meaning, str]()
    for name, count in zip(answers.names, answers.counts.tolist(), strict=True):
        bare = name.strip(_DECORATION + ".") if isinstance(meaning(name), str) else name
        value = meaning(bare)
        if value is not None and value not in (*experts.classes, UNCLASSIFIED):
            counts[value] += count
            names.setdefault(value, bare)
    least = max(2, _RARE * len(answers.codes))
    recurring = {value: names[value] for value, count in counts.items() if count >= least}
    most_words = max(_SHORT_NAME, *(len(name.split()) for name in experts.class_names))

    def is_name(value: Meaning) -> bool:
        if not any(isinstance(given, type(value)) for given in experts.classes):
            return False
        if not isinstance(value, str):
            return value.is_integer()
        start = meaning(_END_OF_LABEL.split(value, maxsplit=1)[0])
        starts_with_class = start != value and (start in experts.classes or start in recurring)
        return len(value.split()) <= most_words and not starts_with_class

    return [name for value, name in recurring.items() if is_name(value)]


def leading_labels(answers: pd.Series, known: Collection[Meaning | None], takes_numbers: bool) -> pd.Series:
    """Read "angry." and "Angry: because…" as the label that they start with. "Angry, calm" stays no label."""
    if pd.api.types.is_numeric_dtype(answers):
        return answers

    def is_label(text: str) -> bool:
        value = meaning(text.strip(_DECORATION))
        return value is not None and (value in known or (takes_numbers and isinstance(value, float)))

    def leading(text: str) -> str | None:
        ends = [(end.start(), end.end()) for end in _END_OF_LABEL.finditer(text[:_LONGEST_LABEL])]
        for end, rest in reversed([*ends, (len(text), len(text))]):  # a class may itself hold a colon or a comma
            if end <= _LONGEST_LABEL and is_label(text[:end]):
                following = _END_OF_LABEL.split(text[rest : rest + _LONGEST_LABEL], maxsplit=1)[0]
                is_second_label = is_label(following.removeprefix("or ").removeprefix("and "))
                is_repeated = meaning(following) == meaning(text[:end])
                return None if is_second_label and not is_repeated else text[:end].strip(_DECORATION)
        return None

    cells = Cells.read(answers)
    read = [
        leading(name) if isinstance(value, str) and value not in known else None
        for value, name in zip(cells.meanings, cells.names, strict=True)
    ]
    if not any(read):
        return answers
    counts = np.where([label is not None for label in read], cells.counts, 0)
    example = f"{cells.names[counts.argmax()][:40]!r} as {read[counts.argmax()]!r}"
    note(f"{counts.sum():,} answers of {answers.name!r} are read by the label that they start with: {example}.")
    return _renamed(cells, [label or name for label, name in zip(read, cells.names, strict=True)])


def _renamed(cells: Cells, names: list[str]) -> pd.Series:
    return pd.Series(np.array([*names, None], dtype=object)[cells.codes], cells.column.index, name=cells.column.name)


def recode_answers(answers: pd.Series, gold: pd.Series, recode: Mapping[str, str]) -> pd.Series | None:
    """Map an annotator's answers to the experts' coding. None if they are in that coding already."""
    cells, classes = Cells.read(answers), set(Cells.read(gold).meanings)
    mapping = {meaning(answer): target for answer, target in recode.items()}
    counts = dict[Meaning | None, int](zip(cells.meanings, cells.counts.tolist(), strict=True))
    # Under 1=0,2=1, the answer 2 speaks for the mapped coding and 0 for the experts'; 1 could be either.
    foreign, native = mapping.keys() - classes, (set(map(meaning, mapping.values())) & classes) - mapping.keys()
    is_native = sum(counts.get(value, 0) for value in native) > sum(counts.get(value, 0) for value in foreign)
    if not mapping.keys() & counts.keys() or (foreign and mapping.keys() & classes and is_native):
        return None
    return _renamed(cells, [mapping.get(value, name) for value, name in zip(cells.meanings, cells.names, strict=True)])


def is_numeric(gold: Cells) -> bool:
    """Whether experts give more numbers than two, so that any number may be an answer."""
    return len(gold.meanings) > 2 and not gold.words.any()


def check_recode(recode: Mapping[str, str], golds: list[pd.Series]) -> None:
    once_each(((spell(meaning(answer)), spell(meaning(target))) for answer, target in recode.items()), "--recode")
    cells = [Cells.read(gold) for gold in golds]
    allowed: set[Meaning | None] = {None, UNCLASSIFIED, *(value for c in cells for value in c.meanings)}
    takes_numbers = any(map(is_numeric, cells))
    for target in recode.values():
        if meaning(target) not in allowed and not (takes_numbers and isinstance(meaning(target), float)):
            raise unknown("class in --recode:", target, [name for c in cells for name in c.names])
