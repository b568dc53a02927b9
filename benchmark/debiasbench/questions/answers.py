"""Bringing an annotator's answers into the experts' coding."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import chain

import pandas as pd

from debiasbench.core.errors import once_each, unknown
from debiasbench.core.notes import note, spell
from debiasbench.core.records.labels import NOT_CODABLE, UNCLASSIFIED, Label, Meaning
from debiasbench.inputs.cells import Cells, as_value, keeping, meaning, value_of
from debiasbench.questions.options import TableOptions
from debiasbench.questions.scheme import Scheme

_DECORATION = " \t\r\n\"'`“”‘’*_#[]"
_END_OF_LABEL = re.compile(r"""[.,:;!]+["'`”’*_\]]*(?:\s+|$)|:(?=\D)|\s+[-–—]+\s+|—|\s*\(|\s*\n\s*""")
_LONGEST_LABEL = 120
_SHORT_NAME = 3  # A class's name has up to this many words, unless the experts' have more.
_RARE = 0.002  # An answer with a smaller share than this names no class.


def tidy_answers(
    table: pd.DataFrame,
    options: TableOptions,
    possible: Mapping[str, pd.Series] | None = None,
) -> None:
    """Replace the answers in each label's annotator columns by the labels that they stand for.

    The experts' cells show their coding. While those are too few, each label's `possible` values do.
    """
    labels = options.labels
    recode = options.recode
    golds = {name: Cells.read(possible[name] if possible else table[name]) for name in labels}
    declared = {name: Scheme.of(options, name).classes for name in labels}
    to_check = recode
    if recode and options.labelling:  # One --recode may serve a whole study, and so name other labels' answers.
        given = {value for column in options.annotator_columns for value in Cells.read(table[column]).meanings}
        to_check = {answer: target for answer, target in recode.items() if value_of(answer) in given}
    _check_recode(to_check, list(golds.values()), list(chain(*declared.values())))
    for name, gold in golds.items():
        known = {*gold.meanings, *map(value_of, (*recode, *declared[name]))}
        for column in dict.fromkeys(labels[name]):
            table[column] = leading_labels(keeping(table[column], known), known, is_numeric(gold))
            if recode:
                table[column] = _recoded(Cells.read(table[column]), gold, recode)


def is_numeric(gold: Cells) -> bool:
    """Whether experts give more numbers than two, so that any number may be an answer."""
    return len(gold.meanings) > 2 and not gold.words.any()


def leading_labels(answers: pd.Series, known: Collection[Meaning | None], takes_numbers: bool) -> pd.Series:
    """Read "angry." and "Angry: because…" as the label that they start with. "Angry, calm" stays no label."""
    if pd.api.types.is_numeric_dtype(answers):
        return answers

    def is_label(text: str) -> bool:
        value = value_of(text.strip(_DECORATION))
        return value in known or (takes_numbers and isinstance(value, float))

    cells = Cells.read(answers)
    names = cells.names
    found = {}  # The label that an answer starts with, by its position among the meanings.
    for i, value in enumerate(cells.meanings):
        label = _leading_label(names[i], is_label) if isinstance(value, str) and value not in known else None
        if label:
            found[i] = label
    if not found:
        return answers

    counts = cells.counts
    commonest = max(found, key=counts.__getitem__)
    note(
        f"{counts[list(found)].sum():,} answers of {answers.name!r} are read by the label that they start with: "
        f"{names[commonest][:40]!r} as {found[commonest]!r}."
    )
    return cells.rewritten([as_value(found.get(i, name)) for i, name in enumerate(names)])


def _leading_label(text: str, is_label: Callable[[str], bool]) -> str | None:
    """Return the longest start of a text that is a label, unless another label follows it."""
    breaks = [found.span() for found in _END_OF_LABEL.finditer(text[:_LONGEST_LABEL])]
    if len(text) <= _LONGEST_LABEL:
        breaks.append((len(text), len(text)))
    for end, rest in reversed(breaks):  # A class may itself hold a colon or a comma.
        start = text[:end]
        if is_label(start):
            following = _first_clause(text[rest : rest + _LONGEST_LABEL])
            is_second_label = is_label(following.removeprefix("or ").removeprefix("and "))
            if is_second_label and meaning(following) != meaning(start):
                return None
            return start.strip(_DECORATION)
    return None


def _first_clause(text: str) -> str:
    return _END_OF_LABEL.split(text, maxsplit=1)[0]


