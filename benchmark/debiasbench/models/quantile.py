from typing import Self

import numpy as np
from pydantic import Field, PrivateAttr
from scipy.special import ndtr

from debiasbench.concepts.arrays import Floats
from debiasbench.concepts.model import Model, least_squares

_WIDTH = 1.8  # the bandwidth at n = 1, in units of the residuals' spread


class Quantile(Model):
    """Quantile regression, with the check loss smoothed so that it has a Jacobian.

    The step 1[y ≤ x′β] becomes 2Φ(u) − Φ(u/√2), with u = (x′β − y)/h. That kernel has order four, so the bias is of
    order h⁴. As h shrinks like n^(−1/4), the bias vanishes faster than the standard error.
    """

    name = "quantile"
    citation = "Fernandes, Guerre and Horta (2021), JBES 39(1)"

    q: float = Field(0.5, gt=0, lt=1)
    bandwidth: float | None = Field(None, gt=0)  # h, in the outcome's units; by default from the expert rows

    _h: float = PrivateAttr(1.0)

    def tuned(self, x: Floats, y: Floats, weights: Floats) -> Self:
        """The bandwidth follows the residuals' spread: their interquartile range, scaled as for a normal variable."""
        residuals = y - x @ least_squares(x, y, weights)
        quartiles = np.quantile(residuals, [0.25, 0.75], weights=weights, method="inverted_cdf")
        spread = np.ptp(quartiles) / 1.349 or residuals.std() or 1
        tuned = self.model_copy()
        tuned._h = self.bandwidth or _WIDTH * float(spread * (weights @ weights) ** (1 / 4))
        return tuned

    def start(self, x: Floats, y: Floats, weights: Floats) -> Floats:
        """Least squares, moved to the residuals' quantile."""
        residuals = y - x @ least_squares(x, y, weights)
        return least_squares(x, y + np.quantile(residuals, self.q, weights=weights, method="inverted_cdf"), weights)

    def score(self, theta: Floats, x: Floats, y: Floats) -> Floats:
        u = (x @ theta - y) / self._h
        return x * (self.q - 2 * ndtr(u) + ndtr(u / np.sqrt(2)))[:, None]

    def jacobian(self, theta: Floats, x: Floats, y: Floats, weights: Floats) -> Floats:
        wide = np.exp(-(((x @ theta - y) / self._h) ** 2) / 4)
        kernel = (2 * wide**2 - wide / np.sqrt(2)) / (np.sqrt(2 * np.pi) * self._h)
        return -(x.T * (weights * kernel)) @ x
