"""One side of a formula as a matrix, for any values of its labels."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations, product
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from formulaic import FactorValues, ModelSpec, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser.types import Factor
from formulaic.parser.types import Term as FormulaicTerm
from formulaic.transforms import C

from debiasbench.core.errors import InputError
from debiasbench.core.limits import MAX_CLASS_COMBINATIONS, MAX_COEFFICIENTS, check_size
from debiasbench.core.records.arrays import Floats, Ints
from debiasbench.core.records.labels import Label
from debiasbench.questions.formula.expansion import Term
from debiasbench.questions.formula.expressions import Expression
from debiasbench.questions.formula.terms import Side
from debiasbench.questions.formula.values import Basis, Categories, FormulaValue, as_number, column_value, has_rows

_MOST_CROSSED = 10  # More categorical factors in one term have more cells than a model may have coefficients.


@dataclass(frozen=True)
class Evaluator:
    """Computes a side's columns from the labels' values.

    All that does not depend on a label is computed once, on the whole table, and kept in `known`. A covariate's mean
    or rank thus stays that of the whole table when only some rows are taken.
    """

    side: Side  # It reads the labels and `known` alone.
    known: Mapping[str, FormulaValue]
    index: pd.Index
    labels: tuple[Label, ...]
    spec: ModelSpec  # It fixes the levels and the columns.

    @classmethod
    def build(
        cls,
        side: Side,
        frame: pd.DataFrame,
        labels: Mapping[str, Label],
        values: Mapping[str, Floats],
        predictors: int = 1,
    ) -> tuple["Evaluator", list[Floats]]:
        """Return the evaluator, and its `matrices` for these valid values of the labels.

        `predictors` is the number of coefficients that the model gives each column, which counts toward the limits.
        """
        used = tuple(labels[name] for name in side.columns if name in labels)
        n_combinations = prod(len(label.classes) or 1 for label in used)
        if n_combinations > MAX_CLASS_COMBINATIONS:
            raise InputError(f"The labels have over {MAX_CLASS_COMBINATIONS} combinations of classes.")

        side, known = _with_known_parts(side, frame, labels)
        evaluator = cls(side, known, frame.index, used, _model_spec(side.terms))
        factors = evaluator._factors({label.name: label_value(label, values[label.name]) for label in used})
        _check_width(_widths(side.terms, factors), len(frame), n_combinations, predictors)

        first_row = evaluator._coded(factors, slice(1))  # One row fixes the columns, since the levels are given.
        evaluator = replace(evaluator, spec=first_row.model_spec)
        if n_combinations == 1:
            return evaluator, [evaluator._matrix(factors)]
        del factors  # They are as large as the table.
        return evaluator, list(evaluator.matrices(values))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.spec.column_names)

    @property
    def is_labelled(self) -> tuple[bool, ...]:
        """For each column, whether a label enters it."""
        flags: list[bool] = []
        for term, coding in zip(self.side.terms, self.spec.structure, strict=True):
            has_label = any(name not in self.known for name in self.side.term_columns(term))
            flags += [has_label] * len(coding.columns)
        return tuple(flags)

    def take(self, rows: Ints) -> "Evaluator":
        known = {name: value[rows] if has_rows(value) else value for name, value in self.known.items()}
        return replace(self, known=known, index=self.index[rows])

    def matrices(self, values: Mapping[str, Floats]) -> Iterator[Floats]:
        """Yield a (columns, rows) matrix for each combination of the labels' classes. Numeric labels take `values`."""
        options: dict[str, list[FormulaValue]] = {}
        for label in self.labels:
            if label.classes:
                options[label.name] = [
                    Categories(np.full(len(self.index), code), label.class_names, is_number=label.is_number)
                    for code in range(len(label.classes))
                ]
            else:
                options[label.name] = [values[label.name][0]]
        for combination in product(*options.values()):
            yield self._matrix(self._factors(dict(zip(options, combination, strict=True))))

    def empty_cell(self, columns: Collection[str]) -> str | None:
        """Describe a combination of levels that no row has, in an interaction that one of these columns belongs to."""
        for term, coding in zip(self.side.terms, self.spec.structure, strict=True):
            if len(term) < 2 or set(coding.columns).isdisjoint(columns):
                continue
            crossed = self._categorical_covariates(term)
            if not 1 < len(crossed) <= _MOST_CROSSED:
                continue
            has_row = np.zeros([len(factor.levels) for factor in crossed.values()], dtype=bool)
            has_row[tuple(factor.codes for factor in crossed.values())] = True
            empty = np.argwhere(~has_row)
            if len(empty):
                first = zip(crossed, empty[0], strict=True)
                cell = " and ".join(f"{name} = {crossed[name].levels[code]!r}" for name, code in first)
                others = f" (and {len(empty) - 1:,} more like it)" if len(empty) > 1 else ""
                return f"The interaction {':'.join(term)!r} has an empty cell: no row has {cell}{others}."
        return None

    def _categorical_covariates(self, term: Term) -> dict[str, Categories]:
        """Return the factors of a term that hold no label, and have levels or two values only."""
        found = {}
        for name in term:
            value = self.known.get(self.side.factors[name].value)
            is_binary = isinstance(value, np.ndarray) and len(np.unique(value)) == 2
            if is_binary or isinstance(value, Categories):
                found[name] = Categories.of(value)
        return found

    def _factors(self, labels: Mapping[str, FormulaValue]) -> dict[str, FormulaValue]:
        """Compute each factor for these values of the labels."""
        columns = {**self.known, **labels}
        factors = {}
        for name, factor in self.side.factors.items():
            value = factor.compute(columns)
            if not has_rows(value):
                raise InputError(f"The term {name!r} has no value of its own on each row. Drop it.")
            is_number = isinstance(value, np.ndarray) or (isinstance(value, Categories) and value.is_number)
            factors[name] = as_number(value) if is_number else value
        return factors

    def _matrix(self, factors: Mapping[str, FormulaValue]) -> Floats:
        """Multiply the factors out into a finite matrix of shape (columns, rows)."""
        if all(isinstance(value, np.ndarray) for value in factors.values()):  # Numbers need no coding.
            matrix = np.ones((len(self.side.terms), len(self.index)))
            with np.errstate(all="ignore"):
                for column, term in zip(matrix, self.side.terms, strict=True):
                    for name in term:
                        column *= factors[name]
        else:
            matrix = np.asarray(self._coded(factors, slice(None)), dtype=float).T

        is_finite = np.isfinite(matrix)
        if not is_finite.all():
            place, row = np.unravel_index(is_finite.argmin(), matrix.shape)
            raise InputError(
                f"The term {self.names[place]!r} is not a finite number in {self.index.name or 'row'} "
                f"{self.index[row]}. Correct the row, or change the term."
            )
        return matrix

    def _coded(self, factors: Mapping[str, FormulaValue], rows: slice) -> Any:
        """Return formulaic's model matrix for these rows."""
        context = {name: self._for_formulaic(name, value[rows]) for name, value in factors.items()}
        no_columns = pd.DataFrame(index=range(len(self.index))[rows])
        try:
            with np.errstate(all="ignore"):
                return self.spec.get_model_matrix(no_columns, context=context)
        except (FormulaicError, ValueError, TypeError, LookupError) as error:
            raise InputError(f"Cannot code the formula's factors: {error}. Check any contrasts in C().") from error

    def _for_formulaic(self, name: str, value: FormulaValue) -> Any:
        if isinstance(value, Basis):
            return FactorValues(dict(value.columns), metadata=value.metadata)
        if not isinstance(value, Categories):
            return value

        # formulaic would code a level that it has not seen before as the reference.
        _, state = self.spec.encoder_state.get(name, (None, {}))
        levels = state.get("categories", value.levels)
        codes = pd.Index(levels).get_indexer(value.levels)[value.codes]
        if codes.min() < 0:
            unseen = value.levels[value.codes[codes.argmin()]]
            raise InputError(f"{name} can be {unseen!r}, which it is on no expert row. Merge levels.")
        return C(pd.Categorical.from_codes(codes, levels), value.contrasts)


