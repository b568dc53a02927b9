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
from debiasbench.core.notes import spell
from debiasbench.core.records.arrays import Floats, Ints
from debiasbench.core.records.labels import Label
from debiasbench.questions.formula.expressions import Expression
from debiasbench.questions.formula.terms import Side, Term
from debiasbench.questions.formula.values import Basis, Categories, FormulaValue, as_number, column_value, has_rows

_MOST_CROSSED = 10  # more categorical factors in one term have more cells than a model may have coefficients


@dataclass(frozen=True)
class Evaluator:
    """All that does not depend on a label is computed once, on the whole table, and kept in `known`.

    A covariate's mean or rank thus stays that of the whole table when only some rows are taken.
    """

    side: Side  # reads the labels and `known` alone
    known: Mapping[str, FormulaValue]
    index: pd.Index
    labels: tuple[Label, ...]
    spec: Any  # a formulaic ModelSpec, which fixes the levels and the columns

    @classmethod
    def build(
        cls,
        side: Side,
        frame: pd.DataFrame,
        labels: Mapping[str, Label],
        values: Mapping[str, Floats],
        predictors: int = 1,
    ) -> tuple["Evaluator", list[Floats]]:
        """The evaluator and its `matrices` for these valid values of the labels. The model has `predictors` of each."""
        used = tuple(labels[name] for name in side.columns if name in labels)
        if (cases := prod(len(label.classes) or 1 for label in used)) > MAX_CLASS_COMBINATIONS:
            raise InputError(f"The labels have over {MAX_CLASS_COMBINATIONS} combinations of classes.")
        side, known = _with_known_parts(side, frame, labels)
        intercept = [Factor("1", eval_method="literal")]
        terms = [FormulaicTerm([Factor(n, eval_method="lookup") for n in term] or intercept) for term in side.terms]
        spec = ModelSpec(SimpleFormula(terms, _ordering="none"), output="numpy", na_action="ignore")
        evaluator = cls(side, known, frame.index, used, spec)
        factors = evaluator._factors({label.name: label_value(label, values[label.name]) for label in used})
        _check_width(side.terms, factors, len(frame), cases, predictors)
        evaluator = replace(evaluator, spec=evaluator._coded(factors, slice(1)).model_spec)
        if cases == 1:
            return evaluator, [evaluator._matrix(factors)]
        del factors  # they are as large as the table
        return evaluator, list(evaluator.matrices(values))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.spec.column_names)

    @property
    def is_labelled(self) -> tuple[bool, ...]:
        """For each column, whether a label enters it."""
        entered = [any(c not in self.known for c in self.side.term_columns(term)) for term in self.side.terms]
        return tuple(flag for flag, own in zip(entered, self.spec.structure, strict=True) for _ in own.columns)

    def take(self, rows: Ints) -> "Evaluator":
        known = {name: value[rows] if has_rows(value) else value for name, value in self.known.items()}
        return replace(self, known=known, index=self.index[rows])

    def matrices(self, values: Mapping[str, Floats]) -> Iterator[Floats]:
        """A (columns, rows) matrix for each combination of the labels' classes, with these values of the others."""
        options = [
            [Categories(np.full(len(self.index), i), label.class_names, None, label.is_number) for i in classes]
            if (classes := range(len(label.classes)))
            else [values[label.name][0]]
            for label in self.labels
        ]
        for chosen in product(*options):
            factors = self._factors({label.name: value for label, value in zip(self.labels, chosen, strict=True)})
            yield self._matrix(factors)

    def empty_cell(self, columns: Collection[str]) -> str | None:
        """A combination of levels that no row has, in an interaction that one of these columns belongs to."""
        for term, own in zip(self.side.terms, self.spec.structure, strict=True):
            factors = {name: self.side.factors[name] for name in term}
            if len(term) < 2 or set(own.columns).isdisjoint(columns):
                continue
            values = {name: self.known[f.value] for name, f in factors.items() if f.value in self.known}
            crossed = {
                name: Categories.of(value)
                for name, value in values.items()
                if isinstance(value, Categories) or (isinstance(value, np.ndarray) and len(np.unique(value)) == 2)
            }
            if not 1 < len(crossed) <= _MOST_CROSSED:
                continue
            counts = np.zeros([len(factor.levels) for factor in crossed.values()], dtype=bool)
            counts[tuple(factor.codes for factor in crossed.values())] = True
            if len(empty := np.argwhere(~counts)):
                cell = " and ".join(
                    f"{n} = {f.levels[i]!r}" for (n, f), i in zip(crossed.items(), empty[0], strict=True)
                )
                others = f" (and {len(empty) - 1:,} more like it)" * (len(empty) > 1)
                return f"The interaction {':'.join(term)!r} has an empty cell: no row has {cell}{others}."
        return None

    def _factors(self, labels: Mapping[str, FormulaValue]) -> dict[str, FormulaValue]:
        factors = {}
        for name, factor in self.side.factors.items():
            if not has_rows(value := factor.compute({**self.known, **labels})):
                raise InputError(f"The term {name!r} has no value of its own on each row. Drop it.")
            is_number = isinstance(value, np.ndarray) or (isinstance(value, Categories) and value.is_number)
            factors[name] = as_number(value) if is_number else value
        return factors

    def _matrix(self, factors: Mapping[str, FormulaValue]) -> Floats:
        if all(isinstance(value, np.ndarray) for value in factors.values()):  # numbers need no coding
            matrix = np.ones((len(self.side.terms), len(self.index)))
            with np.errstate(all="ignore"):
                for column, term in zip(matrix, self.side.terms, strict=True):
                    for name in term:
                        column *= factors[name]
        else:
            matrix = np.asarray(self._coded(factors, slice(None)), dtype=float).T
        if (invalid := ~np.isfinite(matrix)).any():
            place = invalid.any(axis=1).argmax()
            raise InputError(
                f"The term {self.names[place]!r} is not a finite number in {self.index.name or 'row'} "
                f"{self.index[invalid[place].argmax()]}. Correct the row, or change the term."
            )
        return matrix

    def _coded(self, factors: Mapping[str, FormulaValue], rows: slice) -> Any:
        """formulaic's matrix for these rows. One row is enough to fix its columns, since the levels are given."""
        context = {name: self._for_formulaic(name, value[rows]) for name, value in factors.items()}
        try:
            with np.errstate(all="ignore"):
                return self.spec.get_model_matrix(pd.DataFrame(index=range(len(self.index))[rows]), context=context)
        except (FormulaicError, ValueError, TypeError, LookupError) as error:
            raise InputError(f"Cannot code the formula's factors: {error}. Check any contrasts in C().") from error

    def _for_formulaic(self, name: str, value: FormulaValue) -> Any:
        if isinstance(value, Basis):
            return FactorValues(dict(value.columns), metadata=value.metadata)
        if not isinstance(value, Categories):
            return value
        # formulaic would code a level that it has not seen before as the reference.
        levels = self.spec.encoder_state.get(name, (None, {}))[1].get("categories", value.levels)
        places = pd.Index(levels).get_indexer(value.levels)[value.codes]
        if places.min() < 0:
            level = value.levels[value.codes[places.argmin()]]
            raise InputError(f"{name} can be {spell(level)!r}, which it is on no expert row. Merge levels.")
        return C(pd.Categorical.from_codes(places, levels), value.contrasts)


