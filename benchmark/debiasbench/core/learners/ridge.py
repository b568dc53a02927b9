"""Ridge regressions for several penalties at once, with approximate leave-one-out predictions."""

import numpy as np

from debiasbench.core.estimation.glm.families import Family
from debiasbench.core.estimation.glm.products import gram, quadratic, sums
from debiasbench.core.records.arrays import Floats, Ints
from debiasbench.core.records.matrix import Matrix

_MAX_STEPS = 25
_TOLERANCE = 0.03  # predictions need far less precision than estimates


class Ridge:
    """One fit for each outcome in `y` and each set of `penalties`, which are the first two axes of its arrays."""

    def __init__(self, x: Floats, y: Floats, penalties: Floats, family: Family) -> None:
        self.x, self.y, self.family = Matrix(x), y[:, None], family
        self.coefficients = np.zeros((len(y), *penalties.shape))
        ridges = penalties[:, :, None] * np.eye(len(x))
        for _ in range(_MAX_STEPS):
            mu = family.mean(self.coefficients @ x)
            self.curvature = np.ones_like(mu) if family.is_linear else mu * (1 - mu)
            self.hessian = gram(self.x, self.curvature) + ridges
            gradient = sums(self.x, self.y - mu) - penalties * self.coefficients
            step = np.linalg.solve(self.hessian, gradient[..., None])[..., 0]
            length = np.abs(step).max(axis=-1, keepdims=True)
            self.coefficients += step if family.is_linear else step / np.maximum(1, length / 2)
            if family.is_linear or length.max() < _TOLERANCE:
                break
        self.residuals = self.y - family.mean(self.coefficients @ x)

    def without_own_row(self) -> Floats:
        """Each row's linear predictor after one Newton step on the other rows."""
        reach = quadratic(self.x, np.linalg.inv(self.hessian))
        return self.coefficients @ self.x.distinct - self.residuals * reach / (1 - reach * self.curvature)

    def without(self, rows: Ints) -> Floats:
        """The coefficients after one Newton step on all rows but these."""
        x = self.x.take(rows)
        hessian = self.hessian - gram(x, self.curvature[..., rows])
        return self.coefficients - np.linalg.solve(hessian, sums(x, self.residuals[..., rows])[..., None])[..., 0]
