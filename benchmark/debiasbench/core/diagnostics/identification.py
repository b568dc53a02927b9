"""Which terms a sample cannot estimate, or cannot give a standard error."""

import numpy as np

from debiasbench.core.records.arrays import Floats, Ints, group_sums
from debiasbench.core.records.design import Design
from debiasbench.core.records.sample import Sample

_FEW_CLUSTERS = 30


def few_labelled_clusters(sample: Sample) -> int:
    """Their number, if it is too small for clustered variances to be reliable; otherwise 0."""
    count = min((len(np.unique(codes[sample.expert_rows])) for codes in sample.clusterings), default=0)
    return count if count < _FEW_CLUSTERS else 0


def unidentified_terms(sample: Sample) -> list[str]:
    """The terms on which the expert rows have no bearing, such as a group with no expert label."""
    x = sample.design.take(sample.expert_rows).regressors.average(sample.gold_values)
    spreads, directions = np.linalg.eigh((x * sample.labelled.shares[sample.expert_rows] * sample.inside) @ x.T)
    return _terms_along(directions[:, spreads < 1e-10], sample.design)


def single_cluster_terms(sample: Sample) -> list[str]:
    """The terms that rest on one cluster, such as its fixed effect. Clustered errors do not exist for them."""
    return list(dict.fromkeys(term for clusters in sample.clusterings for term in _local_terms(sample, clusters)))


def _local_terms(sample: Sample, clusters: Ints) -> list[str]:
    """Those that add up to a cluster's indicator, and those whose column is zero outside one cluster."""
    regressors, values = sample.design.regressors, sample.cycled_gold
    x = regressors.average(values)
    sizes = np.bincount(clusters)
    totals = group_sums(x, clusters)
    slopes = np.linalg.lstsq(x @ x.T, totals)[0]  # of each cluster's indicator on the regressors
    explained = (slopes * totals).sum(axis=0)
    is_spanned = (sizes > 0) & (explained > sizes * (1 - 1e-8))

    is_local = [len(np.unique(clusters[column != 0])) == 1 for column in regressors.columns(values)]
    local = np.linalg.inv(regressors.basis)[:, is_local]
    return _terms_along(np.hstack([slopes[:, is_spanned], local / np.linalg.norm(local, axis=0)]), sample.design)


def _terms_along(directions: Floats, design: Design) -> list[str]:
    """The terms that move if any linear predictor moves along one of these directions of x."""
    moves = np.kron(np.eye(design.predictors), directions)
    loadings = np.linalg.norm(design.to_formula[:, : len(moves)] @ moves * design.scales[:, None], axis=1)
    return [term for term, loading in zip(design.terms, loadings, strict=True) if loading > 1e-6]
