from typing import Any

from scipy.special import expit

from debiasbench.core.adapters.model import Model
from debiasbench.core.records.arrays import Floats


class Logit(Model):
    """Logistic regression, for two classes.

    The score is x(y − μ), with μ = expit(x′β).
    """

    name = "logit"
    outcome = "binary"
    ratio = "odds ratio"
    reading = "Coefficients are log-odds; for shares, use --model linear"
    is_canonical = True

    def predict(self, theta: Floats, x: Floats) -> Floats:
        return expit(x @ theta)

    def score(self, theta: Floats, x: Floats, y: Floats) -> Floats:
        return x * (y - self.predict(theta, x))[:, None]

    def jacobian(self, theta: Floats, x: Floats, y: Floats, weights: Floats) -> Floats:
        mu = self.predict(theta, x)
        return -(x.T * (weights * mu * (1 - mu))) @ x

    def reference_fit(self, x: Floats, y: Floats, **covariance: Any) -> Any:
        from statsmodels.discrete import discrete_model

        return discrete_model.Logit(y, x, check_rank=False).fit(disp=False, maxiter=100, **covariance)