def label_value(label: Label, values: Floats) -> FormulaValue:
    """Return a label's values as a formula reads them: the numbers, or each row's likeliest class."""
    if not label.classes:
        return values[0]
    return Categories(values.argmax(axis=0), label.class_names, is_number=label.is_number)


def _model_spec(terms: tuple[Term, ...]) -> ModelSpec:
    """Describe the terms to formulaic. It looks each factor up by its name, and so evaluates no code."""
    formula = []
    for term in terms:
        factors = [Factor(name, eval_method="lookup") for name in term]
        formula.append(FormulaicTerm(factors or [Factor("1", eval_method="literal")]))
    return ModelSpec(SimpleFormula(formula, _ordering="none"), output="numpy", na_action="ignore")


def _with_known_parts(side: Side, frame: pd.DataFrame, labels: Collection[str]) -> tuple[Side, dict[str, FormulaValue]]:
    """Compute each largest part that holds no label, and put a name for its value in its place."""
    columns = {name: column_value(frame[name]) for name in side.columns if name not in labels}
    known: dict[str, FormulaValue] = {}

    def precompute(part: Expression) -> Expression | None:
        if not part.columns or any(name in labels for name in part.columns):
            return None
        name = f"\0{len(known)}"  # No label is called this.
        known[name] = part.compute(columns)
        n_spline_columns = sum(len(value.columns) for value in known.values() if isinstance(value, Basis))
        check_size(len(frame), n_spline_columns, f"{n_spline_columns:,} columns of splines")
        return replace(Expression.column(name), text=part.text)

    return side.substituted(precompute), known


