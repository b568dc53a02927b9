"""The prediction that a model's score implies: the outcome at which a row's score is zero.

A model uses x only through x @ β. So it is given the linear predictors η and a constant as its columns, and the score
of the first constant is its residual r(η, y).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from debiasbench.core.errors import InputError
from debiasbench.core.limits import MAX_CLASSES
from debiasbench.core.records.arrays import Floats

_TOLERANCE = 1e-6
_FAR = 1e30  # The line through r(η, 0) and r(η, _FAR) keeps its digits for an outcome of any size.
_TRIED_PREDICTORS = 0.25, 1.125, 2.5  # They are positive, as an inverse link needs.
_TRIED_OUTCOMES = 1.0, 2.0, 5.0, 40.0, 1e3, 1e6


class Scored(Protocol):
    """The part of a `Model` that its predictions follow from."""

    @property
    def name(self) -> str: ...

    @property
    def outcome(self) -> str: ...

    def score(self, theta: Floats, x: Floats, y: Floats) -> Floats: ...

    def terms(self, columns: Sequence[str], classes: Sequence[str]) -> list[str]: ...

    def predictors(self, classes: Sequence[str]) -> int: ...


class NoPredictionError(InputError):
    """A model's score does not tell its fitted outcome."""

    @classmethod
    def of(cls, model: Scored, reason: str) -> "NoPredictionError":
        return cls(
            f"The model {model.name!r} gives no effects or predictions, because {reason}. Give it a method "
            "predict(theta, x) that returns each row's fitted outcome. Its coefficients need none."
        )


def implied_prediction(model: Scored, theta: Floats, x: Floats) -> Floats:
    """Each row's fitted outcome, in the shape of y. Raises a `NoPredictionError` if the score does not tell it."""
    classes = _classes(model, len(theta), x.shape[1])
    count = model.predictors(classes)
    betas, extras = np.split(theta, [count * x.shape[1]])
    eta = x @ betas.reshape(count, -1).T
    score = _Score(model, np.append(np.eye(count, count + 1), extras), count)
    with np.errstate(all="ignore"):
        if model.outcome == "binary":
            return _probabilities(model, [score(eta, np.full(len(x), y)) for y in (0.0, 1.0)])[:, 1]
        if classes:
            return _probabilities(model, [score(eta, np.tile(y, (len(x), 1))) for y in np.eye(len(classes))])
        if score.is_linear():
            return score.root(eta)
        if model.outcome == "number" and score.is_of_location():
            return eta[:, 0]
    raise NoPredictionError.of(model, "its score is neither linear in y nor a function of y − x @ beta")


def has_log_link(model: Scored) -> bool:
    """Whether a model of a number has its score at zero where y is exp(x @ β), as a Gamma or a log-normal one does."""
    if len(model.terms(["x"], [])) > 1:
        return False  # Its further parameters need a start of its own.
    score, eta = _Score(model, np.array([1.0, 0.0]), 1), np.array(_TRIED_PREDICTORS)[:, None]
    with np.errstate(all="ignore"):
        at_fit, above = (score.residual(eta, factor * np.exp(eta[:, 0])) for factor in (1, 2))
    return bool((np.abs(at_fit) < _TOLERANCE * np.abs(above)).all())


@dataclass(frozen=True)
class _Score:
    """A model's score as a function of the linear predictors, which are (rows, count)."""

    model: Scored
    theta: Floats  # It makes the first columns the linear predictors.
    count: int

    def __call__(self, eta: Floats, y: Floats) -> Floats:
        return self.model.score(self.theta, np.column_stack([eta, np.ones(len(eta))]), y)

    def residual(self, eta: Floats, y: Floats | float) -> Floats:
        return self(eta, np.full(len(eta), y))[:, self.count]

    def root(self, eta: Floats) -> Floats:
        """The y at which a linear r(η, y) is zero."""
        at_zero = self.residual(eta, 0.0)
        return _FAR * at_zero / (at_zero - self.residual(eta, _FAR))

    def is_linear(self) -> bool:
        """Whether r is linear in y, as in a GLM. Its root is then the mean."""
        eta, y = self._grid()
        at_zero = self.residual(eta, 0.0)
        slope = (self.residual(eta, _FAR) - at_zero) / _FAR
        error = self.residual(eta, y) - at_zero - slope * y
        return bool((np.abs(error) < _TOLERANCE * np.abs(slope * y)).all())

    def is_of_location(self) -> bool:
        """Whether r depends on y − η alone, as Huber's and a quantile's do. η is then on the scale of y."""
        eta, y = self._grid()
        at_origin = eta.copy()
        at_origin[:, 0] = 0
        return np.allclose(self.residual(eta, y), self.residual(at_origin, y - eta[:, 0]), rtol=_TOLERANCE, atol=0)

    def _grid(self) -> tuple[Floats, Floats]:
        """Pairs of η and y, on which the form of the score is judged whatever the rows are."""
        eta, y = np.meshgrid(_TRIED_PREDICTORS, _TRIED_OUTCOMES)
        return np.tile(eta.reshape(-1, 1), self.count), y.ravel()


def _classes(model: Scored, parameters: int, width: int) -> list[str]:
    """Names for as many classes as give the model this many parameters. A number or a count has none."""
    if model.outcome in ("number", "count"):
        return []
    columns = ["Intercept", *(f"x{place}" for place in range(1, width))]
    for size in range(2, MAX_CLASSES + 1):
        classes = [str(place) for place in range(size)]
        if len(model.terms(columns, classes)) == parameters:
            return classes
    raise NoPredictionError.of(model, "its terms do not show how many classes it has")


def _probabilities(model: Scored, scores: list[Floats]) -> Floats:
    """(rows, classes): the p with Σ p_k ψ_k = 0 and Σ p_k = 1, where ψ_k is the score if the class is k.

    A rare class has a huge score, so each ψ_k is scaled to length one. With those as the columns of A, the q for which
    Aq = 0 and 1′q = 1 solves (A′A + 11′) q = 1, and p_k is in proportion to q_k / |ψ_k|.
    """
    by_class = np.stack(scores, axis=-1)
    lengths = np.linalg.norm(by_class, axis=1).clip(1e-150)
    a = by_class / lengths[:, None]
    try:
        q = np.linalg.solve(a.transpose(0, 2, 1) @ a + 1, np.ones((len(a), len(scores), 1)))
    except np.linalg.LinAlgError:
        raise NoPredictionError.of(model, "its score is zero at more than one set of probabilities") from None
    p = q[..., 0] / lengths
    p /= p.sum(axis=1, keepdims=True)
    if not ((np.abs(a @ q) < _TOLERANCE).all() and (p > -_TOLERANCE).all()):
        raise NoPredictionError.of(model, "on some rows its score is zero at no probability between 0 and 1")
    return p.clip(0, 1)
