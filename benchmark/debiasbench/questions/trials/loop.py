"""The leave-one-out potential outcomes (LOOP) estimator of an experiment's average effect."""

from collections.abc import Callable

import numpy as np
from scipy.special import fdtrc

from debiasbench.core.errors import FitError
from debiasbench.core.records.arrays import Bools, Floats, standardised
from debiasbench.core.records.estimate import Estimate
from debiasbench.core.records.sample import Sample
from debiasbench.questions.trials.units import fits_assignment, outcomes

# (covariates, outcomes, treated) -> each unit's outcome under treatment and under control, made without it
Imputer = Callable[[Floats, Floats, Bools], tuple[Floats, Floats]]


def loop_estimate(sample: Sample, covariates: Floats, impute: Imputer) -> Estimate:
    """The LOOP estimate from the units with a measured outcome, whose other outcome is imputed from `covariates`."""
    assert sample.trial
    y, treated, p = outcomes(sample), sample.trial.treated[sample.expert_rows], sample.trial.probability
    if min(treated.sum(), (~treated).sum()) < 2:
        raise FitError("each arm needs at least two measured outcomes")
    if not fits_assignment(treated, p):
        raise FitError(f"{treated.sum():,} of the {len(y):,} measured units are treated, which does not fit p = {p:g}")
    if_treated, if_control = impute(standardised(covariates[:, sample.expert_rows]), y, treated)
    residual = y - ((1 - p) * if_treated + p * if_control)
    effect = np.mean(residual * np.where(treated, 1 / p, -1 / (1 - p)))
    treated_error, control_error = np.mean((y - if_treated)[treated] ** 2), np.mean((y - if_control)[~treated] ** 2)
    variance = (1 - p) / p * treated_error + p / (1 - p) * control_error + 2 * np.sqrt(treated_error * control_error)
    return Estimate(sample.design.targets, np.array([effect]), np.array([[variance / len(y)]]))


def least_squares_imputer(x: Floats, y: Floats, treated: Bools) -> tuple[Floats, Floats]:
    """Each unit's outcome under treatment and under control, by least squares on the other units."""
    return _leave_one_out(x, y, treated), _leave_one_out(x, y, ~treated)


def _leave_one_out(x: Floats, y: Floats, arm: Bools) -> Floats:
    """Minimum-norm least squares, in closed form. The intercept is not shrunk."""
    scores, spreads = _components(x, arm)
    own, loadings = scores[:, arm], scores[:, arm] @ y[arm]
    predictions = y[arm].mean() + loadings @ scores
    residuals, slack = (y - predictions)[arm], 1 - 1 / arm.sum() - (own**2).sum(axis=0)
    # A unit with leverage 1 is fitted exactly. Without it, its outcome is whichever makes the coefficients shortest.
    is_alone = slack < 1e-7
    residuals[is_alone], slack[is_alone] = loadings / spreads @ own[:, is_alone], 1 / spreads @ own[:, is_alone] ** 2
    predictions[arm] = y[arm] - residuals / slack
    return predictions


def _components(x: Floats, fitted: Bools | slice = slice(None)) -> tuple[Floats, Floats]:
    """Every unit's scores on the principal components of the fitted units, of length one there, and their spreads."""
    centred = x - x[:, fitted].mean(axis=1, keepdims=True)
    own = centred[:, fitted]
    spreads, directions = np.linalg.eigh(own @ own.T)
    kept = spreads > 1e-9 * own.shape[1]
    return (directions[:, kept] / np.sqrt(spreads[kept])).T @ centred, spreads[kept]


def forest_imputer(trees: int, rng: np.random.Generator) -> Imputer:
    """Out-of-bag forests. Bags are drawn over both arms, so a unit's own arm cannot affect its imputations."""
    from sklearn.tree import DecisionTreeRegressor

    def impute(x: Floats, y: Floats, treated: Bools) -> tuple[Floats, Floats]:
        inputs = np.ascontiguousarray(np.vstack([x, np.ones(len(y))]).T, dtype=np.float32)
        fallback = np.array(least_squares_imputer(x[:0], y, treated))  # for a unit that is in every bag
        sums, counts = np.zeros((2, len(y))), np.zeros((2, len(y)))
        for seed in rng.integers(2**31, size=trees):
            bag = rng.poisson(size=len(y))
            for i, arm in enumerate((treated, ~treated)):
                if (training := arm & (bag > 0)).any():
                    tree = DecisionTreeRegressor(min_samples_leaf=5, max_features=1 / 3, random_state=seed)
                    tree.fit(inputs[training], y[training], sample_weight=bag[training], check_input=False)
                    sums[i] += tree.predict(inputs, check_input=False) * (bag == 0)
                    counts[i] += bag == 0
        if_treated, if_control = np.where(counts > 0, sums / np.maximum(counts, 1), fallback)
        return if_treated, if_control

    return impute


def score_test(sample: Sample, scores: Floats) -> float | None:
    """The p-value of the F test that the scores add nothing to the treatment and baseline covariates.

    statsmodels has this test too, but importing it would nearly double the time of `estimate` on a small trial.
    """
    if sample.trial is None or sample.clusters is not None:
        return None
    y, fits = outcomes(sample), []
    baseline = [sample.trial.treated, sample.trial.baseline]
    for covariates in (baseline, [*baseline, scores]):
        components, _ = _components(standardised(np.vstack(covariates)[:, sample.expert_rows].astype(float)))
        fits.append((((y - y.mean() - components @ y @ components) ** 2).sum(), len(components) + 1))
    (short_error, short_rank), (long_error, long_rank) = fits
    added, left = long_rank - short_rank, len(y) - long_rank
    if added == 0 or left == 0 or long_error == 0:
        return None
    return float(fdtrc(added, left, max(short_error - long_error, 0) / added / (long_error / left)))
