"""The one solver: damped Newton on orthonormal columns, with the root verified."""

from typing import NamedTuple

import numpy as np

from debiasbench.concepts.arrays import Floats, Number, PerRow, added
from debiasbench.concepts.matrix import Matrix, pairs
from debiasbench.concepts.scores import Equation, Part, net
from debiasbench.errors import FitError, NoRootError, SeparationError, SingularError, listing
from debiasbench.estimation.families import FAMILIES
from debiasbench.estimation.squares import FLAT, divide, is_flat

_MAX_STEPS = 60
_MAX_HALVINGS = 12
_TOLERANCE = 1e-6  # on the last step, which is then taken, so the root's error is far smaller
_ROUGH_TOLERANCE = 1.2e-3
_ROUGH_ROWS = 1_500  # from here on, single precision saves more than it costs
_CURVED = 1e-4  # relative curvature that single precision cannot have made up
_LONGEST_STEP = 4.0  # in units of the linear predictor, beyond |θ|
_ASTRAY = 1e4  # a start this much further from the root than μ = 0 is, in squared terms, is no help
_FAR, _STALLED = 100, 0.998  # so far out and gaining so little, θ is running away


class Point(NamedTuple):
    """An equation at one θ. Vectors are columns."""

    theta: Floats
    value: Floats
    distance: Number  # the value's squared length
    means: dict[Matrix, Floats]  # μ on each matrix's distinct rows
    weighted: list[Floats]  # weight · μ, for each term


class Solution(NamedTuple):
    theta: Floats
    point: Point  # the last that was evaluated, within the tolerance of θ
    hessian: Floats | None  # H there, unless the solver could do without