def _widths(terms: tuple[Term, ...], factors: Mapping[str, FormulaValue]) -> dict[Term, int]:
    """Count the columns that formulaic will make for each term, before it allocates them.

    A term also spans those of its margins that no earlier term has: a:b spans 1, a and b. A margin has a column for
    each combination of its factors' dummies.
    """
    spanned: set[frozenset[str]] = set()
    widths = {}
    for term in terms:
        n_dummies = {name: len(factors[name].levels) - 1 for name in term if isinstance(factors[name], Categories)}
        for name, count in n_dummies.items():
            if not count:
                raise InputError(f"Singular design: {name!r} is constant; drop it.")
        if len(n_dummies) > _MOST_CROSSED:
            widths[term] = 2 ** len(n_dummies)  # This lower bound is over the limit already.
            continue

        numeric = frozenset(term).difference(n_dummies)
        n_numeric_columns = prod(len(factors[name].columns) for name in numeric if isinstance(factors[name], Basis))
        widths[term] = 0
        for size in range(len(n_dummies) + 1):
            for margin in combinations(n_dummies, size):
                if numeric.union(margin) not in spanned:
                    spanned.add(numeric.union(margin))
                    widths[term] += n_numeric_columns * prod(n_dummies[name] for name in margin)
    return widths


def _check_width(widths: Mapping[Term, int], n_rows: int, n_combinations: int, predictors: int) -> None:
    width = sum(widths.values())
    if width * predictors > MAX_COEFFICIENTS:
        widest = max(widths, key=widths.__getitem__)
        raise InputError(
            f"The model has {width * predictors:,} coefficients, {widths[widest] * predictors:,} of them from "
            f"{':'.join(widest)!r}; the limit is {MAX_COEFFICIENTS:,}."
        )
    n_copies = n_combinations * predictors
    classes = f" for each of {n_copies:,} classes" if n_copies > 1 else ""
    check_size(n_rows, width * n_copies, f"{width:,} terms{classes}")
