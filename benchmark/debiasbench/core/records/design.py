"""A model's x and y, ready for any values of the labels to be put in their place.

A categorical label on the right side gives one matrix per class, each weighted by the probability of
that class. Interactions and transforms are thus exact for soft predictions too. Only a numeric label
inside a term needs the formula to be evaluated again.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import cycle, product, starmap
from typing import Protocol

import numpy as np

from debiasbench.core.adapters.model import Model
from debiasbench.core.errors import find_name
from debiasbench.core.records.arrays import Floats, Ints, take
from debiasbench.core.records.labels import Label
from debiasbench.core.records.matrix import Matrix

LabelValues = Mapping[str, Floats]  # for each label, (classes, rows) probabilities or (1, rows) numbers
WeightedMatrix = tuple[Floats | None, Matrix]  # each row's probability of having this x, or None if it is certain


@dataclass(slots=True, eq=False)
class Observations:
    """The x and y of some rows, under some values of the labels."""

    matrices: list[WeightedMatrix]
    y: Floats  # (1, rows), or (classes − 1, rows) without the reference class
    on_experts: bool = False  # True if they are the expert rows of a table that has other rows too

    def take(self, expert_rows: Ints, known: tuple[Matrix, ...]) -> "Observations":
        """The expert rows. Their matrices are `known`, unless a numeric label went into them."""
        matrices = known or [matrix.take(expert_rows) for _, matrix in self.matrices]
        probabilities = [take(probability, expert_rows) for probability, _ in self.matrices]
        return Observations(list(zip(probabilities, matrices, strict=True)), self.y.take(expert_rows, axis=-1), True)

    @property
    def n_splits(self) -> int:
        return max(len(a) if a is not None and a.ndim == 3 else 1 for a in (self.y, self.matrices[0][0]))

    def split(self, number: int) -> "Observations":
        """The observations of one cross-fitting split, where the label values had a leading axis of splits."""
        matrices = [(p[number] if p is not None and p.ndim == 3 else p, matrix) for p, matrix in self.matrices]
        return Observations(matrices, self.y[number] if self.y.ndim == 3 else self.y, self.on_experts)


class Reevaluator(Protocol):
    """Computes one side of a formula again, for new values of its numeric labels."""

    def take(self, rows: Ints) -> "Reevaluator": ...

    def matrices(self, values: LabelValues) -> Iterator[Floats]: ...


@dataclass(frozen=True)
class Expansion:
    """One side of a formula, evaluated for every combination of its labels' classes."""

    names: tuple[str, ...]  # of its columns
    labels: tuple[Label, ...]
    evaluator: Reevaluator | None  # kept only where a numeric label needs it again
    matrices: tuple[Matrix, ...]
    basis: Floats
    is_labelled: tuple[bool, ...]  # for each column, whether a label enters it

    def in_basis(self, basis: Floats) -> "Expansion":
        """The same with each row x replaced by basis′x. Drops matrices that numeric labels went into."""
        return replace(self, matrices=self.matrices if self.evaluator is None else ()).turned(basis)

    def turned(self, turn: Floats) -> "Expansion":
        """The same in another basis, with each row x replaced by turn′x."""
        matrices = tuple(Matrix(turn.T @ matrix.distinct, matrix.index) for matrix in self.matrices)
        return replace(self, basis=self.basis @ turn, matrices=matrices)

    def take(self, rows: Ints | None) -> "Expansion":
        evaluator = self.evaluator if self.evaluator is None or rows is None else self.evaluator.take(rows)
        matrices = tuple([matrix.take(rows) for matrix in self.matrices])
        return Expansion(self.names, self.labels, evaluator, matrices, self.basis, self.is_labelled)

    def weighted(self, values: LabelValues) -> list[WeightedMatrix]:
        """Each class combination's probability per row (None if there is just one), and its matrix."""
        matrices = self.matrices
        if not self.labels:
            return [(None, matrices[0])]
        if self.evaluator is not None:
            matrices = tuple(Matrix(self.basis.T @ array) for array in self.evaluator.matrices(values))
        classes = [np.split(values[label.name], len(label.classes), axis=-2) for label in self.labels if label.classes]
        if not classes:
            return [(None, matrices[0])]
        return [(reduce(np.multiply, own), m) for own, m in zip(product(*classes), matrices, strict=True)]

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
            x = matrix.values if factor is None else matrix.expand(factor @ matrix.distinct)
            return x if share is None else share * x

        return reduce(np.add, starmap(own, self.weighted(values)))


