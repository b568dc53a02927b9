"""A model with its x and y."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle

import numpy as np

from debiasbench.core.adapters.model import Model
from debiasbench.core.errors import find_name
from debiasbench.core.records.arrays import Floats, Ints, take
from debiasbench.core.records.expansion import Expansion, WeightedMatrix
from debiasbench.core.records.labels import LabelValues
from debiasbench.core.records.matrix import Matrix


@dataclass(slots=True, eq=False)
class Observations:
    """The x and y of some rows, under some values of the labels.

    If those values have a leading axis of cross-fitting splits, then so have y and the matrices' probabilities.
    """

    matrices: list[WeightedMatrix]
    y: Floats  # (1, rows), or (classes − 1, rows) without the reference class
    on_experts: bool = False  # True if they are the expert rows of a table that has other rows too

    def take(self, expert_rows: Ints, known: tuple[Matrix, ...]) -> "Observations":
        """The expert rows. Their matrices are `known`, unless a numeric label went into them."""
        matrices = known or [matrix.take(expert_rows) for _, matrix in self.matrices]
        probabilities = [take(probability, expert_rows) for probability, _ in self.matrices]
        y = self.y.take(expert_rows, axis=-1)
        return Observations(list(map(WeightedMatrix, probabilities, matrices)), y, on_experts=True)

    @property
    def n_splits(self) -> int:
        for array in self.y, self.matrices[0].probability:
            if array is not None and array.ndim == 3:
                return len(array)
        return 1

    def split(self, number: int) -> "Observations":
        """The observations of one cross-fitting split."""

        def of_split(array: Floats) -> Floats:
            return array[number] if array.ndim == 3 else array

        matrices = [WeightedMatrix(None if p is None else of_split(p), matrix) for p, matrix in self.matrices]
        return Observations(matrices, of_split(self.y), self.on_experts)


@dataclass(frozen=True)
class Outcome:
    """The left side of a formula as the model's y: one number, or a probability for each class after the first."""

    source: str | Floats | Expansion  # a label's name, known values, or an expression
    classes: tuple[str, ...] = ()
    coding: Floats | None = None  # the number that each class stands for, where y is that number
    offset: Floats | None = None  # what fixed effects take from y

    @property
    def labels(self) -> tuple[str, ...]:
        if isinstance(self.source, Expansion):
            return tuple(label.name for label in self.source.labels)
        return (self.source,) if isinstance(self.source, str) else ()

    @property
    def is_one_of_several(self) -> bool:
        """Whether y stands for one class of a label that has more than two."""
        is_bare_label = isinstance(self.source, str) and self.offset is None
        return is_bare_label and self.coding is not None and self.coding.size > 2

    def take(self, rows: Ints | None) -> "Outcome":
        source = self.source
        if isinstance(source, Expansion):
            source = source.take(rows)
        elif not isinstance(source, str):
            source = take(source, rows)
        return Outcome(source, self.classes, self.coding, take(self.offset, rows))

    def values(self, labels: LabelValues) -> Floats:
        """y under these values of the labels, as (1, rows) or (classes − 1, rows)."""
        if isinstance(self.source, Expansion):
            y = self.source.average(labels)
        else:
            y = labels[self.source] if isinstance(self.source, str) else self.source
            if self.coding is not None:
                y = self.coding @ y
            elif self.classes:
                y = y[..., 1:, :]
        return y if self.offset is None else y - self.offset


