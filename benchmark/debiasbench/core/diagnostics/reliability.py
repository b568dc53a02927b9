"""How well several coders agree with each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from debiasbench.core.records.arrays import Floats, Ints, group_means, renumbered


@dataclass(frozen=True)
class Reliability:
    label: str
    level: str  # of measurement: nominal, ordinal or interval
    alpha: float | None  # Krippendorff's; None if every label is the same
    documents: int  # with two labels or more
    ties: int  # documents whose gold is shared between classes
    settled: int = 0  # documents on which the coders differ, and that have a final label
    coders: Sequence[str] = ()  # those whose names are known
    remedy: str = ""  # how to settle the ties, as a sentence


def krippendorff_alpha(units: Ints, values: Floats, level: str, weights: Floats) -> float | None:
    """One less the disagreement within units, over that between any two labels (Krippendorff 2019).

        α = 1 − (n − 1) Σ_i (Σ_{j in the unit of i} δ_ij) / (m_i − 1) / Σ_i Σ_j δ_ij

    Here δ is the distance of two labels, m_i the number of labels in the unit of i, and n their number in all units
    that have several. Each argument has an entry for every label. `weights` say how many units of the table a label's
    unit stands for.
    """
    is_paired = np.bincount(units)[units] > 1
    units = renumbered(units[is_paired])
    weights = weights[is_paired] / weights[is_paired].mean()
    distinct, codes = np.unique(values[is_paired], return_inverse=True)
    if len(distinct) < 2:
        return None
    m = np.bincount(units)[units]
    frequencies = np.bincount(codes, weights)
    n = weights.sum()
    if level == "nominal":
        cells = renumbered(units * len(distinct) + codes)
        within = m - np.bincount(cells)[cells]
        between = n**2 - frequencies @ frequencies
    else:
        # The ordinal distance is the interval one between mid-ranks.
        places = frequencies.cumsum() - frequencies / 2 if level == "ordinal" else distinct
        x = places[codes]
        within = 2 * m * (x - group_means(x, units)[units]) ** 2
        between = 2 * n * weights @ (x - np.average(x, weights=weights)) ** 2
    return float(1 - (n - 1) * weights @ (within / (m - 1)) / between)