class System:
    """An equation reduced to what each Newton step needs: constant − Σ weight · x μ(x′θ), over its terms."""

    def __init__(self, equation: Equation) -> None:
        sample = equation.sample
        self.design, self.family = sample.design, FAMILIES[sample.question.model]
        self.blocks = equation.blocks()
        self.lines = equation.parts[0].target.shape[-2]
        self.constant = added([p.mix(_column(p.matrix.sums(p.target)) * p.scale) for p in equation.parts])
        self.terms: list[tuple[Part, Matrix, PerRow]] = []
        for part, extra in self.blocks:
            matrix, weight = part.matrix, part.weight * part.scale
            is_even = not isinstance(weight, np.ndarray)
            if extra and (isinstance(more := extra.weight * extra.scale, np.ndarray) or more):
                more = net(weight, more) - weight if is_even else more
                weight = matrix.added_to(matrix.collapse(weight), more, sample.expert_rows, extra.matrix)
            elif not is_even or matrix.index is not None:
                weight = matrix.collapse(weight)
            self.terms.append((part, matrix, weight))

    def mean(self, matrix: Matrix, theta: Floats) -> Floats:
        """μ on the matrix's distinct rows."""
        x = matrix.distinct
        eta = theta.reshape(-1, len(x)).astype(x.dtype, copy=False).dot(x)
        return self.family.mean(eta if theta.ndim == 2 else eta.reshape(len(theta), self.lines, -1))

    def evaluate(self, theta: Floats, known: dict[Matrix, Floats] | None = None) -> Point:
        value, means = self.constant, known or {}
        weighted: list[Floats] = []
        for part, matrix, weight in self.terms:
            if matrix not in means:
                means[matrix] = self.mean(matrix, theta)
            weighted.append(own := weight * means[matrix])
            value = value - part.mix(_column(matrix.distinct_sums(own)))
        return Point(theta, value, np.vdot(value, value), means, weighted)

    def hessian(self, point: Point) -> Floats:
        """H: minus the Jacobian."""
        terms = zip(self.terms, point.weighted, strict=True)
        return added([part.mix(self.curvature(m, point.means[m], weighted)) for (part, m, _), weighted in terms])

    def curvature(self, matrix: Matrix, mu: Floats, weighted: Floats) -> Floats:
        """H of one term, put together from a block for each pair of outcome lines."""
        assert self.family.slope
        grams = matrix.gram(self.family.slope(mu, weighted))
        if self.lines == 1:
            return grams[..., 0, :, :]
        blocks = grams.take(pairs(self.lines)[2], axis=-3).swapaxes(-3, -2)
        return blocks.reshape(*blocks.shape[:-4], self.constant.shape[-2], -1)

    def solve(self, start: Point | None = None) -> Solution:
        """The root, or a `FitError` that names what is at fault."""
        with np.errstate(all="ignore"):
            return self._solve_linear() if self.family.is_linear else self.verify(*self._approach(start))

    def _solve_linear(self) -> Solution:
        hessian = added([part.mix(_gram(matrix, weight)) for part, matrix, weight in self.terms])
        theta = divide(hessian, self.constant)
        if is_flat(hessian) or not np.vdot(theta, theta) < np.inf:
            raise self._diagnose(self.constant, hessian)
        return Solution(theta, Point(theta, self.constant, 0.0, {}, []), hessian)

    def _approach(self, start: Point | None) -> tuple[Floats, Floats | None]:
        """A θ near the root, and H if it is beyond doubt. Single precision makes a long pass several times quicker."""
        exact, means = self.terms, start.means if start else {}
        known = {matrix: means[matrix] for _, matrix, _ in exact if matrix in means}
        if exact[0][1].distinct.shape[1] >= _ROUGH_ROWS:
            known = {matrix.rough: mu.astype(np.float32) for matrix, mu in known.items()}
            self.terms = [(part, matrix.rough, np.asarray(weight, np.float32)) for part, matrix, weight in exact]
        point = start and self.evaluate(start.theta, known)
        if not (point and (point.distance < 1 or point.distance < _ASTRAY * np.vdot(self.constant, self.constant))):
            point = self._first_point()
        point, hessian, step = self._newton(point, _ROUGH_TOLERANCE, _MAX_STEPS // 4)
        self.terms = exact
        if step is None:
            return point.theta, None
        return point.theta + step, None if is_flat(hessian, _CURVED) else hessian

    def verify(self, theta: Floats, nearby: Floats | None = None) -> Solution:
        """Step on in full precision. So near the root, H from nearby will do."""
        point = self.evaluate(theta)
        while nearby is not None:
            if (length := _length(last := divide(nearby, point.value))) < _TOLERANCE:
                return Solution(point.theta + last, point, None)
            if not (length < _ROUGH_TOLERANCE and (better := self._descend(point.theta, last, point.distance / 4, 1))):
                break
            point = better
        point, hessian, step = self._newton(point, _TOLERANCE, _MAX_STEPS)
        if step is None or is_flat(hessian):
            raise self._diagnose(point.value, hessian)
        return Solution(point.theta + step, point, hessian)

    def _first_point(self) -> Point:
        """From the fit of a constant, a Newton step needs no pass over the rows, since the columns are orthonormal."""
        if self.family.link and self.constant.ndim == 2:
            ones, targets = self.design.ones, self.constant.reshape(self.lines, -1)
            levels = targets.dot(ones.T)
            rest = targets - levels * ones
            eta, step = self.family.link(levels, rest)
            if np.vdot(eta, eta) < np.inf and (
                point := self._descend(_column(eta * ones), _column(step), np.vdot(rest, rest), tries=2)
            ):
                return point
        return self.evaluate(np.zeros((self.constant.shape[-2], 1)))

    def _newton(self, point: Point, tolerance: float, most_steps: int) -> tuple[Point, Floats, Floats | None]:
        """The last point and its H, and the step from there if that is within the tolerance."""
        hessian = self.hessian(point)
        for _ in range(most_steps):
            step = divide(hessian, point.value)
            if (length := _length(step)) < tolerance:
                return point, hessian, step
            if not length <= _LONGEST_STEP:
                if not length < np.inf or is_flat(hessian):
                    break
                step = step * min(1, (_LONGEST_STEP + _length(point.theta)) / length)
            if not (better := self._descend(point.theta, step, point.distance, _MAX_HALVINGS)):
                break
            has_stalled, point, hessian = better.distance > _STALLED * point.distance, better, self.hessian(better)
            if has_stalled and _length(point.theta) > _FAR:
                break
        return point, hessian, None

    def _descend(self, theta: Floats, step: Floats, distance: Number, tries: int) -> Point | None:
        """Take as much of the step as brings the equation closer to zero."""
        for _ in range(tries):
            if (trial := self.evaluate(theta + step)).distance < distance:
                return trial
            step = step / 2
        return None

    def _diagnose(self, value: Floats, hessian: Floats) -> FitError:
        if self.constant.ndim == 3:
            return NoRootError("one of the splits has none")
        spreads, directions = self.spreads()
        if not spreads[0] > FLAT * max(1, spreads[-1]):
            terms = listing(self.design.terms_along(directions[:, 0]))
            return SingularError(f"{terms} constant or collinear on the rows used")
        terms = listing(self.design.terms_along(np.linalg.eigh(np.nan_to_num(hessian))[1][:, 0]))
        if np.abs(value).max() < 1e-4 * max(1, np.abs(self.constant).max()) and not self.family.is_linear:
            return SeparationError(f"the outcome is predicted perfectly along {terms}")
        return NoRootError(f"the corrected equation has no stable solution along {terms}")

    def spreads(self) -> tuple[Floats, Floats]:
        """How far the rows that carry weight spread along each direction of θ, least first."""
        gram = added([_gram(matrix, np.abs(weight)) for _, matrix, weight in self.terms])
        return np.linalg.eigh(np.kron(np.eye(self.lines), gram))


def _gram(matrix: Matrix, weight: PerRow) -> Floats:
    if isinstance(weight, np.ndarray):
        return matrix.gram(weight)[..., 0, :, :]
    return weight * matrix.distinct.shape[1] * matrix.mean_gram


def _length(step: Floats) -> float:
    sizes = np.abs(step)
    return sizes.item(sizes.argmax())  # a third of the time of `max`, on a few values


def _column(by_line: Floats) -> Floats:
    return by_line.reshape(-1, 1) if by_line.ndim == 2 else by_line.reshape(len(by_line), -1, 1)
