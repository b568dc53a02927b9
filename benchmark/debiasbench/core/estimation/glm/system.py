"""An equation reduced to what each Newton step needs: constant − Σ weight · x μ(x′θ), over its matrices."""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from debiasbench.core.errors import FitError, NoRootError
from debiasbench.core.estimation.failures import failure
from debiasbench.core.estimation.glm.families import FAMILIES
from debiasbench.core.estimation.glm.parts import Part, merged
from debiasbench.core.estimation.linalg import is_flat, solve_linear
from debiasbench.core.estimation.newton import Point, Search, newton
from debiasbench.core.records.arrays import Floats, PerRow
from debiasbench.core.records.equation import Equation
from debiasbench.core.records.matrix import Matrix, pairs

_ROUGH_ROWS = 1_500  # From here on, single precision saves more than it costs.
_ROUGH_TOLERANCE = 1.2e-3
_CURVED = 1e-4  # Single precision cannot have made up a relative curvature of this size.
_LARGE_ROWS = 50_000  # From here on, another split's H is worth trying, ...
_SHORT = 0.05  # ... if it gives a step this short.
_ASTRAY = 1e4  # A start this much further from the root than μ = 0 is, in squared terms, is no help.

Means = dict[Matrix, Floats]  # μ on each matrix's distinct rows


@dataclass(slots=True)
class GLMPoint(Point):
    means: Means
    weighted: list[Floats]  # weight · μ, for each part


class _Sum(NamedTuple):
    """One part's Σ weight · x μ over the distinct rows of its matrix."""

    part: Part
    matrix: Matrix
    weight: PerRow

    def in_single_precision(self) -> "_Sum":
        return _Sum(self.part, self.matrix.in_single_precision, np.asarray(self.weight, np.float32))


