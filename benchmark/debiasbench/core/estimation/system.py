"""An estimating equation as a function of θ, for any model: its value, its Jacobian and each row's part in it."""

from collections.abc import Iterator

import numpy as np

from debiasbench.core.estimation.failures import failure
from debiasbench.core.estimation.linalg import is_flat
from debiasbench.core.estimation.newton import Point, newton
from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.equation import Equation, Summand


class PlainSystem:
    """Evaluates an equation with the model's own `score` and `jacobian`, in double precision."""

    def __init__(self, equation: Equation) -> None:
        self.equation, self.design = equation, equation.frame.design
        x, y, weights = self._expert_data()
        self.model = self.design.model.tuned(x, y, weights)
        start = self.model.start(x, y, weights)
        self.start = np.zeros(len(self.design.terms)) if start is None else start
        self.unit = self.model.unit(y)
        self.curvature = float(np.abs(self.model.jacobian(self.start, x, y, weights)).max())

    def row_scores(self, summand: Summand, theta: Floats) -> Floats:
        """Each of a summand's rows' weighted score, as (parameters, rows)."""
        theta = theta if summand.frozen_at is None else summand.frozen_at
        scores = sum(weights * self.model.score(theta, x, y).T for x, y, weights in self.arrays(summand))
        return np.asarray(scores) if summand.mixing is None else summand.mixing @ scores

    def total(self, summands: list[Summand], theta: Floats) -> Floats:
        """The sum of the weighted scores."""
        return np.sum([self.row_scores(summand, theta).sum(axis=1) for summand in summands], axis=0)

    def evaluate(self, theta: Floats) -> Point:
        value = self.total(self.equation.summands, theta)
        return Point(theta, value, float(value @ value))

    def hessian(self, point: Point) -> Floats:
        return self.hessian_of(self.equation.summands, point.theta)

    def hessian_of(self, summands: list[Summand], theta: Floats) -> Floats:
        """H: minus the Jacobian of the sum of the weighted scores."""
        hessian = np.zeros((len(theta), len(theta)))
        for summand in summands:
            if summand.frozen_at is None:
                own = sum(self.model.jacobian(theta, *arrays) for arrays in self.arrays(summand))
                hessian -= own if summand.mixing is None else summand.mixing @ own
        return hessian

    def solve(self, nearby: Floats | None = None) -> Floats:
        """The root, or a `FitError` that names what is at fault. `nearby` is the root of a similar equation."""
        starts = [self.start] if nearby is None else [nearby, self.start]
        with np.errstate(all="ignore"):
            # A smoothed quantile may have several roots, of which the one nearest its own start is meant.
            for start in starts[::-1] if self.model.outcome == "number" else starts:
                point, hessian, root = newton(self, self.evaluate(start))
                if root is not None and not is_flat(hessian, self.curvature):
                    return root
        summands = [summand for summand in self.equation.summands if summand.frozen_at is None]
        gram = sum((x.T * np.abs(weights)) @ x for summand in summands for x, _, weights in self.arrays(summand))
        raise failure(self.design, np.asarray(gram), hessian, np.abs(point.value).max() < 1e-4)

    def arrays(self, summand: Summand) -> Iterator[tuple[Floats, Floats, Floats]]:
        """A summand's x, y and weights, once for each class of the labels among the regressors.

        A row whose class is uncertain enters each time, weighted by the probability of that class.
        """
        y = self.design.model_outcome(summand.data.y)
        for probability, matrix in summand.data.matrices:
            weights = summand.weight * (np.ones(len(y)) if probability is None else probability)
            yield matrix.values.T, y, weights.ravel()

    def _expert_data(self) -> tuple[Floats, Floats, Floats]:
        """The expert rows' x and y, and their weights 1 / π, scaled to add up to one."""
        frame = self.equation.frame
        rows, design = frame.expert_rows, frame.design.take(frame.expert_rows)
        weights = np.ones(len(rows)) if frame.probabilities is None else 1 / frame.probabilities[rows]
        weights = weights if design.weights is None else weights * design.weights[0]
        y = design.model_outcome(design.outcome.values(frame.gold_values))
        return design.regressors.average(frame.gold_values).T, y, weights / weights.sum()
