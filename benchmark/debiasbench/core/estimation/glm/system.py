"""An equation reduced to what each Newton step needs: constant − Σ weight · x μ(x′θ), over its matrices."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from debiasbench.core.errors import FitError, NoRootError
from debiasbench.core.estimation.failures import failure
from debiasbench.core.estimation.glm.families import FAMILIES
from debiasbench.core.estimation.glm.parts import Part, merged, net, with_splits_of
from debiasbench.core.estimation.glm.products import collapse, gram, mean_gram, pairs, rough, sums
from debiasbench.core.estimation.linalg import is_flat, solve_linear
from debiasbench.core.estimation.newton import Point, Search, newton
from debiasbench.core.records.arrays import Floats, Ints, PerRow, group_sums
from debiasbench.core.records.design import Design
from debiasbench.core.records.equation import Equation
from debiasbench.core.records.matrix import Matrix

_ROUGH_ROWS = 1_500  # from here on, single precision saves more than it costs
_ROUGH_TOLERANCE = 1.2e-3
_LARGE_ROWS, _SHORT = 50_000, 0.05
_CURVED = 1e-4  # relative curvature that single precision cannot have made up
_ASTRAY = 1e4  # a start this much further from the root than μ = 0 is, in squared terms, is no help


@dataclass(slots=True)
class GLMPoint(Point):
    means: dict[Matrix, Floats]  # μ on each matrix's distinct rows
    weighted: list[Floats]  # weight · μ, for each part


class GLMSystem:
    """θ and the equation's value may have a leading axis of splits, which are then solved together."""

    unit = curvature = 1.0

    def __init__(self, equation: Equation) -> None:
        self.design: Design = equation.frame.design
        self.family, self.predictors = FAMILIES[type(self.design.model)], equation.summands[0].data.y.shape[-2]
        self.parts = merged(equation.summands, self.design, self.bounded_mean)
        self.terms = [(p, p.matrix, distinct_weights(p, equation.frame.expert_rows)) for p in self.parts]
        every = [own for part in self.parts for own in (part, part.extra) if own]
        self.constant = reduce(np.add, [p.mix(total(p.matrix, p.target) * p.scale) for p in every])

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

    def evaluate(self, theta: Floats, known: dict[Matrix, Floats] | None = None) -> GLMPoint:
        value, means, weighted = self.constant, known or {}, []
        for part, matrix, weight in self.terms:
            if matrix not in means:
                means[matrix] = self.mean(matrix, theta)
            weighted.append(own := weight * means[matrix])
            value = value - part.mix(_flat(sums(matrix, own)))
        return GLMPoint(theta, value, float(np.vdot(value, value)), means, weighted)

    def hessian(self, point: GLMPoint) -> Floats:
        blocks = []
        for i, (part, matrix, weight) in enumerate(self.terms):
            if self.family.is_linear:
                own = _gram(matrix, weight)
            else:
                own = self.curvature_on(matrix, point.means[matrix], point.weighted[i])
            blocks.append(own if part.mixing is None else part.mixing @ own)
        return reduce(np.add, blocks)

    def curvature_on(self, matrix: Matrix, mu: Floats, weighted: Floats) -> Floats:
        """H of one part, put together from a block for each pair of linear predictors."""
        assert self.family.slope
        grams = gram(matrix, self.family.slope(mu, weighted))
        if self.predictors == 1:
            return grams[..., 0, :, :]
        blocks = grams.take(pairs(self.predictors)[2], axis=-3).swapaxes(-3, -2)
        return blocks.reshape(*blocks.shape[:-4], self.constant.shape[-1], -1)

    def solve(self, start: GLMPoint | None, nearby: Floats | None = None) -> tuple[Floats, GLMPoint, Floats | None]:
        """The root, the last point that was evaluated, and H there if it is known. `nearby` is H at the start."""
        with np.errstate(all="ignore"):
            if self.family.is_linear:
                point = GLMPoint(self.constant, self.constant, 0.0, {}, [])
                hessian = self.hessian(point)
                point.theta = solve_linear(hessian, self.constant)
                root = point.theta if np.isfinite(point.theta).all() else None
            else:
                point, hessian, root = self._search(start, nearby)
            if root is None or is_flat(hessian, self.curvature):
                raise self._failure(point.value, hessian)
        return root, point, hessian if self.family.is_linear else None

    def _search(self, start: GLMPoint | None, nearby: Floats | None) -> Search[GLMPoint]:
        """Come near the root in single precision, whose passes are quicker, and take the last steps in double."""
        exact, means = self.terms, start.means if start else {}
        known = {matrix: means[matrix] for _, matrix, _ in exact if matrix in means}
        if exact[0][1].distinct.shape[1] < _ROUGH_ROWS:
            return newton(self, self._first_point(start, known))
        if start and nearby is not None and exact[0][1].distinct.shape[1] >= _LARGE_ROWS:
            # Another split's root is so near that its H serves for the steps, which then take one pass each.
            first = self.evaluate(start.theta, dict(known))
            if np.abs(step := solve_linear(nearby, first.value)).max() < _SHORT:
                second = self.evaluate(start.theta + step)
                if second.distance < _SHORT**2 * first.distance:
                    return newton(self, second, nearby=nearby)
        self.terms = [(part, rough(matrix), np.asarray(weight, np.float32)) for part, matrix, weight in exact]
        known = {rough(matrix): mu.astype(np.float32) for matrix, mu in known.items()}
        point, hessian, near = newton(self, self._first_point(start, known), _ROUGH_TOLERANCE)
        self.terms = exact
        if near is None or is_flat(hessian, self.curvature, _CURVED):
            return newton(self, self.evaluate(point.theta))
        return newton(self, self.evaluate(near), nearby=hessian)

    def _first_point(self, start: GLMPoint | None, known: dict[Matrix, Floats]) -> GLMPoint:
        if start:
            point = self.evaluate(start.theta, known)
            if point.distance < 1 or point.distance < _ASTRAY * np.vdot(self.constant, self.constant):
                return point
        return self.evaluate(np.zeros(self.constant.shape[-1]))

    def _failure(self, value: Floats, hessian: Floats) -> FitError:
        if value.ndim == 2:
            return NoRootError("one of the splits has none")
        spread = sum(_gram(matrix, np.abs(weight)) for _, matrix, weight in self.terms)
        is_near_zero = np.abs(value).max() < 1e-4 * max(1, np.abs(self.constant).max())
        return failure(self.design, np.asarray(spread), hessian, is_near_zero)