def _check_recode(recode: Mapping[str, str], golds: list[Cells], declared: list[str]) -> None:
    """Refuse an answer that is given two targets, and a target that is no class of the experts'."""
    once_each(((spell(value_of(answer)), spell(value_of(target))) for answer, target in recode.items()), "--recode")
    classes = {value for gold in golds for value in gold.meanings}.union(map(value_of, declared))
    takes_numbers = any(map(is_numeric, golds))
    for target in recode.values():
        value = meaning(target)
        if value not in (None, UNCLASSIFIED, NOT_CODABLE, *classes) and not (
            takes_numbers and isinstance(value, float)
        ):
            raise unknown("class in --recode:", target, [name for gold in golds for name in gold.names])


def _recoded(answers: Cells, gold: Cells, recode: Mapping[str, str]) -> pd.Series:
    """Map an annotator's answers to the experts' coding, unless they are in that coding already."""
    targets: dict[Meaning | None, str] = {value_of(answer): target for answer, target in recode.items()}
    counts = Counter[Meaning | None](dict(zip(answers.meanings, answers.counts.tolist(), strict=True)))

    # Under 1=0,2=1, the answer 2 speaks for the mapped coding and 0 for the experts'; 1 could be either.
    sources = set(targets)
    only_mapped = sources.difference(gold.meanings)
    only_experts = set(map(meaning, targets.values())).intersection(gold.meanings) - sources
    codings_overlap = 0 < len(only_mapped) < len(sources)
    is_experts_coding = sum(counts[value] for value in only_experts) > sum(counts[value] for value in only_mapped)
    if sources.isdisjoint(counts):
        return answers.column
    if codings_overlap and is_experts_coding:
        note(f"--recode leaves {answers.column.name!r} alone: it is not in the coding that --recode maps from.")
        return answers.column
    return keeping(answers.rewritten(list(map(targets.get, answers.meanings, answers.texts))), gold.meanings)


def likely_classes(answers: Sequence[pd.Series], recode: Mapping[str, str]) -> list[str]:
    """Return the classes that annotators' answers suggest, while no expert has given any.

    A rare or wordy answer counts toward the class that it starts with. The classes are all words or all numbers,
    whichever most answers are.
    """
    targets = {meaning(answer): target for answer, target in recode.items()}
    votes = []
    for cells in map(Cells.read, answers):
        for value, name, count in zip(cells.meanings, cells.names, cells.counts.tolist(), strict=True):
            start = _first_clause(name[:_LONGEST_LABEL]).strip(_DECORATION)
            is_wordy = count < _least_count(len(cells.codes)) or meaning(start) in cells.spellings or name.endswith(".")
            label = start if isinstance(value, str) and value not in targets and is_wordy else name
            votes.append((targets.get(meaning(label), label), count))

    counts, names = _tally(votes)
    words = {value for value in counts if isinstance(value, str)}
    if sum(counts[word] for word in words) > counts.total() / 2:
        return [names[word] for word in sorted(words) if counts[word] >= _least_count(counts.total())]
    return [names[number] for number in sorted(counts.keys() - words)]


def named_classes(answers: Cells, experts: Label) -> list[str]:
    """Return the answers that name a class which the experts did not give.

    Such an answer recurs, and is written as the experts' classes are: as a whole number, or as a short name. One that
    starts with another class, as "crime, health" does, is no name.
    """
    bare = [name.strip(_DECORATION + ".") if isinstance(meaning(name), str) else name for name in answers.names]
    counts, names = _tally(zip(bare, answers.counts.tolist(), strict=True))
    least = _least_count(len(answers.codes))
    recurring = {value: name for value, name in names.items() if counts[value] >= least}
    most_words = max(_SHORT_NAME, *(len(name.split()) for name in experts.class_names))

    def is_new_name(value: Meaning) -> bool:
        if value in experts.classes or not any(isinstance(given, type(value)) for given in experts.classes):
            return False
        if not isinstance(value, str):
            return value.is_integer()
        start = meaning(_first_clause(value))
        starts_with_class = start != value and (start in experts.classes or start in recurring)
        return len(value.split()) <= most_words and not starts_with_class

    return [name for value, name in recurring.items() if is_new_name(value)]


def _tally(votes: Iterable[tuple[str, int]]) -> tuple[Counter[Meaning], dict[Meaning, str]]:
    """Add up texts' counts by their meaning. Return each meaning's count and its first spelling."""
    counts = Counter[Meaning]()
    names: dict[Meaning, str] = {}
    for text, count in votes:
        value = meaning(text)
        if value is not None and value != UNCLASSIFIED:
            counts[value] += count
            names.setdefault(value, text)
    return counts, names


def _least_count(n_answers: int) -> float:
    """Return how often an answer must occur not to be rare."""
    return max(2, _RARE * n_answers)
