"""What few clusters do to the sandwich: they make it too small, and noisy (Bell and McCaffrey 2002)."""

import numpy as np

from debiasbench.concepts.arrays import Floats, Ints, group_sums
from debiasbench.concepts.sample import Sample

_SHARED = 0.25  # the variance that a cluster's rows are taken to share, beside a variance of one that each has alone
_MOST = 100  # clusters for which the absorbed part is computed. It is small for all but the weightiest.


def cluster_allowance(sample: Sample, codes: Ints, outputs: Floats) -> tuple[Floats, Floats]:
    """For `outputs @ θ`, each one's factor on its variance, and its degrees of freedom, as for least squares.

    With a the rows' weights in a term and Ω their errors' covariance, a cluster adds a′Ωa to the term's variance. The
    sandwich sees residuals instead of errors, and so lacks what the fit absorbs. The factor makes up for that. The
    degrees of freedom are the effective number of clusters, less the same share.
    """
    design, rows = sample.design, sample.expert_rows
    clusters, weights = np.unique(codes[rows], return_inverse=True)[1], 1 / sample.probabilities[rows]
    weights = weights if design.weights is None else weights * design.weights[0, rows]
    x = design.take(rows).regressors.average(sample.gold_values)
    fit = np.linalg.pinv((x * weights) @ x.T, rtol=1e-10, hermitian=True) @ (x * weights)  # from errors to θ
    to_terms = outputs[:, : design.predictors * len(x)].reshape(-1, design.predictors, len(x)).sum(axis=1)
    a, fit_by_cluster = to_terms @ fit, group_sums(fit, clusters)
    shares = group_sums(a**2, clusters) + _SHARED * (to_terms @ fit_by_cluster) ** 2
    covariance = fit @ fit.T + _SHARED * fit_by_cluster @ fit_by_cluster.T  # of θ
    total, absorbed = shares.sum(axis=1).clip(1e-300), np.zeros(len(a))
    shares /= total[:, None]
    for cluster in np.argsort(-shares.max(axis=0), kind="stable")[:_MOST]:
        own = np.flatnonzero(clusters == cluster)
        along = a[:, own] @ x[:, own].T  # the cluster's fitted part of the term is along · θ
        with_errors = a[:, own] @ fit[:, own].T + _SHARED * np.outer(a[:, own].sum(axis=1), fit_by_cluster[:, cluster])
        fitted = a[:, own] @ (x[:, own].T @ covariance) if len(own) < len(x) else along @ covariance
        absorbed += (along * (2 * with_errors - fitted)).sum(axis=1)
    kept = (1 - absorbed / total).clip(0.1, 1)
    return 1 / kept, np.maximum(kept / (shares**2).sum(axis=1).clip(1e-300), 1)


def rows_per_error(sample: Sample) -> float:
    """How many rows one unseen error stands for.

    An annotator may err throughout a cluster, which goes unseen if that cluster has no expert row. It then stands for
    the design effect of the rows that it would have had.
    """
    if sample.clusters is None or not sample.annotation_with_answers:
        return 1.0
    labelled = np.bincount(sample.clusters, sample.is_labelled)
    unseen, together = (labelled[sample.clusters] == 0).mean(), labelled @ labelled / labelled.sum()
    return float(1 + unseen * _SHARED / (1 + _SHARED) * (together - 1))
