"""Two-way clusters (Cameron, Gelbach and Miller 2011), from any method's influences."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from debiasbench.core.errors import FitError
from debiasbench.core.records.arrays import Floats, group_sums
from debiasbench.core.records.estimate import Estimate
from debiasbench.core.records.sample import Sample


def with_two_way_errors(fit: Callable[[Sample], Estimate], sample: Sample) -> Estimate:
    """Fit with the cells of both clusterings as clusters. The covariance is then V₁ + V₂ − V of the cells."""
    cells = sample.finest_clusters
    if sample.second_clusters is None or cells is None:
        return fit(sample)
    estimate = fit(replace(sample, clusters=cells, second_clusters=None))
    influences = estimate.influences
    if influences is None or influences.shape[1] != cells.max() + 1:
        raise FitError("two-way clusters need influences, which this method does not give")
    first, second = _one_way_covariances(influences, sample)
    covariance = _made_positive(first + second - influences @ influences.T, first, second)
    return replace(estimate, covariance=covariance, influence=influences, draws=None, ends=None)


def cautious_covariance(influences: Floats, sample: Sample) -> Floats:
    """Each variance is the largest of the two-way one and both one-way ones (MacKinnon, Nielsen and Webb 2024).

    The correlations are those of V₁ + V₂, which is always a covariance.
    """
    first, second = _one_way_covariances(influences, sample)
    both = first + second
    two_way = both.diagonal() - (influences**2).sum(axis=1)
    variances = np.max([two_way, first.diagonal(), second.diagonal()], axis=0)
    shrinkage = np.sqrt(variances / both.diagonal().clip(1e-300))
    return both * np.outer(shrinkage, shrinkage)


def _one_way_covariances(influences: Floats, sample: Sample) -> list[Floats]:
    """V₁ and V₂, from the cells' influences."""
    members = np.unique(np.asarray(sample.finest_clusters), return_index=True)[1]
    sums = [group_sums(influences, clusters[members]) for clusters in sample.clusterings]
    return [by_cluster @ by_cluster.T for by_cluster in sums]


def _made_positive(covariance: Floats, first: Floats, second: Floats) -> Floats:
    """The difference need not be a covariance. The larger one-way variance replaces each negative eigenvalue.

    The eigenvalues are relative to V₁ + V₂, so that the result does not depend on the terms' units.
    """
    scales = np.sqrt((first + second).diagonal()).clip(1e-150)
    spreads, axes = np.linalg.eigh((first + second) / np.outer(scales, scales))
    varies = spreads > 1e-12
    whitening = axes[:, varies] / np.sqrt(spreads[varies]) / scales[:, None]
    eigenvalues, directions = np.linalg.eigh(whitening.T @ covariance @ whitening)
    is_negative = eigenvalues <= 0
    contrasts = whitening @ directions[:, is_negative]
    one_way = np.maximum(np.diagonal(contrasts.T @ first @ contrasts), np.diagonal(contrasts.T @ second @ contrasts))
    loadings = (first + second) @ contrasts
    return covariance + loadings * (one_way - eigenvalues[is_negative]) @ loadings.T