class GLMSystem:
    """θ and the equation's value may have a leading axis of splits, which are then solved together."""

    unit = curvature = 1.0

    def __init__(self, equation: Equation) -> None:
        self.design = equation.frame.design
        self.family = FAMILIES[type(self.design.model)]
        self.predictors = equation.summands[0].data.y.shape[-2]
        self.parts = merged(equation.summands, self.design, self.bounded_mean)
        self.sums = [_Sum(part, part.matrix, part.distinct_weights(equation.frame.expert_rows)) for part in self.parts]
        with_extras = [*self.parts, *(part.extra for part in self.parts if part.extra)]
        targets = [part.mix(total(part.matrix, part.target) * part.scale) for part in with_extras]
        self.constant = reduce(np.add, targets)

    def mean(self, matrix: Matrix, theta: Floats) -> Floats:
        """μ on the matrix's distinct rows."""
        x = matrix.distinct
        eta = theta.reshape(-1, len(x)).astype(x.dtype, copy=False).dot(x)
        return self.family.mean(eta.reshape(*theta.shape[:-1], self.predictors, -1))

    def bounded_mean(self, matrix: Matrix, theta: Floats) -> Floats:
        """A count's mean may overflow on rows that the equation lacks. Those have no weight, and must add nothing."""
        with np.errstate(over="ignore"):
            mu = self.mean(matrix, theta)
        return mu if self.family.is_linear else np.minimum(mu, 1e300, out=mu)

    def evaluate(self, theta: Floats, known: Means | None = None) -> GLMPoint:
        """The equation's value at θ, with the μ that H will need. `known` holds any μ of this same θ."""
        means = dict(known or {})
        value, weighted = self.constant, []
        for part, matrix, weight in self.sums:
            if matrix not in means:
                means[matrix] = self.mean(matrix, theta)
            weighted.append(weight * means[matrix])
            value = value - part.mix(_flat(matrix.weighted_sum(weighted[-1])))
        return GLMPoint(theta, value, float(np.vdot(value, value)), means, weighted)

    def hessian(self, point: GLMPoint) -> Floats:
        hessians = []
        for place, (part, matrix, weight) in enumerate(self.sums):
            if self.family.is_linear:
                hessian = _gram(matrix, weight)
            else:
                hessian = self.hessian_on(matrix, point.means[matrix], point.weighted[place])
            hessians.append(hessian if part.mixing is None else part.mixing @ hessian)
        return reduce(np.add, hessians)

    def hessian_on(self, matrix: Matrix, mu: Floats, weighted: Floats) -> Floats:
        """H of one part, put together from a block for each pair of linear predictors."""
        assert self.family.slope
        grams = matrix.gram(self.family.slope(mu, weighted))
        if self.predictors == 1:
            return grams[..., 0, :, :]
        blocks = grams.take(pairs(self.predictors).places, axis=-3).swapaxes(-3, -2)
        return blocks.reshape(*blocks.shape[:-4], self.constant.shape[-1], -1)

    def solve(self, start: GLMPoint | None, nearby: Floats | None = None) -> Search[GLMPoint]:
        """A search that found the root, or else a `FitError`. `nearby` is H at the start."""
        with np.errstate(all="ignore"):
            search = self._solve_linear() if self.family.is_linear else self._search(start, nearby)
            if search.root is None or is_flat(search.hessian, self.curvature):
                raise self._failure(search)
        return search

    def _solve_linear(self) -> Search[GLMPoint]:
        """The normal equations Hθ = constant."""
        point = GLMPoint(self.constant, self.constant, 0.0, {}, [])
        hessian = self.hessian(point)
        point.theta = solve_linear(hessian, self.constant)
        return Search(point, hessian, point.theta if np.isfinite(point.theta).all() else None)

    def _search(self, start: GLMPoint | None, nearby: Floats | None) -> Search[GLMPoint]:
        """Come near the root in single precision, whose passes are quicker, and take the last steps in double."""
        exact = self.sums
        rows = exact[0].matrix.n_distinct
        known = {matrix: start.means[matrix] for _, matrix, _ in exact if start and matrix in start.means}
        if rows < _ROUGH_ROWS:
            return newton(self, self._first_point(start, known))

        if start and nearby is not None and rows >= _LARGE_ROWS:
            # Another split's root may be so near that its H serves for the steps, which then take one pass each.
            first = self.evaluate(start.theta, known)
            step = solve_linear(nearby, first.value)
            if np.abs(step).max() < _SHORT:
                second = self.evaluate(start.theta + step)
                if second.distance < _SHORT**2 * first.distance:
                    return newton(self, second, nearby=nearby)

        self.sums = [each.in_single_precision() for each in exact]
        known = {matrix.in_single_precision: mu.astype(np.float32) for matrix, mu in known.items()}
        rough = newton(self, self._first_point(start, known), _ROUGH_TOLERANCE)
        self.sums = exact
        if rough.root is None or is_flat(rough.hessian, self.curvature, _CURVED):
            return newton(self, self.evaluate(rough.point.theta))
        return newton(self, self.evaluate(rough.root), nearby=rough.hessian)

    def _first_point(self, start: GLMPoint | None, known: Means) -> GLMPoint:
        if start:
            point = self.evaluate(start.theta, known)
            if point.distance < 1 or point.distance < _ASTRAY * np.vdot(self.constant, self.constant):
                return point
        return self.evaluate(np.zeros(self.constant.shape[-1]))

    def _failure(self, search: Search[GLMPoint]) -> FitError:
        value = search.point.value
        if value.ndim == 2:
            return NoRootError("one of the splits has none")
        gram = np.sum([_gram(matrix, np.abs(weight)) for _, matrix, weight in self.sums], axis=0)
        is_near_zero = np.abs(value).max() < 1e-4 * max(1, np.abs(self.constant).max())
        return failure(self.design, gram, search.hessian, is_near_zero)


def total(matrix: Matrix, values: Floats) -> Floats:
    """Σ value · x over all rows, as one vector of parameters."""
    return _flat(matrix.weighted_sum(matrix.collapse(values)))


def _flat(by_predictor: Floats) -> Floats:
    """One vector of parameters from (…, predictors, columns)."""
    return by_predictor.reshape(*by_predictor.shape[:-2], -1)


def _gram(matrix: Matrix, weight: PerRow) -> Floats:
    if isinstance(weight, np.ndarray):
        return matrix.gram(weight)[..., 0, :, :]
    return weight * matrix.n_distinct * matrix.mean_gram
