"""Ridge regressions for several penalties at once, with approximate leave-one-out predictions."""

import numpy as np

from debiasbench.core.records.arrays import Floats, Ints, logistic
from debiasbench.core.records.matrix import Matrix

_MAX_STEPS = 25
_TOLERANCE = 0.03  # Predictions need far less precision than estimates.


class Ridge:
    """Least squares or logistic regression with the penalty Σ λ_j β_j² / 2, by Newton's method.

    `x` is (features, rows), `y` is (outcomes, rows), and `penalties` is (settings, features). There is one fit for each
    outcome and setting, and those are the first two axes of every result.
    """

    def __init__(self, x: Floats, y: Floats, penalties: Floats, is_logistic: bool) -> None:
        self.x = Matrix(x)
        self.coefficients = np.zeros((len(y), *penalties.shape))
        ridges = penalties[:, :, None] * np.eye(len(x))

        def means() -> Floats:
            eta = self.coefficients @ x
            return logistic(eta) if is_logistic else eta

        for _ in range(_MAX_STEPS):
            mu = means()
            self.curvature = mu * (1 - mu) if is_logistic else np.ones_like(mu)
            self.hessian = self.x.gram(self.curvature) + ridges
            gradient = self.x.weighted_sum(y[:, None] - mu) - penalties * self.coefficients
            step = _solved(self.hessian, gradient)
            if not is_logistic:
                self.coefficients += step
                break
            length = np.abs(step).max(axis=-1, keepdims=True)
            self.coefficients += step / np.maximum(1, length / 2)
            if length.max() < _TOLERANCE:
                break
        self.residuals = y[:, None] - means()

    def without_own_row(self) -> Floats:
        """Each row's linear predictor after one Newton step on the other rows.

        That is η − r h / (1 − w h), with r the row's residual, w its curvature, and h = x′H⁻¹x.
        """
        h = self.x.quadratic_forms(np.linalg.inv(self.hessian))
        return self.coefficients @ self.x.distinct - self.residuals * h / (1 - h * self.curvature)

    def without(self, rows: Ints) -> Floats:
        """The coefficients after one Newton step on all rows but these."""
        x = self.x.take(rows)
        hessian = self.hessian - x.gram(self.curvature[..., rows])
        return self.coefficients - _solved(hessian, x.weighted_sum(self.residuals[..., rows]))


def _solved(matrices: Floats, vectors: Floats) -> Floats:
    return np.linalg.solve(matrices, vectors[..., None])[..., 0]