def label_value(label: Label, values: Floats) -> FormulaValue:
    """A label's values (their likeliest class), as a formula reads them."""
    if not label.classes:
        return values[0]
    return Categories(values.argmax(axis=0), label.class_names, is_number=label.is_number)


def _with_known_parts(side: Side, frame: pd.DataFrame, labels: Collection[str]) -> tuple[Side, dict[str, FormulaValue]]:
    """Compute each largest part that holds no label, and put a name for its value in its place."""
    columns = {name: column_value(frame[name]) for name in side.columns if name not in labels}
    known: dict[str, FormulaValue] = {}

    def computed(part: Expression) -> Expression | None:
        if not part.columns or any(name in labels for name in part.columns):
            return None
        name = f"\0{len(known)}"  # no label is called this
        known[name] = part.compute(columns)
        held = sum(len(value.columns) for value in known.values() if isinstance(value, Basis))
        check_size(len(frame), held, f"{held:,} columns of splines")
        return replace(Expression.column(name), text=part.text)

    return side.substituted(computed), known


def _check_width(
    terms: tuple[Term, ...], factors: Mapping[str, FormulaValue], rows: int, cases: int, predictors: int
) -> None:
    """Count the columns that formulaic will make: a term also spans those of its margins that no earlier term has."""
    spanned: set[frozenset[str]] = set()
    widths = {}
    for term in terms:
        dummies = {n: len(factors[n].levels) - 1 for n in term if isinstance(factors[n], Categories)}
        if single := [name for name, count in dummies.items() if not count]:
            raise InputError(f"Singular design: {single[0]!r} is constant; drop it.")
        others = [name for name in term if name not in dummies]
        columns = prod(len(factors[name].columns) for name in others if isinstance(factors[name], Basis))
        widths[term] = 2 ** len(dummies)
        if len(dummies) <= _MOST_CROSSED:
            margins = [m for size in range(len(dummies) + 1) for m in combinations(dummies, size)]
            new = [margin for margin in margins if frozenset((*margin, *others)) not in spanned]
            spanned.update(frozenset((*margin, *others)) for margin in new)
            widths[term] = columns * sum(prod(dummies[name] for name in margin) for margin in new)
    widest, width = max(widths, key=widths.__getitem__), sum(widths.values())
    if width * predictors > MAX_COEFFICIENTS:
        raise InputError(
            f"The model has {width * predictors:,} coefficients, {widths[widest] * predictors:,} of them from "
            f"{':'.join(widest)!r}; the limit is {MAX_COEFFICIENTS:,}."
        )
    classes = f" for each of {cases * predictors:,} classes" * (cases * predictors > 1)
    check_size(rows, width * cases * predictors, f"{width:,} terms{classes}")
