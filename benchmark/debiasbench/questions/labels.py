"""Reading the experts' and the annotators' cells as a label's values."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from debiasbench.core.errors import InputError, listing, unknown
from debiasbench.core.notes import spell
from debiasbench.core.records.arrays import Floats, Ints
from debiasbench.core.records.labels import UNCLASSIFIED, Answers, Label, Meaning
from debiasbench.inputs.cells import Cells, label_with_classes, meaning
from debiasbench.questions.answers import named_classes

_OTHER_SCALE_SHARE = 0.2  # so many numbers outside the classes are a rating, not a code for "no answer"
_HABITUAL_SHARE = 0.02  # a stray word this common may be a class under another name


def with_unseen_class(gold: Cells, annotators: Iterable[Cells]) -> Label | None:
    """Where every expert gives one class: the label with the other too, if 0/1 or the annotators say which it is."""
    [seen] = gold.meanings
    names = {own: name for cells in (*annotators, gold) for own, name in zip(cells.meanings, cells.names, strict=True)}
    classes = sorted(own for own in names if isinstance(own, type(seen)) and own != UNCLASSIFIED)
    if len(classes) != 2 and seen in (0, 1) and all(isinstance(own, float) and 0 <= own <= 1 for own in classes):
        classes, names = [0.0, 1.0], {0.0: "0", 1.0: "1"} | names
    return (
        Label(str(gold.column.name), tuple(classes), tuple(map(names.__getitem__, classes)))
        if len(classes) == 2
        else None
    )


def with_undrawn_classes(gold: Cells, annotators: Sequence[Cells]) -> Label | None:
    """The label with the classes that its factor declares or that annotators name, if no expert gave some of them."""
    if not gold.meanings:
        return None
    experts = with_unseen_class(gold, annotators) if len(gold.meanings) == 1 else None
    experts = experts or Label(str(gold.column.name), tuple(gold.meanings), tuple(gold.names))
    if any(_are_probabilities(experts, cells.numbers[np.isfinite(cells.numbers)]) for cells in annotators):
        return None  # A probability is of one class against one other.
    is_factor = isinstance(gold.column.dtype, pd.CategoricalDtype)
    names = [spell(level) for level in gold.column.cat.categories] if is_factor else []
    names += experts.class_names
    names += [name for cells in annotators for name in named_classes(cells, experts)]
    names = [name for name in dict.fromkeys(names) if meaning(name) != UNCLASSIFIED or UNCLASSIFIED in gold.meanings]
    every = Cells.read(pd.Series(names, name=experts.name, dtype=pd.CategoricalDtype(names) if is_factor else object))
    undrawn = tuple(value for value in every.meanings if value not in experts.classes)
    if not undrawn:
        return None
    label = label_with_classes(replace(every, spellings=every.spellings | gold.spellings))
    return replace(label, undrawn=undrawn)


def with_reference(label: Label, reference: str) -> Label:
    """The label with this class first."""
    if (first := meaning(reference)) not in label.classes:
        raise unknown(f"class of {label.name!r}:", reference, label.class_names)
    order = sorted(range(len(label.classes)), key=lambda i: label.classes[i] != first)
    classes = tuple(label.classes[i] for i in order)
    return replace(label, classes=classes, class_names=tuple(label.class_names[i] for i in order))


def read_gold(label: Label, cells: Cells) -> Floats:
    """The values of the filled cells."""
    if label.classes and has_ties(cells) and len(label.classes) == 2:
        return read_annotator(label, cells).given[:, cells.filled].copy()
    return np.ascontiguousarray(
        (read_classes(label, cells).given if label.classes else cells.numbers[None])[:, cells.filled]
    )


def has_ties(cells: Cells) -> bool:
    """Whether the cells are wins, losses and ties, coded 1, 0 and 0.5."""
    return 0.5 in cells.meanings and len(cells.meanings) == 3 and set(cells.meanings) == {0, 0.5, 1}


def read_annotator(label: Label, cells: Cells) -> Answers:
    """Read an annotator's column in the experts' coding."""
    numbers = cells.numbers
    is_number = np.isfinite(numbers)
    if not label.classes:
        if not is_number.any():
            raise coding_error(label.name, label.class_names, cells, [True] * len(cells.meanings))
        return Answers(np.where(is_number, numbers, 0)[None], is_number, None)
    if _are_probabilities(label, numbers[is_number]):
        given = np.where(is_number, [1 - numbers, numbers] if label.scored_class else [numbers, 1 - numbers], 0)
        return Answers(given, is_number, None)
    _check_coding(label, cells)
    return read_classes(label, cells)


def read_classes(label: Label, cells: Cells) -> Answers:
    """Read each cell as one of the label's classes, or as no answer."""
    position: Mapping[Meaning, int] = {value: i for i, value in enumerate(label.classes)}
    outside = len(label.classes)
    levels: Ints = np.array([*(position.get(value, outside) for value in cells.meanings), outside])[cells.codes]
    return Answers((levels == np.arange(outside)[:, None]).astype(float), levels < outside, levels)


def _are_probabilities(label: Label, numbers: Floats) -> bool:
    if len(label.classes) != 2 or not ((numbers >= 0) & (numbers <= 1)).all():
        return False
    return any(value not in label.classes for value in np.unique(numbers[numbers % 1 > 0]).tolist())


def _check_coding(label: Label, cells: Cells) -> None:
    """An answer outside the classes is no label, unless it may stand for a class that is never given."""
    drawn = [value for value in label.classes if value not in label.undrawn]
    never_given = set(drawn) - set(cells.meanings)
    differs = np.array([value not in (*drawn, UNCLASSIFIED) for value in cells.meanings], bool)
    is_number = np.array([isinstance(value, float) for value in cells.meanings], bool)
    is_habitual = cells.counts >= _HABITUAL_SHARE * len(cells.codes)
    has_suspects = (differs & (is_habitual | is_number)).any()
    stray_numbers = [value for value in cells.meanings if isinstance(value, float) and value not in label.classes]
    other_numbers = cells.counts[differs & is_number].sum()
    is_other_scale = len(stray_numbers) > 2 or other_numbers > _OTHER_SCALE_SHARE * len(cells.codes)
    if len(never_given) == len(drawn) or (never_given and has_suspects) or is_other_scale:
        names = [label.class_names[label.classes.index(value)] for value in drawn]
        raise coding_error(label.name, names, cells, differs.tolist())


def coding_error(label: str, classes: Sequence[str], answers: Cells, differs: Sequence[bool]) -> InputError:
    """Names those of an annotator's distinct answers that differ from the experts' classes, commonest first."""
    if not answers.meanings:
        return InputError(f"The annotator's column {answers.column.name!r} is empty.")
    names = answers.names
    foreign = [names[i] for i in np.argsort(-answers.counts, kind="stable") if differs[i]] or names
    unused = [name for name in classes if meaning(name) not in answers.meanings]
    never = f", and never {listing(unused)}" if 0 < len(unused) < len(classes) else ""
    return InputError(
        f"The codings differ: experts write {listing(classes) or 'numbers'} in {label!r}, but "
        f"{answers.column.name!r} holds {listing(foreign)}{never}. Map its answers to the experts' with "
        f"--recode, as in --recode '{foreign[0][:30]}=CLASS,...', "
        f"and those that are no label to {UNCLASSIFIED}. Probabilities must lie between 0 and 1."
    )
