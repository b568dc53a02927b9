"""The adapter for a regression model: one row's estimating function ψ(θ), and its Jacobian."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np

from debiasbench.core.adapters.adapter import Adapter
from debiasbench.core.adapters.predictions import has_log_link, implied_prediction
from debiasbench.core.records.arrays import Floats

OutcomeKind = Literal["number", "binary", "count", "classes", "ordered"]


class Model(Adapter):
    """A model needs only `score`. Every method, sampler and label role then works with it.

    In every method below, `x` is (rows, columns) and `y` is (rows,). For the outcome kinds "classes" and "ordered",
    `y` is (rows, classes) and holds each class's probability. A binary `y` may be a probability too.

    `x` holds linear combinations of the formula's columns, chosen to be well conditioned, so use it only through
    `x @ beta`. θ starts with one such β for each linear predictor, and any further parameters follow.

    Example:
        class Probit(Model):
            name, outcome = "probit", "binary"

            def score(self, theta, x, y):
                eta = x @ theta
                return x * (norm.pdf(eta) * (y / norm.cdf(eta) - (1 - y) / norm.sf(eta)))[:, None]
    """

    kind = "model"
    outcome: ClassVar[OutcomeKind] = "number"
    reading: ClassVar[str] = ""  # a sentence on how to read the coefficients
    ratio: ClassVar[str] = ""  # what exp(coefficient) is called, on a log scale
    is_canonical: ClassVar[bool] = False  # True if the Jacobian does not depend on y

    @property
    def has_classes(self) -> bool:
        """Whether y has a column for each class."""
        return self.outcome in ("classes", "ordered")

    @abstractmethod
    def score(self, theta: Floats, x: Floats, y: Floats) -> Floats:
        """Each row's ψ(θ), as (rows, parameters): the gradient of its log-likelihood, or of minus its loss."""

    def jacobian(self, theta: Floats, x: Floats, y: Floats, weights: Floats) -> Floats:
        """The weighted sum Σ w ∂ψ/∂θ′, as (parameters, parameters). By default it is found by central differences."""
        step = 1e-5 * self.unit(y)
        columns = []
        for move in step * np.eye(len(theta)):
            change = self.score(theta + move, x, y) - self.score(theta - move, x, y)
            columns.append(weights @ change)
        return np.transpose(columns) / (2 * step)

    def predict(self, theta: Floats, x: Floats) -> Floats:
        """Each row's fitted outcome, in the shape of `y`. By default, it is the outcome at which the score is zero.

        That is found where the score is linear in y, or a function of y − x @ beta. Any other model has effects and
        predictions only with a `predict` of its own.
        """
        return implied_prediction(self, theta, x)

    @property
    def defines_predict(self) -> bool:
        return type(self).predict is not Model.predict

    def terms(self, columns: Sequence[str], classes: Sequence[str]) -> list[str]:
        """The names of the parameters, given those of the formula's columns and of the outcome's classes."""
        return list(columns)

    def predictors(self, classes: Sequence[str]) -> int:
        """The number of linear predictors."""
        return 1

    def to_terms(self, columns: Sequence[str], classes: Sequence[str]) -> Floats | None:
        """A square matrix that turns θ into the values of `terms`, if those are not θ itself."""
        return None

    def tuned(self, x: Floats, y: Floats, weights: Floats) -> Self:
        """The model with any constants, such as a bandwidth, set from the expert rows."""
        return self

    def start(self, x: Floats, y: Floats, weights: Floats) -> Floats | None:
        """Where Newton's method starts, given the expert rows. None means zero."""
        if self.outcome != "number":
            return None
        if self._has_log_link:
            y = np.full(len(y), np.log(weights @ y))
        return least_squares(x, y, weights)

    def unit(self, y: Floats) -> float:
        """The size of a large change in the linear predictor, to which steps and tolerances are scaled."""
        return float(y.std() or 1) if self.outcome == "number" and not self._has_log_link else 1.0

    @cached_property
    def _has_log_link(self) -> bool:
        """False for a model with a `start` of its own, which knows its link."""
        return type(self).start is Model.start and has_log_link(self)

    def reference_fit(self, x: Floats, y: Floats, **covariance: Any) -> Any:
        """A statsmodels result with these covariance options, if there is one. Benchmarks take it as the reference."""
        return None


def least_squares(x: Floats, y: Floats, weights: Floats) -> Floats:
    """The β that minimises Σ w (y − x′β)², for `x` of shape (rows, columns)."""
    root = np.sqrt(weights)
    return np.linalg.lstsq(x * root[:, None], y * root)[0]
