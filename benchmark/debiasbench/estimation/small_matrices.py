"""Algebra on a square matrix, or one per split. It calls LAPACK itself, as NumPy's wrappers outlast the work."""

import numpy as np
from scipy.linalg.lapack import dgesv, dpotrf

from debiasbench.concepts.arrays import Floats

FLAT = 1e-10  # relative curvature below which an equation no longer pins θ down


def divide(square: Floats, columns: Floats) -> Floats:
    """square⁻¹ columns; NaN for a singular matrix."""
    if square.ndim == columns.ndim == 2:
        _, _, solution, singular = dgesv(square, columns)
        return solution * np.nan if singular else solution
    try:
        return np.linalg.solve(square, columns)
    except np.linalg.LinAlgError:
        return (square @ columns) * np.nan


def is_flat(hessian: Floats) -> bool:
    """Whether there is a direction with no clearly positive curvature."""
    if not (largest := np.abs(hessian).max()) < np.inf:
        return True
    size = hessian.shape[-1]
    doubled = np.add(hessian, hessian.mT, dtype=float).reshape(-1, size * size)
    doubled[:, :: size + 1] -= 2 * FLAT * max(1, largest)
    return any(dpotrf(square.reshape(size, size))[1] for square in doubled)
