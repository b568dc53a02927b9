"""Estimating equations, as methods write them: weighted sums of the model's scores ψ(θ) over rows.

Nothing is computed here. An equation only records which rows, labels and weights go into it, so one that is written
for a logit serves every model. Label values may have a leading axis of cross-fitting splits, which makes several
equations in one.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from debiasbench.core.records.arrays import Floats, Ints, PerRow
from debiasbench.core.records.design import Design, Observations
from debiasbench.core.records.labels import LabelValues

_MIXED_OPERANDS = "Take .mean() of both sides before adding them, or of neither."


@dataclass(slots=True)
class Frame:
    """The sampling frame: what solving an equation needs to know about the sample."""

    design: Design
    n_total: int
    expert_rows: Ints
    gold_values: LabelValues
    probabilities: Floats | None  # π on every row, or None if it is n/N throughout
    clusters: Ints | None
    strata: Ints | None


@dataclass(slots=True)
class Summand:
    """The sum Σᵢ weightᵢ · mixing · ψ(θ; xᵢ, yᵢ), over all rows or over the expert rows."""

    data: Observations
    weight: PerRow = 1.0
    mixing: Floats | None = None  # a square matrix that multiplies each score
    frozen_at: Floats | None = None  # a θ at which the scores stay, whatever θ the equation is evaluated at

    def times(self, factor: PerRow) -> "Summand":
        return Summand(self.data, self.weight * factor, self.mixing, self.frozen_at)

    def mixed(self, mixing: Floats) -> "Summand":
        return replace(self, mixing=mixing if self.mixing is None else mixing @ self.mixing)


@dataclass(slots=True)
class Equation:
    """A sum of scores, as a function of θ. Equations can be added, subtracted, scaled and multiplied by a matrix."""

    __array_ufunc__ = None  # This lets `array * equation` and `array @ equation` reach the methods below.

    frame: Frame
    summands: list[Summand]
    is_two_sample: bool  # whether labelled and unlabelled rows count as two samples of fixed size

    def __add__(self, other: "Equation") -> "Equation":
        if not isinstance(other, Equation):
            raise TypeError(_MIXED_OPERANDS)
        return Equation(self.frame, self.summands + other.summands, self.is_two_sample or other.is_two_sample)

    def __sub__(self, other: "Equation") -> "Equation":
        return self + other * -1.0

    def __mul__(self, factor: PerRow) -> "Equation":
        return Equation(self.frame, _times(self.summands, factor, self.frame), self.is_two_sample)

    __rmul__ = __mul__

    def __rmatmul__(self, mixing: Floats) -> "Equation":
        """Multiply by a square matrix, in the units of `Root.row_scores`."""
        return replace(self, summands=[summand.mixed(mixing) for summand in self.summands])

    @property
    def n_splits(self) -> int:
        return max(summand.data.n_splits for summand in self.summands)

    def split(self, number: int) -> "Equation":
        """The single equation of one split."""
        summands = [replace(summand, data=summand.data.split(number)) for summand in self.summands]
        return replace(self, summands=summands)


@dataclass(slots=True)
class Weights:
    """A mean over rows. A row's weight in it is `of_all`, plus `of_experts` if it is an expert row."""

    frame: Frame
    of_all: PerRow | None
    of_experts: PerRow | None
    is_two_sample: bool

    @property
    def shares(self) -> Floats:
        """Each row's weight."""
        shares = np.full(self.frame.n_total, 0.0 if self.of_all is None else self.of_all)
        if self.of_experts is not None:
            shares[self.frame.expert_rows] += self.of_experts
        return shares

    def is_same(self, other: "Weights") -> bool:
        def agree(first: Any, second: Any) -> bool:
            return first is second or np.array_equal(first, second)

        return agree(self.of_all, other.of_all) and agree(self.of_experts, other.of_experts)


@dataclass(slots=True)
class Scores:
    """One score for each row of a group of rows. Their `mean()` is an equation."""

    __array_ufunc__ = None

    rows: Weights
    on_all: list[Summand]  # empty if the group has expert rows only
    on_experts: list[Summand]  # the same scores again, if the expert rows have a weight of their own

    def __add__(self, other: "Scores") -> "Scores":
        if not isinstance(other, Scores):
            raise TypeError(_MIXED_OPERANDS)
        if not self.rows.is_same(other.rows):
            raise TypeError("These scores are on different rows. Take .mean() of each first.")
        return Scores(self.rows, self.on_all + other.on_all, self.on_experts + other.on_experts)

    def __sub__(self, other: "Scores") -> "Scores":
        return self + other * -1.0

    def __mul__(self, factor: PerRow) -> "Scores":
        frame = self.rows.frame
        return Scores(self.rows, _times(self.on_all, factor, frame), _times(self.on_experts, factor, frame))

    __rmul__ = __mul__

    @property
    def summands(self) -> list[Summand]:
        """The rows' scores, each once and without the weights of the mean."""
        return self.on_all or self.on_experts

    def mean(self) -> Equation:
        rows, summands = self.rows, []
        if rows.of_all is not None:
            summands += [summand.times(rows.of_all) for summand in self.on_all]
        if rows.of_experts is not None:
            summands += [summand.times(rows.of_experts) for summand in self.on_experts]
        return Equation(rows.frame, summands, rows.is_two_sample)


def _times(summands: list[Summand], factor: PerRow, frame: Frame) -> list[Summand]:
    """Multiply by a number, or by one for each row of the table."""
    if isinstance(factor, np.ndarray) and factor.size == 1:
        factor = factor.item()
    on_experts = factor[..., frame.expert_rows] if isinstance(factor, np.ndarray) else factor
    return [summand.times(on_experts if summand.data.on_experts else factor) for summand in summands]
