"""How well several coders agree with each other."""

from dataclasses import dataclass

import numpy as np

from debiasbench.core.records.arrays import Floats, Ints


@dataclass(frozen=True)
class Reliability:
    label: str
    level: str  # of measurement: nominal, ordinal or interval
    alpha: float | None  # Krippendorff's; None if every label is the same
    documents: int  # with two labels or more
    ties: int  # documents whose gold is shared between classes


def krippendorff_alpha(units: Ints, values: Floats, level: str, weights: Floats) -> float | None:
    """One less the disagreement within units, over that between any two labels (Krippendorff 2019).

    Each argument has an entry for every label. `weights` say how many units of the table a label's unit stands for.
    """
    paired = np.bincount(units)[units] > 1
    units, weights = np.unique(units[paired], return_inverse=True)[1], weights[paired] / weights[paired].mean()
    distinct, codes = np.unique(values[paired], return_inverse=True)
    sizes, totals, total = np.bincount(units), np.bincount(codes, weights), weights.sum()
    if level == "nominal":
        _, cells, alike = np.unique(units * len(distinct) + codes, return_inverse=True, return_counts=True)
        within, between = sizes[units] - alike[cells], total**2 - totals @ totals
    else:  # the ordinal distance is the interval one between mid-ranks
        x = (totals.cumsum() - totals / 2 if level == "ordinal" else distinct)[codes]
        within = 2 * sizes[units] * (x - (np.bincount(units, x) / sizes)[units]) ** 2
        between = 2 * total * weights @ (x - np.average(x, weights=weights)) ** 2
    return float(1 - (total - 1) * weights @ (within / (sizes[units] - 1)) / between) if len(distinct) > 1 else None
