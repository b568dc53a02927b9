"""An equation's summands, merged by design matrix.

With the score x(y − μ), any weighted sum of scores on one matrix is x(target − weight · μ), however many summands
went into it. It thus costs the solver no more than one of them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from debiasbench.core.records.arrays import Floats, Ints, PerRow, group_sums
from debiasbench.core.records.design import Design
from debiasbench.core.records.equation import Summand
from debiasbench.core.records.matrix import Matrix

Mean = Callable[[Matrix, Floats], Floats]  # μ on a matrix's distinct rows, at some θ


@dataclass(slots=True)
class Part:
    """The scores scale · mixing · x(target − weight · μ) on one design matrix."""

    matrix: Matrix
    weight: PerRow  # a number, or (1, rows)
    target: Floats  # (predictors, rows)
    scale: float
    mixing: Floats | None
    on_experts: bool
    extra: "Part | None" = None  # what the expert rows add to a part on all rows

    def plus(self, other: "Part") -> "Part":
        if self.target is other.target and self.weight is other.weight:
            return replace(self, scale=self.scale + other.scale)
        weight = _net(self.weight * self.scale, other.weight * other.scale)
        target = self.target * self.scale + other.target * other.scale
        return Part(self.matrix, weight, target, 1.0, self.mixing, self.on_experts)

    def mix(self, vector: Floats) -> Floats:
        return vector if self.mixing is None else vector @ self.mixing.T

    def distinct_weights(self, expert_rows: Ints) -> PerRow:
        """What multiplies μ on each of the matrix's distinct rows, with what the expert rows add."""
        matrix = self.matrix
        weight = self.weight * self.scale
        added = self.extra.weight * self.extra.scale if self.extra else 0.0
        is_even = not isinstance(weight, np.ndarray)
        if not isinstance(added, np.ndarray) and not added:
            return weight if is_even and matrix.index is None else matrix.collapse(weight)
        if is_even:
            added = _net(weight, added) - weight
        added = added * np.ones((1, len(expert_rows)))
        if matrix.index is not None:
            return matrix.collapse(weight) + group_sums(added, matrix.index[expert_rows], matrix.n_distinct)
        totals = with_splits_of(added, matrix.collapse(weight))
        totals[..., expert_rows] += added
        return totals

    def residuals(self, mu: Floats, expert_rows: Ints) -> Floats:
        """What multiplies each row's x, given μ on the matrix's distinct rows."""
        residuals = self._residuals(self.matrix.expand(mu))
        if self.extra:
            # The weights are added first, so that those that cancel leave nothing of a huge μ.
            combined = self._on(expert_rows).plus(self.extra)
            of_experts = combined._residuals(self.matrix.expand(mu, expert_rows))
            residuals = with_splits_of(of_experts, residuals)
            residuals[..., expert_rows] = of_experts
        return residuals

    def _on(self, rows: Ints) -> "Part":
        weight = self.weight.take(rows, axis=-1) if isinstance(self.weight, np.ndarray) else self.weight
        return Part(self.matrix, weight, self.target.take(rows, axis=-1), self.scale, None, on_experts=True)

    def _residuals(self, mu: Floats) -> Floats:
        if isinstance(self.weight, np.ndarray) or self.weight != 1:
            mu = self.weight * mu
        residuals = self.target - mu
        if self.scale != 1:
            residuals *= self.scale
        return residuals


def merged(summands: list[Summand], design: Design, mean: Mean) -> list[Part]:
    """The parts, with those on all rows first. `mean` is needed for summands that are frozen."""
    # Summands have the same matrices, class by class, unless a numeric label gave each its own.
    share_matrices = bool(design.regressors.matrices)
    on_all: dict[tuple[int | Matrix, bytes | None], Part] = {}
    on_experts: dict[tuple[int | Matrix, bytes | None], Part] = {}
    for summand in summands:
        parts = on_experts if summand.data.on_experts else on_all
        mixing = None if summand.mixing is None else summand.mixing.tobytes()
        for place, part in enumerate(_parts_of(summand, mean)):
            key = place if share_matrices else part.matrix, mixing
            parts[key] = parts[key].plus(part) if key in parts else part
    for key, part in on_all.items():
        part.extra = on_experts.pop(key, None)
    return [*on_all.values(), *on_experts.values()]


def _parts_of(summand: Summand, mean: Mean) -> Iterator[Part]:
    """One for each class of the labels among the regressors."""
    data = summand.data
    for probability, matrix in data.matrices:
        weight: PerRow = 1.0 if probability is None else probability
        target = data.y if probability is None else probability * data.y
        if summand.frozen_at is not None:
            target = target - weight * matrix.expand(mean(matrix, summand.frozen_at))
            weight = 0.0
        factor = summand.weight
        if isinstance(factor, np.ndarray):
            yield Part(matrix, weight * np.atleast_2d(factor), target * factor, 1.0, summand.mixing, data.on_experts)
        else:
            yield Part(matrix, weight, target, factor, summand.mixing, data.on_experts)


def with_splits_of(values: Floats, array: Floats) -> Floats:
    """The array, repeated for each split if only the values have splits."""
    return np.repeat(array[None], len(values), axis=0) if values.ndim > array.ndim else array


def _net(first: PerRow, second: PerRow) -> PerRow:
    """The sum of two weights. Shares that cancel give exactly zero, or a huge μ would make something of the rest."""
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return first + second
    return first + second if abs(first + second) > 1e-9 * abs(first) else 0.0