@dataclass(frozen=True)
class Outcome:
    """The left side of a formula as the model's y: one number, or a probability for each class after the first."""

    source: str | Floats | Expansion  # a label's name, known values, or an expression
    classes: tuple[str, ...] = ()
    coding: Floats | None = None  # the number that each class stands for, where y is that number
    offset: Floats | None = None  # what fixed effects take from y

    def take(self, rows: Ints | None) -> "Outcome":
        source = self.source
        if not isinstance(source, str):
            source = source.take(rows) if isinstance(source, Expansion) else take(source, rows)
        return Outcome(source, self.classes, self.coding, take(self.offset, rows))

    def values(self, labels: LabelValues) -> Floats:
        if isinstance(self.source, Expansion):
            values = self.source.average(labels)
        else:
            values = labels[self.source] if isinstance(self.source, str) else self.source
            values = self.coding @ values if self.coding is not None else values[..., bool(self.classes) :, :]
        return values if self.offset is None else values - self.offset

    @property
    def is_one_of_several(self) -> bool:
        """Whether y stands for one class of a label that has more than two."""
        return self.coding is not None and self.coding.size > 2 and isinstance(self.source, str) and self.offset is None

    @property
    def labels(self) -> tuple[str, ...]:
        if isinstance(self.source, Expansion):
            return tuple(label.name for label in self.source.labels)
        return (self.source,) if isinstance(self.source, str) else ()


@dataclass(frozen=True)
class Design:
    """A model with its outcome and regressors. The regressors are held with orthonormal columns, for the solver."""

    model: Model
    outcome: Outcome
    regressors: Expansion
    terms: tuple[str, ...]
    targets: tuple[str, ...]  # the terms that the question is about; in a trial, the treatment alone
    to_formula: Floats  # turns the solver's coefficients θ into the terms' values
    scales: Floats  # root mean square of each term's column
    weights: Floats | None = None  # (1, rows): survey weights, with a mean of one. They multiply every score.
    aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # each column's factors, and its variables

    def take(self, rows: Ints | None) -> "Design":
        outcome, regressors = self.outcome.take(rows), self.regressors.take(rows)
        weights = take(self.weights, rows)
        return replace(self, outcome=outcome, regressors=regressors, weights=weights)

    def observations(self, values: LabelValues, on_experts: bool = False) -> Observations:
        """Every row's x and y with these values in place of the labels."""
        return Observations(self._matrices(values), self.outcome.values(values), on_experts)

    def without_outcome(self, rows: int) -> Observations:
        """Every row's x, with zeros for y. No label may be among the regressors."""
        return Observations(self._matrices({}), np.zeros((max(1, len(self.outcome.classes) - 1), rows)))

    def _matrices(self, values: LabelValues) -> list[WeightedMatrix]:
        matrices, weights = self.regressors.weighted(values), self.weights
        return matrices if weights is None else [(weights if p is None else p * weights, m) for p, m in matrices]

    def model_outcome(self, y: Floats) -> Floats:
        """The outcome in the shape that a `Model` takes: (rows,), or (rows, classes) with the first class."""
        return np.vstack([1 - y.sum(axis=0), y]).T if self.model.has_classes else y[0]

    @property
    def predictors(self) -> int:
        return self.model.predictors(self.outcome.classes)

    @property
    def reevaluates(self) -> bool:
        """Whether new label values mean evaluating the formula again."""
        sides = self.regressors, self.outcome.source
        return any(isinstance(side, Expansion) and side.evaluator is not None for side in sides)

    def in_first_predictor(self, direction: Floats) -> Floats:
        """A direction of x as a direction of θ."""
        return np.pad(direction, (0, len(self.terms) - len(direction)))

    def find_terms(self, names: Iterable[str]) -> list[str]:
        """The terms that these names mean. A variable's name stands for its dummies, and for each class's term."""
        meanings = self.term_names()
        return list(dict.fromkeys(term for name in names for term in meanings[find_name("term", name, meanings)]))

    def term_names(self) -> dict[str, list[str]]:
        """Every name for one term or for several."""
        meanings = {term: [term] for term in self.terms}
        for term, column in zip(self.terms, cycle(self.regressors.names)):
            # With classes, the terms repeat the columns for each, after its name.
            is_of_class = term.endswith(f":{column}") and (self.predictors > 1 or term not in self.regressors.names)
            name = column if is_of_class else term
            for alias in dict.fromkeys([*self.aliases.get(name, ()), name]):
                if meanings.get(alias) != [alias]:
                    meanings.setdefault(alias, []).append(term)
        return meanings

    def terms_along(self, direction: Floats) -> list[str]:
        """The terms that move most along a direction of θ."""
        return largest(self.to_formula @ direction * self.scales, list(self.terms))


def largest(loadings: Floats, names: list[str]) -> list[str]:
    """The names with large loadings, largest first. The intercept is named only if it is alone."""
    size = np.abs(loadings)
    large = [names[i] for i in np.argsort(-size, kind="stable") if size[i] > 0.01 * size.max()]
    return [name for name in large if name != "Intercept"] or large


def first_slope(terms: Sequence[str]) -> list[str]:
    """The first term that is no intercept, or with several classes, that term of each. A mean has only its own."""
    prefixes = [term.removesuffix("Intercept") for term in terms if term.rpartition(":")[2] == "Intercept"]
    slopes = [term for term in terms if term.rpartition(":")[2] != "Intercept"]
    if not slopes:
        return list(terms)
    column = slopes[0].removeprefix(prefixes[0]) if prefixes else slopes[0]
    return [term for term in slopes if term in [prefix + column for prefix in prefixes or [""]]]
