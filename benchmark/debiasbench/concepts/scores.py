"""The algebra in which methods write their estimating equations.

Every model's score is x(y − μ(x′θ)). A weighted sum of scores on one design matrix is therefore
x(target − weight · μ(x′θ)), however many sums went into it, and costs the solver no more than one.
What concerns the expert rows alone is held on those rows alone, so most sums never touch the whole table.
Arrays may have a leading axis of splits, which makes several equations that are solved together.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from debiasbench.concepts.arrays import Floats, Ints, PerRow
from debiasbench.concepts.matrix import Matrix

if TYPE_CHECKING:
    from debiasbench.concepts.rows import Rows
    from debiasbench.concepts.sample import Sample


@dataclass(slots=True)
class Part:
    """The scores scale · x(target − weight · μ) on one design matrix, of all rows or of the expert rows."""

    matrix: Matrix
    weight: PerRow  # a number, or (1, rows)
    target: Floats  # (outcome lines, rows)
    scale: float = 1.0
    mixing: Floats | None = None  # a square matrix that multiplies each score

    def times(self, factor: PerRow) -> "Part":
        if isinstance(factor, np.ndarray):
            return Part(self.matrix, self.weight * np.atleast_2d(factor), self.target * factor, self.scale, self.mixing)
        return Part(self.matrix, self.weight, self.target, self.scale * factor, self.mixing)

    def plus(self, other: "Part") -> "Part":
        if self.target is other.target and self.weight is other.weight:
            return Part(self.matrix, self.weight, self.target, self.scale + other.scale, self.mixing)
        weight = net(self.weight * self.scale, other.weight * other.scale)
        return Part(self.matrix, weight, self.target * self.scale + other.target * other.scale, 1.0, self.mixing)

    def take(self, rows: Ints, matrix: Matrix) -> "Part":
        """The part on some of its rows, whose matrix is given."""
        weight = self.weight.take(rows, axis=-1) if isinstance(self.weight, np.ndarray) else self.weight
        return Part(matrix, weight, self.target.take(rows, axis=-1), self.scale, self.mixing)

    def residuals(self, mu: Floats) -> Floats:
        """What multiplies each row's x."""
        is_plain = not isinstance(self.weight, np.ndarray) and self.weight == 1
        residuals = self.target - (mu if is_plain else self.weight * mu)
        if self.scale != 1:
            residuals *= self.scale
        return residuals

    def mix(self, scores: Floats) -> Floats:
        return scores if self.mixing is None else self.mixing @ scores


Block = tuple[Part, Part | None]  # a part, and what the expert rows add to it if it is on all rows


def net(first: PerRow, second: PerRow) -> PerRow:
    """The sum of two weights. Shares that cancel give exactly zero, or a huge μ would make something of the rest."""
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return first + second
    return first + second if abs(first + second) > 1e-9 * abs(first) else 0.0


def _times(parts: list[Part], factor: PerRow, sample: "Sample") -> list[Part]:
    """By a number, or by one for each row of the table."""
    if not isinstance(factor, np.ndarray) or factor.size == 1:
        number = factor.item() if isinstance(factor, np.ndarray) else factor
        return [part.times(number) for part in parts]
    return [part.times(factor[..., sample.expert_rows] if sample.is_on_experts(part) else factor) for part in parts]


def _sum(first: list[Part], second: list[Part]) -> list[Part]:
    parts = first.copy()
    for part in second:
        for place, same in enumerate(parts):
            if same.matrix is part.matrix and same.mixing is part.mixing:
                parts[place] = same.plus(part)
                break
        else:
            parts.append(part)
    return parts


@dataclass(slots=True)
class Equation:
    """A sum of scores, as a function of θ. `solve` finds where it is zero."""

    __array_ufunc__ = None  # lets `array * equation` and `array @ equation` reach the methods below

    sample: "Sample"
    parts: list[Part]
    stratified: bool  # whether labelled and unlabelled rows count as two samples of fixed size

    def __add__(self, other: "Equation") -> "Equation":
        if not isinstance(other, Equation):
            raise TypeError("Take .mean() of both sides before adding them, or of neither.")
        return Equation(self.sample, _sum(self.parts, other.parts), self.stratified or other.stratified)

    def __sub__(self, other: "Equation") -> "Equation":
        return self + other * -1.0

    def __mul__(self, factor: PerRow) -> "Equation":
        return Equation(self.sample, _times(self.parts, factor, self.sample), self.stratified)

    __rmul__ = __mul__

    def __rmatmul__(self, mixing: Floats) -> "Equation":
        """Multiply by a square matrix, in the units of `Root.row_scores`."""
        parts = [
            Part(p.matrix, p.weight, p.target, p.scale, mixing if p.mixing is None else mixing @ p.mixing)
            for p in self.parts
        ]
        return Equation(self.sample, parts, self.stratified)

    def blocks(self) -> list[Block]:
        if len(self.parts) == 1:
            return [(self.parts[0], None)]
        sample, blocks = self.sample, []
        on_experts = {(part.matrix, id(part.mixing)): part for part in self.parts if sample.is_on_experts(part)}
        for part in self.parts:
            if not sample.is_on_experts(part):
                matrix = sample.expert_matrices.get(part.matrix) if on_experts else None
                blocks.append((part, on_experts.pop((matrix, id(part.mixing)), None) if matrix else None))
        return [*blocks, *((part, None) for part in on_experts.values())]

    def splits(self) -> list["Equation"]:
        """The single equations that this one holds."""
        counts = [len(part.target) for part in self.parts if part.target.ndim == 3]

        def one(part: Part, split: int) -> Part:
            arrays: list[Any] = [part.weight, part.target]
            weight, target = (array[split] if getattr(array, "ndim", 0) == 3 else array for array in arrays)
            return Part(part.matrix, weight, target, part.scale, part.mixing)

        return [
            Equation(self.sample, [one(part, split) for part in self.parts], self.stratified)
            for split in range(max(counts, default=1))
        ]


@dataclass(slots=True)
class Scores:
    """One score for each row of a group of rows."""

    __array_ufunc__ = None

    rows: "Rows"
    on_all: list[Part]  # empty if the group has expert rows only
    on_experts: list[Part]  # the same scores again, if the expert rows have a share of their own

    def __add__(self, other: "Scores") -> "Scores":
        if not isinstance(other, Scores):
            raise TypeError("Take .mean() of both sides before adding them, or of neither.")
        if not self.rows.is_same(other.rows):
            raise TypeError("These scores are on different rows. Take .mean() of each first.")
        return Scores(self.rows, _sum(self.on_all, other.on_all), _sum(self.on_experts, other.on_experts))

    def __sub__(self, other: "Scores") -> "Scores":
        return self + other * -1.0

    def __mul__(self, factor: PerRow) -> "Scores":
        return Scores(self.rows, *(_times(parts, factor, self.rows.sample) for parts in (self.on_all, self.on_experts)))

    __rmul__ = __mul__

    def blocks(self) -> list[Block]:
        return [(part, None) for part in self.on_all or self.on_experts]

    def mean(self) -> Equation:
        rows = self.rows
        parts = [part.times(rows.of_all) for part in self.on_all if rows.of_all is not None]
        parts += [part.times(rows.of_experts) for part in self.on_experts if rows.of_experts is not None]
        return Equation(rows.sample, parts, rows.stratified)
