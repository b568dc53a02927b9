from typing import Any

from debiasbench.core.adapters.model import Model
from debiasbench.core.records.arrays import Floats


class Linear(Model):
    """Least squares, for a number or a share.

    The score is x(y − x′β).
    """

    name = "linear"
    is_canonical = True

    def predict(self, theta: Floats, x: Floats) -> Floats:
        return x @ theta

    def score(self, theta: Floats, x: Floats, y: Floats) -> Floats:
        return x * (y - x @ theta)[:, None]

    def jacobian(self, theta: Floats, x: Floats, y: Floats, weights: Floats) -> Floats:
        return -(x.T * weights) @ x

    def reference_fit(self, x: Floats, y: Floats, **covariance: Any) -> Any:
        from statsmodels.regression.linear_model import OLS

        return OLS(y, x).fit(**covariance)
