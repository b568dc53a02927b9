"""The test that several contrasts are all zero."""

import numpy as np
from scipy.special import chdtrc, fdtrc

from debiasbench.core.records.arrays import Floats
from debiasbench.core.records.estimate import Estimate, critical_value


def joint_p_value(contrasts: Estimate) -> float:
    """Wald's p-value, or Bonferroni's where the contrasts' correlations cannot be relied on."""
    p_values = contrasts.p_values
    wald = _wald_p_value(contrasts, p_values) if contrasts.is_nearly_normal else None
    return min(float(p_values.min()) * len(p_values), 1.0) if wald is None else wald


def _wald_p_value(contrasts: Estimate, p_values: Floats) -> float | None:
    """That of W = t′R⁻¹t, for q contrasts with the correlations R. None with too few clusters to estimate R.

    Each t is the statistic that the contrast's own p-value implies, so that the tests agree. Unseen errors may fall on
    any one contrast, so their share of the variances is uncorrelated.

    W is χ² on q degrees of freedom. With η of them in the variances, as with few clusters, (η − q + 1)W/(ηq) is
    F(q, η − q + 1) instead (Pustejovsky and Tipton 2018).
    """
    errors = np.maximum(contrasts.std_errors, 1e-150)
    correlations = contrasts.covariance / np.outer(errors, errors)
    np.fill_diagonal(correlations, 1)
    kept = _independent(correlations)
    if contrasts.unseen_shares is not None:
        seen = np.sqrt(1 - contrasts.unseen_shares)
        correlations = correlations * np.outer(seen, seen) + np.diag(contrasts.unseen_shares)

    freedom = contrasts.degrees_of_freedom
    sizes = critical_value(np.maximum(p_values, 1e-300), freedom)
    t = (np.sign(contrasts.centres) * sizes)[kept]
    wald = t @ np.linalg.solve(correlations[np.ix_(kept, kept)], t)
    q = len(kept)
    if freedom is None:
        return float(chdtrc(q, wald))
    eta = 1 / np.mean(1 / np.broadcast_to(freedom, len(errors))[kept])
    if eta <= q:
        return None
    return float(fdtrc(q, eta - q + 1, (eta - q + 1) * wald / (eta * q)))


def _independent(correlations: Floats) -> list[int]:
    """The places of the contrasts that do not follow from earlier ones."""
    kept, remainder = [], correlations.copy()
    for place in range(len(remainder)):
        if remainder[place, place] > 1e-8:
            kept.append(place)
            remainder -= np.outer(remainder[place], remainder[place]) / remainder[place, place]
    return kept
