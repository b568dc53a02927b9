"""A `Root` whose scores come from residuals, since each is x times a residual."""

from collections.abc import Iterable
from functools import cached_property
from typing import Self

import numpy as np

from debiasbench.core.estimation.glm.parts import Part, merged, with_splits_of
from debiasbench.core.estimation.glm.products import collapse, gram, mean_gram, quadratic, row_blocks, sums
from debiasbench.core.estimation.glm.system import GLMPoint, GLMSystem, total
from debiasbench.core.estimation.sandwich import Root
from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.equation import Equation, Scores, Summand
from debiasbench.core.records.matrix import Matrix


class GLMRoot(Root):
    """μ and H are those of the last point that the solver evaluated, which is within its tolerance of the root."""

    def __init__(self, equation: Equation, theta: Floats, system: GLMSystem, point: GLMPoint) -> None:
        super().__init__(equation, theta)
        self.system, self.point = system, point

    @classmethod
    def find(cls, equation: Equation, start: Root | None) -> "GLMRoot":
        system = GLMSystem(equation)
        near = (start.point, vars(start).get("hessian")) if isinstance(start, GLMRoot) else (None, None)
        theta, point, hessian = system.solve(*near)
        root = cls(equation, theta, system, point)
        if hessian is not None:
            root.hessian = hessian
        return root

    @classmethod
    def at(cls, equation: Equation, theta: Floats) -> Self:
        system = GLMSystem(equation)
        with np.errstate(all="ignore"):
            return cls(equation, theta, system, system.evaluate(theta))

    def mean(self, matrix: Matrix) -> Floats:
        """μ on the matrix's distinct rows."""
        means = self.point.means
        if matrix not in means:
            means[matrix] = self.system.bounded_mean(matrix, self.point.theta)
        return means[matrix]

    @cached_property
    def hessian(self) -> Floats:
        return self.system.hessian(self.point)

    def settled(self) -> Self:
        if self.system.family.is_linear:
            return self
        with np.errstate(all="ignore"):
            return type(self)(self.equation, self.theta, self.system, self.system.evaluate(self.theta))

    def meat(self, equation: Equation) -> Floats:
        """With one matrix, one predictor and independent rows, the meat is Σ r² x x′."""
        frame, [part, *others] = self.frame, self._parts(equation.summands)
        is_simple = frame.clusters is None and frame.strata is None and part.mixing is None
        if others or self.system.predictors > 1 or not is_simple or (equation.is_two_sample and not part.extra):
            return super().meat(equation)
        residuals, matrix = self._residuals(part), part.matrix
        centres: Floats | float = 0.0
        if equation.is_two_sample and (extra := part.extra):
            n = len(frame.expert_rows)
            labelled = sums(extra.matrix, collapse(extra.matrix, residuals.take(frame.expert_rows, axis=-1)))
            rest = sums(matrix, collapse(matrix, residuals)) - labelled
            centres = labelled.mT * (labelled / n) + rest.mT * (rest / (frame.n_total - n))
        return gram(matrix, collapse(matrix, np.square(residuals, out=residuals)))[..., 0, :, :] - centres

    def covariance(self, equation: Equation) -> Floats:
        covariance = super().covariance(equation)
        variances = np.einsum("...ii->...i", covariance)
        np.maximum(variances, 0, out=variances)  # rounding may take a variance of zero below it
        return covariance

    def comovement(self, first: Scores, second: Scores) -> float:
        """With one matrix and one predictor, two influences of a row differ only by its residuals."""
        [part, *others], [other, *more] = self._parts(first.summands), self._parts(second.summands)
        if others or more or self.system.predictors > 1 or other.matrix is not part.matrix:
            return super().comovement(first, second)
        matrix, metric, rows = part.matrix, self.bread.T.dot(self.bread), part.target.shape[-1]
        own = self._residuals(part)
        theirs = own if second is first else self._residuals(other)
        centre = (own_total := total(matrix, own)) @ metric @ (own_total if second is first else total(matrix, theirs))
        return float(np.vdot(own * theirs, matrix.expand(quadratic(matrix, metric))) - centre / rows) / rows

    def moments(self, scores: Iterable[Scores], control: Scores | None, first: Floats, second: Floats) -> Floats:
        """With one matrix and one predictor, a row's influence is its residual times H⁻¹x, which all scores share."""
        if self.system.predictors > 1 or self.frame.design.regressors.labels:
            return super().moments(scores, control, first, second)
        # The parts of u above and below zero are (|u| ± u) / 2, and their squares (u² ± u|u|) / 2.
        parts = [part for own in scores for part in self._parts(own.summands)]
        matrix, residuals = parts[0].matrix, np.vstack([self._residuals(part) for part in parts])
        if control:
            residuals -= self._residuals(*self._parts(control.summands))
        sizes = np.abs(residuals)
        powers = [first * sizes.sum(axis=0), first * residuals.sum(axis=0)]
        powers += [second * np.einsum("ki,ki->i", sizes, other) for other in (sizes, residuals)]
        x, collapsed = matrix.distinct, [collapse(matrix, power) for power in powers]
        found = np.zeros((4, len(self.bread)))
        for rows in row_blocks(4 * len(x), x.shape[1]):
            slopes, weights = self.bread @ x[:, rows], [own[rows] for own in collapsed]
            sizes = np.abs(slopes)
            found[0] += sizes @ weights[0]
            found[1] += slopes @ weights[1]
            found[3] += np.multiply(slopes, sizes, out=slopes) @ weights[3]
            found[2] += np.square(sizes, out=sizes) @ weights[2]
        return np.maximum([[0.5, -0.5], [0.5, 0.5]] @ found.reshape(2, 2, -1), 0)

    def _parts(self, summands: list[Summand]) -> list[Part]:
        is_own = summands is self.equation.summands
        return self.system.parts if is_own else merged(summands, self.frame.design, self.system.bounded_mean)

    def _residuals(self, part: Part) -> Floats:
        return part.residuals(self.mean(part.matrix), self.frame.expert_rows)

    def _pooled_hessian(self) -> Floats:
        [matrix] = self.frame.design.regressors.matrices
        if self.frame.design.weights is not None:
            return super()._pooled_hessian()
        if self.system.family.is_linear:
            return mean_gram(matrix)
        return self.system.curvature_on(matrix, mu := self.mean(matrix), matrix.shares * mu)

    def _total(self, summands: list[Summand]) -> Floats:
        return np.sum([part.mix(total(part.matrix, self._residuals(part))) for part in self._parts(summands)], axis=0)

    def _scores(self, summands: list[Summand]) -> Floats:
        summed: Floats | None = None
        for part in self._parts(summands):
            products = self._residuals(part)[..., None, :] * part.matrix.values
            scores = products.reshape(*products.shape[:-3], -1, products.shape[-1])
            scores = scores if part.mixing is None else part.mixing @ scores
            if summed is None:
                summed = scores
            else:
                summed = with_splits_of(scores, summed)
                summed[..., self.frame.expert_rows if scores.shape[-1] < summed.shape[-1] else slice(None)] += scores
        assert summed is not None
        return summed
