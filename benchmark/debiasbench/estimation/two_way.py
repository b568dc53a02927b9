"""Two-way clusters (Cameron, Gelbach and Miller 2011), from any method's influences."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from debiasbench.concepts.arrays import group_sums
from debiasbench.concepts.estimate import Estimate
from debiasbench.concepts.sample import Sample
from debiasbench.errors import FitError


def with_two_way_errors(fit: Callable[[Sample], Estimate], sample: Sample) -> Estimate:
    """Fit with the cells of both clusterings as clusters. The covariance is then V₁ + V₂ − V of the cells."""
    if sample.second_clusters is None:
        return fit(sample)
    first, second = sample.clusterings
    _, members, cells = np.unique(first * (second.max() + 1) + second, return_index=True, return_inverse=True)
    estimate = fit(replace(sample, clusters=cells, second_clusters=None))
    if (influences := estimate.influences) is None or influences.shape[1] != len(members):
        raise FitError("two-way clusters need influences, which this method does not give")
    one_way = [(own := group_sums(influences, codes[members])) @ own.T for codes in (first, second)]
    covariance = one_way[0] + one_way[1] - influences @ influences.T
    # The difference need not be a covariance. A term whose variance it makes negative gets the larger one-way one.
    variances = covariance.diagonal()
    np.fill_diagonal(covariance, np.where(variances > 0, variances, np.maximum(*(own.diagonal() for own in one_way))))
    return replace(estimate, covariance=covariance, influence=None, draws=None, ends=None)
