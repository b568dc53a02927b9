"""Algebra on a square matrix, or on one for each split."""

import numpy as np
from scipy.linalg.lapack import dgesv, dsyev

from debiasbench.concepts.arrays import Floats

FLAT = 1e-10  # relative curvature below which an equation no longer pins θ down
# Up to this size, NumPy's wrappers outlast the work. Beyond it, SciPy's BLAS threads would contend with NumPy's.
_SMALL = 24


def divide(square: Floats, columns: Floats) -> Floats:
    """square⁻¹ columns; NaN for a singular matrix."""
    if square.ndim == columns.ndim == 2 and len(square) <= _SMALL:
        _, _, solution, singular = dgesv(square, columns)
        return solution * np.nan if singular else solution
    try:
        return np.linalg.solve(square, columns)
    except np.linalg.LinAlgError:
        return (square @ columns) * np.nan


def is_flat(hessian: Floats, least: float = FLAT) -> bool:
    """Whether there is a direction whose curvature, relative to the largest, is below `least`."""
    doubled = hessian + hessian.mT
    if doubled.ndim == 2 and len(doubled) <= _SMALL:
        curvatures, _, failed = dsyev(doubled, compute_v=False)
        return bool(failed) or not curvatures[0] > least * max(2, curvatures[-1])
    if not np.isfinite(doubled).all():
        return True
    curvatures = np.linalg.eigvalsh(doubled)
    return not curvatures.min() > least * max(2, curvatures.max())
