"""A `Root` whose sums come from residuals, since each score is x times a residual r."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from debiasbench.core.estimation.glm.parts import Part, merged, with_splits_of
from debiasbench.core.estimation.glm.system import GLMPoint, GLMSystem, total
from debiasbench.core.estimation.sandwich import Moments, Root
from debiasbench.core.records.arrays import Floats, row_blocks
from debiasbench.core.records.equation import Equation, Scores, Summand
from debiasbench.core.records.matrix import Matrix


class GLMRoot(Root):
    """μ and H are those of the last point that the solver evaluated, which is within its tolerance of the root."""

    solves_splits_together = True

    def __init__(self, equation: Equation, theta: Floats, system: GLMSystem, point: GLMPoint) -> None:
        super().__init__(equation, theta)
        self.system = system
        self.point = point

    @classmethod
    def find(cls, equation: Equation, start: Root | None) -> Root:
        system = GLMSystem(equation)
        if isinstance(start, GLMRoot):
            search = system.solve(start.point, nearby=vars(start).get("hessian"))  # if it has been computed
        else:
            search = system.solve(None)
        assert search.root is not None
        root = cls(equation, search.root, system, search.point)
        if system.family.is_linear:
            root.hessian = search.hessian
        return root

    @classmethod
    def at(cls, equation: Equation, theta: Floats) -> Root:
        system = GLMSystem(equation)
        with np.errstate(all="ignore"):
            return cls(equation, theta, system, system.evaluate(theta))

    @cached_property
    def hessian(self) -> Floats:
        return self.system.hessian(self.point)

    def covariance(self, equation: Equation) -> Floats:
        covariance = super().covariance(equation)
        variances = np.einsum("...ii->...i", covariance)
        np.maximum(variances, 0, out=variances)  # Rounding may take a variance of zero below it.
        return covariance

    def meat(self, equation: Equation) -> Floats:
        """With one matrix, one predictor and independent rows, the meat is Σ r² x x′."""
        frame = self.frame
        part, *others = self._parts(equation.summands)
        is_simple = frame.clusters is None and frame.strata is None and part.mixing is None
        if others or self.system.predictors > 1 or not is_simple or (equation.is_two_sample and not part.extra):
            return super().meat(equation)
        matrix = part.matrix
        residuals = self._residuals(part)

        # Centring a sample of n scores with the total t takes t t′ / n from their squares.
        centring: Floats | float = 0.0
        if equation.is_two_sample and part.extra:
            n = len(frame.expert_rows)
            labelled = total(part.extra.matrix, residuals.take(frame.expert_rows, axis=-1))[..., None, :]
            rest = total(matrix, residuals)[..., None, :] - labelled
            centring = labelled.mT * (labelled / n) + rest.mT * (rest / (frame.n_total - n))
        squares = matrix.collapse(np.square(residuals, out=residuals))
        return matrix.gram(squares)[..., 0, :, :] - centring

    def comovement(self, first: Scores, second: Scores) -> float:
        """With one matrix and one predictor, the product of a row's two influences is r s · x′H⁻¹′H⁻¹x."""
        parts = self._parts(first.summands) + self._parts(second.summands)
        matrix = parts[0].matrix
        if len(parts) > 2 or self.system.predictors > 1 or parts[1].matrix is not matrix:
            return super().comovement(first, second)
        metric = self.bread.T.dot(self.bread)
        r = self._residuals(parts[0])
        s = r if second is first else self._residuals(parts[1])
        rows = r.shape[-1]
        mean_product = np.vdot(r * s, matrix.expand(matrix.quadratic_forms(metric))) / rows
        return float(mean_product - total(matrix, r) @ metric @ total(matrix, s) / rows**2)

    def moments(
        self,
        bread: Floats,
        scores: Iterable[Scores],
        control: Scores | None,
        size_weights: Floats,
        square_weights: Floats,
    ) -> Moments:
        """With one matrix and one predictor, u = r a, where all of a row's scores share a = bread · x.

        The parts of u below and above zero are (|u| ∓ u)/2, and their squares are (u² ∓ u|u|)/2. Each of those four
        sums splits into a factor of r and one of a.
        """
        if self.system.predictors > 1 or self.frame.design.regressors.labels:
            return super().moments(bread, scores, control, size_weights, square_weights)
        parts = [part for score in scores for part in self._parts(score.summands)]
        matrix = parts[0].matrix
        r = np.vstack([self._residuals(part) for part in parts])
        if control:
            r -= self._residuals(*self._parts(control.summands))
        r_size = np.abs(r)
        of_size = matrix.collapse(size_weights * r_size.sum(axis=0))
        of_signed = matrix.collapse(size_weights * r.sum(axis=0))
        of_square = matrix.collapse(square_weights * np.einsum("ki,ki->i", r_size, r_size))
        of_signed_square = matrix.collapse(square_weights * np.einsum("ki,ki->i", r_size, r))

        size, signed, square, signed_square = np.zeros((4, len(bread)))
        for rows in row_blocks(4 * len(matrix.distinct), matrix.n_distinct):
            a = bread @ matrix.distinct[:, rows]
            a_size = np.abs(a)
            size += a_size @ of_size[rows]
            signed += a @ of_signed[rows]
            signed_square += np.multiply(a, a_size, out=a) @ of_signed_square[rows]
            square += np.square(a_size, out=a_size) @ of_square[rows]
        sizes = np.maximum([size - signed, size + signed], 0) / 2
        squares = np.maximum([square - signed_square, square + signed_square], 0) / 2
        return Moments(sizes, squares)

    def _mean(self, matrix: Matrix) -> Floats:
        """μ on the matrix's distinct rows."""
        means = self.point.means
        if matrix not in means:
            means[matrix] = self.system.bounded_mean(matrix, self.point.theta)
        return means[matrix]

    def _parts(self, summands: list[Summand]) -> list[Part]:
        if summands is self.equation.summands:
            return self.system.parts
        return merged(summands, self.frame.design, self.system.bounded_mean)

    def _residuals(self, part: Part) -> Floats:
        return part.residuals(self._mean(part.matrix), self.frame.expert_rows)

    def _pooled_hessian(self) -> Floats:
        [matrix] = self.frame.design.regressors.matrices
        if self.frame.design.weights is not None:
            return super()._pooled_hessian()
        if self.system.family.is_linear:
            return matrix.mean_gram
        mu = self._mean(matrix)
        return self.system.hessian_on(matrix, mu, matrix.shares * mu)

    def _total(self, summands: list[Summand]) -> Floats:
        return np.sum([part.mix(total(part.matrix, self._residuals(part))) for part in self._parts(summands)], axis=0)

    def _scores(self, summands: list[Summand]) -> Floats:
        first, *others = self._parts(summands)
        summed = self._scores_of(first)
        for part in others:
            scores = self._scores_of(part)
            rows = self.frame.expert_rows if part.on_experts and not first.on_experts else slice(None)
            summed = with_splits_of(scores, summed)
            summed[..., rows] += scores
        return summed

    def _scores_of(self, part: Part) -> Floats:
        by_predictor = self._residuals(part)[..., None, :] * part.matrix.values
        scores = by_predictor.reshape(*by_predictor.shape[:-3], -1, by_predictor.shape[-1])
        return scores if part.mixing is None else part.mixing @ scores
