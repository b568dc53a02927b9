"""Corrections that matter with a few hundred expert labels, and vanish with many."""

from math import sqrt

import numpy as np

from debiasbench.concepts.arrays import Floats
from debiasbench.concepts.design import Observations
from debiasbench.concepts.equation import Equation, Summand
from debiasbench.estimation.glm.products import quadratic
from debiasbench.estimation.glm.root import GLMRoot
from debiasbench.estimation.sandwich import Root
from debiasbench.estimation.solving import find_root


def without_curvature_bias(root: Root) -> Root:
    """Solve again without the bias that noise causes through a curved mean, as Firth's correction does.

    The equation must weight every row equally. The root is returned as it is unless the model is a logit, Poisson or
    multinomial one whose regressors are no labels.
    """
    frame, design = root.frame, root.frame.design
    if not isinstance(root, GLMRoot) or root.system.family.noise_bias is None or design.regressors.labels:
        return root
    [matrix], count = design.regressors.matrices, design.predictors
    to_solver = np.linalg.inv(design.to_formula)
    covariance = to_solver @ root.covariance(root.equation) @ to_solver.T
    blocks = covariance.reshape(count, -1, count, len(matrix.distinct)).swapaxes(1, 2)
    bias = matrix.expand(root.system.family.noise_bias(root.mean(matrix), quadratic(matrix, (blocks + blocks.mT) / 2)))
    # The scores on the outcome `bias`, less those on an outcome of zero, add the bias of μ to every row's outcome.
    raised, zero = Observations([(None, matrix)], bias), design.without_outcome(frame.n_total)
    correction = Equation(frame, [Summand(raised, 1 / frame.n_total), Summand(zero, -1 / frame.n_total)], False)
    return find_root(root.equation + correction, start=root)


def widened(influence: Floats) -> Floats:
    """The influences, scaled up in place where a variance rests on few rows, which have likely missed rare errors.

    The factor is 1 + 2/m, where m = (Σ influence²)² / Σ influence⁴ is the effective number of rows.
    """
    for of_term in influence:
        shares = of_term * of_term
        shares /= max(shares.sum(), 1e-300)
        of_term *= sqrt(1 + 2 * shares.dot(shares))
    return influence
