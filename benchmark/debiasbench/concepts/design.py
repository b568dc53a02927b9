"""A formula turned into matrices once, so that any label values can be put in its place cheaply.

A categorical label on the right side gives one matrix per class, each weighted by the probability of
that class. Interactions and transforms are thus exact for soft predictions too. Only a numeric label
inside a term needs the formula to be evaluated again.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import product, starmap
from typing import Any, Protocol

import numpy as np

from debiasbench.concepts.arrays import Floats, Ints, take
from debiasbench.concepts.labels import Label
from debiasbench.concepts.matrix import Matrix
from debiasbench.concepts.scores import Part
from debiasbench.errors import InputError, listing
from debiasbench.limits import check_size

LabelValues = Mapping[str, Floats]

_QR_ROWS = 20_000
_WELL_APART = 1e-6  # the least eigenvalue of the columns' cosines


class CollinearError(InputError):
    """Some of a formula's columns are constant or collinear over the whole table."""

    def __init__(self, columns: list[str]) -> None:
        problem = "are collinear; drop one of them" if len(columns) > 1 else "is constant; drop it"
        super().__init__(f"Singular design: {listing(columns)} {problem}.")
        self.columns = columns


class Evaluator(Protocol):
    """Computes one side of a formula again, for new values of its numeric labels."""

    def take(self, rows: Ints) -> "Evaluator": ...

    def matrices(self, values: LabelValues) -> Iterator[Floats]: ...


@dataclass(frozen=True)
class Expansion:
    """One side of a formula, evaluated for every combination of its labels' classes."""

    names: tuple[str, ...]  # of its columns
    labels: tuple[Label, ...]
    evaluator: Evaluator | None  # kept only where a numeric label needs it again
    matrices: tuple[Matrix, ...]
    basis: Floats
    is_labelled: tuple[bool, ...]  # for each column, whether a label enters it

    def in_basis(self, basis: Floats) -> "Expansion":
        """The same with each row x replaced by basis′x. Drops matrices that numeric labels went into."""
        kept = self.matrices if self.evaluator is None else ()
        return replace(self, basis=basis, matrices=tuple(Matrix(basis.T @ m.distinct, m.index) for m in kept))

    def take(self, rows: Ints | None) -> "Expansion":
        evaluator = self.evaluator if self.evaluator is None or rows is None else self.evaluator.take(rows)
        matrices = tuple([matrix.take(rows) for matrix in self.matrices])
        return Expansion(self.names, self.labels, evaluator, matrices, self.basis, self.is_labelled)

    def weighted(self, values: LabelValues) -> list[tuple[Floats | None, Matrix]]:
        """Each class combination's probability per row (None if there is just one), and its matrix."""
        matrices = self.matrices
        if not self.labels:
            return [(None, matrices[0])]
        if self.evaluator is not None:
            matrices = tuple(Matrix(self.basis.T @ array) for array in self.evaluator.matrices(values))
        classes = [np.split(values[label.name], len(label.classes), axis=-2) for label in self.labels if label.classes]
        if not classes:
            return [(None, matrices[0])]
        return [(reduce(np.multiply, lines), m) for lines, m in zip(product(*classes), matrices, strict=True)]

    def columns(self, values: LabelValues, most: int | None = None) -> Floats:
        """The averaged matrix in the formula's own units, without the rounding noise of the way back."""
        inverse = np.linalg.inv(self.basis)[:, :most]
        steps = 10 ** np.floor(np.log10(np.linalg.norm(inverse, axis=0)) - 10)[:, None]
        columns = self.average(values, inverse.T / steps)
        return np.multiply(columns.round(out=columns), steps, out=columns)

    @cached_property
    def labelled_names(self) -> set[str]:
        """The columns that a label enters."""
        return {name for name, is_labelled in zip(self.names, self.is_labelled, strict=True) if is_labelled}

    def average(self, values: LabelValues, factor: Floats | None = None) -> Floats:
        """The matrix averaged over the labels' classes, and multiplied by `factor` if there is one."""

        def own(share: Floats | None, matrix: Matrix) -> Floats:
            lines = matrix.values if factor is None else matrix.expand(factor @ matrix.distinct)
            return lines if share is None else share * lines

        return reduce(np.add, starmap(own, self.weighted(values)))


