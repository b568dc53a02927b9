"""Corrections that matter with a few hundred expert labels, and vanish with many."""

from math import sqrt

import numpy as np

from debiasbench.concepts.arrays import Floats
from debiasbench.concepts.scores import Part, Scores
from debiasbench.estimation.sandwich import Root, find_root


def without_curvature_bias(root: Root) -> Root:
    """Solve again without the bias that noise causes through a curved mean, as Firth's correction does.

    It needs an equation that weights every row equally, on regressors that are no labels.
    """
    sample, family = root.equation.sample, root.system.family
    if family.bend is None or sample.design.regressors.labels:
        return root
    [matrix], lines = sample.design.regressors.matrices, root.system.lines
    to_solver = np.linalg.inv(sample.design.to_formula)
    covariance = (to_solver @ root.covariance(root.equation) @ to_solver.T).reshape(
        lines, -1, lines, len(matrix.distinct)
    )
    blocks = covariance.swapaxes(1, 2)
    bend = family.bend(root.mean(matrix), matrix.quadratic((blocks + blocks.mT) / 2))
    correction = Scores(sample.all, [Part(matrix, 0.0, matrix.expand(bend))], [])
    return find_root(root.equation + correction.mean(), start=root)


def widened(influence: Floats) -> Floats:
    """The influences, scaled up in place where a variance rests on few rows, which have likely missed rare errors.

    The factor is 1 + 2/m, where m = (Σ influence²)² / Σ influence⁴ is the effective number of rows.
    """
    for line in influence:
        shares = line * line
        shares /= max(shares.sum(), 1e-300)
        line *= sqrt(1 + 2 * shares.dot(shares))
    return influence
