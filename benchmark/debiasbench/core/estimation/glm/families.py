"""The four models whose score is x(y − μ(x′θ)), as the kernels need them. η and μ are (predictors, rows)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from debiasbench.core.adapters.model import Model
from debiasbench.core.estimation.glm.products import pairs
from debiasbench.core.models.linear import Linear
from debiasbench.core.models.logit import Logit
from debiasbench.core.models.multinomial import Multinomial
from debiasbench.core.models.poisson import Poisson
from debiasbench.core.records.arrays import Floats


@dataclass(frozen=True)
class Family:
    mean: Callable[[Floats], Floats]  # μ(η); it may overwrite η
    slope: Callable[[Floats, Floats], Floats] | None = None  # w · ∂μ_j/∂η_k for j ≤ k, from μ and wμ
    # How far noise in η raises the mean of μ, from μ and each row's covariance of η.
    noise_bias: Callable[[Floats, Floats], Floats] | None = None

    @property
    def is_linear(self) -> bool:
        return self.slope is None


def _logistic(eta: Floats) -> Floats:
    denominator = np.exp(np.negative(eta, out=eta), out=eta)
    denominator += 1
    return np.reciprocal(denominator, out=denominator)


def _logistic_slope(mu: Floats, weighted: Floats) -> Floats:
    slope = weighted * mu
    return np.subtract(weighted, slope, out=slope)


def _softmax(eta: Floats) -> Floats:
    """Class probabilities, without the reference class, whose η is zero."""
    shift = np.maximum(eta.max(axis=-2, keepdims=True), 0)
    odds = np.exp(eta - shift)
    return odds / (np.exp(-shift) + odds.sum(axis=-2, keepdims=True))


def _softmax_slope(mu: Floats, weighted: Floats) -> Floats:
    first, second, _ = pairs(mu.shape[-2])
    return weighted[..., first, :] * ((first == second)[:, None] - mu[..., second, :])


def _softmax_bias(mu: Floats, covariance: Floats) -> Floats:
    own = np.einsum("kki->ki", covariance) - 2 * (covariance * mu).sum(axis=1)
    return mu * (own - (mu * own).sum(axis=0)) / 2


LINEAR = Family(lambda eta: eta)
LOGISTIC = Family(_logistic, _logistic_slope, _softmax_bias)
FAMILIES: dict[type[Model], Family] = {
    Linear: LINEAR,
    Logit: LOGISTIC,
    Poisson: Family(
        lambda eta: np.exp(eta, out=eta), lambda mu, weighted: weighted, lambda mu, covariance: mu * covariance[0] / 2
    ),
    Multinomial: Family(_softmax, _softmax_slope, _softmax_bias),
}


def family_of(model: Model) -> Family | None:
    """A subclass gets none, since it may have changed the score."""
    return FAMILIES.get(type(model))
