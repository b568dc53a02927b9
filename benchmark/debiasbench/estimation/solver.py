"""The one solver: damped Newton on orthonormal columns, with the root verified."""

from typing import NamedTuple

import numpy as np

from debiasbench.concepts.arrays import Floats, Number
from debiasbench.concepts.matrix import Matrix, pairs
from debiasbench.concepts.scores import Equation, Part
from debiasbench.errors import FitError, NoRootError, SeparationError, SingularError, listing
from debiasbench.estimation.families import FAMILIES
from debiasbench.estimation.small_matrices import FLAT, divide, is_flat

_MAX_STEPS = 60
_MAX_HALVINGS = 12
_TOLERANCE = 1e-6  # on the last step, which is then taken, so the root's error is about its square
_ROUGH_TOLERANCE = 2e-3
_ROUGH_ROWS = 1_500  # from here on, single precision saves more than it costs
_LONGEST_STEP = 4.0  # in units of the linear predictor, beyond |θ|
_FAR, _STALLED = 100, 0.998  # so far out and gaining so little, θ is running away


class Point(NamedTuple):
    """An equation at one θ. Vectors are columns."""

    theta: Floats
    value: Floats
    distance: Number  # the value's squared length
    hessian: Floats  # H: minus the Jacobian
    means: dict[Matrix, Floats]  # μ on each matrix's distinct rows


class System:
    """An equation reduced to what each Newton step needs: constant − Σ weight · x μ(x′θ)."""

    def __init__(self, equation: Equation) -> None:
        sample = equation.sample
        self.design, self.family = sample.design, FAMILIES[sample.question.model]
        self.blocks = equation.blocks()
        self.lines = equation.parts[0].target.shape[-2]
        constants = [part.mix(_column(part.matrix.sums(part.target)) * part.scale) for part in equation.parts]
        self.constant = sum(constants[1:], constants[0])
        self.terms: list[tuple[Part, Matrix, Floats]] = []
        for part, extra in self.blocks:
            weight = part.matrix.collapse(part.weight * part.scale)
            if extra and (isinstance(extra.weight, np.ndarray) or extra.weight * extra.scale):
                weight = weight + part.matrix.collapse(extra.weight * extra.scale, sample.expert_rows)
            self.terms.append((part, part.matrix, weight))

    def mean(self, matrix: Matrix, theta: Floats) -> Floats:
        """μ on the matrix's distinct rows."""
        x = matrix.distinct
        eta = theta.reshape(-1, len(x)).astype(x.dtype, copy=False).dot(x)
        return self.family.mean(eta if theta.ndim == 2 else eta.reshape(len(theta), self.lines, -1))

    def evaluate(self, theta: Floats) -> Point:
        value, hessians, means = self.constant, [], {}
        for part, matrix, weight in self.terms:
            if matrix not in means:
                means[matrix] = self.mean(matrix, theta)
            weighted = weight * means[matrix]
            value = value - part.mix(_column(matrix.distinct_sums(weighted)))
            hessians.append(part.mix(self.hessian(matrix, self.family.slope(means[matrix], weighted))))
        return Point(theta, value, np.vdot(value, value), sum(hessians[1:], hessians[0]), means)

    def hessian(self, matrix: Matrix, slopes: Floats) -> Floats:
        """H of one weighted sum, put together from a block for each pair of outcome lines."""
        grams = matrix.gram(slopes)
        if self.lines == 1:
            return grams[..., 0, :, :]
        blocks = grams.take(pairs(self.lines)[2], axis=-3).swapaxes(-3, -2)
        return blocks.reshape(*blocks.shape[:-4], self.constant.shape[-2], -1)

    def solve(self, start: Floats | None = None) -> Point:
        """The root, or a `FitError` that names what is at fault."""
        with np.errstate(all="ignore"):
            point, has_converged = self._solve_linear() if self.family.is_linear else self._iterate(start)
            if not has_converged or is_flat(point.hessian):
                raise self._diagnose(point)
        return point

    def _solve_linear(self) -> tuple[Point, bool]:
        hessians = [part.mix(self.hessian(matrix, weight)) for part, matrix, weight in self.terms]
        hessian = sum(hessians[1:], hessians[0])
        theta = divide(hessian, self.constant)
        return Point(theta, self.constant, 0.0, hessian, {}), bool(np.vdot(theta, theta) < np.inf)

    def _iterate(self, start: Floats | None) -> tuple[Point, bool]:
        """Get near the root in single precision, in which a pass over the rows is several times quicker."""
        exact = self.terms
        if is_long := exact[0][1].distinct.shape[1] >= _ROUGH_ROWS:
            self.terms = [(part, matrix.rough, weight.astype(np.float32)) for part, matrix, weight in exact]
        point = self._first_point() if start is None else self.evaluate(start)
        if is_long:
            near, _ = self._newton(point, _ROUGH_TOLERANCE, _MAX_STEPS // 4)
            self.terms = exact
            point = self.evaluate(near.theta)
        return self._newton(point, _TOLERANCE, _MAX_STEPS)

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

    def _newton(self, point: Point, tolerance: float, most_steps: int) -> tuple[Point, bool]:
        for _ in range(most_steps):
            step = divide(point.hessian, point.value)
            if not (length := np.abs(step).max()) < np.inf:
                break
            if length < tolerance:
                return Point(point.theta + step, *point[1:]), True
            if length > _LONGEST_STEP:
                if is_flat(point.hessian):
                    break
                step = step * min(1, (_LONGEST_STEP + np.abs(point.theta).max()) / length)
            if not (better := self._descend(point.theta, step, point.distance, _MAX_HALVINGS)):
                break
            has_stalled, point = better.distance > _STALLED * point.distance, better
            if has_stalled and np.abs(point.theta).max() > _FAR:
                break
        return point, False

    def _descend(self, theta: Floats, step: Floats, distance: Number, tries: int) -> Point | None:
        """Take as much of the step as brings the equation closer to zero."""
        for _ in range(tries):
            if (trial := self.evaluate(theta + step)).distance < distance:
                return trial
            step = step / 2
        return None

    def _diagnose(self, point: Point) -> FitError:
        if self.constant.ndim == 3:
            return NoRootError("one of the splits has none")
        spreads, directions = self.spreads()
        if not spreads[0] > FLAT * max(1, spreads[-1]):
            terms = listing(self.design.terms_along(directions[:, 0]))
            return SingularError(f"{terms} constant or collinear on the rows used")
        terms = listing(self.design.terms_along(np.linalg.eigh(np.nan_to_num(point.hessian))[1][:, 0]))
        if np.abs(point.value).max() < 1e-4 * max(1, np.abs(self.constant).max()) and not self.family.is_linear:
            return SeparationError(f"the outcome is predicted perfectly along {terms}")
        return NoRootError(f"the corrected equation has no stable solution along {terms}")

    def spreads(self) -> tuple[Floats, Floats]:
        """How far the rows that carry weight spread along each direction of θ, least first."""
        gram = np.sum([matrix.gram(np.abs(weight[0])) for _, matrix, weight in self.terms], axis=0)
        return np.linalg.eigh(np.kron(np.eye(self.lines), gram))


def _column(by_line: Floats) -> Floats:
    return by_line.reshape(-1, 1) if by_line.ndim == 2 else by_line.reshape(len(by_line), -1, 1)
