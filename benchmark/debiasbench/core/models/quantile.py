from typing import Self

import numpy as np
from pydantic import Field, PrivateAttr
from scipy.special import expit

from debiasbench.core.adapters.model import Model, least_squares
from debiasbench.core.records.arrays import Floats


class Quantile(Model):
    """Quantile regression, for a number that is skewed or has mass points.

    The score x(q − 1[y ≤ x′β]) has no Jacobian, so methods solve it with the step smoothed to expit((x′β − y)/h).
    `estimation/quantiles.py` then takes the smoothing out of the estimate and its intervals.
    """

    name = "quantile"
    citation = "Koenker and Bassett (1978), Econometrica 46(1)"
    reading = "It is the median unless q says otherwise. On a mass point, an interval may be a single value"

    q: float = Field(0.5, gt=0, lt=1)
    bandwidth: float | None = Field(None, gt=0)  # h, in the outcome's units; by default from the expert rows

    _h: float = PrivateAttr(1.0)

    def tuned(self, x: Floats, y: Floats, weights: Floats) -> Self:
        """The bandwidth is the residuals' mean absolute size, times n^(−1/5)."""
        residuals = y - x @ least_squares(x, y, weights)
        spread = float(weights @ np.abs(residuals))
        if spread <= 1e-13 * np.abs(y).max():  # The fit is exact.
            spread = float(y.std() or 1)
        effective_rows = 1 / (weights @ weights)
        tuned = self.model_copy()
        tuned._h = self.bandwidth or float(spread * effective_rows ** (-1 / 5))
        return tuned

    def start(self, x: Floats, y: Floats, weights: Floats) -> Floats:
        """Least squares, moved to the residuals' quantile."""
        residuals = y - x @ least_squares(x, y, weights)
        return least_squares(x, y + np.quantile(residuals, self.q, weights=weights, method="inverted_cdf"), weights)

    def predict(self, theta: Floats, x: Floats) -> Floats:
        return x @ theta

    def smoothed_sign(self, residuals: Floats) -> Floats:
        """q − 1[y ≤ x′β], smoothed."""
        return self.q - expit(-residuals / self._h)

    def score(self, theta: Floats, x: Floats, y: Floats) -> Floats:
        return x * self.smoothed_sign(y - x @ theta)[:, None]

    def jacobian(self, theta: Floats, x: Floats, y: Floats, weights: Floats) -> Floats:
        below = expit((x @ theta - y) / self._h)
        density = below * (1 - below) / self._h
        return -(x.T * (weights * density)) @ x
