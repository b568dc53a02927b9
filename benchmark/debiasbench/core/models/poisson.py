from typing import Any

import numpy as np

from debiasbench.core.adapters.model import Model
from debiasbench.core.records.arrays import Floats


class Poisson(Model):
    """A log-linear mean, for counts and rates.

    The score is x(y − μ), with μ = exp(x′β).
    """

    name = "poisson"
    outcome = "count"
    ratio = "rate ratio"
    is_canonical = True

    def predict(self, theta: Floats, x: Floats) -> Floats:
        return np.exp(x @ theta)

    def score(self, theta: Floats, x: Floats, y: Floats) -> Floats:
        return x * (y - self.predict(theta, x))[:, None]

    def jacobian(self, theta: Floats, x: Floats, y: Floats, weights: Floats) -> Floats:
        return -(x.T * (weights * self.predict(theta, x))) @ x

    def reference_fit(self, x: Floats, y: Floats, **covariance: Any) -> Any:
        from statsmodels.genmod import families
        from statsmodels.genmod.generalized_linear_model import GLM

        return GLM(y, x, family=families.Poisson()).fit(tol=1e-10, tol_criterion="params", **covariance)
