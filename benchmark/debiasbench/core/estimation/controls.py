"""Control variates: how much of a mean-zero correction to add, so as to cancel the most noise."""

import numpy as np

from debiasbench.core.errors import FitError
from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.sample import Sample


def weights_by_term(influence: Floats, correction: Floats) -> Floats:
    """For each coefficient, the ω that minimises the variance of estimate + ω · correction.

    That is −Cov(estimate, correction) / Var(correction). Both arguments are influences, as (terms, units).
    """
    covariances = (influence * correction).sum(axis=1)
    variances = (correction**2).sum(axis=1)
    varies = variances > 1e-20 * (influence**2).sum(axis=1)
    return -covariances / np.where(varies, variances, np.inf)


def weight_matrix(gold: Floats, controls: Floats, sample: Sample) -> Floats:
    """M = Cov(s, h) Var(h)⁻¹ (1 − n/N), from the expert rows' scores s and every row's controls h.

    s is (terms, expert rows), h is (controls, rows), and M is (terms, controls).

    Var(h) is that of the expert rows, so that its error cancels the covariance's. One row's worth of the whole
    table's is added for each control, or a direction that hardly varies on the expert rows would get a huge weight.
    """
    labelled = _centred(controls[:, sample.expert_rows])
    everywhere = _centred(controls)
    with np.errstate(over="ignore", invalid="ignore"):
        variance = labelled @ labelled.T + len(controls) / sample.n_total * (everywhere @ everywhere.T)
    if not np.isfinite(variance).all():
        raise FitError("the experts' fit predicts an impossibly large outcome for a row with extreme covariates")
    slopes = gold @ labelled.T @ np.linalg.pinv(variance, rtol=1e-10, hermitian=True)
    return slopes * (1 - sample.n_expert / sample.n_total)


def _centred(values: Floats) -> Floats:
    return values - values.mean(axis=1, keepdims=True)
