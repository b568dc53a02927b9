"""An equation's summands, merged by design matrix.

With the score x(y − μ), any weighted sum of scores on one matrix is x(target − weight · μ), however many summands
went into it. It thus costs the solver no more than one of them.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from debiasbench.core.records.arrays import Floats, Ints, PerRow
from debiasbench.core.records.design import Design
from debiasbench.core.records.equation import Summand
from debiasbench.core.records.matrix import Matrix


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
            return Part(self.matrix, self.weight, self.target, self.scale + other.scale, self.mixing, self.on_experts)
        weight = net(self.weight * self.scale, other.weight * other.scale)
        target = self.target * self.scale + other.target * other.scale
        return Part(self.matrix, weight, target, 1.0, self.mixing, self.on_experts)

    def residuals(self, mu: Floats, expert_rows: Ints) -> Floats:
        """What multiplies each row's x, given μ on the matrix's distinct rows."""
        residuals = self._own_residuals(self.matrix.expand(mu))
        if self.extra:  # the weights are added first, so that those that cancel leave nothing of a huge μ
            weight = self.weight.take(expert_rows, axis=-1) if isinstance(self.weight, np.ndarray) else self.weight
            own = Part(self.matrix, weight, self.target.take(expert_rows, axis=-1), self.scale, None, True)
            values = own.plus(self.extra)._own_residuals(self.matrix.expand(mu, expert_rows))
            residuals = with_splits_of(values, residuals)
            residuals[..., expert_rows] = values
        return residuals

    def _own_residuals(self, mu: Floats) -> Floats:
        is_plain = not isinstance(self.weight, np.ndarray) and self.weight == 1
        residuals = self.target - (mu if is_plain else self.weight * mu)
        if self.scale != 1:
            residuals *= self.scale
        return residuals

    def mix(self, vector: Floats) -> Floats:
        return vector if self.mixing is None else vector @ self.mixing.T


def merged(summands: list[Summand], design: Design, mean: Callable[[Matrix, Floats], Floats]) -> list[Part]:
    """The parts, with those on all rows first. `mean` gives μ at some θ, for summands that are frozen there."""
    parts: dict[tuple[bool, object, int], Part] = {}
    is_shared = bool(design.regressors.matrices)  # if not, a numeric label gave each summand matrices of its own
    for summand in summands:
        data, factor = summand.data, summand.weight
        for place, (probability, matrix) in enumerate(data.matrices):
            weight: PerRow = 1.0 if probability is None else probability
            target, scale = data.y if probability is None else probability * data.y, 1.0
            if summand.frozen_at is not None:
                weight, target = 0.0, target - weight * matrix.expand(mean(matrix, summand.frozen_at))
            if isinstance(factor, np.ndarray):
                weight, target = weight * np.atleast_2d(factor), target * factor
            else:
                scale = factor
            part = Part(matrix, weight, target, scale, summand.mixing, data.on_experts)
            key = data.on_experts, place if is_shared else matrix, id(summand.mixing)
            parts[key] = parts[key].plus(part) if key in parts else part
    on_all = {key: part for key, part in parts.items() if not part.on_experts}
    for (_, place_or_matrix, mixing), part in on_all.items():
        part.extra = parts.pop((True, place_or_matrix, mixing), None)
    return [*on_all.values(), *(part for part in parts.values() if part.on_experts)]


def net(first: PerRow, second: PerRow) -> PerRow:
    """The sum of two weights. Shares that cancel give exactly zero, or a huge μ would make something of the rest."""
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return first + second
    return first + second if abs(first + second) > 1e-9 * abs(first) else 0.0


def with_splits_of(values: Floats, array: Floats) -> Floats:
    """The array, repeated for each split if only the values have splits."""
    return np.repeat(array[None], len(values), axis=0) if values.ndim > array.ndim else array
