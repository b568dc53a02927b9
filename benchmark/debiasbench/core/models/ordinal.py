from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.special import expit, logit

from debiasbench.core.adapters.model import Model, least_squares
from debiasbench.core.errors import InputError
from debiasbench.core.records.arrays import Floats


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
        slopes = len(columns) - 1
        size = slopes + len(classes) - 1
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
        return _steps(self._cumulative(theta, x)).T

    def score(self, theta: Floats, x: Floats, y: Floats) -> Floats:
        below, chances = self._chances(theta, x)
        ratios = y.T / chances
        by_cut = (ratios[:-1] - ratios[1:]) * below * (1 - below)  # the log-likelihood's slope in each c_k − x′β
        return np.vstack([-by_cut.sum(axis=0) * x.T, by_cut[1:]]).T

    def jacobian(self, theta: Floats, x: Floats, y: Floats, weights: Floats) -> Floats:
        below, chances = self._chances(theta, x)
        density = below * (1 - below)
        ratios = weights * y.T / chances
        curvatures = ratios / chances
        # In the cuts c_k − x′β, the second derivatives link each cut only with itself and its neighbours.
        itself = (ratios[:-1] - ratios[1:]) * density * (1 - 2 * below)
        itself -= density**2 * (curvatures[:-1] + curvatures[1:])
        between = density[:-1] * density[1:] * curvatures[1:-1]
        neighbours = np.diag(between.sum(axis=1), 1)
        cuts = np.diag(itself.sum(axis=1)) + neighbours + neighbours.T
        # A change in x′β moves every cut.
        with_all = itself.copy()
        with_all[1:] += between
        with_all[:-1] += between
        mixed = -(with_all[1:] @ x)
        return np.block([[(x.T * with_all.sum(axis=0)) @ x, mixed.T], [mixed, cuts[1:, 1:]]])

    def _cumulative(self, theta: Floats, x: Floats) -> Floats:
        """(classes − 1, rows): P(y ≤ k) for each class but the last."""
        beta = theta[: x.shape[1]]
        return expit(_cuts(theta, x)[:, None] - x @ beta)

    def _chances(self, theta: Floats, x: Floats) -> tuple[Floats, Floats]:
        """P(y ≤ k), and P(y = k). That is NaN if the cut points are out of order, which makes the solver step back."""
        below = self._cumulative(theta, x)
        is_ordered = (np.diff(_cuts(theta, x)) > 0).all()
        return below, np.maximum(_steps(below), 1e-15 if is_ordered else np.nan)


def _cuts(theta: Floats, x: Floats) -> Floats:
    return np.append(0, theta[x.shape[1] :])


def _steps(below: Floats) -> Floats:
    """From P(y ≤ k) to P(y = k)."""
    return np.vstack([below[0], below[1:] - below[:-1], 1 - below[-1]])
