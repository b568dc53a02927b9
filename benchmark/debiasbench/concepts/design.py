"""A formula turned into matrices once, so that any label values can be put in its place cheaply.

A categorical label on the right side gives one matrix per class, each weighted by the probability of
that class. Interactions and transforms are thus exact for soft predictions too. Only a numeric label
inside a term needs the formula to be evaluated again.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import product, starmap
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from formulaic.errors import FormulaicError

from debiasbench.concepts.arrays import Floats, Ints, take
from debiasbench.concepts.cells import row_name
from debiasbench.concepts.formula import Side, quote, term_columns, variables
from debiasbench.concepts.labels import Label
from debiasbench.concepts.matrix import Matrix
from debiasbench.concepts.scores import Part
from debiasbench.errors import InputError, SingularError, listing

LabelValues = Mapping[str, Floats]

MAX_COEFFICIENTS = 2_000
MAX_VALUES = 500_000_000  # rows × terms
MAX_CLASS_COMBINATIONS = 100
_QR_ROWS = 20_000
_WELL_APART = 1e-6  # the least eigenvalue of the columns' cosines


@dataclass(frozen=True)
class Expansion:
    """One side of a formula, evaluated for every combination of its labels' classes."""

    spec: Any  # a formulaic ModelSpec
    labels: tuple[Label, ...]
    frame: pd.DataFrame | None  # the other columns; kept only where a numeric label needs them again
    matrices: tuple[Matrix, ...]
    basis: Floats
    is_labelled: tuple[bool, ...]  # for each column, whether a label enters it

    @classmethod
    def build(cls, side: Side, frame: pd.DataFrame, labels: Mapping[str, Label]) -> "Expansion":
        """`frame` holds valid values in its label columns; they fix levels and the state of transforms."""
        frame = frame[list(side.columns)]
        used = tuple(labels[name] for name in side.columns if name in labels)
        if prod(len(label.classes) or 1 for label in used) > MAX_CLASS_COMBINATIONS:
            raise InputError(f"The labels have over {MAX_CLASS_COMBINATIONS} combinations of classes.")
        observed = _evaluate(side.terms, frame)
        spec, arrays = observed.model_spec, [np.asarray(observed, dtype=float).T]
        _check_row_by_row(spec, frame, used, side)
        if any(label.classes for label in used):
            del observed, arrays  # as large as the table
            arrays = _evaluate_classes(spec, frame, used)
        others = frame.drop(columns=[label.name for label in used])
        has_quantity = any(not label.classes for label in used)
        matrices = tuple(map(Matrix.find_repeats, arrays))
        is_labelled = tuple(
            any(name in labels for name in term_columns(term)) for term, _, columns in spec.structure for _ in columns
        )
        return cls(spec, used, others if has_quantity else None, matrices, np.eye(len(arrays[0])), is_labelled)

    @cached_property
    def names(self) -> list[str]:
        return [re.sub(r"(\[(?:T\.)?-?\d+)\.0\]", r"\1]", name) for name in self.spec.column_names]

    def in_basis(self, basis: Floats) -> "Expansion":
        """The same with each row x replaced by basis′x. Drops matrices that numeric labels went into."""
        kept = self.matrices if self.frame is None else ()
        return replace(self, basis=basis, matrices=tuple(Matrix(basis.T @ m.distinct, m.index) for m in kept))

    def take(self, rows: Ints | None) -> "Expansion":
        frame = self.frame if self.frame is None or rows is None else self.frame.iloc[rows]
        matrices = tuple([matrix.take(rows) for matrix in self.matrices])
        return Expansion(self.spec, self.labels, frame, matrices, self.basis, self.is_labelled)

    def weighted(self, values: LabelValues) -> list[tuple[Floats | None, Matrix]]:
        """Each class combination's probability per row (None if there is just one), and its matrix."""
        matrices = self.matrices
        if not self.labels:
            return [(None, matrices[0])]
        if self.frame is not None:
            quantities = {label.name: values[label.name][0] for label in self.labels if not label.classes}
            arrays = _evaluate_classes(self.spec, self.frame.assign(**quantities), self.labels)
            matrices = tuple(Matrix(self.basis.T @ array) for array in arrays)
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
        names = regressors.names
        terms = [f"{c}:{name}" for c in outcome.classes[1:] for name in names] if per_class else names
        if len(terms) > MAX_COEFFICIENTS:
            raise InputError(f"The model has {len(terms):,} coefficients; the limit is {MAX_COEFFICIENTS:,}.")
        basis, scales = _orthonormal_basis(regressors.matrices, names)
        lines = max(1, len(outcome.classes) - 1)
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
        return any(isinstance(side, Expansion) and side.frame is not None for side in sides)

    def terms_along(self, direction: Floats) -> list[str]:
        """The terms that move most along a direction of the solver's coefficients."""
        return _largest(self.to_formula @ direction * self.scales, list(self.terms))


