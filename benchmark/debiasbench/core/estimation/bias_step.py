"""The bias step: noise in θ biases a fit through a curved mean, and this takes that out, as Firth's correction does.

If the linear predictor η has the covariance V, the fitted mean μ(η) is too large by about b = tr(μ″V)/2. Solving the
equation again with b added to every row's outcome removes the bias that this causes in θ.
"""

from dataclasses import replace

import numpy as np

from debiasbench.core.errors import FitError
from debiasbench.core.estimation.sandwich import Root
from debiasbench.core.estimation.solving import evaluated, find_root
from debiasbench.core.models.logit import Logit
from debiasbench.core.models.multinomial import Multinomial
from debiasbench.core.models.poisson import Poisson
from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.design import Design
from debiasbench.core.records.estimate import Estimate
from debiasbench.core.records.sample import Sample


def without_curvature_bias(root: Root, sample: Sample, covariance: Floats | None = None) -> Root:
    """Solve an equation again, with the bias of μ added to every row's outcome.

    The root stays as it is unless the model is a logit, Poisson or multinomial one with labels in its outcome alone.

    Args:
        root: Of an equation that weights every row's μ equally, as DSL's does.
        sample: The sample that it belongs to.
        covariance: Of the coefficients. By default it is the root's sandwich.

    Example:
        without_curvature_bias(find_root(gold + sample.contrast.scores(predictions).mean()), sample).estimate()
    """
    design = sample.design
    if not _is_curved(design):
        return root
    if covariance is None:
        covariance = root.covariance(root.equation)
    [matrix] = design.regressors.matrices
    is_count = design.model.outcome == "count"
    mu = _means(design, root.theta)
    bias = mean_bias(mu, _predictor_covariances(design, covariance), is_count)

    # The corrected share of a class is unbiased as it is, and a rare one would be pushed up. So the part of the bias
    # that a change of the intercept would explain is left out.
    slope = mu if is_count else mu * (1 - mu)
    counts = matrix.collapse(1.0 if design.weights is None else design.weights)
    bias = matrix.expand(bias - slope * (bias @ counts.T) / (slope @ counts.T))

    # The scores on the outcome `bias`, less those on an outcome of zero, add the bias to every row's outcome.
    added = sample.all.with_outcome(bias) - sample.all.with_outcome(np.zeros_like(bias))
    return find_root(root.equation + added.mean(), start=root)


def with_bias_step(estimate: Estimate, sample: Sample) -> Estimate:
    """Any method's estimate after the same step. It stays as it is where the step has no root."""
    design = sample.design
    if not _is_curved(design) or estimate.terms != design.terms:
        return estimate

    # The estimate is the root of the equation whose outcomes are its own fitted values.
    [matrix] = design.regressors.matrices
    theta = design.to_theta(estimate.coefficients)
    fitted = matrix.expand(_means(design, theta))
    before = evaluated(sample.all.with_outcome(fitted).mean(), theta)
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


def mean_bias(mu: Floats, covariances: Floats, is_count: bool) -> Floats:
    """b = tr(μ″V)/2, from μ as (predictors, rows) and V as (predictors, predictors, rows).

    For a count, b = μV/2. For classes, b_k = μ_k (a_k − Σ μ_j a_j)/2, where a_k = V_kk − 2 Σ V_kj μ_j.
    """
    if is_count:
        return mu * covariances[0] / 2
    a = np.einsum("kki->ki", covariances) - 2 * (covariances * mu).sum(axis=1)
    return mu * (a - (mu * a).sum(axis=0)) / 2


def _is_curved(design: Design) -> bool:
    """A subclass may have another mean, so it gets no step."""
    return type(design.model) in (Logit, Poisson, Multinomial) and design.has_known_rows


def _means(design: Design, theta: Floats) -> Floats:
    """μ on the distinct rows, as (predictors, rows). A count's is kept finite."""
    [matrix] = design.regressors.matrices
    with np.errstate(over="ignore"):
        mu = design.model.predict(theta, matrix.distinct.T).T
    return mu[1:] if design.model.has_classes else np.minimum(mu[None], 1e300)


def _predictor_covariances(design: Design, covariance: Floats) -> Floats:
    """x′ Cov(β_j, β_k) x on the distinct rows, as (predictors, predictors, rows)."""
    [matrix] = design.regressors.matrices
    to_theta = np.linalg.inv(design.to_formula)
    of_theta = to_theta @ covariance @ to_theta.T
    count, columns = design.predictors, len(matrix.distinct)
    blocks = of_theta.reshape(count, columns, count, columns).swapaxes(1, 2)
    return matrix.quadratic_forms((blocks + blocks.mT) / 2)