@dataclass(frozen=True)
class Outcome:
    """The left side of a formula as the model's y: one line, or one per class after the reference."""

    source: str | Floats | Expansion  # a label's name, known values, or an expression
    classes: tuple[str, ...] = ()
    coding: Floats | None = None  # the number that each class stands for, where y is that number

    def take(self, rows: Ints | None) -> "Outcome":
        if isinstance(self.source, str):
            return self
        source = self.source.take(rows) if isinstance(self.source, Expansion) else take(self.source, rows)
        return replace(self, source=source)

    def values(self, labels: LabelValues) -> Floats:
        if isinstance(self.source, Expansion):
            return self.source.average(labels)
        lines = labels[self.source] if isinstance(self.source, str) else self.source
        if self.coding is not None:
            return self.coding @ lines
        return lines[..., 1:, :] if self.classes else lines

    @property
    def labels(self) -> tuple[str, ...]:
        if isinstance(self.source, Expansion):
            return tuple(label.name for label in self.source.labels)
        return (self.source,) if isinstance(self.source, str) else ()


@dataclass(frozen=True)
class Design:
    """Outcome and regressors. The regressors are held with orthonormal columns, which the solver needs."""

    outcome: Outcome
    regressors: Expansion
    terms: tuple[str, ...]
    to_formula: Floats  # turns the solver's coefficients into the formula's
    scales: Floats  # root mean square of each term's column
    ones: Floats  # as a line: the solver's coefficients that come closest to a linear predictor of one

    @classmethod
    def build(cls, outcome: Outcome, regressors: Expansion, per_class: bool) -> "Design":
        names = list(regressors.names)
        terms = [f"{c}:{name}" for c in outcome.classes[1:] for name in names] if per_class else names
        lines = max(1, len(outcome.classes) - 1)
        distinct_rows = sum(matrix.distinct.shape[1] for matrix in regressors.matrices)
        check_size(distinct_rows, lines * (lines + 1) // 2, f"a weight for each pair of {lines + 1} classes")
        basis, scales = _orthonormal_basis(regressors.matrices, names)
        to_formula = np.kron(np.eye(lines), basis)
        ones = np.mean([m.distinct_sums(m.shares) for m in regressors.matrices], axis=0) @ basis
        return cls(outcome, regressors.in_basis(basis), tuple(terms), to_formula, np.tile(scales, lines), ones)

    def take(self, rows: Ints | None) -> "Design":
        outcome, regressors = self.outcome.take(rows), self.regressors.take(rows)
        return Design(outcome, regressors, self.terms, self.to_formula, self.scales, self.ones)

    def parts(self, values: LabelValues) -> list[Part]:
        """Each row's score with these values in place of the labels."""
        y = self.outcome.values(values)
        return [
            Part(matrix, 1.0, y) if share is None else Part(matrix, share, share * y)
            for share, matrix in self.regressors.weighted(values)
        ]

    @property
    def reevaluates(self) -> bool:
        """Whether new label values mean evaluating the formula again."""
        sides = self.regressors, self.outcome.source
        return any(isinstance(side, Expansion) and side.evaluator is not None for side in sides)

    def terms_along(self, direction: Floats) -> list[str]:
        """The terms that move most along a direction of the solver's coefficients."""
        return _largest(self.to_formula @ direction * self.scales, list(self.terms))


def _orthonormal_basis(matrices: tuple[Matrix, ...], names: list[str]) -> tuple[Floats, Floats]:
    """The change of basis that makes the columns orthonormal, and the columns' scales."""
    triangle = _triangle(matrices)
    scales = np.linalg.norm(triangle, axis=0)
    _, lengths, directions = np.linalg.svd(triangle / np.where(scales > 0, scales, 1))
    if lengths[-1] < 1e-11:
        raise CollinearError(_largest(directions[-1], names))
    return np.linalg.inv(triangle), scales


def _triangle(matrices: tuple[Matrix, ...]) -> Floats:
    """The R of a QR decomposition. Cross-products give it far sooner, but lose digits on nearly collinear columns."""
    with np.errstate(all="ignore"):
        gram = np.mean([matrix.mean_gram for matrix in matrices], axis=0)
        scales = np.sqrt(gram.diagonal())
        cosines = gram / scales / scales[:, None]
    if np.isfinite(cosines).all() and scales.min() > 1e-100 and np.linalg.eigvalsh(cosines)[0] > _WELL_APART:
        return np.linalg.cholesky(cosines).T * scales
    triangle: Any = np.zeros_like(gram)
    for matrix in matrices:
        shares = matrix.shares / len(matrices)
        for start in range(0, shares.shape[1], _QR_ROWS):
            block = slice(start, start + _QR_ROWS)
            weighted = matrix.distinct[:, block] * np.sqrt(shares[:, block])
            triangle = np.linalg.qr(np.vstack([triangle, weighted.T]), mode="r")
    return triangle


def _largest(loadings: Floats, names: list[str]) -> list[str]:
    size = np.abs(loadings)
    large = [names[i] for i in np.argsort(-size, kind="stable") if size[i] > 0.01 * size.max()]
    return [name for name in large if name != "Intercept"] or large
