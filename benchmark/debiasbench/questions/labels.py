"""Reading the experts' and the annotators' cells as a label's values."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, listing, unknown
from debiasbench.core.notes import spell
from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.labels import UNCLASSIFIED, Answers, Label, Meaning
from debiasbench.inputs.cells import Cells, as_value, label_with_classes, meaning, value_of
from debiasbench.questions.answers import named_classes
from debiasbench.questions.other_scales import is_rescaled


def with_unseen_class(gold: Cells, annotators: Iterable[Cells]) -> Label | None:
    """Where every expert gives one class, return the label with the other too, if 0/1 or the annotators name it."""
    [seen] = gold.meanings
    names: dict[Meaning, str] = {}
    for cells in (*annotators, gold):
        names.update(zip(cells.meanings, cells.names, strict=True))
    classes = sorted(value for value in names if isinstance(value, type(seen)) and value != UNCLASSIFIED)

    if len(classes) != 2:
        are_probabilities = all(isinstance(value, float) and 0 <= value <= 1 for value in classes)
        if seen not in (0, 1) or not are_probabilities:
            return None
        classes = [0.0, 1.0]
    return Label(str(gold.column.name), tuple(classes), tuple(names.get(value, spell(value)) for value in classes))


def with_undrawn_classes(gold: Cells, annotators: Sequence[Cells], declared: Sequence[str]) -> Label | None:
    """Return the label with the classes that are declared, or else that annotators name, if no expert gave some."""
    if not gold.meanings:
        return None
    experts = with_unseen_class(gold, annotators) if len(gold.meanings) == 1 else None
    experts = experts or Label(str(gold.column.name), tuple(gold.meanings), tuple(gold.names))
    if any(_are_probabilities(experts, cells.numbers) for cells in annotators):
        return None  # A probability is of one class against one other.

    is_factor = isinstance(gold.column.dtype, pd.CategoricalDtype)
    names = [spell(level) for level in gold.column.cat.categories] if is_factor else []
    names += map(as_value, experts.class_names)
    names += declared or chain(*(named_classes(cells, experts) for cells in annotators))
    names = [name for name in dict.fromkeys(names) if meaning(name) != UNCLASSIFIED or UNCLASSIFIED in gold.meanings]

    classes = Cells.read(pd.Series(names, name=experts.name, dtype=pd.CategoricalDtype(names) if is_factor else object))
    undrawn = tuple(value for value in classes.meanings if value not in experts.classes)
    if not undrawn:
        return None
    label = label_with_classes(replace(classes, spellings=classes.spellings | gold.spellings))
    return replace(label, undrawn=undrawn)


def with_reference(label: Label, reference: str) -> Label:
    """Return the label with this class first."""
    names = dict(zip(label.classes, label.class_names, strict=True))
    first = value_of(reference)
    if first not in names:
        raise unknown(f"class of {label.name!r}:", reference, label.class_names)
    names = {first: names[first]} | names
    return replace(label, classes=tuple(names), class_names=tuple(names.values()))


def read_gold(label: Label, cells: Cells) -> Floats:
    """Return the values of the experts' filled cells, of shape (classes or 1, filled rows)."""
    if not label.classes:
        values = cells.numbers[None]
    elif len(label.classes) == 2 and has_ties(cells):
        values = read_annotator(label, cells).given
    else:
        values = read_classes(label, cells).given
    return np.ascontiguousarray(values[:, cells.filled])


def has_ties(cells: Cells) -> bool:
    """Whether the cells are wins, losses and ties, coded 1, 0 and 0.5."""
    return len(cells.meanings) == 3 and set(cells.meanings) == {0, 0.5, 1}


def read_annotator(label: Label, cells: Cells) -> Answers:
    """Read an annotator's column in the experts' coding: as numbers, as probabilities of a class, or as classes."""
    return replace(_read_answers(label, cells), is_rescaled=is_rescaled(cells.column))


def _read_answers(label: Label, cells: Cells) -> Answers:
    numbers = cells.numbers
    is_number = np.isfinite(numbers)
    if not label.classes:
        if not is_number.any():
            raise coding_error(label.name, label.class_names, cells, set(cells.meanings))
        return Answers(np.where(is_number, numbers, 0)[None], is_number, None)
    if _are_probabilities(label, numbers):
        probabilities = [1 - numbers, numbers] if label.scored_class else [numbers, 1 - numbers]
        return Answers(np.where(is_number, probabilities, 0), is_number, None)
    _check_coding(label, cells)
    return read_classes(label, cells)


def read_classes(label: Label, cells: Cells) -> Answers:
    """Read each cell as one of the label's classes, or as no answer."""
    n_classes = len(label.classes)
    levels = cells.positions_in(label.classes, outside=n_classes)
    one_hot = levels == np.arange(n_classes)[:, None]
    return Answers(one_hot.astype(float), levels < n_classes, levels)


def _are_probabilities(label: Label, numbers: Floats) -> bool:
    """Whether a binary label's numeric answers lie between 0 and 1, and some are fractions that are no class."""
    numbers = numbers[np.isfinite(numbers)]
    if len(label.classes) != 2 or ((numbers < 0) | (numbers > 1)).any():
        return False
    fractions = np.unique(numbers[numbers % 1 > 0])
    return any(value not in label.classes for value in fractions.tolist())


def _check_coding(label: Label, cells: Cells) -> None:
    """A stray answer is no answer. But where most match no class that experts gave, the codings differ."""
    classes = zip(label.classes, label.class_names, strict=True)
    drawn = {value: name for value, name in classes if value not in label.undrawn}
    strays = set(cells.meanings) - {*drawn, UNCLASSIFIED}
    n_matches = (cells.positions_in(list(drawn)) >= 0).sum()
    if n_matches < max((cells.positions_in(list(strays)) >= 0).sum(), 1):
        raise coding_error(label.name, list(drawn.values()), cells, strays)


def coding_error(label: str, classes: Sequence[str], answers: Cells, strays: set[Meaning]) -> InputError:
    """Return the error that names the `strays` among an annotator's answers, commonest first."""
    if not answers.meanings:
        return InputError(f"The annotator's column {answers.column.name!r} is empty.")
    names = answers.names
    commonest = np.argsort(-answers.counts, kind="stable")
    foreign = [names[i] for i in commonest if answers.meanings[i] in strays] or names
    unused = [name for name in classes if meaning(name) not in answers.meanings]
    never = f", and never {listing(unused)}" if 0 < len(unused) < len(classes) else ""
    return InputError(
        f"The codings differ: experts write {listing(classes) or 'numbers'} in {label!r}, but "
        f"{answers.column.name!r} holds {listing(foreign)}{never}. Map its answers to the experts' with "
        f"--recode, as in --recode '{foreign[0][:30]}=CLASS,...', "
        f"and those that are no label to {UNCLASSIFIED}."
    )
