"""One side of a formula as matrices, ready for any values of the labels to be put in their place.

A label with classes gives one matrix for each class, which is weighted by the probability of that class. Interactions
and transforms are thus exact for soft predictions too. Only a numeric label needs the formula to be evaluated again.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import compress, product
from typing import NamedTuple, Protocol

import numpy as np

from debiasbench.core.records.arrays import Floats, Ints
from debiasbench.core.records.labels import Label, LabelValues
from debiasbench.core.records.matrix import Matrix


class WeightedMatrix(NamedTuple):
    probability: Floats | None  # (1, rows): that each row has this x, or None if that is certain
    matrix: Matrix


class Reevaluator(Protocol):
    """Computes one side of a formula again, for new values of its numeric labels."""

    def take(self, rows: Ints) -> "Reevaluator": ...

    def matrices(self, values: LabelValues) -> Iterator[Floats]: ...


@dataclass(frozen=True)
class Expansion:
    """One side of a formula, evaluated for every combination of its labels' classes."""

    names: tuple[str, ...]  # of its columns
    labels: tuple[Label, ...]
    evaluator: Reevaluator | None  # It is kept only where a numeric label needs it again.
    matrices: tuple[Matrix, ...]
    basis: Floats  # The matrices hold basis′x in place of the formula's row x.
    is_labelled: tuple[bool, ...]  # for each column, whether a label enters it

    @cached_property
    def labelled_names(self) -> set[str]:
        """The columns that a label enters."""
        return set(compress(self.names, self.is_labelled))

    def in_basis(self, basis: Floats) -> "Expansion":
        """The same as `rotated`, without any matrices that a numeric label went into."""
        reusable = self.matrices if self.evaluator is None else ()
        return replace(self, matrices=reusable).rotated(basis)

    def rotated(self, rotation: Floats) -> "Expansion":
        """The same with each row x replaced by rotation′x."""
        matrices = tuple(Matrix(rotation.T @ matrix.distinct, matrix.index) for matrix in self.matrices)
        return replace(self, basis=self.basis @ rotation, matrices=matrices)

    def take(self, rows: Ints | None) -> "Expansion":
        evaluator = self.evaluator
        if evaluator is not None and rows is not None:
            evaluator = evaluator.take(rows)
        matrices = tuple([matrix.take(rows) for matrix in self.matrices])
        return Expansion(self.names, self.labels, evaluator, matrices, self.basis, self.is_labelled)

    def weighted(self, values: LabelValues) -> list[WeightedMatrix]:
        """The matrix of each combination of classes, with its probability under these values of the labels."""
        matrices = self.matrices
        if self.labels and self.evaluator is not None:
            matrices = tuple(Matrix(self.basis.T @ array) for array in self.evaluator.matrices(values))
        by_label = [np.split(values[label.name], len(label.classes), axis=-2) for label in self.labels if label.classes]
        if not by_label:
            return [WeightedMatrix(None, matrices[0])]
        probabilities = [reduce(np.multiply, combination) for combination in product(*by_label)]
        return list(map(WeightedMatrix, probabilities, matrices))

    def average(self, values: LabelValues, factor: Floats | None = None) -> Floats:
        """The expected x as (columns, rows), multiplied from the left by `factor` if there is one."""
        total = None
        for probability, matrix in self.weighted(values):
            x = matrix.values if factor is None else matrix.expand(factor @ matrix.distinct)
            if probability is not None:
                x = probability * x
            total = x if total is None else total + x
        assert total is not None
        return total

    def columns(self, values: LabelValues, most: int | None = None) -> Floats:
        """The expected x in the formula's own units, or its first `most` columns.

        They are rounded to ten digits, so that the way back from the basis leaves a dummy at exactly 0 and 1.
        """
        inverse = np.linalg.inv(self.basis)[:, :most]
        magnitudes = np.log10(np.linalg.norm(inverse, axis=0))
        last_digits = 10 ** np.floor(magnitudes - 10)[:, None]
        columns = self.average(values, inverse.T / last_digits)
        columns.round(out=columns)
        columns *= last_digits
        return columns
