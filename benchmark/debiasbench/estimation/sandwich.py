"""The one variance: H⁻¹ (Σ m m′) H⁻¹, where m is a row's or a cluster's part in the equation."""

from dataclasses import dataclass

import numpy as np

from debiasbench.concepts.arrays import Floats, added, group_sums, put
from debiasbench.concepts.estimate import Estimate
from debiasbench.concepts.matrix import Matrix
from debiasbench.concepts.sample import Sample
from debiasbench.concepts.scores import Equation, Part, Scores
from debiasbench.estimation.row_scores import RowScores
from debiasbench.estimation.solver import Point, System
from debiasbench.estimation.squares import divide


@dataclass(slots=True)
class Root:
    """A solved equation. Influences are in the formula's units, with one column per row or cluster."""

    equation: Equation
    system: System
    theta: Floats  # the root, in the solver's units
    point: Point
    _hessian: Floats | None
    _bread: Floats | None = None

    @property
    def coefficients(self) -> Floats:
        return (self.system.design.to_formula @ self.theta)[..., 0]

    @property
    def hessian(self) -> Floats:
        if self._hessian is None:
            self._hessian = self.system.hessian(self.point)
        return self._hessian

    @property
    def bread(self) -> Floats:
        if self._bread is None:
            self._bread = divide(self.hessian.mT, self.system.design.to_formula.T).mT
        return self._bread

    def pooled(self) -> "Root":
        """The same root with H measured on every row, which needs no gold unless a regressor is a label."""
        system = self.system
        if system.design.regressors.labels:
            return self
        [matrix] = system.design.regressors.matrices
        if system.family.is_linear:
            hessian = matrix.mean_gram
        else:
            mu = self.mean(matrix)
            hessian = system.curvature(matrix, mu, matrix.shares * mu)
        return Root(self.equation, system, self.theta, self.point, hessian)

    def settled(self) -> "Root":
        """The same with μ and H taken at the root itself, not within the tolerance, where processors differ."""
        if self.system.family.is_linear:
            return self
        with np.errstate(all="ignore"):
            return Root(self.equation, self.system, *self.system.verify(self.theta))

    def mean(self, matrix: Matrix) -> Floats:
        """μ on the matrix's distinct rows."""
        means = self.point.means
        if matrix not in means:
            with np.errstate(over="ignore"):
                mu = self.system.mean(matrix, self.theta)
            # A count's mean may overflow, and a row with no weight must still add nothing.
            means[matrix] = mu if self.system.family.is_linear else np.minimum(mu, 1e300, out=mu)
        return means[matrix]

    def _residuals(self, part: Part, extra: Part | None = None) -> Floats:
        sample = self.equation.sample
        if part.matrix not in self.point.means and sample.is_on_experts(part):
            for table, experts in sample.expert_matrices.items():
                if experts is part.matrix and table in self.point.means:
                    return part.residuals(table.expand(self.mean(table), sample.expert_rows))
        mu = self.mean(part.matrix)
        residuals = part.residuals(part.matrix.expand(mu))
        if extra:
            rows = sample.expert_rows
            own = part.take(rows, extra.matrix).plus(extra).residuals(part.matrix.expand(mu, rows))
            residuals = put(residuals, rows, own)
        return residuals

    def _scores(self, scores: Scores | Equation) -> RowScores:
        return RowScores(self.equation.sample, [(p, self._residuals(p, extra)) for p, extra in scores.blocks()])

    def row_scores(self, scores: Scores | Equation) -> Floats:
        """Each row's score, at this root and in the solver's units. For `sample.labelled`, other rows have zeros."""
        return self._scores(scores).table_columns()

    def group_scores(self, scores: Scores) -> Floats:
        """The same, but for scores of `sample.labelled` with a column for each expert row only."""
        return self._scores(scores).columns()

    def row_influence(self, scores: Scores | Equation) -> Floats:
        """H⁻¹ times `row_scores`."""
        return self._scores(scores).table_columns(self.bread)

    def influence(self, equation: Equation) -> Floats:
        """What each independent unit adds to the estimate's error through this equation."""
        influence, sample = self.row_influence(equation), equation.sample
        if equation.stratified:
            labelled = influence[..., sample.expert_rows]
            influence -= (influence @ sample.unlabelled.shares)[..., None]
            influence[..., sample.expert_rows] = labelled - labelled.mean(axis=-1, keepdims=True)
        return by_unit(influence, sample)

    def frozen(self, scores: Scores) -> Scores:
        """The scores as they are at this root, no longer moving with θ."""
        on_all, on_experts = (
            [Part(p.matrix, 0.0, self._residuals(p), mixing=p.mixing) for p in parts]
            for parts in (scores.on_all, scores.on_experts)
        )
        return Scores(scores.rows, on_all, on_experts)

    def shift(self, equation: Equation) -> Floats:
        """H⁻¹ times an equation's value here: how far adding it would move the coefficients, to first order."""
        values = [p.mix(p.matrix.sums(self._residuals(p, extra)).ravel()) for p, extra in equation.blocks()]
        return self.bread.dot(added(values))

    def covariance(self, equation: Equation) -> Floats:
        """The sum of squares of `influence`."""
        sample = equation.sample
        [(part, extra), *others] = self.system.blocks if equation is self.equation else equation.blocks()
        if sample.clusters is not None:
            influence = self.influence(equation)
            return influence @ influence.mT
        if others or self.system.lines > 1:
            scores, strata = self._scores(equation), [sample.is_labelled, ~sample.is_labelled] * equation.stratified
            meat = scores.products(scores, np.array(strata, dtype=float).reshape(-1, scores.rows))
            return _sandwich(self.bread, meat)
        # On one matrix, it takes only Σ r² x x′.
        residuals, matrix = self._residuals(part, extra), part.matrix
        centres: Floats | float = 0.0
        if equation.stratified and extra:
            n = sample.n_expert
            labelled = extra.matrix.sums(residuals.take(sample.expert_rows, axis=-1))
            rest = matrix.sums(residuals) - labelled
            centres = labelled.mT * (labelled / n) + rest.mT * (rest / (sample.n_total - n))
        meat = matrix.gram(matrix.collapse(np.square(residuals, out=residuals)))[..., 0, :, :] - centres
        return _sandwich(self.bread if part.mixing is None else self.bread @ part.mixing, meat)

    def comovement(self, first: Scores, second: Scores) -> float:
        """The covariance of two scores' influences over the rows of their group, summed over the terms."""
        [(part, _), *others], [(other, _), *more] = first.blocks(), second.blocks()
        matrix, metric, rows = part.matrix, self.bread.T.dot(self.bread), part.target.shape[-1]
        if others or more or self.system.lines > 1 or other.matrix is not matrix:
            scores = self._scores(first)
            products = scores.products(scores if second is first else self._scores(second), np.ones((1, rows)))
            return float(np.vdot(metric, products)) / rows
        # On one matrix, a row's influences differ only by its residuals.
        own = self._residuals(part)
        total = matrix.sums(own)
        theirs = own if second is first else self._residuals(other)
        centre = np.vdot(total.dot(metric), total if second is first else matrix.sums(theirs)) / rows
        return float(np.vdot(own * theirs, matrix.expand(matrix.quadratic(metric))) - centre) / rows

    def estimate(self, influence: Floats | None = None) -> Estimate:
        """The coefficients, with the covariance of this equation's influence or of the one given."""
        covariance = self.covariance(self.equation) if influence is None else influence @ influence.T
        return Estimate(self.system.design.terms, self.coefficients, covariance)


def _sandwich(bread: Floats, meat: Floats) -> Floats:
    covariance = bread @ meat @ bread.mT
    variances = np.einsum("...ii->...i", covariance)
    np.maximum(variances, 0, out=variances)  # rounding may take a variance of zero below it
    return covariance


def by_unit(influence: Floats, sample: Sample) -> Floats:
    """Add rows' influences up within clusters, if there are any."""
    return influence if sample.clusters is None else group_sums(influence, sample.clusters)


def find_root(equation: Equation, start: Root | None = None) -> Root:
    """Solve an equation, sooner if `start` is the root of a similar one."""
    system = System(equation)
    return Root(equation, system, *system.solve(start.point if start else None))


def solve(equation: Equation, start: Root | None = None) -> Estimate:
    """The root of an equation, with its sandwich covariance."""
    return find_root(equation, start).estimate()
