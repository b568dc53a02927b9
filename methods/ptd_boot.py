"""An example of a method that works on plain arrays, as one that wraps an outside library does."""

from collections.abc import Callable

import numpy as np
from pydantic import Field
from scipy.special import expit

from debiasbench import EVERY_FEATURE, Estimate, Feature, FitError, Floats, Method, Sample, by_unit

# Each model's mean from the linear predictor, and the slope of that from the mean.
FAMILIES: dict[str, tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]] = {
    "linear": (lambda eta: eta, np.ones_like),
    "logit": (expit, lambda mu: mu * (1 - mu)),
    "poisson": (np.exp, lambda mu: mu),
}
BATCH_VALUES = 2_000_000


class PTDBoot(Method):
    """Predict, then debias, with the weights and percentile intervals from a bootstrap.

    As in the authors' quicker algorithm, only the expert rows are refitted in each resample. The fit on the other
    rows varies by its normal approximation.
    """

    name = "ptd-boot"
    citation = "Kluger, Lu, Zrnic, Wang and Bates (2025), arXiv:2501.18577"
    supports = EVERY_FEATURE - {Feature.MULTINOMIAL, Feature.WEIGHTS}

    resamples: int = Field(199, ge=39, le=100_000)

    def departure(self) -> str:
        return "By default it takes only 199 resamples."

    def unsupported(self, sample: Sample) -> str | None:
        reason = super().unsupported(sample)
        if reason or sample.design.model.name in FAMILIES:
            return reason
        return "fits only linear, logit and Poisson models"

    def fit(self, sample: Sample, rng: np.random.Generator) -> Estimate:
        X, y, X_predicted, y_predicted, is_labelled, columns = sample.arrays()
        model = sample.design.model.name

        # Resampling a large table gives each unit a Poisson number of copies. The first "resample" is the table itself.
        units = np.arange(len(y_predicted)) if sample.clusters is None else sample.clusters
        labelled_units, places = np.unique(units[is_labelled], return_inverse=True)
        copies = np.vstack([np.ones(len(labelled_units)), rng.poisson(size=(self.resamples, len(labelled_units)))])
        weights = copies[:, places] * sample.labelled.shares[is_labelled]
        theta = fit_glm(model, X, y, weights)
        if np.isnan(theta[0]).any():
            raise FitError("the fit on the expert rows does not converge")

        # The gap is the fit on the other rows' predictions, less that on the expert rows'.
        rest, influence = fit_with_influence(model, X_predicted, y_predicted, sample.unlabelled.shares)
        influence = by_unit(influence, sample)
        others = np.delete(influence, labelled_units, axis=1)
        covariance_root = np.linalg.qr(np.hstack([others, np.zeros((len(rest), len(rest)))]).T, mode="r")
        noise = rng.normal(size=theta.shape) @ covariance_root
        noise[0] = 0
        gap = rest + noise + (copies - 1) @ influence[:, labelled_units].T
        gap -= fit_glm(model, X_predicted[is_labelled], y_predicted[is_labelled], weights)
        if sample.is_fully_labelled or np.isnan(gap[0]).any():
            gap = np.zeros_like(theta)  # There is no gap, or its variance is unbounded, so it gets no weight.

        has_fit = ~np.isnan(theta + gap).any(axis=1)
        if has_fit.mean() < 0.5:
            raise FitError("the fit does not converge in most resamples")
        theta, gap = theta[has_fit], gap[has_fit]
        covariance = (theta * (gap - gap.mean(axis=0))).mean(axis=0)
        variance = gap.var(axis=0)
        omega = -covariance / np.where(variance > 1e-20 * theta.var(axis=0), variance, np.inf)
        estimates = theta + omega * gap
        return Estimate(
            columns, estimates[0], draws=estimates[1:], diagnostics={"failed": int((~has_fit).sum())}, tuned_weights=1
        )


def fit_glm(model: str, X: Floats, y: Floats, weights: Floats) -> Floats:
    """The coefficients for each row of weights, or NaN where there are none. An outside library would go here."""
    mean, slope = FAMILIES[model]
    Q, R = np.linalg.qr(X)
    if np.abs(R.diagonal() / np.linalg.norm(X, axis=0).clip(1e-300)).min() < 1e-10:
        return np.full((len(weights), X.shape[1]), np.nan)
    Q = np.ascontiguousarray(Q * np.sqrt(len(X)))
    products = (Q[:, :, None] * Q[:, None]).reshape(len(X), -1) if Q.size * Q.shape[1] < BATCH_VALUES else None

    def newton(weights: Floats, start: Floats) -> Floats:
        """All resamples take their steps together, each until it has converged."""
        beta = np.tile(start, (len(weights), 1))
        moving = np.arange(len(weights))
        for _ in range(25):
            mu = mean(beta[moving] @ Q.T)
            curvature = weights[moving] * slope(mu)
            hessians = np.array([(Q.T * c) @ Q for c in curvature]) if products is None else curvature @ products
            hessians = np.nan_to_num(hessians.reshape(-1, len(R), len(R)))
            is_flat = ~(np.linalg.eigvalsh(hessians)[:, 0] > 1e-9)
            hessians[is_flat] = np.eye(len(R))
            gradients = (weights[moving] * (y - mu)) @ Q
            step = np.linalg.solve(hessians, gradients[..., None])[..., 0]
            length = np.zeros(len(step)) if model == "linear" else np.abs(step).max(axis=1)  # A linear step is exact.
            length[is_flat] = np.nan
            beta[moving] += step / np.maximum(length / 3, 1)[:, None]
            moving = moving[length > 1e-3]  # The error after a shorter step is about its square.
            if not len(moving):
                return beta
        beta[moving] = np.nan
        return beta

    with np.errstate(all="ignore"):
        start = Q.T @ np.log(y + 0.5) / len(X) if model == "poisson" else np.zeros(len(R))
        [first] = newton(weights[:1], start)
        batches = np.array_split(weights[1:], 1 + weights.size // BATCH_VALUES)
        beta = np.vstack([first, *(newton(batch, first) for batch in batches if len(batch))])
    return beta @ np.linalg.inv(R).T * np.sqrt(len(X))


def fit_with_influence(model: str, X: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """One fit, and each row's influence on it as (terms, rows)."""
    mean, slope = FAMILIES[model]
    [beta] = fit_glm(model, X, y, weights[None])
    if np.isnan(beta).any():
        return beta, np.zeros(X.T.shape)
    mu = mean(X @ beta)
    Q, R = np.linalg.qr(X)
    hessian = (Q.T * (weights * slope(mu))) @ Q @ R
    return beta, np.linalg.solve(hessian, Q.T * (weights * (y - mu)))