@dataclass(frozen=True)
class Design:
    """A model with its outcome and regressors.

    The solver works on orthonormal combinations of the formula's columns. Its coefficients are called θ.
    """

    model: Model
    outcome: Outcome
    regressors: Expansion
    terms: tuple[str, ...]
    targets: tuple[str, ...]  # the terms that the question is about; in a trial, the treatment alone
    to_formula: Floats  # the matrix that turns θ into the terms' values
    scales: Floats  # the root mean square of each term's column
    weights: Floats | None = None  # (1, rows): survey weights with a mean of one, which multiply every score
    aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # each column's factors, and its variables
    subset: str | None = None  # the label that is 1 on the rows inside the question. It multiplies every score too.

    @property
    def predictors(self) -> int:
        """The number of linear predictors."""
        return self.model.predictors(self.outcome.classes)

    @property
    def reevaluates(self) -> bool:
        """Whether new label values mean evaluating the formula again."""
        sides = self.regressors, self.outcome.source
        return any(isinstance(side, Expansion) and side.evaluator is not None for side in sides)

    @property
    def has_known_rows(self) -> bool:
        """Whether every row's x and weight are known without an expert."""
        return not self.regressors.labels and self.subset is None

    def row_weights(self, values: LabelValues) -> Floats | None:
        """(1, rows): each row's survey weight, times its chance of being inside the subset. None stands for ones."""
        if self.subset is None:
            return self.weights
        inside = values[self.subset][..., 1:, :]
        return inside if self.weights is None else inside * self.weights

    def to_theta(self, coefficients: Floats) -> Floats:
        """From the terms' values to the solver's."""
        return np.linalg.solve(self.to_formula, coefficients)

    def take(self, rows: Ints | None) -> "Design":
        return replace(
            self,
            outcome=self.outcome.take(rows),
            regressors=self.regressors.take(rows),
            weights=take(self.weights, rows),
        )

    def observations(self, values: LabelValues, on_experts: bool = False) -> Observations:
        """Every row's x and y with these values in place of the labels."""
        return Observations(self._matrices(values), self.outcome.values(values), on_experts)

    def with_outcome(self, y: Floats) -> Observations:
        """Every row's x with any y. That needs `has_known_rows`."""
        return Observations(self._matrices({}), y)

    def _matrices(self, values: LabelValues) -> list[WeightedMatrix]:
        """A row's weight multiplies its score just as a class's probability does, so the two are held as one."""
        matrices = self.regressors.weighted(values)
        weights = self.row_weights(values)
        if weights is None:
            return matrices
        return [WeightedMatrix(weights if p is None else p * weights, matrix) for p, matrix in matrices]

    def model_outcome(self, y: Floats) -> Floats:
        """The outcome in the shape that a `Model` takes: (rows,), or (rows, classes) with the first class."""
        return np.vstack([1 - y.sum(axis=0), y]).T if self.model.has_classes else y[0]

    def find_terms(self, names: Iterable[str]) -> list[str]:
        """The terms that these names mean. A variable's name stands for its dummies, and for each class's term."""
        meanings = self.term_names()
        terms = []
        for name in names:
            terms += meanings[find_name("term", name, meanings)]
        return list(dict.fromkeys(terms))

    def term_names(self) -> dict[str, list[str]]:
        """Every name for one term or for several."""
        meanings = {term: [term] for term in self.terms}
        for term, column in zip(self.terms, cycle(self.regressors.names)):
            # With classes, the terms repeat the columns for each class, after its name.
            is_of_class = term.endswith(f":{column}") and (self.predictors > 1 or term not in self.regressors.names)
            name = column if is_of_class else term
            for alias in dict.fromkeys([*self.aliases.get(name, ()), name]):
                if alias not in self.terms:
                    meanings.setdefault(alias, []).append(term)
        return meanings

    def terms_along(self, direction: Floats) -> list[str]:
        """The terms that move most along a direction of θ. A direction of x is one of the first linear predictor."""
        direction = np.pad(direction, (0, len(self.terms) - len(direction)))
        return largest(self.to_formula @ direction * self.scales, list(self.terms))


def largest(loadings: Floats, names: list[str]) -> list[str]:
    """The names with large loadings, largest first. The intercept is named only if it is alone."""
    sizes = np.abs(loadings)
    order = np.argsort(-sizes, kind="stable")
    large = [names[place] for place in order if sizes[place] > 0.01 * sizes.max()]
    return [name for name in large if name != "Intercept"] or large


def first_slope(terms: Sequence[str]) -> list[str]:
    """The first term that is no intercept, or with several classes, that term of each. A mean has only its own."""
    intercepts = [term for term in terms if term.rpartition(":")[2] == "Intercept"]
    slopes = [term for term in terms if term not in intercepts]
    if not slopes:
        return list(terms)
    class_prefixes = [term.removesuffix("Intercept") for term in intercepts] or [""]
    column = slopes[0].removeprefix(class_prefixes[0])
    wanted = [prefix + column for prefix in class_prefixes]
    return [term for term in slopes if term in wanted]
