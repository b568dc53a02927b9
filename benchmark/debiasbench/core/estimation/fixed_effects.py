"""The projection P on fixed effects. Their `groups` are (effects, rows), each numbered from zero."""

from collections import deque
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from debiasbench.core.errors import FitError
from debiasbench.core.records.arrays import Floats, Ints, group_sums
from debiasbench.core.records.matrix import Matrix
from debiasbench.core.records.sample import Sample


class _Projection(NamedTuple):
    values: Floats
    groups: Ints
    fitted: Floats


_recent: WeakKeyDictionary[Matrix, deque[_Projection]] = WeakKeyDictionary()


def projected(values: Floats, groups: Ints, weights: Floats) -> Floats:
    """P times each of (variables, rows): its weighted least-squares fit on the fixed effects."""
    if not len(weights):
        raise FitError("no row has an expert label")
    if len(groups) == 1:  # One effect's fit is its groups' means.
        [codes] = groups
        return group_sums(values * weights, codes)[:, codes] / np.bincount(codes, weights)[codes]

    from pyfixest.core.demean import demean

    # The tolerance is absolute, so each variable is brought to a spread of one.
    scales = np.maximum(values.std(axis=1), 1e-9 * np.abs(values).max(axis=1)).clip(1e-100)[:, None]
    residuals, has_converged = demean((values / scales).T, groups.T.astype(np.uint64), weights.astype(float), tol=1e-9)
    if not has_converged:
        raise FitError("the fixed effects are too thinly connected to be absorbed")
    return values - residuals.T * scales


def shared_projection(matrix: Matrix, values: Floats, groups: Ints, weights: Floats) -> Floats:
    """The same as `projected`, but remembered for as long as the design matrix lives.

    The methods that are fitted on one sample have the same x, and often the same predictions of y.
    """
    recent = _recent.setdefault(matrix, deque(maxlen=4))
    for known in recent:
        if known.groups is groups and np.array_equal(known.values, values):
            return known.fitted
    recent.append(_Projection(values, groups, projected(values, groups, weights)))
    return recent[-1].fitted


def leverages(groups: Ints, weights: Floats) -> Floats:
    """The diagonal of P. It is exact for one fixed effect, and for several in a balanced table."""
    within_each = [weights / np.bincount(codes, weights)[codes] for codes in groups]
    overlap = (len(groups) - 1) * weights / weights.sum()
    return np.minimum(np.sum(within_each, axis=0) - overlap, 1)


def absorbed_share(sample: Sample, rows: Ints) -> float:
    """The part of the errors' variance on these rows that fixed effects absorb, and that a sandwich thus lacks.

    With h the leverages, it is 1 − Σ(1 − h)² / Σ(1 − h). An effect that lies within the clusters takes nothing from
    their sums, so it does not count.
    """
    assert sample.fixed_effects is not None
    effects = list(sample.fixed_effects[:, rows])
    for clusters in sample.clusterings:
        effects = [codes for codes in effects if not _is_nested(codes, clusters[rows])]
    if not effects:
        return 0.0
    kept = 1 - leverages(np.array(effects), np.ones(len(rows)))
    return float(1 - kept @ kept / max(kept.sum(), 1e-9)) if kept.any() else 0.0


def _is_nested(inner: Ints, outer: Ints) -> bool:
    owners = np.zeros(inner.max() + 1, dtype=outer.dtype)
    owners[inner] = outer
    return bool((owners[inner] == outer).all())
