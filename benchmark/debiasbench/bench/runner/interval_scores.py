"""How good one 95% interval is. Its ends are measured from the reference, in the reference's standard errors.

Where the reference is the truth, the truth T is then zero. On real data the reference is itself an estimate, so T is
taken to be standard normal.
"""

import numpy as np
from scipy.special import ndtr

from debiasbench.core.records.arrays import Floats

ALPHA = 0.05


def coverage_probability(low: Floats, high: Floats, is_truth: bool) -> Floats:
    """Return P(low ≤ T ≤ high), in the shape of the ends."""
    if is_truth:
        return ((low <= 0) & (high >= 0)).astype(float)
    return ndtr(high) - ndtr(low)


def interval_score(low: Floats, high: Floats, is_truth: bool) -> Floats:
    """Return the expected interval score, in the shape of the ends. It is not finite for an open interval.

    S = (high − low) + 2/α (E max(low − T, 0) + E max(T − high, 0))
    """
    with np.errstate(invalid="ignore"):
        return high - low + 2 / ALPHA * (_overshoot(low, is_truth) + _overshoot(-high, is_truth))


def _overshoot(end: Floats, is_truth: bool) -> Floats:
    """Return E max(end − T, 0), which for a normal T is end Φ(end) + φ(end)."""
    if is_truth:
        return np.maximum(end, 0)
    return end * ndtr(end) + np.exp(-(end**2) / 2) / np.sqrt(2 * np.pi)
