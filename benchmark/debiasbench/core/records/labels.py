"""Labels as numbers: each class's probability on every row, or one number for a quantity."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from debiasbench.core.records.arrays import Bools, Floats, Ints, take

Meaning = float | str  # a class as a number or a case-folded word, however it was typed
LabelValues = Mapping[str, Floats]  # for each label, (classes, rows) probabilities or (1, rows) numbers

UNCLASSIFIED = "unclassified"
NOT_CODABLE = "not codable"  # An expert's cell that puts its row outside the question.


@dataclass(frozen=True)
class Label:
    """How a variable is coded. A quantity has no classes. Otherwise the first class is the reference."""

    name: str
    classes: tuple[Meaning, ...] = ()
    class_names: tuple[str, ...] = ()
    undrawn: tuple[Meaning, ...] = ()  # the classes that only annotators or a factor's levels show
    scale: tuple[float, float] | None = None  # a quantity's ends, if they were declared

    @property
    def is_number(self) -> bool:
        """Whether a formula can use it as a number, as it can 0/1, or only through dummies."""
        has_words = any(isinstance(meaning, str) for meaning in self.classes)
        return not has_words and list(self.classes) == sorted(self.classes)

    @property
    def scored_class(self) -> int:
        """Which of two classes an annotator's probability is for: the larger number, or the word coded 1."""
        are_numbers = all(isinstance(meaning, float) for meaning in self.classes)
        return 0 if are_numbers and not self.is_number else 1


@dataclass(frozen=True)
class Answers:
    """One annotator's answers for one label."""

    given: Floats  # (classes or 1, rows), with zeros where there is no usable answer
    answered: Bools
    levels: Ints | None  # the class given, with one more level for no answer; None for numbers
    is_rescaled: bool = False  # whether they were given on another scale, and stretched over the experts'

    def take(self, rows: Ints | None) -> "Answers":
        return Answers(take(self.given, rows), take(self.answered, rows), take(self.levels, rows), self.is_rescaled)

    @cached_property
    def values(self) -> Floats:
        """The answers, with the annotator's own class shares or mean where it gave none."""
        if self.answered.all():
            return take(self.given, None)
        means = self.given.sum(axis=1, keepdims=True) / max(self.answered.sum(), 1)
        return take(np.where(self.answered, self.given, means), None)


def each_class(classes: int, rows: int) -> list[Floats]:
    """A label's values if all rows had the first class, then if all had the second, and so on."""
    return [np.broadcast_to(indicator[:, None], (classes, rows)) for indicator in np.eye(classes)]
