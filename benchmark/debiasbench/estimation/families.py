"""Model families: the mean μ(η), and its slope between each pair of outcome lines."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from debiasbench.concepts.arrays import Floats
from debiasbench.concepts.matrix import pairs
from debiasbench.concepts.question import Model


@dataclass(frozen=True)
class Family:
    """A linear family has a mean only."""

    mean: Callable[[Floats], Floats]  # may overwrite η
    slope: Callable[[Floats, Floats], Floats] | None = None  # w · ∂μ_j/∂η_k for j ≤ k, from μ and wμ
    # How far noise in η raises the mean of μ, from μ and each row's covariance of η.
    bend: Callable[[Floats, Floats], Floats] | None = None
    # η from μ, and the changes in η that small changes in μ need.
    link: Callable[[Floats, Floats], tuple[Floats, Floats]] | None = None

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


def _softmax_link(mu: Floats, changes: Floats) -> tuple[Floats, Floats]:
    reference = 1 - mu.sum()
    return np.log(mu / reference), changes / mu + changes.sum(axis=0) / reference


def _softmax_bend(mu: Floats, covariance: Floats) -> Floats:
    own = np.einsum("kki->ki", covariance) - 2 * (covariance * mu).sum(axis=1)
    return mu * (own - (mu * own).sum(axis=0)) / 2


FAMILIES: dict[Model, Family] = {
    "linear": Family(lambda eta: eta),
    "logit": Family(_logistic, _logistic_slope, _softmax_bend, _softmax_link),
    "poisson": Family(
        lambda eta: np.exp(eta, out=eta),
        lambda mu, weighted: weighted,
        lambda mu, covariance: mu * covariance[0] / 2,
        lambda mu, changes: (np.log(mu), changes / mu),
    ),
    "multinomial": Family(_softmax, _softmax_slope, _softmax_bend, _softmax_link),
}