def _evaluate(terms: Any, frame: pd.DataFrame) -> Any:
    try:
        with np.errstate(all="ignore"):
            matrix = terms.get_model_matrix(frame, context={}, output="numpy", na_action="ignore")
    except (FormulaicError, ValueError, TypeError) as error:
        hint = " A category is no number: write d:x for I(d*x), or I((d == 'a')*x)." * ("category" in str(error))
        raise InputError(f"Cannot evaluate the formula: {error}{hint}") from error
    invalid = ~np.isfinite(np.asarray(matrix, dtype=float))
    if invalid.any():
        column = invalid.any(axis=0).argmax()
        raise InputError(
            f"The term {matrix.model_spec.column_names[column]!r} is not a finite number in "
            f"{row_name(frame, invalid[:, column])}. Correct the row, or change the term."
        )
    return matrix


def _check_row_by_row(spec: Any, frame: pd.DataFrame, labels: tuple[Label, ...], side: Side) -> None:
    """A label's mean, spread or rank over the table is unknown until every row is labelled."""
    for name in (label.name for label in labels if label.name in side.computed):
        looks_around = any(name in variables(call) for call in spec.transform_state if not call.startswith("C("))
        column, kept = frame[name], np.arange(len(frame)) < min(len(frame) // 4, 200)
        ends = column.sort_values().iloc[[0, -1]]
        with np.errstate(all="ignore"):
            low, high = (
                spec.get_model_matrix(frame.assign(**{name: column.where(kept, end)}), context={}, na_action="ignore")
                for end in ends
            )
        if looks_around or not np.allclose(np.asarray(low, float)[kept], np.asarray(high, float)[kept]):
            raise InputError(
                f"The formula uses a statistic of all of {name!r}, such as its mean or rank, which experts know "
                f"for some rows only. Use fixed numbers instead, as in I(({quote(name)} - 3) / 2)."
            )


def _evaluate_classes(spec: Any, frame: pd.DataFrame, labels: tuple[Label, ...]) -> list[Floats]:
    constants = [
        [
            (label.name, label.column(np.broadcast_to(line[:, None], (len(line), len(frame)))))
            for line in np.eye(len(label.classes))
        ]
        for label in labels
        if label.classes
    ]
    return [np.asarray(_evaluate(spec, frame.assign(**dict(c))), dtype=float).T for c in product(*constants)]


def _orthonormal_basis(matrices: tuple[Matrix, ...], names: list[str]) -> tuple[Floats, Floats]:
    """The change of basis that makes the columns orthonormal, and the columns' scales."""
    triangle = _triangle(matrices)
    scales = np.linalg.norm(triangle, axis=0)
    _, lengths, directions = np.linalg.svd(triangle / np.where(scales > 0, scales, 1))
    if lengths[-1] < 1e-11:
        at_fault = _largest(directions[-1], names)
        problem = "are collinear; drop one of them" if len(at_fault) > 1 else "is constant; drop it"
        raise InputError(f"{SingularError.kind.capitalize()}: {listing(at_fault)} {problem}.")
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