def distinct_weights(part: Part, expert_rows: Ints) -> PerRow:
    """What multiplies μ on each of a part's distinct rows, with what the expert rows add."""
    matrix, weight, extra = part.matrix, part.weight * part.scale, part.extra
    is_even = not isinstance(weight, np.ndarray)
    if not (extra and (isinstance(more := extra.weight * extra.scale, np.ndarray) or more)):
        return weight if is_even and matrix.index is None else collapse(matrix, weight)
    more = (net(weight, more) - weight if is_even else more) * np.ones((1, len(expert_rows)))
    if matrix.index is not None:
        return collapse(matrix, weight) + group_sums(more, matrix.index[expert_rows], matrix.distinct.shape[1])
    totals = with_splits_of(more, collapse(matrix, weight))
    totals[..., expert_rows] += more
    return totals


def total(matrix: Matrix, values: Floats) -> Floats:
    """Σ value · x over all rows, as one vector of parameters."""
    return _flat(sums(matrix, collapse(matrix, values)))


def _flat(by_predictor: Floats) -> Floats:
    """One vector of parameters from (…, predictors, columns)."""
    return by_predictor.reshape(*by_predictor.shape[:-2], -1)


def _gram(matrix: Matrix, weight: PerRow) -> Floats:
    if isinstance(weight, np.ndarray):
        return gram(matrix, weight)[..., 0, :, :]
    return weight * matrix.distinct.shape[1] * mean_gram(matrix)
