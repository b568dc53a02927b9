from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.special import expit, logit

from debiasbench.concepts.arrays import Floats
from debiasbench.concepts.model import Model, least_squares
from debiasbench.errors import InputError


class Ordinal(Model):
    """Ordered logit, for ratings such as 1 to 5.

    P(y ≤ k) = expit(c_k − x′β). In θ, β has the formula's intercept and the first cut point is zero, so the other cut
    points follow β. The terms are the slopes and then every cut point, as R's polr reports them.
    """

    name = "ordinal"
    citation = "McCullagh (1980), JRSS B 42(2)"
    outcome = "ordered"
    ratio = "odds ratio"
    reading = "Slopes are log-odds of a higher class, and a|b is the cut point between two classes"

    def terms(self, columns: Sequence[str], classes: Sequence[str]) -> list[str]:
        if columns[0] != "Intercept":
            raise InputError("The cut points of an ordinal model replace its intercept. Leave out '0 +' or '- 1'.")
        return [*columns[1:], *(f"{low}|{high}" for low, high in pairwise(classes))]

    def to_terms(self, columns: Sequence[str], classes: Sequence[str]) -> Floats:
        slopes, size = len(columns) - 1, len(columns) + len(classes) - 2
        matrix = np.zeros((size, size))
        matrix[:slopes, 1 : slopes + 1] = np.eye(slopes)
        matrix[slopes + 1 :, slopes + 1 :] = np.eye(len(classes) - 2)
        matrix[slopes:, 0] = -1
        return matrix

    def start(self, x: Floats, y: Floats, weights: Floats) -> Floats:
        """The fit without covariates."""
        cuts = logit((weights @ y).cumsum()[:-1])
        return np.r_[least_squares(x, np.full(len(x), -cuts[0]), weights), cuts[1:] - cuts[0]]

    def predict(self, theta: Floats, x: Floats) -> Floats:
        return np.diff(self._cumulative(theta, x), prepend=0, append=1)

    def score(self, theta: Floats, x: Floats, y: Floats) -> Floats:
        below, chances = self._chances(theta, x)
        by_cut = -np.diff(y / chances) * below * (1 - below)  # the log-likelihood's slope in each c_k − x′β
        return np.column_stack([-by_cut.sum(axis=1, keepdims=True) * x, by_cut[:, 1:]])

    def jacobian(self, theta: Floats, x: Floats, y: Floats, weights: Floats) -> Floats:
        below, chances = self._chances(theta, x)
        density, ratios = below * (1 - below), y / chances**2
        # In the cuts c_k − x′β, the second derivatives link each cut only with itself and its neighbours.
        own = -np.diff(y / chances) * density * (1 - 2 * below) - density**2 * (ratios[:, :-1] + ratios[:, 1:])
        between = density[:, :-1] * density[:, 1:] * ratios[:, 1:-1]
        cuts = np.diag(weights @ own) + np.diag(weights @ between, 1) + np.diag(weights @ between, -1)
        shifted = weights[:, None] * (own + np.pad(between, ((0, 0), (1, 0))) + np.pad(between, ((0, 0), (0, 1))))
        mixed = -x.T @ shifted[:, 1:]
        return np.block([[(x.T * shifted.sum(axis=1)) @ x, mixed], [mixed.T, cuts[1:, 1:]]])

    def _cumulative(self, theta: Floats, x: Floats) -> Floats:
        """P(y ≤ k) for each class but the last."""
        return expit(np.r_[0, theta[x.shape[1] :]] - (x @ theta[: x.shape[1]])[:, None])

    def _chances(self, theta: Floats, x: Floats) -> tuple[Floats, Floats]:
        """P(y ≤ k), and P(y = k). That is NaN if the cut points are out of order, which makes the solver step back."""
        below, is_ordered = self._cumulative(theta, x), (np.diff(np.r_[0, theta[x.shape[1] :]]) > 0).all()
        return below, np.maximum(np.diff(below, prepend=0, append=1), 1e-15 if is_ordered else np.nan)
