"""The bias step: noise in θ biases a fit through a curved mean, and this takes that out, as Firth's correction does."""

from dataclasses import replace

import numpy as np

from debiasbench.core.errors import FitError
from debiasbench.core.estimation.glm.families import family_of
from debiasbench.core.estimation.glm.products import collapse, quadratic
from debiasbench.core.estimation.glm.root import GLMRoot
from debiasbench.core.estimation.sandwich import Root
from debiasbench.core.estimation.solving import find_root
from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.design import Design
from debiasbench.core.records.estimate import Estimate
from debiasbench.core.records.sample import Sample


def without_curvature_bias(root: Root, sample: Sample, covariance: Floats | None = None) -> Root:
    """Solve an equation again, with the bias of μ added to every row's outcome.

    The root stays as it is unless the model is a logit, Poisson or multinomial one whose regressors are no labels.

    Args:
        root: Of an equation that weights every row's μ equally, as DSL's does.
        sample: The sample that it belongs to.
        covariance: Of the coefficients. By default it is the root's sandwich.

    Example:
        without_curvature_bias(find_root(gold + sample.contrast.scores(predictions).mean()), sample).estimate()
    """
    design = sample.design
    if not (isinstance(root, GLMRoot) and _is_curved(design) and (noise_bias := root.system.family.noise_bias)):
        return root
    [matrix], count = design.regressors.matrices, design.predictors
    to_solver = np.linalg.inv(design.to_formula)
    covariance = to_solver @ (root.covariance(root.equation) if covariance is None else covariance) @ to_solver.T
    blocks = covariance.reshape(count, -1, count, len(matrix.distinct)).swapaxes(1, 2)
    mu = root.mean(matrix)
    bias = noise_bias(mu, quadratic(matrix, (blocks + blocks.mT) / 2))
    # The corrected share of a class is unbiased as it is, and a rare one would be pushed up. So the intercept keeps it.
    slope = mu if design.model.outcome == "count" else mu * (1 - mu)
    counts = matrix.counts if design.weights is None else collapse(matrix, design.weights)
    bias = matrix.expand(bias - slope * (bias @ counts.T) / (slope @ counts.T))
    # The scores on the outcome `bias`, less those on an outcome of zero, add the bias to every row's outcome.
    raised = replace(zero := design.without_outcome(sample.n_total), y=bias)
    return find_root(root.equation + (sample.all.observed(raised) - sample.all.observed(zero)).mean(), start=root)


def with_bias_step(estimate: Estimate, sample: Sample) -> Estimate:
    """Any method's estimate after the same step. It stays as it is where the step has no root."""
    design = sample.design
    if not _is_curved(design) or estimate.terms != design.terms:
        return estimate
    # The estimate is the root of the equation whose outcomes are its own fitted values.
    [matrix], theta = design.regressors.matrices, np.linalg.solve(design.to_formula, estimate.coefficients)
    fitted = GLMRoot.at(sample.all.observed(zero := design.without_outcome(sample.n_total)).mean(), theta).mean(matrix)
    before = GLMRoot.at(sample.all.observed(replace(zero, y=matrix.expand(fitted))).mean(), theta)
    try:
        after = without_curvature_bias(before, sample, estimate.covariance)
    except FitError:
        return estimate
    moved = estimate.moved(after.coefficients - estimate.coefficients)
    if estimate.draws is not None or estimate.ends is not None:
        return moved
    # The sandwich gets the bread of the new root.
    change = after.bread @ before.hessian @ np.linalg.inv(design.to_formula)
    influence = None if estimate.influence is None else lambda: change @ np.asarray(estimate.influences)
    return replace(moved, covariance=change @ estimate.covariance @ change.T, influence=influence)


def _is_curved(design: Design) -> bool:
    family = family_of(design.model)
    return bool(family and family.noise_bias and not design.regressors.labels)
