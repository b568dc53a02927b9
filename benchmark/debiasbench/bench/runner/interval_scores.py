"""How good one 95% interval is. Its ends are measured from the reference, in the reference's standard errors.

On real data the reference is itself an estimate, so the truth is taken to be standard normal in these units.
"""

import numpy as np
from scipy.special import ndtr

from debiasbench.core.records.arrays import Floats

ALPHA = 0.05


def coverage(low: Floats, high: Floats, is_truth: bool) -> Floats:
    """The probability that the interval holds the truth."""
    return ((low <= 0) & (high >= 0)).astype(float) if is_truth else ndtr(high) - ndtr(low)


def interval_score(low: Floats, high: Floats, is_truth: bool) -> Floats:
    """The width, plus 2/α times the expected distance to the truth. It is not finite for an open interval."""
    with np.errstate(invalid="ignore"):
        return high - low + 2 / ALPHA * (_overshoot(low, is_truth) + _overshoot(-high, is_truth))


def _overshoot(end: Floats, is_truth: bool) -> Floats:
    """The expectation of max(end − truth, 0)."""
    return np.maximum(end, 0) if is_truth else end * ndtr(end) + np.exp(-(end**2) / 2) / np.sqrt(2 * np.pi)
