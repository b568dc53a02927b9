"""Algebra on a square matrix, or one per split. It calls LAPACK itself, as NumPy's wrappers outlast the work."""

import numpy as np
from scipy.linalg.lapack import dgesv, dsyev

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


def is_flat(hessian: Floats, least: float = FLAT) -> bool:
    """Whether there is a direction whose curvature, relative to the largest, is below `least`."""
    if hessian.ndim == 3:
        return any(is_flat(square, least) for square in hessian)
    doubled, _, failed = dsyev(hessian + hessian.T, compute_v=False, lwork=64 * len(hessian))
    return bool(failed) or not doubled[0] > least * max(2, doubled[-1])
