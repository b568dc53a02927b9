from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from debiasbench.core.adapters.model import Model
from debiasbench.core.records.arrays import Floats


class Multinomial(Model):
    """A logit for each class against the reference class.

    μ = softmax(0, x′β₁, …), and the score of β_k is x(y_k − μ_k).
    """

    name = "multinomial"
    outcome = "classes"
    ratio = "odds ratio"
    is_canonical = True

    def terms(self, columns: Sequence[str], classes: Sequence[str]) -> list[str]:
        return [f"{name}:{column}" for name in classes[1:] for column in columns]

    def predictors(self, classes: Sequence[str]) -> int:
        return len(classes) - 1

    def predict(self, theta: Floats, x: Floats) -> Floats:
        eta = x @ theta.reshape(-1, x.shape[1]).T
        return softmax(np.column_stack([np.zeros(len(x)), eta]), axis=1)

    def score(self, theta: Floats, x: Floats, y: Floats) -> Floats:
        residuals = (y - self.predict(theta, x))[:, 1:]
        return (residuals[:, :, None] * x[:, None]).reshape(len(x), -1)

    def jacobian(self, theta: Floats, x: Floats, y: Floats, weights: Floats) -> Floats:
        mu = self.predict(theta, x).T[1:]

        def block(j: int, k: int) -> Floats:
            slope = mu[j] * ((j == k) - mu[k])  # ∂μ_j/∂η_k
            return (x.T * (weights * slope)) @ x

        classes = range(len(mu))
        return -np.block([[block(j, k) for k in classes] for j in classes])

    def reference_fit(self, x: Floats, y: Floats, **covariance: Any) -> Any:
        from statsmodels.discrete.discrete_model import MNLogit

        if (y % 1).any():  # statsmodels takes one class for each row, so no tie.
            return None
        return MNLogit(y.argmax(axis=1), x, check_rank=False).fit(disp=False, maxiter=100, **covariance)
