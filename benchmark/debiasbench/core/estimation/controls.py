"""Control variates: how much of a mean-zero correction to add, so as to cancel the most noise."""

import numpy as np

from debiasbench.core.errors import FitError
from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.sample import Sample


def weights_by_term(influence: Floats, correction: Floats) -> Floats:
    """For each coefficient, the ω that minimises the variance of estimate + ω · correction."""
    noise = (correction**2).sum(axis=1)
    is_real = noise > 1e-20 * (influence**2).sum(axis=1)
    return np.where(is_real, -(influence * correction).sum(axis=1) / np.where(is_real, noise, 1), 0)


def weight_matrix(gold: Floats, controls: Floats, sample: Sample) -> Floats:
    """M = Cov(s, h) Var(h)⁻¹ (1 − n/N), from the expert rows' scores s and every row's controls h.

    Var(h) is that of the expert rows, so that its error cancels the covariance's. One row's worth of the whole
    table's is added for each control, or a direction that hardly varies on the expert rows would get a huge weight.
    """
    labelled, everywhere = (h - h.mean(axis=1, keepdims=True) for h in (controls[:, sample.expert_rows], controls))
    with np.errstate(over="ignore", invalid="ignore"):
        spread = labelled @ labelled.T + len(controls) / sample.n_total * (everywhere @ everywhere.T)
    if not np.isfinite(spread).all():
        raise FitError("the experts' fit predicts an impossibly large outcome for a row with extreme covariates")
    return (
        gold @ labelled.T @ np.linalg.pinv(spread, rtol=1e-10, hermitian=True) * (1 - sample.n_expert / sample.n_total)
    )
