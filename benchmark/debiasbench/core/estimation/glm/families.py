"""The four models whose score is x(y − μ(x′θ)), as the kernels need them. η and μ are (predictors, rows)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from debiasbench.core.adapters.model import Model
from debiasbench.core.models.linear import Linear
from debiasbench.core.models.logit import Logit
from debiasbench.core.models.multinomial import Multinomial
from debiasbench.core.models.poisson import Poisson
from debiasbench.core.records.arrays import Floats, logistic
from debiasbench.core.records.matrix import pairs


class Family(NamedTuple):
    mean: Callable[[Floats], Floats]  # μ(η), which may overwrite η
    slope: Callable[[Floats, Floats], Floats] | None  # w · ∂μ_j/∂η_k for j ≤ k, from μ and wμ; None if μ is η

    @property
    def is_linear(self) -> bool:
        return self.slope is None


def _logistic_slope(mu: Floats, weighted: Floats) -> Floats:
    slope = weighted * mu
    return np.subtract(weighted, slope, out=slope)


def _softmax(eta: Floats) -> Floats:
    """Class probabilities, without the reference class, whose η is zero."""
    shift = np.maximum(eta.max(axis=-2, keepdims=True), 0)
    odds = np.exp(eta - shift)
    return odds / (np.exp(-shift) + odds.sum(axis=-2, keepdims=True))


def _softmax_slope(mu: Floats, weighted: Floats) -> Floats:
    j, k, _ = pairs(mu.shape[-2])
    return weighted[..., j, :] * ((j == k)[:, None] - mu[..., k, :])


FAMILIES: dict[type[Model], Family] = {
    Linear: Family(lambda eta: eta, None),
    Logit: Family(logistic, _logistic_slope),
    Poisson: Family(lambda eta: np.exp(eta, out=eta), lambda mu, weighted: weighted),
    Multinomial: Family(_softmax, _softmax_slope),
}
