"""The leave-one-out potential outcomes (LOOP) estimator of an experiment's average effect."""

from collections.abc import Callable

import numpy as np
from scipy.special import fdtrc

from debiasbench.core.errors import FitError
from debiasbench.core.records.arrays import Bools, Floats, standardised
from debiasbench.core.records.estimate import Estimate
from debiasbench.core.records.sample import Sample
from debiasbench.questions.trials.units import fits_assignment, outcomes

# From the covariates, the outcomes and the assignment, an imputer gives each unit's outcome under treatment and under
# control. It makes both without that unit.
Imputer = Callable[[Floats, Floats, Bools], tuple[Floats, Floats]]


def loop_estimate(sample: Sample, covariates: Floats, impute: Imputer) -> Estimate:
    """The LOOP estimate of the average effect, from the n units with a measured outcome.

    With t̂ and ĉ a unit's imputed outcomes under treatment and under control, and p the probability of treatment:

        τ̂ = mean of (y − m̂) · U,  where m̂ = (1 − p) t̂ + p ĉ, and U = 1/p if treated and −1/(1 − p) if not
        Var(τ̂) = ((1 − p)/p · M_t + p/(1 − p) · M_c + 2 √(M_t M_c)) / n

    M_t and M_c are the imputations' mean squared errors in each arm. `covariates` is (covariates, all units).
    """
    assert sample.trial
    y = outcomes(sample)
    treated = sample.trial.treated[sample.expert_rows]
    p = sample.trial.probability
    if min(treated.sum(), (~treated).sum()) < 2:
        raise FitError("each arm needs at least two measured outcomes")
    if not fits_assignment(treated, p):
        raise FitError(f"{treated.sum():,} of the {len(y):,} measured units are treated, which does not fit p = {p:g}")

    if_treated, if_control = impute(standardised(covariates[:, sample.expert_rows]), y, treated)
    residuals = y - ((1 - p) * if_treated + p * if_control)
    effect = np.mean(residuals * np.where(treated, 1 / p, -1 / (1 - p)))
    treated_mse = np.mean((y - if_treated)[treated] ** 2)
    control_mse = np.mean((y - if_control)[~treated] ** 2)
    variance = (1 - p) / p * treated_mse + p / (1 - p) * control_mse + 2 * np.sqrt(treated_mse * control_mse)
    return Estimate(sample.design.targets, np.array([effect]), np.array([[variance / len(y)]]))


def least_squares_imputer(x: Floats, y: Floats, treated: Bools) -> tuple[Floats, Floats]:
    """Each unit's outcome under treatment and under control, by least squares on the other units."""
    return _leave_one_out(x, y, treated), _leave_one_out(x, y, ~treated)


def _leave_one_out(x: Floats, y: Floats, arm: Bools) -> Floats:
    """Every unit's prediction from minimum-norm least squares on one arm, with an intercept that is not shrunk.

    A unit of that arm is left out of its own prediction, which is y − e / (1 − h) for its residual e and leverage h.
    x has the shape (covariates, units), and the result (units,).
    """
    scores, eigenvalues = _principal_components(x, arm)
    arm_scores = scores[:, arm]
    slopes = arm_scores @ y[arm]
    predictions = y[arm].mean() + slopes @ scores
    residuals = (y - predictions)[arm]
    slack = 1 - 1 / arm.sum() - (arm_scores**2).sum(axis=0)  # This is 1 − h.

    # A unit with leverage 1 is fitted exactly. Without it, its outcome is whichever makes the coefficients shortest.
    is_exact = slack < 1e-7
    residuals[is_exact] = slopes / eigenvalues @ arm_scores[:, is_exact]
    slack[is_exact] = 1 / eigenvalues @ arm_scores[:, is_exact] ** 2
    predictions[arm] = y[arm] - residuals / slack
    return predictions


def _principal_components(x: Floats, fitted: Bools | slice = slice(None)) -> tuple[Floats, Floats]:
    """Every unit's scores on the principal components of the `fitted` units, and those components' eigenvalues.

    The scores have the shape (components, units), and are orthonormal over the fitted units.
    """
    centred = x - x[:, fitted].mean(axis=1, keepdims=True)
    training = centred[:, fitted]
    eigenvalues, directions = np.linalg.eigh(training @ training.T)
    kept = eigenvalues > 1e-9 * training.shape[1]
    return (directions[:, kept] / np.sqrt(eigenvalues[kept])).T @ centred, eigenvalues[kept]


def forest_imputer(trees: int, rng: np.random.Generator) -> Imputer:
    """Out-of-bag forests. Bags are drawn over both arms, so a unit's own arm cannot affect its imputations."""
    from sklearn.tree import DecisionTreeRegressor

    def impute(x: Floats, y: Floats, treated: Bools) -> tuple[Floats, Floats]:
        inputs = np.ascontiguousarray(np.vstack([x, np.ones(len(y))]).T, dtype=np.float32)
        sums = np.zeros((2, len(y)))
        counts = np.zeros_like(sums)
        for seed in rng.integers(2**31, size=trees):
            bag = rng.poisson(size=len(y))
            is_out = bag == 0
            for i, arm in enumerate((treated, ~treated)):
                training = arm & ~is_out
                if training.any():
                    tree = DecisionTreeRegressor(min_samples_leaf=5, max_features=1 / 3, random_state=seed)
                    tree.fit(inputs[training], y[training], sample_weight=bag[training], check_input=False)
                    sums[i] += tree.predict(inputs, check_input=False) * is_out
                    counts[i] += is_out
        arm_means = least_squares_imputer(x[:0], y, treated)  # They serve for a unit that is in every bag.
        if_treated, if_control = np.where(counts > 0, sums / np.maximum(counts, 1), arm_means)
        return if_treated, if_control

    return impute


def score_test(sample: Sample, scores: Floats) -> float | None:
    """The p-value of the F test that the scores add nothing to the treatment and the baseline covariates.

        F = ((RSS₀ − RSS₁) / (k₁ − k₀)) / (RSS₁ / (n − k₁))

    Regression 0 lacks the scores and 1 has them, and k is a rank. `scores` has the shape (scores, all units).
    statsmodels has this test too, but importing it would nearly double the time of `estimate` on a small trial.
    """
    if sample.trial is None or sample.clusters is not None:
        return None
    y = outcomes(sample)

    def regress(*covariates: Floats | Bools) -> tuple[float, int]:
        x = np.vstack(covariates)[:, sample.expert_rows].astype(float)
        components, _ = _principal_components(standardised(x))
        residuals = y - y.mean() - components @ y @ components
        return (residuals**2).sum(), len(components) + 1

    short_rss, short_rank = regress(sample.trial.treated, sample.trial.baseline)
    long_rss, long_rank = regress(sample.trial.treated, sample.trial.baseline, scores)
    added_df = long_rank - short_rank
    residual_df = len(y) - long_rank
    if 0 in (added_df, residual_df, long_rss):
        return None
    statistic = max(short_rss - long_rss, 0) / added_df / (long_rss / residual_df)
    return float(fdtrc(added_df, residual_df, statistic))
