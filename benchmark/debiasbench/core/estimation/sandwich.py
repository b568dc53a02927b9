"""The root of an estimating equation, and its variance: the sandwich H⁻¹ (Σ m m′) H⁻¹′.

H is minus the Jacobian of the equation, and m is what one independent unit (a row, or a cluster) adds to the equation.
H⁻¹m is that unit's influence: its share of the estimate's error.
"""

from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from debiasbench.core.estimation.system import PlainSystem
from debiasbench.core.records.arrays import Floats, Ints, group_sums
from debiasbench.core.records.equation import Equation, Frame, Scores, Summand
from debiasbench.core.records.estimate import Estimate


class Moments(NamedTuple):
    """Weighted sums of rows' influences u. Each is (2, terms): over the u below zero, and over those above it."""

    sizes: Floats  # of |u|
    squares: Floats  # of u²


class Root:
    """A solved equation. Scores and influences have one column for each row or unit.

    The solver works on orthonormal columns, whose coefficients are `theta`. Scores are in those units, while
    `coefficients` and influences are in the formula's.
    """

    solves_splits_together: ClassVar[bool] = False  # whether `find` takes an equation with several splits

    def __init__(self, equation: Equation, theta: Floats) -> None:
        self.equation = equation
        self.frame = equation.frame
        self.theta = theta

    @classmethod
    def find(cls, equation: Equation, start: "Root | None") -> "Root":
        return cls(equation, PlainSystem(equation).solve(start.theta if start else None))

    @classmethod
    def at(cls, equation: Equation, theta: Floats) -> "Root":
        return cls(equation, theta)

    @property
    def coefficients(self) -> Floats:
        return self.theta @ self.frame.design.to_formula.T

    def estimate(self, influence: Floats | None = None) -> Estimate:
        """The coefficients with their sandwich covariance, or with that of the influences given."""
        terms = self.frame.design.terms
        if influence is not None:
            return Estimate(terms, self.coefficients, influence=influence, bread=self.bread)
        return Estimate(
            terms,
            self.coefficients,
            self.covariance(self.equation),
            influence=partial(self.influence, self.equation),
            bread=self.bread,
        )

    def covariance(self, equation: Equation) -> Floats:
        """The sandwich, as (terms, terms)."""
        return self.bread @ self.meat(equation) @ self.bread.mT

    @cached_property
    def hessian(self) -> Floats:
        """H at the root, as (terms, terms)."""
        return self._system.hessian_of(self.equation.summands, self.theta)

    @cached_property
    def bread(self) -> Floats:
        """H⁻¹, followed by the change from the solver's units to the formula's."""
        return self.frame.design.to_formula @ np.linalg.inv(self.hessian)

    def meat(self, equation: Equation) -> Floats:
        """Σ m m′ over the independent units, as (terms, terms)."""
        scores = self.unit_scores(equation)
        return scores @ scores.mT

    def unit_scores(self, equation: Equation) -> Floats:
        """m: what each independent unit adds to the equation, as (terms, units)."""
        frame = self.frame
        scores = self.row_scores(equation)
        if equation.is_two_sample:
            _centre_both_samples(scores, frame)
        sampled = [summand for summand in equation.summands if summand.data.on_experts]
        if frame.strata is not None and sampled:
            _centre_within_strata(scores, self._scores(sampled), frame.strata, frame)
        return by_unit(scores, frame)

    def influence(self, equation: Equation) -> Floats:
        """H⁻¹m: what each independent unit adds to the estimate's error through this equation."""
        return self.bread @ self.unit_scores(equation)

    def row_scores(self, scores: Scores | Equation) -> Floats:
        """Each row's score at this root. For scores of `sample.labelled`, the other rows have zeros."""
        in_group = self._scores(scores.summands)
        if in_group.shape[-1] == self.frame.n_total:
            return in_group
        in_table = np.zeros((*in_group.shape[:-1], self.frame.n_total))
        in_table[..., self.frame.expert_rows] = in_group
        return in_table

    def group_scores(self, scores: Scores) -> Floats:
        """Like `row_scores`, but scores of `sample.labelled` have a column for each expert row only."""
        return self._scores(scores.summands)

    def row_influence(self, scores: Scores | Equation) -> Floats:
        """H⁻¹ times `row_scores`."""
        return self.bread @ self.row_scores(scores)

    def comovement(self, first: Scores, second: Scores) -> float:
        """tr(H⁻¹ Cov(first, second) H⁻¹′), with the covariance taken over the rows of the scores' group."""
        u = self.bread @ self.group_scores(first)
        v = u if second is first else self.bread @ self.group_scores(second)
        return float(np.vdot(u, v) / u.shape[1] - u.mean(axis=1) @ v.mean(axis=1))

    def moments(
        self,
        bread: Floats,
        scores: Iterable[Scores],
        control: Scores | None,
        size_weights: Floats,
        square_weights: Floats,
    ) -> Moments:
        """The weighted sums of u = bread · (score − control), over the rows of a group and over these scores."""
        sizes, squares = np.zeros((2, 2, len(bread)))
        offset = self.group_scores(control) if control else 0
        for score in scores:
            u = bread @ (self.group_scores(score) - offset)
            for side, sign in enumerate([-1, 1]):
                part = np.maximum(sign * u, 0)
                sizes[side] += part @ size_weights
                squares[side] += np.square(part, out=part) @ square_weights
        return Moments(sizes, squares)

    def shift(self, equation: Equation) -> Floats:
        """H⁻¹ times an equation's value here: how far adding it would move the coefficients, to first order."""
        return self.bread @ self._total(equation.summands)

    def frozen(self, scores: Scores) -> Scores:
        """The scores as they are at this root, no longer moving with θ."""
        on_all = [replace(summand, frozen_at=self.theta) for summand in scores.on_all]
        on_experts = [replace(summand, frozen_at=self.theta) for summand in scores.on_experts]
        return Scores(scores.rows, on_all, on_experts)

    def pooled(self) -> Self:
        """The same root with H measured on every row, if that needs no gold. Otherwise it is this root."""
        design = self.frame.design
        if not (design.has_known_rows and design.model.is_canonical):
            return self
        pooled = copy(self)
        vars(pooled).pop("bread", None)
        pooled.hessian = self._pooled_hessian()
        return pooled

    # What follows calls the model itself. A kernel replaces it.

    @cached_property
    def _system(self) -> PlainSystem:
        return PlainSystem(self.equation)

    def _pooled_hessian(self) -> Floats:
        design, total = self.frame.design, self.frame.n_total
        any_outcome = np.zeros((max(1, len(design.outcome.classes) - 1), total))
        return self._system.hessian_of([Summand(design.with_outcome(any_outcome), 1 / total)], self.theta)

    def _total(self, summands: list[Summand]) -> Floats:
        return self._system.total(summands, self.theta)

    def _scores(self, summands: list[Summand]) -> Floats:
        """The summands' scores, added up by row. They cover the expert rows alone, unless one is on all rows."""
        everywhere = not all(summand.data.on_experts for summand in summands)
        scores = np.zeros((len(self.theta), self.frame.n_total if everywhere else len(self.frame.expert_rows)))
        for summand in summands:
            rows = self.frame.expert_rows if everywhere and summand.data.on_experts else slice(None)
            scores[:, rows] += self._system.row_scores(summand, self.theta)
        return scores


