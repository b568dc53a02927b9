"""Solving with a square matrix, or with one for each split."""

import numpy as np
from scipy.linalg.lapack import dgesv, dsyev

from debiasbench.core.records.arrays import Floats

FLAT = 1e-10  # Below this relative curvature, an equation no longer pins θ down.
_SMALL = 24  # Up to this size NumPy's wrappers outlast the work, so LAPACK is called directly.


def solve_linear(matrix: Floats, vector: Floats) -> Floats:
    """matrix⁻¹ · vector, or NaN if the matrix is singular."""
    if matrix.ndim == 2 and len(matrix) <= _SMALL:
        _, _, solution, is_singular = dgesv(matrix, vector.T)
        return vector * np.nan if is_singular else solution.T
    try:
        return np.linalg.solve(matrix, vector[..., None])[..., 0]
    except np.linalg.LinAlgError:
        return vector * np.nan


def is_flat(hessian: Floats, usual: float, least: float = FLAT) -> bool:
    """Whether H has a direction with next to no curvature, beside its own largest or the `usual` curvature."""
    doubled = hessian + hessian.mT
    if doubled.ndim == 2 and len(doubled) <= _SMALL:
        curvatures, _, failed = dsyev(doubled, compute_v=False)
        return bool(failed) or not curvatures[0] > least * max(2 * usual, curvatures[-1])
    if not np.isfinite(doubled).all():
        return True
    curvatures = np.linalg.eigvalsh(doubled)
    return not curvatures.min() > least * max(2 * usual, curvatures.max())
