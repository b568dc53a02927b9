"""What the expert rows say about a table with every row labelled."""

import numpy as np

from debiasbench.concepts.arrays import Floats, group_sums
from debiasbench.concepts.sample import Sample
from debiasbench.estimation.sandwich import Root, by_unit
from debiasbench.estimation.solver import System

_FEW_CLUSTERS = 30


def few_labelled_clusters(sample: Sample) -> int:
    """Their number, if it is too small for clustered variances to be reliable; otherwise 0."""
    count = 0 if sample.clusters is None else len(np.unique(sample.clusters[sample.expert_rows]))
    return count if count < _FEW_CLUSTERS else 0


def census_variances(expert: Root) -> Floats:
    """Each coefficient's variance if every row were labelled, from the expert-only root."""
    sample = expert.equation.sample
    influence, pi = expert.row_influence(expert.equation), sample.probabilities
    own = np.einsum("ji,ji,i->j", influence, influence, pi)
    if sample.clusters is None:
        return own
    if sample.labels_whole_clusters:
        return (by_unit(influence * np.sqrt(pi), sample) ** 2).sum(axis=1)
    pairs = (by_unit(influence, sample) ** 2).sum(axis=1) - (influence**2).sum(axis=1)
    return own + np.maximum(pairs, 0)


def unidentified_terms(sample: Sample) -> list[str]:
    """The terms on which the expert rows have no bearing, such as a group with no expert label."""
    spreads, directions = System(sample.labelled.gold.mean()).spreads()
    return _terms_along(directions[:, spreads < 1e-10], sample)


def single_cluster_terms(sample: Sample) -> list[str]:
    """The terms that rest on one cluster, such as its fixed effect. Clustered errors do not exist for them."""
    if sample.clusters is None:
        return []
    regressors, lines = sample.design.regressors, len(sample.design.terms) // len(sample.design.regressors.names)
    values = sample.cycled_gold
    x, sizes = regressors.average(values), np.bincount(sample.clusters)
    totals = group_sums(x, sample.clusters)
    fits = np.linalg.lstsq(x @ x.T, totals)[0]  # of each cluster's indicator on the regressors
    is_spanned = (sizes > 0) & ((fits * totals).sum(axis=0) > sizes * (1 - 1e-8))
    spanned = _terms_along(np.kron(np.eye(lines), fits[:, is_spanned]), sample)
    is_local = [len(np.unique(sample.clusters[column != 0])) == 1 for column in regressors.columns(values)] * lines
    return [term for term, local in zip(sample.design.terms, is_local, strict=True) if local or term in spanned]


def _terms_along(directions: Floats, sample: Sample) -> list[str]:
    loadings = np.linalg.norm(sample.design.to_formula @ directions * sample.design.scales[:, None], axis=1)
    return [term for term, loading in zip(sample.design.terms, loadings, strict=True) if loading > 1e-6]