class Clustered(Protocol):
    @property
    def clusters(self) -> Ints | None: ...


def by_unit(influence: Floats, sample: Clustered) -> Floats:
    """Add rows' influences up within the sample's clusters, if it has any."""
    return influence if sample.clusters is None else group_sums(influence, sample.clusters)


def _centre_both_samples(scores: Floats, frame: Frame) -> None:
    """The labelled and the unlabelled rows each vary around their own mean. The scores are changed in place."""
    labelled = scores[..., frame.expert_rows]
    unlabelled_total = scores.sum(axis=-1) - labelled.sum(axis=-1)
    scores -= unlabelled_total[..., None] / (frame.n_total - len(frame.expert_rows))
    scores[..., frame.expert_rows] = labelled - labelled.mean(axis=-1, keepdims=True)


def _centre_within_strata(scores: Floats, sampled: Floats, strata: Ints, frame: Frame) -> None:
    """With a fixed number of expert rows in each stratum, only their spread within it is noise from sampling.

    So each stratum's total of the `sampled` scores is moved, in place, from its expert rows to all of its rows. The n
    deviations that remain have lost a degree of freedom, so their squares are raised by (n − π)/(n − 1). What the rows
    of a cluster share is lost by that whole factor, so with clusters it raises the deviations themselves.
    """
    expert_strata = strata[frame.expert_rows]
    sizes = np.bincount(strata).clip(min=1)
    counts = np.bincount(expert_strata, minlength=len(sizes))
    has_spread = counts > 1  # A lone row shows no spread, so it keeps its whole score.
    totals = np.where(has_spread, group_sums(sampled, expert_strata, len(sizes)), 0)
    deviations = sampled - (totals / counts.clip(min=1))[..., expert_strata]
    inflation = np.where(has_spread, (counts - counts / sizes) / (counts - 1).clip(min=1), 1)
    factors = np.sqrt(inflation) if frame.clusters is None else inflation
    scores += (totals / sizes)[..., strata]
    scores[..., frame.expert_rows] += deviations * factors[expert_strata] - sampled
