"""An estimating equation as a function of θ, for any model: its value, its Jacobian and each row's part in it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from debiasbench.core.estimation.failures import failure
from debiasbench.core.estimation.linalg import is_flat
from debiasbench.core.estimation.newton import Point, newton
from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.equation import Equation, Summand


class WeightedRows(NamedTuple):
    """Rows in the shapes that a `Model` takes."""

    x: Floats  # (rows, columns)
    y: Floats
    weights: Floats


class PlainSystem:
    """Evaluates an equation with the model's own `score` and `jacobian`."""

    def __init__(self, equation: Equation) -> None:
        self.equation = equation
        self.design = equation.frame.design
        experts = self._expert_rows()
        self.model = self.design.model.tuned(*experts)
        start = self.model.start(*experts)
        self.start = np.zeros(len(self.design.terms)) if start is None else start
        self.unit = self.model.unit(experts.y)
        self.curvature = float(np.abs(self.model.jacobian(self.start, *experts)).max())

    def solve(self, nearby: Floats | None = None) -> Floats:
        """The root, or a `FitError` that names what is at fault. `nearby` is the root of a similar equation."""
        starts = [self.start] if nearby is None else [nearby, self.start]
        if self.model.outcome == "number":
            starts.reverse()  # A smoothed quantile may have several roots, and the one nearest its own start is meant.
        with np.errstate(all="ignore"):
            for start in starts:
                point, hessian, root = newton(self, self.evaluate(start))
                if root is not None and not is_flat(hessian, self.curvature):
                    return root
        raise failure(self.design, self._gram(), hessian, is_near_zero=np.abs(point.value).max() < 1e-4)

    def evaluate(self, theta: Floats) -> Point:
        value = self.total(self.equation.summands, theta)
        return Point(theta, value, float(value @ value))

    def hessian(self, point: Point) -> Floats:
        return self.hessian_of(self.equation.summands, point.theta)

    def row_scores(self, summand: Summand, theta: Floats) -> Floats:
        """w ψ(θ) for each of a summand's rows, as (parameters, rows)."""
        if summand.frozen_at is not None:
            theta = summand.frozen_at
        scores = np.asarray(sum(weights * self.model.score(theta, x, y).T for x, y, weights in self.rows_of(summand)))
        return scores if summand.mixing is None else summand.mixing @ scores

    def total(self, summands: list[Summand], theta: Floats) -> Floats:
        """Σ w ψ(θ), as (parameters,)."""
        return np.sum([self.row_scores(summand, theta).sum(axis=1) for summand in summands], axis=0)

    def hessian_of(self, summands: list[Summand], theta: Floats) -> Floats:
        """H = −Σ w ∂ψ/∂θ′, as (parameters, parameters). Frozen scores add nothing to it."""
        hessian = np.zeros((len(theta), len(theta)))
        for summand in summands:
            if summand.frozen_at is None:
                jacobian = sum(self.model.jacobian(theta, *rows) for rows in self.rows_of(summand))
                hessian -= jacobian if summand.mixing is None else summand.mixing @ jacobian
        return hessian

    def rows_of(self, summand: Summand) -> Iterator[WeightedRows]:
        """A summand's rows, once for each class of the labels among the regressors.

        A row whose class is uncertain enters each time, weighted by the probability of that class.
        """
        y = self.design.model_outcome(summand.data.y)
        for probability, matrix in summand.data.matrices:
            weights = summand.weight * (np.ones(len(y)) if probability is None else probability)
            yield WeightedRows(matrix.values.T, y, weights.ravel())

    def _gram(self) -> Floats:
        """Σ |w| x x′, which is singular if the rows used do not span the design."""
        gram = np.zeros(())
        for summand in self.equation.summands:
            if summand.frozen_at is None:
                for x, _, weights in self.rows_of(summand):
                    gram = gram + (x.T * np.abs(weights)) @ x
        return gram

    def _expert_rows(self) -> WeightedRows:
        """The expert rows with their gold, and the weights 1/π scaled to add up to one."""
        frame = self.equation.frame
        rows = frame.expert_rows
        design = frame.design.take(rows)
        weights = np.ones(len(rows)) if frame.probabilities is None else 1 / frame.probabilities[rows]
        row_weights = design.row_weights(frame.gold_values)
        if row_weights is not None:
            weights = weights * row_weights[0]
        x = design.regressors.average(frame.gold_values).T
        y = design.model_outcome(design.outcome.values(frame.gold_values))
        return WeightedRows(x, y, weights / weights.sum())
