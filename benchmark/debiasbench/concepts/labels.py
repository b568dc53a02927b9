"""Labels as numbers: one line per class holding its probability, or a single line for a quantity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from debiasbench.concepts.arrays import Bools, Floats, Ints, take
from debiasbench.concepts.cells import Cells, Meaning, meaning
from debiasbench.errors import InputError, listing, unknown
from debiasbench.limits import MAX_CLASSES

UNCLASSIFIED = "unclassified"
_OTHER_SCALE_SHARE = 0.2  # so many numbers outside the classes are a rating, not a code for "no answer"
_HABITUAL_SHARE = 0.02  # a stray word this common may be a class under another name


@dataclass(frozen=True)
class Answers:
    """One annotator's answers for one label."""

    given: Floats  # (classes or 1, rows); zero where there is no usable answer
    answered: Bools
    levels: Ints | None  # the class given, with one more level for no answer; None for numbers

    def take(self, rows: Ints | None) -> "Answers":
        return Answers(take(self.given, rows), take(self.answered, rows), take(self.levels, rows))

    @cached_property
    def values(self) -> Floats:
        """The answers, with the annotator's own class shares (or mean) where it gave none."""
        if self.answered.all():
            return take(self.given, None)
        shares = self.given.sum(axis=1, keepdims=True) / max(self.answered.sum(), 1)
        return take(np.where(self.answered, self.given, shares), None)


@dataclass(frozen=True)
class Label:
    """How a variable is coded. A quantity has no classes; otherwise the first class is the reference."""

    name: str
    classes: tuple[Meaning, ...] = ()
    class_names: tuple[str, ...] = ()

    @classmethod
    def with_classes(cls, cells: Cells) -> "Label":
        name, names = str(cells.column.name), dict(zip(cells.meanings, cells.names, strict=True))
        if len(names) < 2:
            raise InputError(f"Column {name!r} has one class only ({listing(cells.names)}); it needs two.")
        if len(names) > MAX_CLASSES:
            raise InputError(f"Column {name!r} has {len(names):,} classes; the limit is {MAX_CLASSES}.")
        return cls(name, tuple(names), tuple(names.values()))

    def with_reference(self, reference: str) -> "Label":
        if (first := meaning(reference)) not in self.classes:
            raise unknown(f"class of {self.name!r}:", reference, self.class_names)
        order = sorted(range(len(self.classes)), key=lambda i: self.classes[i] != first)
        return Label(self.name, tuple(self.classes[i] for i in order), tuple(self.class_names[i] for i in order))

    @property
    def is_number(self) -> bool:
        """Whether a formula can use it as a number, as it can 0/1, or only through dummies."""
        return not any(isinstance(c, str) for c in self.classes) and list(self.classes) == sorted(self.classes)

    @property
    def scored_class(self) -> int:
        """Which of two classes an annotator's probability is for: the larger number, or the word coded 1."""
        return 0 if all(isinstance(c, float) for c in self.classes) and not self.is_number else 1

    def encode(self, cells: Cells) -> Floats:
        """The values of the filled cells."""
        if not self.classes:
            return cells.numbers[None, cells.filled]
        return self._indicators(self._levels(cells)[cells.filled])

    def answers(self, cells: Cells) -> Answers:
        """Read an annotator's column in the experts' coding."""
        numbers = cells.numbers
        is_number = np.isfinite(numbers)
        if not self.classes:
            if not is_number.any():
                raise coding_error(self.name, self.class_names, cells, [True] * len(cells.meanings))
            return Answers(np.where(is_number, numbers, 0)[None], is_number, None)
        if self._are_probabilities(numbers[is_number]):
            given = np.where(is_number, [1 - numbers, numbers] if self.scored_class else [numbers, 1 - numbers], 0)
            return Answers(given, is_number, None)
        self._check_coding(cells)
        return self.classified(cells)

    def classified(self, cells: Cells) -> Answers:
        """Read each cell as a class, or as no answer."""
        levels = self._levels(cells)
        return Answers(self._indicators(levels), levels < len(self.classes), levels)

    def _levels(self, cells: Cells) -> Ints:
        position: Mapping[Meaning, int] = {value: i for i, value in enumerate(self.classes)}
        outside = len(self.classes)
        return np.array([*(position.get(value, outside) for value in cells.meanings), outside])[cells.codes]

    def _indicators(self, levels: Ints) -> Floats:
        return (levels == np.arange(len(self.classes))[:, None]).astype(float)

    def _are_probabilities(self, numbers: Floats) -> bool:
        if len(self.classes) != 2 or not ((numbers >= 0) & (numbers <= 1)).all():
            return False
        return any(value not in self.classes for value in np.unique(numbers[numbers % 1 > 0]).tolist())

    def _check_coding(self, cells: Cells) -> None:
        """An answer outside the classes is no label, unless it may stand for a class that is never given."""
        never_given = set(self.classes) - set(cells.meanings)
        habitual = cells.counts >= _HABITUAL_SHARE * len(cells.codes)
        suspects = [
            value
            for value, is_habitual in zip(cells.meanings, habitual, strict=True)
            if value not in (*self.classes, UNCLASSIFIED) and (is_habitual or isinstance(value, float))
        ]
        numbers = np.array([isinstance(value, float) and value not in self.classes for value in cells.meanings], bool)
        is_other_scale = numbers.sum() > 2 or cells.counts[numbers].sum() > _OTHER_SCALE_SHARE * len(cells.codes)
        if len(never_given) == len(self.classes) or (never_given and suspects) or is_other_scale:
            differs = [value not in (*self.classes, UNCLASSIFIED) for value in cells.meanings]
            raise coding_error(self.name, self.class_names, cells, differs)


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
